//! Rules that compare a host's belief, the SA's record and the card's table.

rules! {}
