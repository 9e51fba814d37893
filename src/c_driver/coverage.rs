//! Which lines of a driver have run.
