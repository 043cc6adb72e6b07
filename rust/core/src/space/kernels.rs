//! The vector arithmetic of training and ranking. Inline it into a dispatched function.
//!
//! Functions that take `simd` need slices whose length is a multiple of [`PADDING`].

use pulp::Simd;

use super::layout::Feature;
use crate::vectors::fold::Rows;

/// A cache line of floats, and the widest vector of any CPU.
pub const PADDING: usize = 16;

#[inline(always)]
fn vectors<S: Simd>(values: &[f32]) -> &[S::f32s] {
    S::as_simd_f32s(values).0
}

#[inline(always)]
fn vectors_mut<S: Simd>(values: &mut [f32]) -> &mut [S::f32s] {
    S::as_mut_simd_f32s(values).0
}

/// The rows of `matrix` that the features stand for, with their weights.
#[inline(always)]
pub fn rows_of<'a>(matrix: &'a [f32], stride: usize, features: &[Feature]) -> impl Rows<'a> {
    features.iter().map(move |it| (&matrix[it.row as usize * stride..], it.weight))
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let mut sums = simd.splat_f32s(0.0);
    for (&a, &b) in vectors::<S>(a).iter().zip(vectors::<S>(b)) {
        sums = simd.mul_add_e_f32s(a, b, sums);
    }
    simd.reduce_sum_f32s(sums)
}

/// Replaces each vector of `out` with `combine(itself, that of other)`.
#[inline(always)]
fn zip_with<S: Simd>(
    out: &mut [f32],
    other: &[f32],
    combine: impl Fn(S::f32s, S::f32s) -> S::f32s,
) {
    let (out, other) = (out.as_chunks_mut::<PADDING>().0, other.as_chunks::<PADDING>().0);
    for (out, other) in out.iter_mut().zip(other) {
        for (out, &other) in vectors_mut::<S>(out).iter_mut().zip(vectors::<S>(other)) {
            *out = combine(*out, other);
        }
    }
}

/// `out += factor * other`
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, out: &mut [f32], factor: f32, other: &[f32]) {
    let factor = simd.splat_f32s(factor);
    zip_with::<S>(
        out,
        other,
        #[inline(always)]
        |out, other| simd.mul_add_e_f32s(factor, other, out),
    );
}

/// `out = factor * other`
#[inline(always)]
pub fn set_scaled<S: Simd>(simd: S, out: &mut [f32], factor: f32, other: &[f32]) {
    let factor = simd.splat_f32s(factor);
    zip_with::<S>(
        out,
        other,
        #[inline(always)]
        |_, other| simd.mul_f32s(factor, other),
    );
}

#[inline(always)]
pub fn scale<S: Simd>(simd: S, values: &mut [f32], factor: f32) {
    let factor = simd.splat_f32s(factor);
    for value in vectors_mut::<S>(values) {
        *value = simd.mul_f32s(*value, factor);
    }
}

#[inline(always)]
pub fn largest<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let mut top = simd.splat_f32s(f32::NEG_INFINITY);
    for &value in vectors::<S>(values) {
        top = simd.max_f32s(top, value);
    }
    simd.reduce_max_f32s(top)
}

/// `e` to a power of at most zero, in a form that vectorises. Below `e^-40` it is zero.
#[inline(always)]
pub fn exp(power: f32) -> f32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = power * std::f32::consts::LOG2_E + ROUNDER;
    let rest = power - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + coefficient;
    }
    let value = f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23));
    if power < -40.0 { 0.0 } else { value }
}

/// Writes `exp(sharpness * (score - top))` for each score, and returns their sum.
#[inline(always)]
pub fn exponentiate<S: Simd>(
    simd: S,
    scores: &[f32],
    top: f32,
    sharpness: f32,
    out: &mut [f32],
) -> f32 {
    let mut sums = simd.splat_f32s(0.0);
    let (out, scores) = (out.as_chunks_mut::<PADDING>().0, scores.as_chunks::<PADDING>().0);
    for (out, &scores) in out.iter_mut().zip(scores) {
        for i in 0..PADDING {
            out[i] = exp(sharpness * (scores[i] - top));
        }
        for &value in vectors::<S>(out) {
            sums = simd.add_f32s(sums, value);
        }
    }
    simd.reduce_sum_f32s(sums)
}

