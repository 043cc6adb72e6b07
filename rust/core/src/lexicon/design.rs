//! The training texts as rows of the regression: sparse features beside sums of word vectors.

use std::ops::Range;
use std::sync::Arc;

use super::features::{Index, Keys, NONE, Reader};
use super::rows::{Rows, Source, Words, quantize};
use super::scoring::{Lexicon, Weighted};
use super::spelling::{self, Trust};
use crate::parallel::{self, Monitor};
use crate::sparse::SparseRows;
use crate::text::Corpus;
use crate::vectors::WordVectors;
use crate::vectors::fold::Fold;
use crate::vectors::product::inverse_norm;
use crate::{Error, Result, memory};

/// If the rows' sums of word vectors need more bytes than this, only long texts keep theirs.
const MOST_SUM_BYTES: usize = 64 << 20;
/// The distinct words of a long text. Its features take several times the memory of its sum.
const LONG_TEXT: usize = 64;

/// A fit's coefficients are, in order: every column's features, every column's slopes for plain and
/// for negated words, any character ngrams, what those add to each word, any dense columns, and the
/// intercept.
pub struct Design {
    vectors: Arc<WordVectors>,
    columns: Vec<Column>,
    pub(super) rows: Rows,
    /// A token that is no feature has the place after the last.
    pub(super) words: Words,
    /// The ngrams of each column's words in turn, and each word's place among the features.
    pub(super) spellings: SparseRows,
    pub(super) word_places: Vec<u32>,
    pub(super) trusts: Vec<Trust>,
}

/// One column of texts.
struct Column {
    corpus: Arc<Corpus>,
    index: Index,
    /// Where its features are among those of all columns.
    places: Range<usize>,
    /// The mean direction of its words.
    centre: Vec<f32>,
    ngrams: Index,
    /// Where its words and its ngrams start among those of all columns.
    first_word: usize,
    first_ngram: usize,
}

impl Column {
    fn source<'a>(&'a self, keys: &'a Keys) -> Source<'a> {
        let reader = Reader::new(&self.corpus, keys, &self.index);
        (reader, self.places.start as u32, 2 * self.first_word as u32)
    }
}

/// Appends the corpus's words, and returns their mean direction, in which each word that has a
/// vector is weighted by its count.
fn add_words(
    corpus: &Corpus,
    counts: &[u64],
    table: &WordVectors,
    (words, trusts): (&mut Words, &mut Vec<Trust>),
    monitor: &Monitor,
) -> Result<Vec<f32>> {
    const WORDS_PER_JOB: usize = 256;
    let (names, dim) = (corpus.words(), table.dim());
    let mut directions = memory::zeroed::<f32>(names.len(), dim)?;
    let jobs = directions.chunks_mut(WORDS_PER_JOB * dim).enumerate();
    let parts = parallel::try_map(jobs, monitor, |(job, directions)| {
        let read = |(id, out): (usize, &mut [f32])| {
            let name = names.word(id as u32);
            let vector = table.vector(name)?.unwrap_or_default();
            let scale = inverse_norm(&vector);
            out.iter_mut().zip(&*vector).for_each(|(out, value)| *out = scale * value);
            Ok((scale > 0.0, Trust::of(table, name)?))
        };
        (job * WORDS_PER_JOB..).zip(directions.chunks_mut(dim)).map(read).collect::<Vec<_>>()
    })?;
    let (are_known, own): (Vec<_>, Vec<_>) = parts.into_iter().flatten().collect::<Result<_>>()?;
    trusts.extend(own);
    let known = counts.iter().zip(&are_known).filter(|(_, is_known)| **is_known);
    let total = known.map(|(count, _)| count).sum::<u64>().max(1) as f32;
    let mut centre = vec![0.0; dim];
    let weights = counts.iter().map(|&count| count as f32 / total);
    Fold::Sum.over(directions.chunks(dim).zip(weights), &mut centre);
    memory::reserve(&mut words.directions, directions.len())?;
    for (direction, is_known) in directions.chunks_mut(dim).zip(are_known) {
        if is_known {
            direction.iter_mut().zip(&centre).for_each(|(value, centre)| *value -= centre);
        }
        let unit = quantize(direction, &mut words.directions);
        words.tokens.extend([(NONE, unit); 2]);
    }
    Ok(centre)
}

impl Design {
    /// Each corpus is a column of texts, with the rows whose texts count as distinct. A column
    /// gets up to `most_features`.
    pub fn new(
        vectors: Arc<WordVectors>,
        corpora: Vec<(Arc<Corpus>, Vec<usize>)>,
        most_features: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let texts: usize = corpora.iter().map(|(corpus, _)| corpus.len()).sum();
        let is_large = texts * vectors.dim() * size_of::<i16>() > MOST_SUM_BYTES;
        Self::summing(
            if is_large { LONG_TEXT } else { 0 },
            vectors,
            corpora,
            most_features,
            monitor,
        )
    }

