//! From a text to its features and their values. Saved models depend on the keys.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::model_file::halves;
use crate::parallel::{self, Monitor};
use crate::text::ngrams::{extend_hash, word_hash};
use crate::text::{Corpus, is_ideograph};
use crate::{Result, memory};

/// Rows that one thread takes at a time.
pub(crate) const ROWS_PER_JOB: usize = 256;
/// One text in so many is shorter than `Index::least_squares`.
const SHORTEST: usize = 20;
/// In place of an index that does not exist.
pub(crate) const NONE: u32 = u32::MAX;
/// Above every token, and every position in a text.
pub(crate) const PAIR: u32 = 1 << 31;
/// The same, for a Chinese character within a word.
pub(crate) const IDEOGRAPH: u32 = PAIR | 1 << 30;

/// A word of a corpus, plain or negated: twice its id, plus one if it is negated.
pub fn tokens(corpus: &Corpus, row: usize) -> impl Iterator<Item = u32> + Clone {
    let marked = corpus.text(row).iter().zip(corpus.marks(row));
    marked.map(|(&word, &is_negated)| 2 * word + u32::from(is_negated))
}

/// The keys of all that a corpus could hold.
pub(crate) struct Keys {
    pub of_tokens: Vec<u32>,
    /// Each word's Chinese characters, which have meanings of their own, and where they end.
    ideographs: Vec<u32>,
    ends: Vec<usize>,
}

impl Keys {
    pub fn of(corpus: &Corpus) -> Self {
        const NEGATED: u32 = 1;
        let (mut of_tokens, mut ideographs, mut ends) = (Vec::new(), Vec::new(), vec![0]);
        for word in corpus.words().iter() {
            let key = word_hash(word) as u32;
            of_tokens.extend([key, pair_key(NEGATED, key)]);
            if !word.is_ascii() {
                ideographs.extend(word.chars().filter(|&c| is_ideograph(c)).map(u32::from));
            }
            ends.push(ideographs.len());
        }
        Self { of_tokens, ideographs, ends }
    }

    /// The keys of a token's Chinese characters.
    #[inline]
    pub fn within(&self, token: u32) -> impl Iterator<Item = u32> {
        let word = token as usize / 2;
        let own = match self.ideographs.is_empty() {
            true => &[],
            false => &self.ideographs[self.ends[word]..self.ends[word + 1]],
        };
        own.iter().map(move |&c| pair_key(2 + token % 2, c))
    }
}

