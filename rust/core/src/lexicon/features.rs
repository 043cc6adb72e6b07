//! From a text to its features and their values. Saved models depend on the keys.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::model_file::halves;
use crate::parallel::{self, Monitor};
use crate::text::Corpus;
use crate::text::ngrams::{extend_hash, word_hash};
use crate::{Result, memory};

/// Rows that one thread takes at a time.
pub(crate) const ROWS_PER_JOB: usize = 256;
/// In place of an index that does not exist.
pub(crate) const NONE: u32 = u32::MAX;
/// Above every token, and every position in a text.
pub(crate) const PAIR: u32 = 1 << 31;

/// A word of a corpus, plain or negated: twice its id, plus one if it is negated.
pub fn tokens(corpus: &Corpus, row: usize) -> impl Iterator<Item = u32> + Clone {
    let marked = corpus.text(row).iter().zip(corpus.marks(row));
    marked.map(|(&word, &is_negated)| 2 * word + u32::from(is_negated))
}

/// The key of every token that the corpus could hold.
pub(super) fn token_keys(corpus: &Corpus) -> Vec<u32> {
    const NEGATED: u32 = 1;
    let both = |word| [word_hash(word) as u32, pair_key(NEGATED, word_hash(word) as u32)];
    corpus.words().iter().flat_map(both).collect()
}

#[inline]
pub(crate) fn pair_key(first: u32, second: u32) -> u32 {
    (extend_hash(first.into(), second.into()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Leaves in `sorted` the key of each token and pair of a text, above its `Feature::token`.
fn list_features(corpus: &Corpus, keys: &[u32], row: usize, sorted: &mut Vec<u64>) {
    sorted.clear();
    let mut before = None;
    for (pair, token) in (PAIR..).zip(tokens(corpus, row)) {
        let key = keys[token as usize];
        sorted.push(u64::from(key) << 32 | u64::from(token));
        sorted.extend(before.map(|it| u64::from(pair_key(it, key)) << 32 | u64::from(pair)));
        before = Some(key);
    }
    sorted.sort_unstable();
}

/// The features that have a weight of their own, commonest first.
#[derive(Clone)]
pub struct Index {
    pub keys: Vec<u32>,
    /// The inverse document frequency of each, and last that of any other feature.
    pub idf: Vec<f32>,
    places: HashMap<u32, u32>,
}

impl Index {
    pub fn new(keys: Vec<u32>, idf: Vec<f32>) -> Self {
        Self { places: keys.iter().copied().zip(0..).collect(), keys, idf }
    }

    /// The `most` commonest features that two or more of the `counted` texts hold.
    pub fn of(corpus: &Corpus, counted: &[usize], most: usize, monitor: &Monitor) -> Result<Self> {
        memory::claim::<u32>(corpus.token_count(), 4)?;
        let keys = token_keys(corpus);
        let parts = parallel::try_map(counted.chunks(ROWS_PER_JOB), monitor, |rows| {
            let (mut found, mut sorted) = (Vec::new(), Vec::new());
            for &row in rows {
                list_features(corpus, &keys, row, &mut sorted);
                sorted.dedup_by_key(|feature| *feature >> 32);
                found.extend(sorted.iter().map(|feature| (feature >> 32) as u32));
            }
            found
        })?;
        let mut found = parts.concat();
        drop(parts);
        parallel::pool().install(|| found.par_sort_unstable());
        let runs = found.chunk_by(u32::eq).filter(|run| run.len() > 1);
        let mut common: Vec<_> = runs.map(|run| (run.len(), run[0])).collect();
        common.sort_unstable_by(|a, b| b.cmp(a));
        common.truncate(most);
        let idf = |texts: usize| {
            halves::round(((1 + counted.len()) as f32 / (1 + texts) as f32).ln() + 1.0)
        };
        let counts = common.iter().map(|&(texts, _)| texts).chain([1]);
        Ok(Self::new(common.iter().map(|&(_, key)| key).collect(), counts.map(idf).collect()))
    }

    #[inline]
    pub(super) fn place(&self, key: u32) -> u32 {
        self.places.get(&key).copied().unwrap_or(NONE)
    }
}

/// One of a text's distinct features.
#[derive(Clone, Copy)]
pub(crate) struct Feature {
    /// In the index, or `NONE`.
    pub place: u32,
    /// For a pair, `PAIR` plus the position of its second token.
    pub token: u32,
    pub value: f32,
}

impl Feature {
    #[inline]
    pub fn pair_position(&self) -> Option<usize> {
        self.token.checked_sub(PAIR).map(|position| position as usize)
    }
}

/// A listed feature without a pair's position, so that equal pairs are equal.
#[inline]
fn identity(listed: u64) -> u64 {
    if listed as u32 >= PAIR { listed & !u64::from(PAIR - 1) } else { listed }
}

/// Reads the texts of a corpus, one at a time.
pub(crate) struct Reader<'a> {
    corpus: &'a Corpus,
    keys: &'a [u32],
    index: &'a Index,
    sorted: Vec<u64>,
    features: Vec<Feature>,
    /// The squared length of the last text before it was scaled.
    pub squares: f32,
}

impl<'a> Reader<'a> {
    pub fn new(corpus: &'a Corpus, keys: &'a [u32], index: &'a Index) -> Self {
        Self { corpus, keys, index, sorted: Vec::new(), features: Vec::new(), squares: 0.0 }
    }

    /// A text's tokens and known pairs, valued `(1 + log count) * idf` and scaled to unit length.
    pub fn read(&mut self, row: usize) -> &[Feature] {
        list_features(self.corpus, self.keys, row, &mut self.sorted);
        self.features.clear();
        self.squares = 0.0;
        for run in self.sorted.chunk_by(|&a, &b| identity(a) == identity(b)) {
            let Some(mut feature) = self.look_up(run[0]) else { continue };
            feature.value *= frequency(run.len());
            self.squares += feature.value * feature.value;
            self.features.push(feature);
        }
        let scale = self.squares.sqrt().recip();
        self.features.iter_mut().for_each(|feature| feature.value *= scale);
        &self.features
    }

    /// A key above its token as a feature that occurs once, unless it is an unknown pair.
    #[inline]
    pub fn look_up(&self, listed: u64) -> Option<Feature> {
        let (place, token) = (self.index.place((listed >> 32) as u32), listed as u32);
        let value = self.index.idf[(place as usize).min(self.index.keys.len())];
        (place != NONE || token < PAIR).then_some(Feature { place, token, value })
    }

    /// How often the last text has it.
    #[inline]
    pub fn count(&self, listed: u64) -> usize {
        let from = &self.sorted[self.sorted.partition_point(|&it| it < identity(listed))..];
        from.iter().take_while(|&&it| identity(it) == identity(listed)).count()
    }
}

#[inline]
pub(crate) fn frequency(count: usize) -> f32 {
    if count < 2 { count as f32 } else { 1.0 + (count as f32).ln() }
}
