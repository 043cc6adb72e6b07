//! The sparse unit vectors that are nearest to a query, exactly, from an inverted index.
//!
//! Dimensions are numbered from the rarest. A vector's *tail* at a dimension is its length from
//! there on, and two vectors can gain no more from there on than the product of their tails
//! (Cauchy-Schwarz). Each dimension lists its vectors by falling tail, so a query reads only the
//! start of each list: as far as that product reaches a share of the score to beat. What is left
//! unread of any vector is then less than that share, so only those whose partial sums make up the
//! difference are scored in full. This is the idea of MaxScore, with a bound for each entry.
//!
//! Weights are whole numbers, so a score has the same bits in any order and on any CPU.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;
use std::hint::cold_path;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::lists::Lists;
use crate::parallel::{self, Monitor};
use crate::simd::prefetch;
use crate::vectors::neighbours::Neighbour;
use crate::{Result, memory};

/// A weight of 1.
pub(super) const ONE: u32 = 1 << 31;
/// A product of 1.
const WHOLE: f32 = (1u64 << 62) as f32;
/// The bits that a product drops to become part of a partial sum.
const DROPPED: u32 = 42;
/// A partial sum of 1.
const SUM_OF_ONE: u32 = 1 << (62 - DROPPED);
/// The steps in which a list is ordered by tail.
const TIERS: usize = 16;
/// The entries that are read before the first vectors are scored in full.
const FIRST_LOOK: usize = 256;

/// A weight with its dimension, or in an inverted list with its vector.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    pub id: u32,
    pub weight: u32,
}

pub(super) struct Index {
    /// Each distinct vector once, by rising dimension.
    vectors: Lists<Entry>,
    /// For each of `vectors`, its places among those given.
    places: Lists<u32>,
    /// `TIERS` lists for each dimension.
    postings: Lists<Entry>,
}

/// Each entry with the vector's tail at it.
#[inline(always)]
fn with_tails(vector: &[Entry]) -> impl Iterator<Item = (Entry, f32)> {
    let square = |it: &Entry| i64::from(it.weight).pow(2);
    let mut rest: i64 = vector.iter().map(square).sum();
    vector.iter().map(move |entry| {
        let tail = (rest as f32 / WHOLE).sqrt();
        rest -= square(entry);
        (*entry, tail)
    })
}

#[inline(always)]
fn tier(tail: f32) -> usize {
    (TIERS - 1).saturating_sub((tail * TIERS as f32) as u32 as usize)
}

impl Index {
    /// The start of a dimension's list.
    #[inline(always)]
    fn postings(&self, dimension: u32, tiers: usize) -> &[Entry] {
        let first = dimension as usize * TIERS;
        self.postings.span(first..first + tiers)
    }

    /// The vectors come in consecutive parts. Equal ones are kept once, so that ties cost nothing.
    pub fn new(dim: usize, parts: Vec<Lists<Entry>>, monitor: &Monitor) -> Result<Self> {
        let (mut vectors, mut ids) = (Lists::<Entry>::default(), Vec::new());
        let mut seen = HashTable::<u32>::with_capacity(parts.iter().map(Lists::len).sum());
        let hasher = RandomState::default();
        for part in parts {
            for vector in part.iter() {
                monitor.check()?;
                let hash = hasher.hash_one(bytemuck::cast_slice::<_, u8>(vector));
                let is_same = |&id: &u32| vectors.get(id as usize) == vector;
                let next = vectors.len() as u32;
                let slot = seen.entry(hash, is_same, |_| unreachable!("it has room for all"));
                ids.push(*slot.or_insert(next).get());
                if ids.last() == Some(&next) {
                    vectors.push(vector)?;
                }
            }
        }
        let entries = vectors.iter().zip(0..).map(|(vector, id)| {
            with_tails(vector).map(move |(it, tail)| {
                (it.id as usize * TIERS + tier(tail), Entry { id, weight: it.weight })
            })
        });
        let postings = Lists::dealt(dim * TIERS, entries, monitor)?;
        Ok(Self { places: Lists::places(vectors.len(), &ids, monitor)?, vectors, postings })
    }
}

/// The state of a search, whose buffers serve one query after another.
pub(super) struct Searcher<'a> {
    index: &'a Index,
    /// The query's weight in every dimension.
    query: Vec<u32>,
    /// Each vector's partial sum, counted from the start of `span`.
    sums: Vec<u32>,
    /// The values that this query uses in `sums`. Any below it are left from an earlier query, so
    /// nothing has to be cleared. A vector that has been scored in full is lifted to the middle.
    span: Range<u32>,
    /// The vectors whose sums have reached the bar, and which have not been scored.
    pending: Vec<u32>,
    /// The worst is on top.
    best: BinaryHeap<Neighbour>,
    k: usize,
    /// The lowest score that can still be among the best.
    least: f32,
}

impl<'a> Searcher<'a> {
    pub fn new(index: &'a Index) -> Result<Self> {
        let query = memory::zeroed(index.postings.len() / TIERS, 1)?;
        let (sums, (pending, best)) = (memory::zeroed(index.vectors.len(), 1)?, Default::default());
        Ok(Self { index, query, sums, span: 0..0, pending, best, k: 0, least: 0.0 })
    }

