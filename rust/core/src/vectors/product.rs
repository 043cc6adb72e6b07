//! The one kernel behind every cosine and dot product.
//!
//! Each result is a single chain of multiply-adds in order of dimension, so its bits do not depend
//! on the shape of the batch, as those of a BLAS do.

use std::borrow::Borrow;

use pulp::{Simd, WithSimd};
use serde::Deserialize;

use crate::Result;
use crate::memory::Aligned;
use crate::simd::dispatch;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Cosine,
    Dot,
}

/// Rows scored together. With two vectors of targets they fill twelve registers.
pub const TILE_ROWS: usize = 6;
/// Rows that stay in the second-level cache while every panel passes over them.
pub const BLOCK_ROWS: usize = 16 * TILE_ROWS;
/// The widest panel of any CPU.
pub const MAX_PANEL: usize = 32;

/// One over the length of a vector; zero for a zero vector, whose cosines are then zero.
#[inline(always)]
pub fn inverse_norm(vector: &[f32]) -> f32 {
    let (chunks, rest) = vector.as_chunks::<16>();
    let mut sums = [0.0; 16];
    for chunk in chunks {
        for (sum, &value) in sums.iter_mut().zip(chunk) {
            *sum += f64::from(value) * f64::from(value);
        }
    }
    let squares =
        sums.iter().sum::<f64>() + rest.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
    let inverse = squares.sqrt().recip() as f32;
    if inverse.is_finite() { inverse } else { 0.0 }
}

/// Vectors laid out to have many others scored against them.
pub struct Targets {
    /// Panels of `panel_width()` vectors, each stored dimension by dimension.
    panels: Aligned,
    originals: Vec<f32>,
    dim: usize,
    metric: Metric,
}

fn panel_width() -> usize {
    struct Lanes;
    impl WithSimd for Lanes {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }
    2 * dispatch(Lanes)
}

impl Targets {
    pub fn new<V: Borrow<[f32]>>(vectors: &[V], dim: usize, metric: Metric) -> Result<Self> {
        let width = panel_width();
        let mut panels = Aligned::zeroed(vectors.len().next_multiple_of(width), dim)?;
        for (panel, vectors) in panels.chunks_mut(width * dim).zip(vectors.chunks(width)) {
            for (lane, vector) in vectors.iter().enumerate() {
                let scale = metric.scale(vector.borrow());
                for (slots, value) in panel.chunks_exact_mut(width).zip(vector.borrow()) {
                    slots[lane] = scale * value;
                }
            }
        }
        Ok(Self { panels, originals: vectors.concat(), dim, metric })
    }

    pub fn len(&self) -> usize {
        self.originals.len() / self.dim
    }

    /// Calls `sink(row, first_target, scores)` until every pair has been seen, with the rows of
    /// any one target in order. Scores past the last target, up to `MAX_PANEL`, are zero.
    pub fn score<V: Borrow<[f32]>>(&self, rows: &[V], sink: impl FnMut(usize, usize, &[f32])) {
        dispatch(Scoring { targets: self, rows, sink });
    }

    /// The targets, padded to whole panels.
    pub fn stride(&self) -> usize {
        self.len().next_multiple_of(MAX_PANEL)
    }

    /// Calls `visit(row, scores)` for each row, with all its scores and then minus infinity up to
    /// the stride. `buffer` is working memory.
    pub fn score_rows<V: Borrow<[f32]>>(
        &self,
        rows: &[V],
        buffer: &mut Vec<f32>,
        mut visit: impl FnMut(usize, &mut [f32]),
    ) {
        let (len, stride) = (self.len(), self.stride());
        buffer.resize(rows.len() * stride, 0.0);
        self.score(
            rows,
            #[inline(always)]
            |row, at, found| buffer[row * stride + at..][..found.len()].copy_from_slice(found),
        );
        for (row, scores) in buffer.chunks_mut(stride).enumerate() {
            scores[len..].fill(f32::NEG_INFINITY);
            visit(row, scores);
        }
    }

    /// Rounding must not keep a vector's cosine with itself from being exactly one.
    #[cold]
    fn mark_equal(&self, row: &[f32], first_target: usize, cosines: &mut [f32]) {
        let originals = self.originals[first_target * self.dim..].chunks(self.dim);
        for (cosine, original) in cosines.iter_mut().zip(originals) {
            if *cosine > NEARLY_ONE && original == row {
                *cosine = 1.0;
            }
        }
    }
}

const NEARLY_ONE: f32 = 0.999;

impl Metric {
    #[inline(always)]
    fn scale(self, vector: &[f32]) -> f32 {
        if self == Metric::Cosine { inverse_norm(vector) } else { 1.0 }
    }
}

struct Scoring<'a, V, Sink> {
    targets: &'a Targets,
    rows: &'a [V],
    sink: Sink,
}

impl<V: Borrow<[f32]>, Sink: FnMut(usize, usize, &[f32])> WithSimd for Scoring<'_, V, Sink> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Targets { panels, dim, metric, .. } = self.targets;
        let panels: &[[S::f32s; 2]] = bytemuck::cast_slice(panels);
        let (low, high) = (simd.splat_f32s(-1.0), simd.splat_f32s(1.0));
        let mut scales = [0.0; BLOCK_ROWS];
        for (block_index, block) in self.rows.chunks(BLOCK_ROWS).enumerate() {
            for (scale, row) in scales.iter_mut().zip(block) {
                *scale = metric.scale(row.borrow());
            }
            for (panel_index, panel) in panels.chunks(*dim).enumerate() {
                let first_target = panel_index * 2 * S::F32_LANES;
                for (tile_index, tile) in block.chunks(TILE_ROWS).enumerate() {
                    let mut rows = [tile[0].borrow(); TILE_ROWS];
                    for (slot, row) in rows.iter_mut().zip(tile) {
                        *slot = row.borrow();
                    }
                    let mut products = multiply(simd, rows, panel);
                    for (i, scores) in products[..tile.len()].iter_mut().enumerate() {
                        let row = tile_index * TILE_ROWS + i;
                        if *metric == Metric::Cosine {
                            for score in &mut *scores {
                                let cosine = simd.mul_f32s(*score, simd.splat_f32s(scales[row]));
                                *score = simd.min_f32s(simd.max_f32s(cosine, low), high);
                            }
                            if simd.reduce_max_f32s(simd.max_f32s(scores[0], scores[1]))
                                > NEARLY_ONE
                            {
                                self.targets.mark_equal(
                                    rows[i],
                                    first_target,
                                    bytemuck::cast_slice_mut(scores),
                                );
                            }
                        }
                        (self.sink)(
                            block_index * BLOCK_ROWS + row,
                            first_target,
                            bytemuck::cast_slice(scores),
                        );
                    }
                }
            }
        }
    }
}

#[inline(always)]
pub fn multiply<S: Simd>(
    simd: S,
    mut rows: [&[f32]; TILE_ROWS],
    panel: &[[S::f32s; 2]],
) -> [[S::f32s; 2]; TILE_ROWS] {
    for row in &mut rows {
        *row = &row[..panel.len()];
    }
    let mut sums = [[simd.splat_f32s(0.0); 2]; TILE_ROWS];
    for (dimension, targets) in panel.iter().enumerate() {
        for (sums, row) in sums.iter_mut().zip(&rows) {
            let value = simd.splat_f32s(row[dimension]);
            sums[0] = simd.mul_add_e_f32s(value, targets[0], sums[0]);
            sums[1] = simd.mul_add_e_f32s(value, targets[1], sums[1]);
        }
    }
    sums
}
