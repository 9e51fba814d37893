//! From a code address to a line of source.