    /// Fills `out`, in no order, with the `k` best places whose products are positive and reach
    /// `floor`.
    pub fn search(&mut self, query: &[Entry], k: usize, floor: f32, out: &mut Vec<Neighbour>) {
        self.start(query, k, floor);
        let (mut read, mut next_look, mut unread) = (0, FIRST_LOOK, 0f32);
        for (entry, tail) in with_tails(query) {
            read += self.index.postings(entry.id, self.tiers(tail)).len();
            // A good match that is found early saves most of the reading.
            if read > next_look && !self.pending.is_empty() {
                self.score_leaders();
                self.forget_below(self.bar());
                next_look = 2 * read;
            }
            let tiers = self.tiers(tail);
            self.add(self.index.postings(entry.id, tiers), entry.weight);
            unread = unread.max(tail * (1.0 - tiers as f32 / TIERS as f32));
        }
        self.score_leaders();
        self.forget_below(self.least - unread);
        self.score_first(self.pending.len());
        query.iter().for_each(|it| self.query[it.id as usize] = 0);
        // Vectors are numbered by their first place, so the best `k` hold the best `k` places.
        out.clear();
        for found in self.best.drain() {
            let places = self.index.places.get(found.index as usize).iter().take(k);
            out.extend(places.map(|&index| Neighbour { index, ..found }));
        }
        if k < out.len() {
            out.select_nth_unstable(k);
            out.truncate(k);
        }
    }

    fn start(&mut self, query: &[Entry], k: usize, floor: f32) {
        for entry in query {
            self.query[entry.id as usize] = entry.weight;
            let postings = self.index.postings(entry.id, TIERS);
            prefetch(&postings[..postings.len().min(32)]);
        }
        // Each half holds more than a sum of 1 in which every term is rounded up.
        let room = 2 * (2 * SUM_OF_ONE + query.len() as u32);
        if self.span.end.checked_add(room).is_none() {
            self.sums.fill(0);
            self.span.end = 0;
        }
        self.span = self.span.end..self.span.end + room;
        (self.k, self.least) = (k, floor.max(0.0));
    }

    /// The partial sum that makes a vector pending; the rest of `least` may stay unread. With a
    /// lower bar, fewer entries are read but more vectors are scored in full.
    ///
    /// It must never fall during a query, as a vector is noticed only as its sum crosses it.
    fn bar(&self) -> f32 {
        /// Few vectors reach this by chance, so a higher bar would save little.
        const HIGHEST: f32 = 0.27;
        (self.least / 2.0).min(HIGHEST)
    }

    /// How much of a list to read, given the query's tail at its dimension.
    fn tiers(&self, tail: f32) -> usize {
        let needed = (self.least - self.bar()) / tail;
        if needed > 1.0 { 0 } else { tier(needed) + 1 }
    }

    /// A bar in the units of `sums`, which no untouched vector reaches.
    fn as_sum(&self, bar: f32) -> u32 {
        /// More than the floats in the bounds can have lost.
        const ROUNDING: f32 = 1e-5;
        self.span.start + (((bar - ROUNDING).min(1.0) * SUM_OF_ONE as f32) as u32).max(1)
    }

    /// On its own, the loop keeps all that it needs in registers.
    #[inline(never)]
    fn add(&mut self, postings: &[Entry], weight: u32) {
        let (zero, bar, sums) = (self.span.start, self.as_sum(self.bar()), &mut self.sums[..]);
        for posting in postings {
            let sum = &mut sums[posting.id as usize];
            let term = ((u64::from(weight) * u64::from(posting.weight)) >> DROPPED) as u32 + 1;
            let before = zero.max(*sum);
            *sum = before + term;
            // In one comparison: it was below the bar, and is not now.
            if bar.wrapping_sub(before + 1) < term {
                cold_path();
                self.pending.push(posting.id);
            }
        }
    }

    fn forget_below(&mut self, bar: f32) {
        let bar = self.as_sum(bar);
        self.pending.retain(|&id| self.sums[id as usize] >= bar);
    }

    /// Scores the `k` vectors with the highest sums.
    fn score_leaders(&mut self) {
        if self.k < self.pending.len() {
            self.pending.select_nth_unstable_by_key(self.k, |&id| Reverse(self.sums[id as usize]));
        }
        self.score_first(self.k.min(self.pending.len()));
    }

    fn score_first(&mut self, count: usize) {
        /// So many vectors are fetched from memory at once.
        const BATCH: usize = 16;
        let vectors = &self.index.vectors;
        for batch in parallel::ranges(count, BATCH) {
            for &id in &self.pending[batch.clone()] {
                let vector = vectors.get(id as usize);
                // It starts anywhere in a cache line, so its end may lie in one more.
                prefetch(vector);
                prefetch(&vector[vector.len() - 1..]);
            }
            for at in batch {
                let index = self.pending[at];
                self.sums[index as usize] = self.span.start.midpoint(self.span.end);
                let score = self.product(vectors.get(index as usize));
                if score >= self.least {
                    self.admit(Neighbour { index, score });
                }
            }
        }
        self.pending.drain(..count);
    }

    fn product(&self, vector: &[Entry]) -> f32 {
        let term = |it: &Entry| i64::from(self.query[it.id as usize]) * i64::from(it.weight);
        (vector.iter().map(term).sum::<i64>() as f32 / WHOLE).min(1.0)
    }

    fn admit(&mut self, found: Neighbour) {
        if self.best.len() < self.k {
            self.best.push(found);
        } else if let Some(mut worst) = self.best.peek_mut() {
            *worst = found.min(*worst);
        }
        if self.best.len() == self.k {
            self.least = self.best.peek().map_or(self.least, |worst| worst.score);
        }
    }
}
