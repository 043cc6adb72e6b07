//! The rows of a matrix as bytes, for a product in whole numbers, and that product as floats again.
//!
//! Each row has its own range, so a token's result does not depend on the others in its batch.

use pulp::{Simd, WithSimd};

use crate::simd::{dispatch, vectorized};
use crate::{Error, Result};

/// A value is about `low + step * byte`.
pub type Range = [f32; 2];

/// Writes each row's bytes, and returns its `low` and `step`.
pub fn to_bytes(values: &[f32], width: usize, bytes: &mut [u8]) -> Result<Vec<Range>> {
    check(width > 0 && values.len() == bytes.len() && values.len().is_multiple_of(width))?;
    Ok(dispatch(Rounding { values, width, bytes }))
}

/// Turns the products of bytes with some weights into those of the values, plus a bias, and then
/// through a GELU if there is one. `totals` has the sum of each output's weights.
pub fn restore(
    products: &mut [f32],
    ranges: &[Range],
    totals: &[f32],
    bias: &[f32],
    has_gelu: bool,
) -> Result<()> {
    let width = totals.len();
    check(width > 0 && bias.len() == width && products.len() == ranges.len() * width)?;
    vectorized(
        #[inline(always)]
        || {
            for (row, &[low, step]) in products.chunks_exact_mut(width).zip(ranges) {
                for ((product, total), bias) in row.iter_mut().zip(totals).zip(bias) {
                    *product = step * *product + (low * total + bias);
                }
                if has_gelu {
                    for value in row {
                        *value = gelu(*value);
                    }
                }
            }
        },
    );
    Ok(())
}

/// A minimax fit of the normal distribution on -4 to 4. The result is within 0.0003, which is far
/// less than a byte's step.
#[inline(always)]
fn gelu(value: f32) -> f32 {
    let inside = value.clamp(-4.0, 4.0);
    let mut series = 2.144665e-8;
    for it in [-1.52937e-6, 4.656707e-5, -8.004948e-4, 8.706849e-3, -6.442982e-2, 0.3977816] {
        series = series * (inside * inside) + it;
    }
    value * (0.5 + inside * series).clamp(0.0, 1.0)
}

fn check(fits: bool) -> Result<()> {
    fits.then_some(()).ok_or_else(|| Error::Invalid("the matrices differ in shape".into()))
}

struct Rounding<'a> {
    values: &'a [f32],
    width: usize,
    bytes: &'a mut [u8],
}

impl WithSimd for Rounding<'_> {
    type Output = Vec<Range>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<Range> {
        /// Adding it leaves the nearest whole number in a float's lowest bits.
        const ROUNDER: f32 = 12_582_912.0;
        let mut ranges = Vec::with_capacity(self.values.len() / self.width);
        let rows = self.values.chunks_exact(self.width);
        for (row, bytes) in rows.zip(self.bytes.chunks_exact_mut(self.width)) {
            let (vectors, rest) = S::as_simd_f32s(row);
            let (mut lows, mut highs) = (simd.splat_f32s(row[0]), simd.splat_f32s(row[0]));
            for &vector in vectors {
                (lows, highs) = (simd.min_f32s(lows, vector), simd.max_f32s(highs, vector));
            }
            let low = rest.iter().copied().fold(simd.reduce_min_f32s(lows), f32::min);
            let high = rest.iter().copied().fold(simd.reduce_max_f32s(highs), f32::max);
            let step = ((high - low) / 255.0).max(1e-30);
            let per_step = step.recip();
            for (byte, value) in bytes.iter_mut().zip(row) {
                *byte = ((value - low) * per_step + ROUNDER).to_bits() as u8;
            }
            ranges.push([low, step]);
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn gelu_is_a_value_times_its_normal_probability() {
        let table = [
            (-1e20, 0.0),
            (-2.7, 0.003_467),
            (-1.0, 0.158_655),
            (0.5, 0.691_462),
            (2.0, 0.977_25),
            (1e20, 1.0),
        ];
        for (value, probability) in table {
            let mut found = [value];
            restore(&mut found, &[[0.0, 1.0]], &[0.0], &[0.0], true).unwrap();
            assert!((found[0] - value * probability).abs() < 3e-4, "{value}");
        }
    }

    #[test]
    fn a_value_comes_back_within_half_a_step() {
        for width in [1, 7, 100] {
            let values: Vec<_> = uniform(5 * width, 1).iter().map(|it| 3.0 * it + 1.0).collect();
            let mut bytes = vec![0; values.len()];
            let ranges = to_bytes(&values, width, &mut bytes).unwrap();
            // The products with an identity matrix.
            let mut found: Vec<_> = bytes.into_iter().map(f32::from).collect();
            restore(&mut found, &ranges, &vec![1.0; width], &vec![10.0; width], false).unwrap();
            for (found, value) in found.iter().zip(values) {
                assert!((found - 10.0 - value).abs() <= 6.0 / 255.0 / 2.0 + 1e-5);
            }
        }
    }
}
