//! The training texts as rows of the regression: sparse features beside sums of word vectors.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::features::{Index, Keys, NONE, PAIR, ROWS_PER_JOB, Reader};
use super::scoring::{Lexicon, Weighted};
use super::spelling::{self, Trust};
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::sparse::{Entry, SparseRows};
use crate::text::Corpus;
use crate::vectors::WordVectors;
use crate::vectors::fold::Fold;
use crate::vectors::product::inverse_norm;
use crate::{Error, Result, memory};

/// A fit's coefficients are every column's features, then every column's slopes for plain and for
/// negated words, then any of the character ngrams and what they add to each word, then any dense columns, and last the intercept.
pub struct Design {
    vectors: Arc<WordVectors>,
    columns: Vec<Column>,
    parts: Vec<Part>,
    rows: usize,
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

/// `ROWS_PER_JOB` rows.
#[derive(Default)]
struct Part {
    entries: Vec<Entry>,
    /// The words that are not negated, rare ones too.
    words: Vec<Entry>,
    /// Sums of centred word vectors. They are most of a fit's memory, so a value has two bytes.
    sums: Vec<i16>,
    /// Which set of slopes each sum is for, and its unit.
    slopes: Vec<(u32, f32)>,
    /// Where each row starts among the entries, the sums and the words.
    starts: Vec<(usize, usize, usize)>,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub entries: &'a [Entry],
    pub words: &'a [Entry],
    pub sums: &'a [i16],
    pub slopes: &'a [(u32, f32)],
}

/// Each word's vector, and the factor that gives it unit length. A word without one has zeros.
struct Directions<'a> {
    vectors: Vec<Cow<'a, [f32]>>,
    scales: Vec<f32>,
    trusts: Vec<Trust>,
}

impl<'a> Directions<'a> {
    fn of(corpus: &Corpus, table: &'a WordVectors, monitor: &Monitor) -> Result<Self> {
        let words = corpus.words();
        memory::claim::<f32>(words.len(), table.dim())?;
        let direction = |id: usize| {
            let vector = table.vector(words.word(id as u32))?;
            let vector = vector.unwrap_or_else(|| vec![0.0; table.dim()].into());
            Ok((inverse_norm(&vector), vector, Trust::of(table, words.word(id as u32))?))
        };
        let jobs = parallel::ranges(words.len(), 256);
        let parts = parallel::try_map(jobs, monitor, |ids| ids.map(direction).collect::<Vec<_>>())?;
        let (scales, vectors, trusts) = parts.into_iter().flatten().collect::<Result<_>>()?;
        Ok(Self { vectors, scales, trusts })
    }

