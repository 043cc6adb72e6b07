//! Similarities between two sets of vectors: all of them, or each row's largest.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::product::{BLOCK_ROWS, MAX_PANEL, Metric, Targets};
use crate::parallel::{self, Monitor};
use crate::{Result, memory};

/// Vectors scored at a time, so that their panels stay in cache and a stop is noticed.
const TARGETS_PER_JOB: usize = 1024;

/// The matrix of `a.len()` rows by `b.len()` columns.
pub fn pairwise<V: Borrow<[f32]> + Sync>(
    a: &[V],
    b: &[V],
    dim: usize,
    metric: Metric,
    monitor: &Monitor,
) -> Result<Vec<f32>> {
    let mut out = memory::zeroed(a.len(), b.len())?;
    // Fewer long vectors at a time, or one job would outlast a wait for Ctrl-C.
    let step = ((4 << 20) / dim).next_multiple_of(MAX_PANEL).clamp(MAX_PANEL, 8 * TARGETS_PER_JOB);
    for columns in parallel::ranges(b.len(), step) {
        let targets = Targets::new(&b[columns.clone()], dim, metric)?;
        let jobs = a.chunks(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * b.len()));
        parallel::try_map(jobs, monitor, |(rows, out)| {
            targets.score(
                rows,
                #[inline(always)]
                |row, first, scores| {
                    let out = &mut out[row * b.len()..][columns.clone()][first..];
                    match out.get_mut(..scores.len()) {
                        Some(out) => out.copy_from_slice(scores),
                        None => out.copy_from_slice(&scores[..out.len()]),
                    }
                },
            );
        })?;
    }
    Ok(out)
}

/// Ordered best first: by falling score, then by rising index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub index: usize,
    pub score: f32,
}

impl Eq for Neighbour {}

impl Ord for Neighbour {
    fn cmp(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.index.cmp(&other.index))
    }
}

impl PartialOrd for Neighbour {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// For each query, its `k` most similar rows of `candidates`, best first. No score matrix is built.
pub fn top_k(
    queries: &[f32],
    candidates: &[f32],
    dim: usize,
    k: usize,
    metric: Metric,
    monitor: &Monitor,
) -> Result<Vec<Vec<Neighbour>>> {
    let queries: Vec<&[f32]> = queries.chunks(dim).collect();
    let count = candidates.len() / dim;
    // Twice, as the caller copies the result into arrays.
    memory::claim::<[Neighbour; 2]>(queries.len(), k.min(count))?;
    // Enough jobs to keep every thread busy to the end, even for one query.
    let blocks = queries.len().div_ceil(TARGETS_PER_JOB).max(1);
    let part_len = count.div_ceil((8 * parallel::threads()).div_ceil(blocks)).max(16 * BLOCK_ROWS);
    let found = parallel::map(queries.chunks(TARGETS_PER_JOB), |queries| {
        let targets = Targets::new(queries, dim, metric)?;
        let search = |part| search(&targets, candidates, dim, part, k, monitor);
        let mut best = vec![Vec::new(); queries.len()];
        for heaps in parallel::map(parallel::ranges(count, part_len), search) {
            for (best, heap) in best.iter_mut().zip(heaps?) {
                best.extend(heap);
                best.sort_unstable();
                best.truncate(k);
            }
        }
        Ok(best)
    });
    Ok(found.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn search(
    queries: &Targets,
    candidates: &[f32],
    dim: usize,
    part: Range<usize>,
    k: usize,
    monitor: &Monitor,
) -> Result<Vec<BinaryHeap<Neighbour>>> {
    let mut heaps = vec![BinaryHeap::new(); queries.len()];
    // The score that a candidate must beat. NaN, which nothing is below, until the heap is full.
    let mut bars = vec![f32::NAN; queries.len()];
    bars.resize(queries.len() + MAX_PANEL, f32::INFINITY);
    for start in part.clone().step_by(BLOCK_ROWS) {
        monitor.check()?;
        let end = part.end.min(start + BLOCK_ROWS);
        let rows: Vec<&[f32]> = candidates[start * dim..end * dim].chunks(dim).collect();
        queries.score(
            &rows,
            #[inline(always)]
            |row, first, scores| {
                let bars = &mut bars[first..][..scores.len()];
                if !scores.iter().zip(&*bars).fold(true, |all, (score, bar)| all & (score <= bar)) {
                    admit(start + row, scores, bars, &mut heaps[first..], k);
                }
            },
        );
    }
    Ok(heaps)
}

#[cold]
fn admit(
    index: usize,
    scores: &[f32],
    bars: &mut [f32],
    heaps: &mut [BinaryHeap<Neighbour>],
    k: usize,
) {
    for ((&score, bar), heap) in scores.iter().zip(bars).zip(heaps) {
        if score <= *bar {
            continue;
        }
        heap.push(Neighbour { index, score });
        if heap.len() > k {
            heap.pop();
        }
        if let Some(worst) = heap.peek().filter(|_| heap.len() == k) {
            *bar = worst.score;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{plain_cosine, seeded, uniform};

    fn cosines(a: &[f32], b: &[f32], dim: usize) -> Vec<f32> {
        let (a, b): (Vec<_>, Vec<_>) = (a.chunks(dim).collect(), b.chunks(dim).collect());
        pairwise(&a, &b, dim, Metric::Cosine, &Monitor::default()).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn cosines_match_the_definition_whatever_the_batch(rows in 1..220usize, columns in 1..70usize, dim in 1..40usize) {
            let (a, b) = (uniform(rows * dim, 1), uniform(columns * dim, 2));
            let all = cosines(&a, &b, dim);
            for (row, found) in a.chunks(dim).zip(all.chunks(columns)) {
                prop_assert_eq!(&cosines(row, &b, dim), found);
                for (column, &cosine) in b.chunks(dim).zip(found) {
                    prop_assert!((f64::from(cosine) - plain_cosine(row, column)).abs() < 1e-6);
                }
            }
        }

        #[test]
        fn top_k_is_the_start_of_a_stable_sort(queries in 1..40usize, count in 1..4000usize, dim in 1..4usize, k in 1..20usize) {
            // Rounded, so that there are ties.
            let b: Vec<f32> = uniform(count * dim, 2).iter().map(|value| (3.0 * value).round()).collect();
            let a = uniform(queries * dim, 1);
            let found = top_k(&a, &b, dim, k, Metric::Cosine, &Monitor::default()).unwrap();
            // Candidates by queries, as `top_k` has them: the other way round, last bits differ.
            let all = cosines(&b, &a, dim);
            for (query, found) in found.iter().enumerate() {
                let scores: Vec<f32> = all[query..].iter().copied().step_by(queries).collect();
                let mut order: Vec<usize> = (0..count).collect();
                order.sort_by(|&i, &j| scores[j].total_cmp(&scores[i]));
                prop_assert!(found.iter().map(|neighbour| neighbour.index).eq(order.into_iter().take(k)));
            }
        }
    }
}
