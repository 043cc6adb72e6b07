//! Singles that have been rounded to bfloat16, and so take half the room in a file.

use half::bf16;

/// A larger tensor stays in singles, which can be mapped and shared between processes.
pub const MOST_VALUES: usize = 1 << 24;

/// The nearest finite single that a file holds in two bytes. It is within 0.4%.
#[inline(always)]
pub fn round(value: f32) -> f32 {
    bf16::from_f32(value.clamp(-3e38, 3e38)).to_f32()
}

/// The upper halves of the values, if that loses nothing.
pub(super) fn narrow(values: &[f32]) -> Option<Vec<u8>> {
    let is_lossless = || values.iter().all(|value| value.to_bits() as u16 == 0);
    let upper_half = |value: &f32| ((value.to_bits() >> 16) as u16).to_le_bytes();
    let halves = || values.iter().flat_map(upper_half).collect();
    (values.len() <= MOST_VALUES && is_lossless()).then(halves)
}

pub(super) fn widen(halves: &[u16], out: &mut [f32]) {
    out.iter_mut()
        .zip(halves)
        .for_each(|(out, &half)| *out = f32::from_bits(u32::from(half) << 16));
}
