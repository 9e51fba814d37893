//! Stage 4: from the replayed state to findings, each with its layer and a next step, and to the
//! conclusion.

mod calls;
mod diagnosis;
mod divergence;
mod joins;
mod notices;
mod phrases;
mod reading;
mod remarks;
mod sa;

pub use self::diagnosis::{Diagnoses, Diagnosis};
pub use self::phrases::{Explained, Numbered, Rate};
pub use self::reading::Reading;
pub use self::remarks::diagnose as remarks;
