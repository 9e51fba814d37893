//! The byte layouts that only a whole driver meets. Source: Linux's `mthca`; each file names the
//! part. Fields that the model does not use are opaque.

/// Defines a structure that lies in host memory, and checks its size.
macro_rules! layout {
    ($(#[$doc:meta])* $name:ident[$size:literal] { $($fields:tt)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, zerocopy::FromBytes, zerocopy::IntoBytes)]
        #[derive(zerocopy::KnownLayout, zerocopy::Immutable, zerocopy::Unaligned)]
        #[repr(C)]
        pub struct $name { $($fields)* }

        const _: () = assert!(size_of::<$name>() == $size);
    };
}

mod adapter;
mod contexts;
mod doorbell;
mod management;
mod reports;
mod work;

pub use adapter::*;
pub use contexts::*;
pub use doorbell::*;
pub use management::*;
pub use reports::*;
pub use work::*;

/// The low 24 bits of a word, which is where most objects' numbers lie.
const fn number_in(word: u32) -> u32 {
    word & 0xff_ffff
}
