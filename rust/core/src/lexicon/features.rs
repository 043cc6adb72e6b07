//! From a text to its features and their values. Saved models depend on the keys.

use std::sync::OnceLock;

use hashbrown::HashMap;
use rayon::prelude::*;

use super::tally::Tally;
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
/// Above every token. It stands for a pair of words, or for a Chinese character within a word.
pub(crate) const PAIR: u32 = 1 << 31;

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

/// A feature as one number: its key above its `Feature::token`.
#[inline(always)]
pub(crate) fn listed(key: u32, token: u32) -> u64 {
    u64::from(key) << 32 | u64::from(token)
}

/// Visits each use of a feature in a text, with the tokens that make it up.
#[inline(always)]
fn for_each_use(corpus: &Corpus, keys: &Keys, row: usize, mut visit: impl FnMut(u64, &[u32])) {
    let (text, key) = (tokens(corpus, row), |token: u32| keys.of_tokens[token as usize]);
    for token in text.clone() {
        visit(listed(key(token), token), &[token]);
    }
    for (first, second) in text.clone().zip(text.clone().skip(1)) {
        visit(listed(pair_key(key(first), key(second)), PAIR), &[first, second]);
    }
    for token in text.take_while(|_| !keys.ideographs.is_empty()) {
        keys.within(token).for_each(|key| visit(listed(key, PAIR), &[token]));
    }
}

/// Leaves in `tally` the tokens of a text, and those of its other features whose keys are wanted.
#[inline(always)]
fn count_features(
    corpus: &Corpus,
    keys: &Keys,
    row: usize,
    is_wanted: impl Fn(u32) -> bool,
    tally: &mut Tally,
) {
    let within = tokens(corpus, row).take_while(|_| !keys.ideographs.is_empty());
    let room = 2 * corpus.text(row).len() + within.flat_map(|it| keys.within(it)).count();
    tally.recount(room, |uses| {
        // Writes every use and advances past the wanted ones: a branch would be mispredicted.
        let mut len = 0;
        for_each_use(
            corpus,
            keys,
            row,
            #[inline(always)]
            |feature, _| {
                uses[len] = feature;
                len += usize::from((feature as u32) < PAIR || is_wanted((feature >> 32) as u32));
            },
        );
        len
    });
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
    /// A bit for each key, by its last digits. It rules out most others without a search.
    sieve: Vec<u64>,
}

impl Index {
    pub fn new(keys: Vec<u32>, idf: Vec<f32>, least_squares: f32) -> Self {
        let mut sieve = vec![0; (keys.len() / 4).next_power_of_two()];
        let mask = sieve.len() - 1;
        keys.iter().for_each(|&key| sieve[(key as usize / 64) & mask] |= 1 << (key % 64));
        Self { places: keys.iter().copied().zip(0..).collect(), keys, idf, least_squares, sieve }
    }

    #[inline(always)]
    fn may_hold(&self, key: u32) -> bool {
        (self.sieve[(key as usize / 64) & (self.sieve.len() - 1)] >> (key % 64)) & 1 == 1
    }

    /// The `most` commonest features that two or more of the `counted` texts hold.
    pub fn of(corpus: &Corpus, counted: &[usize], most: usize, monitor: &Monitor) -> Result<Self> {
        /// So that the parts never take as much memory again as the whole.
        const ROWS_AT_ONCE: usize = 64 * ROWS_PER_JOB;
        let (keys, mut found) = (Keys::of(corpus), memory::with_capacity(2 * corpus.token_count()));
        let list = |rows: &[usize]| {
            let (mut found, mut tally) = (Vec::new(), Tally::default());
            for &row in rows {
                count_features(corpus, &keys, row, |_| true, &mut tally);
                found.extend(tally.iter().map(|(feature, _)| (feature >> 32) as u32));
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
    /// `PAIR` for a feature that is no token.
    pub token: u32,
    pub value: f32,
}

/// Reads the texts of a corpus, one at a time.
pub(crate) struct Reader<'a> {
    corpus: &'a Corpus,
    keys: &'a Keys,
    index: &'a Index,
    tally: Tally,
    features: Vec<Feature>,
    /// The squared length of the last text before it was scaled.
    pub squares: f32,
}

impl<'a> Reader<'a> {
    pub fn new(corpus: &'a Corpus, keys: &'a Keys, index: &'a Index) -> Self {
        Self { corpus, keys, index, tally: Tally::default(), features: Vec::new(), squares: 0.0 }
    }

    /// A text's tokens and other known features, valued `(1 + log count) * idf` and scaled to unit length.
    pub fn read(&mut self, row: usize) -> &[Feature] {
        count_features(
            self.corpus,
            self.keys,
            row,
            |key| self.index.may_hold(key),
            &mut self.tally,
        );
        self.features.clear();
        let mut squares = 0.0;
        for (listed, count) in self.tally.iter() {
            let Some(mut feature) = self.look_up(listed) else { continue };
            feature.value *= frequency(count);
            squares += feature.value * feature.value;
            self.features.push(feature);
        }
        self.squares = squares;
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

    /// How often the last text has a feature that `look_up` finds.
    #[inline]
    pub fn count(&self, listed: u64) -> usize {
        self.tally.count(listed)
    }

    /// Visits each token of the text that was just read, with its share of each feature that it is
    /// part of.
    #[inline]
    pub fn for_each_share(&self, row: usize, mut visit: impl FnMut(u32, &Feature)) {
        let scale = self.length(self.squares).recip();
        for_each_use(self.corpus, self.keys, row, |listed, owners| {
            let Some(mut feature) = self.look_up(listed) else { return };
            let count = self.count(listed);
            feature.value *= frequency(count) * scale / (count * owners.len()) as f32;
            owners.iter().for_each(|&token| visit(token, &feature));
        });
    }
}

#[inline]
pub(crate) fn frequency(count: usize) -> f32 {
    let worked_out = |count: usize| if count == 0 { 0.0 } else { 1.0 + (count as f32).ln() };
    static USUAL: OnceLock<[f32; 64]> = OnceLock::new();
    let usual = USUAL.get_or_init(|| std::array::from_fn(worked_out));
    usual.get(count).copied().unwrap_or_else(|| worked_out(count))
}
