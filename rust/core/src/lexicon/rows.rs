//! The regression's rows, which are most of a large fit's memory.

use std::ops::Range;

use super::features::{PAIR, ROWS_PER_JOB, Reader};
use crate::parallel::{self, Monitor};
use crate::simd::{prefetch, vectorized};
use crate::sparse::Entry;
use crate::{Result, memory};

/// Every column's words in turn. A token is twice a word's number, plus one if it is negated.
#[derive(Default)]
pub(super) struct Words {
    /// For each token: its place among the features, and the unit of its word's direction.
    pub tokens: Vec<(u32, f32)>,
    /// Each word's unit vector less its column's mean one, in whole units. Zeros if it has none.
    pub directions: Vec<i16>,
}

impl Words {
    /// The sum of some tokens' directions, each times its value.
    #[inline(always)]
    fn sum(&self, tokens: &[Entry], out: &mut [f32]) {
        /// So many sums stay in registers.
        const STRIP: usize = 64;
        let dim = out.len();
        let term = |&(token, value): &Entry, first: usize| {
            let direction = &self.directions[token as usize / 2 * dim + first..];
            (direction, value * self.tokens[token as usize].1)
        };
        let (strips, rest) = out.as_chunks_mut::<STRIP>();
        for (strip, out) in strips.iter_mut().enumerate() {
            let mut sums = [0.0; STRIP];
            for token in tokens {
                let (direction, factor) = term(token, strip * STRIP);
                let direction = &direction[..STRIP];
                for at in 0..STRIP {
                    sums[at] += factor * f32::from(direction[at]);
                }
            }
            *out = sums;
        }
        rest.fill(0.0);
        for token in &tokens[..if rest.is_empty() { 0 } else { tokens.len() }] {
            let (direction, factor) = term(token, dim - rest.len());
            rest.iter_mut().zip(direction).for_each(|(sum, &it)| *sum += factor * f32::from(it));
        }
    }
}

/// The plain or the negated words of one text.
#[derive(Clone, Copy)]
pub(super) struct Bag {
    /// Which set of slopes their sum is for: twice the column, plus one if they are negated.
    pub set: u32,
    words: u32,
    /// That of their sum, if it is kept.
    unit: f32,
}

#[derive(Clone, Copy, Default)]
struct Start {
    entries: usize,
    bags: usize,
    sums: usize,
}

/// In a few long vectors, whose memory the system gets back when the fit ends.
#[derive(Default)]
pub(super) struct Rows {
    /// A row has the tokens of each bag, and then the places of its other features.
    entries: Vec<Entry>,
    bags: Vec<Bag>,
    /// The bags' sums of directions, in whole units. A row has all of its own, or none.
    sums: Vec<i16>,
    starts: Vec<Start>,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub tokens: &'a [Entry],
    /// Pairs of words, and Chinese characters.
    pub others: &'a [Entry],
    pub bags: &'a [Bag],
    sums: &'a [i16],
}

/// A column's reader, and where its features and its tokens start among those of all columns.
pub(super) type Source<'a> = (Reader<'a>, u32, u32);