    /// As `new`, where rows of at least `fewest_summed` words keep their sums.
    pub(super) fn summing(
        fewest_summed: usize,
        vectors: Arc<WordVectors>,
        corpora: Vec<(Arc<Corpus>, Vec<usize>)>,
        most_features: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let count = corpora.first().map_or(0, |(corpus, _)| corpus.len());
        let (mut columns, mut keys) = (Vec::<Column>::new(), Vec::new());
        let (mut words, mut trusts) = (Words::default(), Vec::new());
        for (corpus, counted) in corpora {
            if corpus.len() != count || counted.iter().any(|&row| row >= count) {
                return Err(Error::Invalid("the columns of texts differ in length".into()));
            }
            let (counts, first_word) = (corpus.counts_among(counted.iter().copied()), trusts.len());
            let index = || Index::of(&corpus, &counted, most_features, monitor);
            let ngrams = || spelling::index_of(&corpus, &counts, most_features / 2);
            let (index, ngrams) = parallel::pool().join(index, ngrams);
            let centre = add_words(&corpus, &counts, &vectors, (&mut words, &mut trusts), monitor)?;
            let (index, first) = (index?, columns.last().map_or(0, |column| column.places.end));
            let places = first..first + index.keys.len();
            let first_ngram = columns.iter().map(|it| it.ngrams.keys.len()).sum();
            keys.push(Keys::of(&corpus));
            columns.push(Column { corpus, index, places, centre, ngrams, first_word, first_ngram });
        }
        let features = columns.last().map_or(0, |column| column.places.end) as u32;
        let mut word_places = Vec::new();
        for (column, keys) in columns.iter().zip(&keys) {
            for (token, &key) in (2 * column.first_word..).zip(&keys.of_tokens) {
                let place = column.index.place(key).saturating_add(column.places.start as u32);
                let trust = if place == NONE { trusts[token / 2].vector } else { 1.0 };
                words.tokens[token] = (place.min(features), trust * words.tokens[token].1);
                word_places.extend((token % 2 == 0).then_some(place));
            }
        }
        let sources = || columns.iter().zip(&keys).map(|(it, keys)| it.source(keys)).collect();
        let size = (count, columns.iter().map(|column| column.corpus.token_count()).sum());
        let rows = || Rows::new(size, sources, (&words, vectors.dim()), fewest_summed, monitor);
        let (rows, spellings) = parallel::pool().join(rows, || spellings(&columns));
        Ok(Self { vectors, columns, rows: rows?, words, spellings, word_places, trusts })
    }

    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn dim(&self) -> usize {
        self.vectors.dim()
    }

    pub fn features(&self) -> usize {
        self.columns.last().map_or(0, |column| column.places.end)
    }

    /// Where each column's features are.
    pub(super) fn places(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.columns.iter().map(|column| column.places.clone())
    }

    pub(super) fn slopes(&self) -> usize {
        2 * self.columns.len() * self.dim()
    }

    /// A lexicon for each column, with a score for each of the fits that have these coefficients,
    /// and this factor on their spelling.
    pub fn lexicons(
        &self,
        fits: &[&[f32]],
        spelling_share: f32,
        monitor: &Monitor,
    ) -> Result<Vec<Lexicon>> {
        let (features, dim) = (self.features(), self.dim());
        let ngrams = features + self.slopes();
        let shifts = ngrams + self.spellings.width();
        if fits.is_empty() || fits.iter().any(|it| it.len() <= shifts + self.word_places.len()) {
            return Err(Error::Invalid("these are not the coefficients of this design".into()));
        }
        let lexicon = |(number, column): (usize, &Column)| {
            let weighted = |index: &Index, first: usize, factor: f32| {
                let places = first..first + index.keys.len();
                let weights = places.flat_map(|at| fits.iter().map(move |it| factor * it[at]));
                Weighted { index: index.clone(), weights: weights.collect() }
            };
            let mut own = weighted(&column.index, column.places.start, 1.0);
            let words = (column.first_word..).take(column.corpus.words().len());
            for word in words.filter(|&word| self.word_places[word] != NONE) {
                let place = self.word_places[word] as usize - column.places.start;
                let weights = own.weights[place * fits.len()..].iter_mut().zip(fits);
                weights.for_each(|(weight, fit)| *weight += spelling_share * fit[shifts + word]);
            }
            let none = Index::counted(std::iter::empty(), 1);
            let index = if spelling_share > 0.0 { &column.ngrams } else { &none };
            let spelling = Some(weighted(index, ngrams + column.first_ngram, spelling_share));
            let mut slopes = Vec::new();
            for start in [2 * number, 2 * number + 1].map(|set| features + set * dim) {
                for fit in fits.iter().map(|fit| &fit[start..][..dim]) {
                    slopes.extend_from_slice(fit);
                    slopes.push(-fit.iter().zip(&column.centre).map(|(a, b)| a * b).sum::<f32>());
                }
            }
            Lexicon::new(self.vectors.clone(), own, slopes, spelling)?
                .with_vectors_added(&column.corpus, monitor)
        };
        self.columns.iter().enumerate().map(lexicon).collect()
    }
}

/// A row of ngrams for each word of each column.
fn spellings(columns: &[Column]) -> SparseRows {
    let mut spellings = SparseRows::empty(columns.iter().map(|it| it.ngrams.keys.len()).sum());
    let mut entries = Vec::new();
    for column in columns {
        for word in column.corpus.words().iter() {
            spelling::read(&column.ngrams, word, &mut entries);
            spellings.push(entries.iter().map(|it| (it.0 + column.first_ngram as u32, it.1)));
        }
    }
    spellings
}
