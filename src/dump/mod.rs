//! Table images and hex dumps.
