//! The byte layouts that a whole driver meets on either card. Source: Linux's `mthca` and `mlx4`,
//! which agree on them. Fields that the model does not use, or that each card has its own way, are
//! opaque.

mod contexts;
mod event;
mod number;
mod work;

pub use contexts::*;
pub use event::*;
pub use number::*;
pub use work::*;