/// The probability of a logit, and `1 + e^-|logit|`, whose logarithm is part of its loss.
#[inline(always)]
pub fn logistic(logit: f32) -> (f32, f32) {
    let small = exp(-logit.abs());
    ((if logit > 0.0 { 1.0 } else { small }) / (1.0 + small), 1.0 + small)
}

/// Rows of a product that are computed together.
pub const TILE: usize = 4;

/// `out[i * stride + j] = dot(a[i], b[j])`, for rows of `width`. A partial tile is filled out by
/// repeating its last row, so `out` needs room for whole tiles in both directions.
#[inline(always)]
pub fn dot_all<S: Simd>(
    simd: S,
    a: &[f32],
    b: &[f32],
    width: usize,
    out: &mut [f32],
    stride: usize,
) {
    let len = width / S::F32_LANES;
    for (column, b) in vectors::<S>(b).chunks(TILE * len).enumerate() {
        let b: [_; TILE] = tile_rows(b, len);
        for (row, a) in vectors::<S>(a).chunks(2 * len).enumerate() {
            let a: [_; 2] = tile_rows(a, len);
            let mut sums = [[simd.splat_f32s(0.0); TILE]; 2];
            for at in 0..len {
                for i in 0..2 {
                    for j in 0..TILE {
                        sums[i][j] = simd.mul_add_e_f32s(a[i][at], b[j][at], sums[i][j]);
                    }
                }
            }
            for (i, sums) in sums.iter().enumerate() {
                let out = &mut out[(2 * row + i) * stride + TILE * column..][..TILE];
                for j in 0..TILE {
                    out[j] = simd.reduce_sum_f32s(sums[j]);
                }
            }
        }
    }
}

#[inline(always)]
fn tile_rows<T, const ROWS: usize>(values: &[T], len: usize) -> [&[T]; ROWS] {
    let mut rows = [&values[..len]; ROWS];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &values[(index * len).min(values.len() - len)..][..len];
    }
    rows
}

/// `out[i] = sum over k of factor(i, k) * rows[k]`, for rows of `width`.
/// `factors(i, k)` gives those of rows `i..i + TILE`.
#[inline(always)]
pub fn combine_rows<S: Simd>(
    simd: S,
    factors: impl Fn(usize, usize) -> [f32; TILE],
    rows: &[f32],
    width: usize,
    out: &mut [f32],
) {
    let (len, rows) = (width / S::F32_LANES, vectors::<S>(rows));
    for (tile, out) in vectors_mut::<S>(out).chunks_mut(TILE * len).enumerate() {
        let factors = (&factors, TILE * tile);
        let done = combine_strips::<S, 3>(simd, factors, rows, len, 0, out);
        let done = combine_strips::<S, 2>(simd, factors, rows, len, done, out);
        combine_strips::<S, 1>(simd, factors, rows, len, done, out);
    }
}

#[inline(always)]
fn combine_strips<S: Simd, const WIDTH: usize>(
    simd: S,
    (factors, first): (&impl Fn(usize, usize) -> [f32; TILE], usize),
    rows: &[S::f32s],
    len: usize,
    mut start: usize,
    out: &mut [S::f32s],
) -> usize {
    let count = rows.len() / len;
    while start + WIDTH <= len {
        let mut sums = [[simd.splat_f32s(0.0); WIDTH]; TILE];
        for k in 0..count {
            let (factors, row) = (factors(first, k), &rows[k * len + start..][..WIDTH]);
            for i in 0..TILE {
                let factor = simd.splat_f32s(factors[i]);
                for j in 0..WIDTH {
                    sums[i][j] = simd.mul_add_e_f32s(factor, row[j], sums[i][j]);
                }
            }
        }
        for (i, sums) in sums.iter().enumerate() {
            if let Some(out) = out.get_mut(i * len + start..i * len + start + WIDTH) {
                out.copy_from_slice(sums);
            }
        }
        start += WIDTH;
    }
    start
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_that_of_the_standard_library() {
        for step in 0..4000 {
            let power = -0.01 * step as f32;
            assert!((exp(power) / power.exp() - 1.0).abs() < 5e-6, "{power}");
        }
        assert_eq!((exp(0.0), exp(f32::NEG_INFINITY)), (1.0, 0.0));
    }
}
