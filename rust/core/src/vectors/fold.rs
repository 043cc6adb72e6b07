//! The one kernel that makes a row from several: their weighted sum, maximum or minimum.

use pulp::{Simd, WithSimd};

use crate::simd::dispatch;

#[derive(Clone, Copy)]
pub enum Fold {
    Sum,
    Max,
    Min,
}

/// Rows with their weights. Each is at least as long as the result.
pub trait Rows<'a>: Iterator<Item = (&'a [f32], f32)> + Clone {}
impl<'a, T: Iterator<Item = (&'a [f32], f32)> + Clone> Rows<'a> for T {}

#[inline(always)]
pub fn unweighted<'a>(rows: &[&'a [f32]]) -> impl Rows<'a> {
    rows.iter().map(|&row| (row, 1.0))
}

impl Fold {
    /// The result for no rows.
    #[inline(always)]
    pub fn identity(self) -> f32 {
        match self {
            Self::Sum => 0.0,
            Self::Max => f32::NEG_INFINITY,
            Self::Min => f32::INFINITY,
        }
    }

    /// Combines the rows column by column, in their order.
    #[inline]
    pub fn over<'a>(self, rows: impl Rows<'a>, out: &mut [f32]) {
        struct Job<'o, R>(Fold, R, &'o mut [f32]);
        impl<'a, R: Rows<'a>> WithSimd for Job<'_, R> {
            type Output = ();
            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) {
                self.0.with_simd(simd, self.1, self.2)
            }
        }
        dispatch(Job(self, rows, out))
    }

    /// As `over`, inside a function that has been dispatched already.
    #[inline(always)]
    pub fn with_simd<'a, S: Simd>(self, simd: S, rows: impl Rows<'a>, out: &mut [f32]) {
        // A copy of the loops for each, with no branch inside.
        match self {
            Self::Sum => Self::Sum.all_strips(simd, rows, out),
            Self::Max => Self::Max.all_strips(simd, rows, out),
            Self::Min => Self::Min.all_strips(simd, rows, out),
        }
    }

    #[inline(always)]
    fn all_strips<'a, S: Simd>(self, simd: S, rows: impl Rows<'a>, out: &mut [f32]) {
        let mut done = self.strips::<S, 12>(simd, rows.clone(), 0, out);
        done = self.strips::<S, 4>(simd, rows.clone(), done, out);
        done = self.strips::<S, 2>(simd, rows.clone(), done, out);
        done = self.strips::<S, 1>(simd, rows.clone(), done, out);
        match out.len().checked_sub(S::F32_LANES) {
            _ if done == out.len() => {}
            // The last vector overlaps the one before it.
            Some(last) => _ = self.strips::<S, 1>(simd, rows, last, out),
            None => {
                let mut result = simd.splat_f32s(self.identity());
                for (row, weight) in rows {
                    let values = simd.partial_load_f32s(&row[..out.len()]);
                    result = self.combine(simd, result, weight, values);
                }
                simd.partial_store_f32s(out, result);
            }
        }
    }

    /// Fills `out` from `first` on in strips that stay in registers, and says how far it got.
    #[inline(always)]
    fn strips<'a, S: Simd, const VECTORS: usize>(
        self,
        simd: S,
        rows: impl Rows<'a>,
        mut first: usize,
        out: &mut [f32],
    ) -> usize {
        let width = VECTORS * S::F32_LANES;
        for strip in out[first..].chunks_exact_mut(width) {
            let mut results = [simd.splat_f32s(self.identity()); VECTORS];
            for (row, weight) in rows.clone() {
                let values = S::as_simd_f32s(&row[first..first + width]).0;
                for i in 0..VECTORS {
                    results[i] = self.combine(simd, results[i], weight, values[i]);
                }
            }
            S::as_mut_simd_f32s(strip).0.copy_from_slice(&results);
            first += width;
        }
        first
    }

    #[inline(always)]
    fn combine<S: Simd>(self, simd: S, result: S::f32s, weight: f32, values: S::f32s) -> S::f32s {
        let values = simd.mul_f32s(simd.splat_f32s(weight), values);
        match self {
            Self::Sum => simd.add_f32s(result, values),
            Self::Max => simd.max_f32s(result, values),
            Self::Min => simd.min_f32s(result, values),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn every_width_is_folded_column_by_column() {
        for width in 1..250 {
            let values = uniform(3 * width, width as u64);
            let rows = values.chunks(width).zip([1.0, -2.0, 0.5]);
            let add: fn(f32, f32) -> f32 = |a, b| a + b;
            let plain = [(Fold::Sum, add), (Fold::Max, f32::max), (Fold::Min, f32::min)];
            for (fold, combine) in plain {
                let mut out = vec![f32::NAN; width];
                fold.over(rows.clone(), &mut out);
                for (column, found) in out.into_iter().enumerate() {
                    let values = rows.clone().map(|(row, weight)| weight * row[column]);
                    assert_eq!(Some(found), values.reduce(combine));
                }
            }
        }
    }
}
