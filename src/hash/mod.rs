//! Learning a real card's hash from pins.