impl Rows {
    /// A row of at least `fewest_summed` words keeps their sums. The others add them up again at
    /// each visit.
    pub fn new<'a>(
        (count, tokens): (usize, usize),
        sources: impl Fn() -> Vec<Source<'a>> + Sync,
        (words, dim): (&Words, usize),
        fewest_summed: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        const JOBS_AT_ONCE: usize = 64;
        let bags = 2 * count * sources().len();
        let mut whole = Self {
            entries: memory::with_capacity(2 * tokens),
            bags: memory::with_capacity(bags),
            sums: memory::with_capacity(bags.min(2 * tokens / fewest_summed.max(1)) * dim),
            starts: memory::with_capacity(count + 1),
        };
        let jobs: Vec<_> = parallel::ranges(count, ROWS_PER_JOB).collect();
        for jobs in jobs.chunks(JOBS_AT_ONCE) {
            let read = |rows| Self::read(rows, sources(), (words, dim), fewest_summed);
            for part in parallel::try_map(jobs.iter().cloned(), monitor, read)? {
                whole.append(&part)?;
            }
        }
        whole.starts.push(whole.end());
        Ok(whole)
    }

    fn read(
        rows: Range<usize>,
        mut sources: Vec<Source>,
        (words, dim): (&Words, usize),
        fewest_summed: usize,
    ) -> Self {
        let (mut part, mut sum, mut others) = (Self::default(), vec![0.0; dim], Vec::new());
        for row in rows {
            let start = part.end();
            part.starts.push(start);
            for (column, (reader, first_place, first)) in (0..).zip(&mut sources) {
                let features = reader.read(row);
                let pairs = features.iter().filter(|it| it.token >= PAIR);
                others.extend(pairs.map(|it| (*first_place + it.place, it.value)));
                for negation in 0..2 {
                    let before = part.entries.len();
                    let own = features.iter().filter(|it| it.token & (PAIR | 1) == negation);
                    part.entries.extend(own.map(|it| (*first + it.token, it.value)));
                    let (set, words) =
                        (2 * column + negation, (part.entries.len() - before) as u32);
                    part.bags.extend((words > 0).then_some(Bag { set, words, unit: 0.0 }));
                }
            }
            let mut tokens = &part.entries[start.entries..];
            if tokens.len() >= fewest_summed {
                for bag in &mut part.bags[start.bags..] {
                    let own;
                    (own, tokens) = tokens.split_at(bag.words as usize);
                    vectorized(
                        #[inline(always)]
                        || words.sum(own, &mut sum),
                    );
                    bag.unit = quantize(&sum, &mut part.sums);
                }
            }
            part.entries.append(&mut others);
        }
        part
    }

    fn end(&self) -> Start {
        Start { entries: self.entries.len(), bags: self.bags.len(), sums: self.sums.len() }
    }

    fn append(&mut self, part: &Self) -> Result<()> {
        memory::reserve(&mut self.entries, part.entries.len())?;
        memory::reserve(&mut self.sums, part.sums.len())?;
        let end = self.end();
        self.starts.extend(part.starts.iter().map(|it| Start {
            entries: end.entries + it.entries,
            bags: end.bags + it.bags,
            sums: end.sums + it.sums,
        }));
        self.entries.extend_from_slice(&part.entries);
        self.bags.extend_from_slice(&part.bags);
        self.sums.extend_from_slice(&part.sums);
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> Row<'_> {
        let (start, end) = (self.starts[row], self.starts[row + 1]);
        let (bags, mut words) = (&self.bags[start.bags..end.bags], 0);
        for bag in bags {
            words += bag.words as usize;
        }
        let (tokens, others) = self.entries[start.entries..end.entries].split_at(words);
        Row { tokens, others, bags, sums: &self.sums[start.sums..end.sums] }
    }

    /// Starts to fetch a row that comes soon, and where a later one lies.
    #[inline(always)]
    pub fn prefetch(&self, soon: usize, later: usize) {
        let (start, end) = (self.starts[soon], self.starts[soon + 1]);
        prefetch(&self.bags[start.bags..end.bags]);
        prefetch(&self.entries[start.entries..end.entries]);
        prefetch(&self.sums[start.sums..end.sums]);
        prefetch(&self.starts[later..=later]);
        prefetch(&self.starts[later + 1..=later + 1]);
    }
}

impl Row<'_> {
    /// Visits each feature's place and value.
    #[inline(always)]
    pub fn for_each(&self, words: &Words, mut visit: impl FnMut(usize, f32)) {
        for &(token, value) in self.tokens {
            visit(words.tokens[token as usize].0 as usize, value);
        }
        for &(place, value) in self.others {
            visit(place as usize, value);
        }
    }

    /// Writes each bag's sum of directions in turn.
    #[inline(always)]
    pub fn write_sums(&self, words: &Words, dim: usize, out: &mut [f32]) {
        let mut tokens = self.tokens;
        for (at, bag) in self.bags.iter().enumerate() {
            let (out, own) = (&mut out[at * dim..][..dim], &tokens[..bag.words as usize]);
            tokens = &tokens[own.len()..];
            if self.sums.is_empty() {
                words.sum(own, out);
            } else {
                let sums = out.iter_mut().zip(&self.sums[at * dim..]);
                sums.for_each(|(out, &value)| *out = bag.unit * f32::from(value));
            }
        }
    }
}

/// Appends the values in whole units, and returns the unit.
pub(super) fn quantize(values: &[f32], out: &mut Vec<i16>) -> f32 {
    /// Adding it leaves the nearest whole number in a float's lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    vectorized(
        #[inline(always)]
        || {
            let largest = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
            let unit = f32::from_bits(largest).max(1e-20) / f32::from(i16::MAX);
            let (start, per_unit) = (out.len(), unit.recip());
            out.resize(start + values.len(), 0);
            for (out, value) in out[start..].iter_mut().zip(values) {
                *out = (value * per_unit + ROUNDER).to_bits() as i16;
            }
            unit
        },
    )
}
