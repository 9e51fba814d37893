//! The stand-in hash, and what overrides it.

use mgm_hw_model::{BucketHash, Geometry, Gid, Index};

use crate::bench::{GROUP, group, small};

/// Stored images and scenarios depend on these. They are not a real card's.
#[test]
fn the_stand_in_never_changes() {
    let (hash, widest) = (BucketHash::default(), Geometry::new(1 << 16, 1 << 15, 64).unwrap());
    for (gid, bucket) in [
        ("ff12:4001:ffff::a:a0a", 0x384a),
        ("ff12:401b:ffff::1", 0x2cd0),
        ("ff12:401b:ffff::ffff:ffff", 0x54de),
        ("ff12:601b:ffff::1", 0x0447),
        ("::ffff:224.0.0.1", 0x1f71),
    ] {
        assert_eq!(hash.bucket(gid.parse::<Gid>().unwrap(), widest).get(), bucket, "{gid}");
        assert_eq!(hash.bucket(gid.parse::<Gid>().unwrap(), Geometry::LINUX).get(), bucket & 0xfff);
    }
}

#[test]
fn the_one_observed_bucket_is_not_built_in() {
    assert_ne!(BucketHash::default().bucket(GROUP, Geometry::LINUX), Index::new(0xa20));
}

/// A random function uses 2589 of 4096 buckets for as many keys, give or take 20.
#[test]
fn consecutive_gids_spread_like_random_ones_wherever_they_differ() {
    let hash = BucketHash::default();
    for shift in (0..=108).step_by(4) {
        let mut load = [0; 4096];
        for number in 0..4096 {
            let gid = Gid::from_bits(group(0).to_bits() ^ number << shift);
            load[hash.bucket(gid, Geometry::LINUX).as_usize()] += 1;
        }
        let used = load.iter().filter(|&&groups| groups > 0).count();
        assert!((2489..2689).contains(&used), "{used} buckets for bits {shift} and up");
        assert!(load.iter().all(|&groups| groups < 10), "bits {shift} and up");
    }
}

#[test]
fn a_pin_beats_the_function_and_both_stay_among_the_heads() {
    let mut hash = BucketHash::from_fn(|_| 0xfffe);
    hash.pin(GROUP, Index::new(0xa21));
    assert_eq!([GROUP, group(1)].map(|gid| hash.bucket(gid, small()).get()), [1, 2]);
    hash.clear_pins();
    assert_eq!((hash.pinned(GROUP), hash.bucket(GROUP, small()).get()), (None, 2));
}
