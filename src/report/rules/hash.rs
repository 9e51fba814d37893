//! Rules on what pins say about a card's hash.

rules! {
    HASH_NOT_AFFINE: Error "hash-not-affine",
    "The pins fit no CRC, XOR fold or other affine function.",
    "Either the card's hash is of another kind, or the pins are wrong: mistyped, or taken from \
     different cards or from tables of different sizes. Each pin can still be given to `--pins`.";

    HASH_UNCONFIRMED: Warning "hash-unconfirmed",
    "An affine function fits the pins, but too few of them test it.",
    "Up to 129 pins can fit whatever their buckets are. Only a spare pin, whose bucket the others \
         already imply, can show that the hash is not affine, and only if a sum would put it \
         elsewhere. Nothing is predicted or saved. With `--save` this is an error.";
}
