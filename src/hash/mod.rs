//! Learning a real card's hash from pins.

mod confirmation;
mod fit;
mod lead;
mod polynomial;

pub use fit::Fit;
pub use lead::pins_that_match_the_lead;
pub use polynomial::Polynomial;
