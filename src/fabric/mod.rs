//! Cables, switches and their forwarding tables.
