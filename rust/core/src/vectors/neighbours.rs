//! Similarities between two sets of vectors: all of them, or each row's largest.

use std::borrow::Borrow;
use std::collections::BinaryHeap;
use std::ops::Range;

pub use super::best::Neighbour;
use super::best::Selector;
use super::product::{BLOCK_ROWS, MAX_PANEL, Metric, Targets};
use super::table::all_finite;
use crate::parallel::{self, Monitor};
use crate::{Error, Result, memory};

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

/// The place of the first value that is infinite or not a number.
pub fn first_not_finite(values: &[f32]) -> Option<usize> {
    const JOB: usize = 1 << 20;
    let job = parallel::map(values.chunks(JOB), all_finite).iter().position(|finite| !finite)?;
    values[job * JOB..].iter().position(|value| !value.is_finite()).map(|place| job * JOB + place)
}

/// Up to this many candidates, a query's scores are worked out whole and then chosen from.
const FEW_CANDIDATES: usize = 4096;

/// What to find for each query: its `k` best candidates among those that score at least `floor`.
#[derive(Clone, Copy)]
pub struct Search {
    pub dim: usize,
    pub metric: Metric,
    pub k: usize,
    pub floor: f32,
    /// Whether the queries are the candidates, and each is to leave itself out.
    pub skips_own: bool,
}

/// The neighbours of one query after another, best first, and how many each query has.
#[derive(Default)]
pub struct Found {
    pub neighbours: Vec<Neighbour>,
    pub lengths: Vec<u32>,
}

impl Found {
    /// Adds the next query's neighbours: the first `k` of `best`, without its own row.
    #[inline]
    pub(crate) fn push(
        &mut self,
        best: impl Iterator<Item = Neighbour>,
        k: usize,
        own: Option<usize>,
    ) {
        let before = self.neighbours.len();
        self.neighbours.extend(best);
        if let Some(own) = own
            && let Some(at) =
                self.neighbours[before..].iter().position(|it| it.index as usize == own)
        {
            self.neighbours.remove(before + at);
        }
        self.neighbours.truncate(before + k);
        self.lengths.push((self.neighbours.len() - before) as u32);
    }
}

/// Refuses more rows than a neighbour's index can number.
pub(crate) fn check_count(count: usize) -> Result<()> {
    if count > u32::MAX as usize {
        return Err(Error::Invalid(format!("{count} rows to search, over the limit of 2**32")));
    }
    Ok(())
}

impl Search {
    /// The results in consecutive parts. No score matrix is built.
    pub fn run(
        &self,
        queries: &[f32],
        candidates: &[f32],
        monitor: &Monitor,
    ) -> Result<Vec<Found>> {
        let (rows, count) = (queries.len() / self.dim, candidates.len() / self.dim);
        check_count(count)?;
        if self.k == 0 || count == 0 {
            return Ok(vec![Found { lengths: vec![0; rows], ..Found::default() }]);
        }
        let search = Self { k: self.k.min(count), floor: self.floor.max(f32::MIN), ..*self };
        // Twice, as the caller copies the result into arrays. With a floor, it is claimed later.
        memory::claim::<[Neighbour; 2]>(rows, if search.floor > f32::MIN { 1 } else { search.k })?;
        // The two ways round differ in their last bits, so the queries have no say in the choice.
        let parts = if count <= FEW_CANDIDATES && count * self.dim <= 4 << 20 {
            search.among_few(queries, candidates, monitor)?
        } else {
            search.among_many(queries, candidates, monitor)
        };
        parts.into_iter().collect()
    }

    /// One more than is wanted, if one of them can be the query itself.
    fn needed(&self) -> usize {
        self.k + usize::from(self.skips_own)
    }

    fn keep(&self, query: usize, best: impl Iterator<Item = Neighbour>, found: &mut Found) {
        found.push(best, self.k, self.skips_own.then_some(query));
    }

    fn among_few(
        &self,
        queries: &[f32],
        candidates: &[f32],
        monitor: &Monitor,
    ) -> Result<Vec<Result<Found>>> {
        let dim = self.dim;
        let targets = Targets::new(&candidates.chunks(dim).collect::<Vec<_>>(), dim, self.metric)?;
        // As large as leaves every thread some and a stop noticed, so that results get huge pages.
        let share = (queries.len() / dim).div_ceil(4 * parallel::threads());
        let row_cost = targets.stride() * (dim + 32);
        let rows_per_job = share.clamp((1 << 22) / row_cost, (1 << 30) / row_cost);
        let rows_per_job = rows_per_job.max(1).next_multiple_of(BLOCK_ROWS);
        parallel::try_map(parallel::ranges(queries.len() / dim, rows_per_job), monitor, |job| {
            let (mut found, mut selector, mut buffer) = <(Found, Selector, _)>::default();
            found.neighbours = memory::with_capacity(job.len() * self.k.min(MAX_PANEL) + 1);
            let rows: Vec<&[f32]> = queries[job.start * dim..job.end * dim].chunks(dim).collect();
            for (first, rows) in job.step_by(BLOCK_ROWS).zip(rows.chunks(BLOCK_ROWS)) {
                targets.score_rows(rows, &mut buffer, |row, scores| {
                    let best = selector.best(scores, self.needed(), self.floor);
                    self.keep(first + row, best, &mut found);
                });
            }
            memory::claim::<[Neighbour; 2]>(found.neighbours.len(), 1).map(|()| found)
        })
    }

