//! Showing which lines of a driver never ran.
