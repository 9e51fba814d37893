//! Rules on what logs show.

rules! {}