#[inline]
pub(crate) fn pair_key(first: u32, second: u32) -> u32 {
    (extend_hash(first.into(), second.into()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

/// Leaves in `sorted` the key of each feature of a text, above its `Feature::token`.
fn list_features(corpus: &Corpus, keys: &Keys, row: usize, sorted: &mut Vec<u64>) {
    sorted.clear();
    let mut before = None;
    for (at, token) in (0..).zip(tokens(corpus, row)) {
        let key = keys.of_tokens[token as usize];
        sorted.push(u64::from(key) << 32 | u64::from(token));
        sorted.extend(before.map(|it| u64::from(pair_key(it, key)) << 32 | u64::from(PAIR | at)));
        sorted.extend(keys.within(token).map(|it| u64::from(it) << 32 | u64::from(IDEOGRAPH | at)));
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
    /// A text is scaled as if its squared length were at least this, so that one of a word or two
    /// does not speak as loudly as a long one.
    pub least_squares: f32,
    places: HashMap<u32, u32>,
}

impl Index {
    pub fn new(keys: Vec<u32>, idf: Vec<f32>, least_squares: f32) -> Self {
        Self { places: keys.iter().copied().zip(0..).collect(), keys, idf, least_squares }
    }

    /// The `most` commonest features that two or more of the `counted` texts hold.
    pub fn of(corpus: &Corpus, counted: &[usize], most: usize, monitor: &Monitor) -> Result<Self> {
        /// So that the parts never take as much memory again as the whole.
        const ROWS_AT_ONCE: usize = 64 * ROWS_PER_JOB;
        let (keys, mut found) = (Keys::of(corpus), memory::with_capacity(2 * corpus.token_count()));
        let list = |rows: &[usize]| {
            let (mut found, mut sorted) = (Vec::new(), Vec::new());
            for &row in rows {
                list_features(corpus, &keys, row, &mut sorted);
                sorted.dedup_by_key(|feature| *feature >> 32);
                found.extend(sorted.iter().map(|feature| (feature >> 32) as u32));
            }
            found
        };
        for rows in counted.chunks(ROWS_AT_ONCE) {
            for part in parallel::try_map(rows.chunks(ROWS_PER_JOB), monitor, list)? {
                memory::reserve(&mut found, part.len())?;
                found.extend(part);
            }
        }
        parallel::pool().install(|| found.par_sort_unstable());
        let runs = found.chunk_by(u32::eq).filter(|run| run.len() > 1);
        let mut common: Vec<_> = runs.map(|run| (run.len(), run[0])).collect();
        common.sort_unstable_by(|a, b| b.cmp(a));
        common.truncate(most);
        let index = Self::counted(common.into_iter(), counted.len());
        let mut reader = Reader::new(corpus, &keys, &index);
        let sample = counted.iter().step_by(counted.len() / 500 + 1);
        let mut squares: Vec<_> = sample
            .map(|&row| {
                reader.read(row);
                reader.squares
            })
            .filter(|&squares| squares > 0.0)
            .collect();
        squares.sort_unstable_by(f32::total_cmp);
        let least_squares = squares.get(squares.len() / SHORTEST).copied().unwrap_or(0.0);
        Ok(Self { least_squares, ..index })
    }

    /// From each feature's count among `total`, and its key.
    pub(super) fn counted(features: impl Iterator<Item = (usize, u32)>, total: usize) -> Self {
        let (counts, keys): (Vec<_>, Vec<_>) = features.unzip();
        let idf =
            |count: usize| halves::round(((1 + total) as f32 / (1 + count) as f32).ln() + 1.0);
        Self::new(keys, counts.into_iter().chain([1]).map(|it| idf(it.min(total))).collect(), 0.0)
    }

    #[inline]
    pub(super) fn place(&self, key: u32) -> u32 {
        self.places.get(&key).copied().unwrap_or(NONE)
    }

    /// A key's place, or `NONE`, and its idf.
    #[inline]
    pub(super) fn look_up(&self, key: u32) -> (u32, f32) {
        let place = self.place(key);
        (place, self.idf[(place as usize).min(self.keys.len())])
    }
}

/// One of a text's distinct features.
#[derive(Clone, Copy)]
pub(crate) struct Feature {
    /// In the index, or `NONE`.
    pub place: u32,
    /// For a pair, `PAIR` plus the position of its second token; likewise with `IDEOGRAPH`.
    pub token: u32,
    pub value: f32,
}

/// A listed feature without its position, so that equal ones are equal.
#[inline]
fn identity(listed: u64) -> u64 {
    if listed as u32 >= PAIR { listed & !u64::from(PAIR - 1) } else { listed }
}

/// Reads the texts of a corpus, one at a time.
pub(crate) struct Reader<'a> {
    corpus: &'a Corpus,
    keys: &'a Keys,
    index: &'a Index,
    sorted: Vec<u64>,
    pub features: Vec<Feature>,
    /// The squared length of the last text before it was scaled.
    pub squares: f32,
}

impl<'a> Reader<'a> {
    pub fn new(corpus: &'a Corpus, keys: &'a Keys, index: &'a Index) -> Self {
        Self { corpus, keys, index, sorted: Vec::new(), features: Vec::new(), squares: 0.0 }
    }

    /// A text's tokens and other known features, valued `(1 + log count) * idf` and scaled to unit length.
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
        let scale = self.length(self.squares).recip();
        self.features.iter_mut().for_each(|feature| feature.value *= scale);
        &self.features
    }

    /// What a text of this squared length is divided by.
    #[inline]
    pub fn length(&self, squares: f32) -> f32 {
        squares.max(self.index.least_squares).sqrt()
    }

    /// A key above its token as a feature that occurs once, unless it is unknown and no token.
    #[inline]
    pub fn look_up(&self, listed: u64) -> Option<Feature> {
        let ((place, value), token) = (self.index.look_up((listed >> 32) as u32), listed as u32);
        (place != NONE || token < PAIR).then_some(Feature { place, token, value })
    }

    /// Each time that the last text has it.
    #[inline]
    pub fn uses(&self, listed: u64) -> &[u64] {
        let from = &self.sorted[self.sorted.partition_point(|&it| it < identity(listed))..];
        &from[..from.iter().take_while(|&&it| identity(it) == identity(listed)).count()]
    }

    /// Visits the tokens that make up a feature of the last text, each with its share.
    #[inline]
    pub fn for_each_owner(&self, feature: &Feature, text: &[u32], mut visit: impl FnMut(u32, f64)) {
        let position = |listed: u32| (listed & !IDEOGRAPH) as usize;
        match feature.token {
            ..PAIR => visit(feature.token, 1.0),
            pair @ PAIR..IDEOGRAPH => {
                text[position(pair) - 1..][..2].iter().for_each(|&token| visit(token, 0.5))
            }
            IDEOGRAPH.. => {
                let key = self.index.keys[feature.place as usize];
                let uses = self.uses(u64::from(key) << 32 | u64::from(IDEOGRAPH));
                uses.iter()
                    .for_each(|&it| visit(text[position(it as u32)], 1.0 / uses.len() as f64))
            }
        }
    }
}

#[inline]
pub(crate) fn frequency(count: usize) -> f32 {
    if count < 2 { count as f32 } else { 1.0 + (count as f32).ln() }
}