    fn among_many(
        &self,
        queries: &[f32],
        candidates: &[f32],
        monitor: &Monitor,
    ) -> Vec<Result<Found>> {
        let queries: Vec<&[f32]> = queries.chunks(self.dim).collect();
        let count = candidates.len() / self.dim;
        // Enough jobs to keep every thread busy to the end, even for one query.
        let blocks = queries.len().div_ceil(TARGETS_PER_JOB).max(1);
        let part_len =
            count.div_ceil((8 * parallel::threads()).div_ceil(blocks)).max(16 * BLOCK_ROWS);
        parallel::map(queries.chunks(TARGETS_PER_JOB).enumerate(), |(block, queries)| {
            monitor.check()?;
            let targets = Targets::new(queries, self.dim, self.metric)?;
            let scan = |part| self.scan(&targets, candidates, part, monitor);
            let parts = parallel::map(parallel::ranges(count, part_len), scan);
            let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
            let (mut found, mut best) = (Found::default(), Vec::new());
            for query in 0..queries.len() {
                best.extend(parts.iter().flat_map(|heaps| &heaps[query]));
                best.sort_unstable();
                self.keep(block * TARGETS_PER_JOB + query, best.drain(..), &mut found);
            }
            Ok(found)
        })
    }

    /// For each query, a heap of its best among some of the candidates.
    fn scan(
        &self,
        queries: &Targets,
        candidates: &[f32],
        part: Range<usize>,
        monitor: &Monitor,
    ) -> Result<Vec<BinaryHeap<Neighbour>>> {
        let (dim, mut heaps) = (self.dim, vec![BinaryHeap::new(); queries.len()]);
        // The score that a candidate must beat.
        let mut bars = vec![self.floor.next_down(); queries.len()];
        bars.resize(queries.len() + MAX_PANEL, f32::INFINITY);
        for start in part.clone().step_by(BLOCK_ROWS) {
            monitor.check()?;
            let (end, mut added) = (part.end.min(start + BLOCK_ROWS), 0);
            let rows: Vec<&[f32]> = candidates[start * dim..end * dim].chunks(dim).collect();
            queries.score(
                &rows,
                #[inline(always)]
                |row, first, scores| {
                    let bars = &mut bars[first..][..scores.len()];
                    if scores.iter().zip(&*bars).fold(false, |any, (it, bar)| any | (it > bar)) {
                        let (index, heaps) = ((start + row) as u32, &mut heaps[first..]);
                        added += admit(index, scores, bars, heaps, self.needed());
                    }
                },
            );
            memory::claim::<[Neighbour; 2]>(added, 1)?;
        }
        Ok(heaps)
    }
}

/// Returns by how much the heaps have grown.
#[cold]
fn admit(
    index: u32,
    scores: &[f32],
    bars: &mut [f32],
    heaps: &mut [BinaryHeap<Neighbour>],
    k: usize,
) -> usize {
    let mut added = 0;
    for ((&score, bar), heap) in scores.iter().zip(bars).zip(heaps) {
        if score > *bar {
            if heap.len() < k {
                heap.push(Neighbour { index, score });
                added += 1;
            } else if let Some(mut worst) = heap.peek_mut() {
                *worst = Neighbour { index, score };
            }
            *bar = heap.peek().filter(|_| heap.len() == k).map_or(*bar, |worst| worst.score);
        }
    }
    added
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
        fn neighbours_are_the_start_of_a_stable_sort(
            queries in 1..40usize,
            count in 40..2 * FEW_CANDIDATES,
            dim in 1..4usize,
            k in 1..50usize,
            floor in prop_oneof![Just(f32::NEG_INFINITY), Just(1.0), 0.9..1.0f32],
            skips_own: bool,
        ) {
            // Rounded, so that there are ties.
            let b: Vec<f32> = uniform(count * dim, 2).iter().map(|value| (3.0 * value).round()).collect();
            let a = if skips_own { b[..queries * dim].to_vec() } else { uniform(queries * dim, 1) };
            let search = Search { dim, metric: Metric::Cosine, k, floor, skips_own };
            let parts = search.run(&a, &b, &Monitor::default()).unwrap();
            let mut found = parts.iter().flat_map(|part| &part.neighbours);
            let lengths: Vec<u32> = parts.iter().flat_map(|part| part.lengths.clone()).collect();
            prop_assert_eq!(lengths.len(), queries);
            for (query, (row, len)) in a.chunks(dim).zip(lengths).enumerate() {
                // The same way round as the search, for the same last bits.
                let scores = if count <= FEW_CANDIDATES { cosines(row, &b, dim) } else { cosines(&b, row, dim) };
                let mut order: Vec<usize> = (0..count).filter(|&it| scores[it] >= floor && !(skips_own && it == query)).collect();
                order.sort_by(|&i, &j| scores[j].partial_cmp(&scores[i]).unwrap());
                prop_assert!(found.by_ref().take(len as usize).map(|it| it.index as usize).eq(order.into_iter().take(k)));
            }
        }
    }
}
