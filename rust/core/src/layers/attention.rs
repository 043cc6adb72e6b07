//! Scaled dot-product attention, on one thread. torch leaves its products to MKL, which is slow on
//! matrices this small, and slower still on AMD's processors.

use std::array::from_fn;

use bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Simd, WithSimd};

use crate::memory::Aligned;
use crate::simd::dispatch;
use crate::space::{exponentiate, largest};
use crate::vectors::product::{MAX_PANEL, TILE_ROWS, multiply};
use crate::{Error, Result};

/// Queries, keys, values and the result are laid out by text, token, head and dimension.
pub struct Attention<'a> {
    pub queries: &'a [f32],
    pub keys: &'a [f32],
    pub values: &'a [f32],
    /// Added to the scores: by text, query and key, for all heads alike. Empty for none.
    pub bias: &'a [f32],
    pub shape: [usize; 4],
    pub scale: f32,
}

impl Attention<'_> {
    pub fn write(&self, out: &mut [f32]) -> Result<()> {
        let [texts, tokens, heads, dim] = self.shape;
        let lengths = [self.queries.len(), self.keys.len(), self.values.len(), out.len()];
        if lengths != [texts * tokens * heads * dim; 4]
            || out.is_empty()
            || ![0, texts * tokens * tokens].contains(&self.bias.len())
        {
            return Err(Error::Invalid("the arrays of the attention differ in shape".into()));
        }
        dispatch(Job(self, out))
    }
}

struct Job<'a>(&'a Attention<'a>, &'a mut [f32]);

impl WithSimd for Job<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self(&Attention { queries, keys, values, bias, shape, scale }, out) = self;
        let ([texts, tokens, heads, dim], width) = (shape, 2 * S::F32_LANES);
        let stride = tokens.next_multiple_of(MAX_PANEL);
        // One head's keys in panels of tokens, and its values in panels of dimensions.
        let mut key_panels = Aligned::zeroed(stride, dim)?;
        let mut value_panels = Aligned::zeroed(dim.next_multiple_of(width), tokens)?;
        let mut scores = Aligned::zeroed(TILE_ROWS, stride)?;
        let mut weights = Aligned::zeroed(TILE_ROWS, stride)?;
        // One text's bias in whole panels, which also hides the keys past its end.
        let bias_rows = if bias.is_empty() { 1 } else { tokens };
        let mut added = Aligned::zeroed(bias_rows, stride)?;
        added.chunks_exact_mut(stride).for_each(|row| row[tokens..].fill(f32::NEG_INFINITY));
        for (text, head) in (0..texts * heads).map(|it| (it / heads, it % heads)) {
            if head == 0 {
                let rows = bias.chunks_exact(tokens).skip(text * tokens);
                for (own, row) in added.chunks_exact_mut(stride).zip(rows) {
                    own[..tokens].copy_from_slice(row);
                }
            }
            let start = |token: usize| ((text * tokens + token) * heads + head) * dim;
            for token in 0..tokens {
                let panel = &mut key_panels[token / width * width * dim..][..width * dim];
                for (slots, key) in panel.chunks_exact_mut(width).zip(&keys[start(token)..]) {
                    slots[token % width] = scale * key;
                }
                for (index, part) in values[start(token)..][..dim].chunks(width).enumerate() {
                    copy::<S>(part, &mut value_panels[(index * tokens + token) * width..]);
                }
            }
            for first in (0..tokens).step_by(TILE_ROWS) {
                let count = TILE_ROWS.min(tokens - first);
                let tile = from_fn(|row| &queries[start(first + row.min(count - 1))..]);
                for (index, panel) in key_panels.chunks_exact(width * dim).enumerate() {
                    for (row, found) in multiply(simd, tile, cast_slice(panel)).iter().enumerate() {
                        cast_slice_mut(&mut scores[row * stride..][..stride])[index] = *found;
                    }
                }
                let mut totals = [1.0; TILE_ROWS];
                for (row, own) in scores.chunks_exact_mut(stride).take(count).enumerate() {
                    let added = &added[(first + row).min(bias_rows - 1) * stride..][..stride];
                    for (score, &it) in cast_slice_mut(own).iter_mut().zip(cast_slice(added)) {
                        *score = simd.add_f32s(*score, it);
                    }
                    // A query that may see no key gets zeros, as in torch.
                    let top = largest(simd, own).max(f32::MIN);
                    let total = exponentiate(simd, own, top, 1.0, &mut weights[row * stride..]);
                    totals[row] = if total == 0.0 { 1.0 } else { total };
                }
                let tile = from_fn(|row| &weights[row * stride..]);
                for (index, panel) in value_panels.chunks_exact(width * tokens).enumerate() {
                    let sums = multiply(simd, tile, cast_slice(panel));
                    for (row, sums) in sums.iter().enumerate().take(count) {
                        let factor = simd.splat_f32s(totals[row].recip());
                        let means = [sums[0], sums[1]].map(
                            #[inline(always)]
                            |it| simd.mul_f32s(it, factor),
                        );
                        let means = &cast_slice(&means)[..width.min(dim - index * width)];
                        copy::<S>(means, &mut out[start(first + row) + index * width..]);
                    }
                }
            }
        }
        Ok(())
    }
}

/// A whole panel's width is copied in registers, with no call to `memcpy`.
#[inline(always)]
fn copy<S: Simd>(from: &[f32], to: &mut [f32]) {
    let width = 2 * S::F32_LANES;
    match from.get(..width) {
        Some(whole) => to[..width].copy_from_slice(whole),
        None => to.iter_mut().zip(from).for_each(|(to, &from)| *to = from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn is_the_softmax_of_the_products_times_the_values() {
        for shape @ [texts, tokens, heads, dim] in [[1, 1, 1, 1], [2, 7, 3, 5], [2, 70, 2, 64]] {
            let len = texts * tokens * heads * dim;
            let [queries, keys, values] = [1, 2, 3].map(|seed| uniform(len, seed));
            let hide = |it: &f32| if *it > 0.5 { f32::NEG_INFINITY } else { *it };
            let bias: Vec<_> = uniform(texts * tokens * tokens, 4).iter().map(hide).collect();
            let (queries, keys, values, bias) = (&queries[..], &keys[..], &values[..], &bias[..]);
            let mut out = vec![f32::NAN; len];
            Attention { queries, keys, values, bias, shape, scale: 0.7 }.write(&mut out).unwrap();
            for (at, &found) in out.iter().enumerate() {
                let (row, head) = (at / (heads * dim), at / dim % heads);
                let (mut sum, mut total) = (0.0, f64::MIN_POSITIVE);
                for key in 0..tokens {
                    let other = ((row / tokens * tokens + key) * heads + head) * dim;
                    let pairs = queries[at / dim * dim..][..dim].iter().zip(&keys[other..]);
                    let product: f64 = pairs.map(|(a, b)| f64::from(a * b)).sum();
                    let weight = (0.7 * product + f64::from(bias[row * tokens + key])).exp();
                    sum += weight * f64::from(values[other + at % dim]);
                    total += weight;
                }
                assert!((f64::from(found) - sum / total).abs() < 2e-6, "{shape:?} at {at}");
            }
        }
    }
}
