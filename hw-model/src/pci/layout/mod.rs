//! The byte layouts that only a whole driver meets. Source: Linux's `mthca`; each file names the
//! part. Fields that the model does not use are opaque.

mod adapter;
mod contexts;
mod doorbell;
mod number;
mod reports;
mod work;

pub use adapter::*;
pub use contexts::*;
pub use doorbell::*;
pub use reports::*;
pub use work::*;