    /// The mean over the words that have a vector, each weighted by its count.
    fn mean(&self, counts: &[u64], dim: usize) -> Vec<f32> {
        let known = counts.iter().zip(&self.scales).filter(|(_, scale)| **scale > 0.0);
        let total = known.map(|(count, _)| count).sum::<u64>().max(1) as f32;
        let weights = counts.iter().zip(&self.scales).map(|(&it, scale)| it as f32 / total * scale);
        let mut mean = vec![0.0; dim];
        Fold::Sum.over(self.vectors.iter().map(AsRef::as_ref).zip(weights), &mut mean);
        mean
    }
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
        let rows = corpora.first().map_or(0, |(corpus, _)| corpus.len());
        let (mut columns, mut readings) = (Vec::<Column>::new(), Vec::new());
        for (corpus, counted) in corpora {
            if corpus.len() != rows || counted.iter().any(|&row| row >= rows) {
                return Err(Error::Invalid("the columns of texts differ in length".into()));
            }
            let index = Index::of(&corpus, &counted, most_features, monitor)?;
            let directions = Directions::of(&corpus, &vectors, monitor)?;
            let counts = corpus.counts_among(counted);
            let centre = directions.mean(&counts, vectors.dim());
            let ngrams = spelling::index_of(&corpus, &counts, most_features / 2);
            let first = columns.last().map_or(0, |column| column.places.end);
            let places = first..first + index.keys.len();
            let first_word = columns.iter().map(|it| it.corpus.words().len()).sum();
            let first_ngram = columns.iter().map(|it| it.ngrams.keys.len()).sum();
            readings.push((Keys::of(&corpus), directions));
            columns.push(Column { corpus, index, places, centre, ngrams, first_word, first_ngram });
        }
        let mut spellings = SparseRows::empty(columns.iter().map(|it| it.ngrams.keys.len()).sum());
        let (mut word_places, mut entries) = (Vec::new(), Vec::new());
        for (column, (keys, _)) in columns.iter().zip(&readings) {
            for (word, &key) in column.corpus.words().iter().zip(keys.of_tokens.iter().step_by(2)) {
                spelling::read(&column.ngrams, word, &mut entries);
                spellings.push(entries.iter().map(|it| (it.0 + column.first_ngram as u32, it.1)));
                word_places
                    .push(column.index.place(key).saturating_add(column.places.start as u32));
            }
        }
        let tokens: usize = columns.iter().map(|column| column.corpus.token_count()).sum();
        memory::claim::<f32>(rows * columns.len() * vectors.dim() + 6 * tokens, 1)?;
        let jobs = parallel::ranges(rows, ROWS_PER_JOB);
        let parts = parallel::try_map(jobs, monitor, |rows| Part::new(rows, &columns, &readings))?;
        let trusts = readings.into_iter().flat_map(|(_, directions)| directions.trusts).collect();
        Ok(Self { vectors, columns, parts, rows, spellings, word_places, trusts })
    }

    pub fn rows(&self) -> usize {
        self.rows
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

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> Row<'_> {
        let part = &self.parts[row / ROWS_PER_JOB];
        let (start, end) = (part.starts[row % ROWS_PER_JOB], part.starts[row % ROWS_PER_JOB + 1]);
        Row {
            entries: &part.entries[start.0..end.0],
            words: &part.words[start.2..end.2],
            sums: &part.sums[start.1 * self.dim()..end.1 * self.dim()],
            slopes: &part.slopes[start.1..end.1],
        }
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

impl Part {
    fn new(rows: Range<usize>, columns: &[Column], readings: &[(Keys, Directions)]) -> Self {
        let mut part = Self { starts: vec![(0, 0, 0)], ..Self::default() };
        let columns = columns.iter().zip(readings);
        let mut readers: Vec<_> = columns
            .clone()
            .map(|(it, (keys, _))| Reader::new(&it.corpus, keys, &it.index))
            .collect();
        let (mut terms, mut sum) = (Vec::<(&[f32], f32)>::new(), Vec::new());
        for row in rows {
            for (number, (column, (_, directions))) in columns.clone().enumerate() {
                let (features, first) = (readers[number].read(row), column.places.start as u32);
                let known = features.iter().filter(|feature| feature.place != NONE);
                part.entries.extend(known.map(|feature| (first + feature.place, feature.value)));
                let plain = features.iter().filter(|it| it.token < PAIR && it.token % 2 == 0);
                part.words
                    .extend(plain.map(|it| (column.first_word as u32 + it.token / 2, it.value)));
                for negation in 0..2 {
                    let mut total = 0.0;
                    terms.clear();
                    for it in
                        features.iter().filter(|it| it.token < PAIR && it.token % 2 == negation)
                    {
                        let word = it.token as usize / 2;
                        let value = it.value
                            * if it.place == NONE { directions.trusts[word].vector } else { 1.0 };
                        total += if directions.scales[word] > 0.0 { value } else { 0.0 };
                        terms.push((&directions.vectors[word], value * directions.scales[word]));
                    }
                    if total > 0.0 {
                        terms.push((&column.centre, -total));
                        sum.resize(column.centre.len(), 0.0);
                        Fold::Sum.over(terms.iter().copied(), &mut sum);
                        part.slopes
                            .push((2 * number as u32 + negation, quantize(&sum, &mut part.sums)));
                    }
                }
            }
            part.starts.push((part.entries.len(), part.slopes.len(), part.words.len()));
        }
        part.entries.shrink_to_fit();
        part.words.shrink_to_fit();
        part.sums.shrink_to_fit();
        part
    }
}

/// Appends the values in whole units, and returns the unit.
fn quantize(values: &[f32], out: &mut Vec<i16>) -> f32 {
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
