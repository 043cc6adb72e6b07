//! Factors of many levels: the keys that stand for their levels, and their ridge regression.

mod ridge;

pub use ridge::{Fit, solve};

/// The top 53 bits of 64-bit FNV-1a, so that a double holds it exactly. Saved models depend on it.
pub fn key(bytes: impl IntoIterator<Item = u8>) -> f64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, step);
    (hash >> 11) as f64
}

#[test]
fn keys_are_the_published_hashes() {
    assert_eq!(key(*b"foobar"), (0x8594_4171_f739_67e8_u64 >> 11) as f64);
}
