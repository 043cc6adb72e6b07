//! The highest of a row of scores, in order.

use std::cmp::Ordering;
use std::hint::black_box;

use pulp::{Simd, WithSimd};

use super::product::MAX_PANEL;
use crate::simd::dispatch;

/// Ordered best first: by falling score, then by rising index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub index: u32,
    pub score: f32,
}

impl Neighbour {
    /// A number that sorts as the neighbour does.
    #[inline(always)]
    fn key(self) -> i64 {
        // Adding zero makes the two zeros one.
        i64::from(!ordered((self.score + 0.0).to_bits() as i32)) << 32 | i64::from(self.index)
    }

    #[inline(always)]
    fn from_key(key: i64) -> Self {
        Self { index: key as u32, score: f32::from_bits(ordered(!(key >> 32) as i32) as u32) }
    }
}

/// From the bits of a float to an integer in the same order, and back.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ ((bits >> 31) as u32 >> 1) as i32
}

impl Eq for Neighbour {}

impl Ord for Neighbour {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Neighbour {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

const LANES: usize = MAX_PANEL;

/// Buffers that serve one row after another.
#[derive(Default)]
pub struct Selector {
    keys: Vec<i64>,
}

impl Selector {
    /// The `k` highest scores that reach `floor`. The scores must be padded to whole panels.
    ///
    /// A heap would mispredict a branch for each score that it takes in. Instead, the scores are
    /// dealt to lanes: `k` of them reach the `k`-th highest of the lanes' maxima, and few more do.
    pub fn best(
        &mut self,
        scores: &[f32],
        k: usize,
        floor: f32,
    ) -> impl Iterator<Item = Neighbour> {
        self.keys.clear();
        dispatch(Selection { scores, k, floor, keys: &mut self.keys });
        self.keys.iter().take(k).map(|&key| Neighbour::from_key(key))
    }
}

struct Selection<'a> {
    scores: &'a [f32],
    k: usize,
    floor: f32,
    keys: &'a mut Vec<i64>,
}

impl WithSimd for Selection<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { scores, k, floor, keys } = self;
        let bar = if k <= LANES { floor.max(reached_by(simd, scores, k)) } else { floor };
        // Many at a time, as the end of each loop over the bits is mispredicted.
        for (first, part) in (0..).step_by(128).zip(scores.chunks(128)) {
            let mut reaching = 0u128;
            for half_panel in part.as_chunks().0.iter().rev() {
                reaching = reaching << 16 | u128::from(lanes_reaching(simd, half_panel, bar));
            }
            keys.extend((0..reaching.count_ones()).map(|_| {
                let lane = reaching.trailing_zeros();
                reaching &= reaching - 1;
                Neighbour { index: first + lane, score: part[lane as usize] }.key()
            }));
        }
        sort_start(keys, k);
    }
}

/// A bit for each score that reaches the bar.
#[inline(always)]
fn lanes_reaching<S: Simd>(simd: S, scores: &[f32; 16], bar: f32) -> u16 {
    let bits: [f32; 16] = std::array::from_fn(|lane| (1 << lane) as f32);
    let (bar, zero) = (simd.splat_f32s(bar), simd.splat_f32s(0.0));
    let mut sums = zero;
    for (&scores, &bits) in S::as_simd_f32s(scores).0.iter().zip(S::as_simd_f32s(&bits).0) {
        let reaches = simd.greater_than_or_equal_f32s(scores, bar);
        sums = simd.add_f32s(sums, simd.select_f32s(reaches, bits, zero));
    }
    simd.reduce_sum_f32s(sums) as u16
}

/// A score that at least `k` of them reach.
#[inline(always)]
fn reached_by<S: Simd>(simd: S, scores: &[f32], k: usize) -> f32 {
    let mut tops = [f32::NEG_INFINITY; LANES];
    for panel in scores.as_chunks::<LANES>().0 {
        let tops = S::as_mut_simd_f32s(&mut tops).0.iter_mut();
        tops.zip(S::as_simd_f32s(panel).0).for_each(|(top, &it)| *top = simd.max_f32s(it, *top));
    }
    let vectors = S::as_simd_f32s(&tops).0;
    if k == 1 {
        return simd.reduce_max_f32s(vectors.iter().fold(vectors[0], |a, &b| simd.max_f32s(a, b)));
    }
    let (zero, one) = (simd.splat_u32s(0), simd.splat_u32s(1));
    let mut lowest = simd.splat_f32s(f32::INFINITY);
    for &own in vectors {
        let mut higher = zero;
        // Through memory, from which a value is spread over the lanes at no cost.
        for &other in black_box(&tops) {
            let is_higher = simd.greater_than_f32s(simd.splat_f32s(other), own);
            higher = simd.add_u32s(higher, simd.select_u32s(is_higher, one, zero));
        }
        let is_among = simd.less_than_u32s(higher, simd.splat_u32s(k as u32));
        lowest = simd.select_f32s(is_among, simd.min_f32s(lowest, own), lowest);
    }
    simd.reduce_min_f32s(lowest)
}

/// Puts the lowest `k` of some distinct keys first, in order.
#[inline(always)]
fn sort_start(keys: &mut Vec<i64>, k: usize) {
    const FEW: usize = 16;
    if keys.len() > FEW {
        let k = k.min(keys.len());
        keys.select_nth_unstable(k - 1);
        keys[..k].sort_unstable();
    } else if keys.len() > 1 {
        // Counting the lower keys of each takes no branch.
        let len = keys.len();
        keys.extend_from_slice(&[i64::MAX; FEW]);
        let all = *keys.first_chunk::<FEW>().expect("just padded");
        let mut places = [0i64; FEW];
        for other in all {
            for lane in 0..FEW {
                places[lane] += i64::from(other < all[lane]);
            }
        }
        for lane in 0..FEW {
            keys[places[lane] as usize % FEW] = all[lane];
        }
        keys.truncate(len);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{seeded, uniform};

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn the_best_are_the_start_of_a_stable_sort(count in 1..300usize, k in 1..50usize, steps in 1..200u8, floor in -2.0..1.0f32, seed: u64) {
            // Rounded, so that there are ties.
            let steps = f32::from(steps);
            let mut scores: Vec<f32> = uniform(count, seed).iter().map(|it| (steps * it).round() / steps).collect();
            let mut expected: Vec<_> = (0..).zip(&scores).map(|(index, &score)| Neighbour { index, score }).collect();
            expected.retain(|it| it.score >= floor);
            expected.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
            expected.truncate(k);
            scores.resize(count.next_multiple_of(MAX_PANEL), f32::NEG_INFINITY);
            prop_assert_eq!(Selector::default().best(&scores, k, floor).collect::<Vec<_>>(), expected);
        }
    }
}
