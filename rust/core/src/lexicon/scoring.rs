//! A fitted lexicon, and its scores for any texts.

use std::sync::Arc;

use super::features::{Feature, Index, Keys, NONE, ROWS_PER_JOB, Reader, tokens};
use super::spelling::{self, Trust};
use crate::model_file::halves;
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::text::Corpus;
use crate::vectors::product::{BLOCK_ROWS, Targets, inverse_norm};
use crate::vectors::{Metric, WordVectors};
use crate::{Error, Result, memory};

/// Features with a row of weights each.
pub struct Weighted {
    pub index: Index,
    pub weights: Vec<f32>,
}

impl Weighted {
    fn is_sound(&self, width: usize) -> bool {
        let features = self.index.keys.len();
        [self.index.idf.len(), self.weights.len()] == [features + 1, features * width]
            && self.index.idf.iter().all(|idf| (1.0..100.0).contains(idf))
            && (0.0..f32::MAX).contains(&self.index.least_squares)
            && self.weights.iter().all(|value| value.is_finite())
    }
}

/// Gives each text `width` scores: one, or one for each class.
pub struct Lexicon {
    vectors: Arc<WordVectors>,
    pub own: Weighted,
    /// The character ngrams, which add to a plain word that is not among `own`. Lexicons of
    /// formats before 3 have none, and trust every vector in full.
    pub spelling: Option<Weighted>,
    /// For plain and then for negated words outside the index, and for each score: the weight of
    /// each dimension of the word's unit vector, and a constant.
    pub slopes: Vec<f32>,
    targets: Targets,
    width: usize,
}

/// What some tokens of a corpus get from their vectors and their spelling.
struct Borrowed {
    /// For each token, its row of `weights`, or `NONE`.
    places: Vec<u32>,
    weights: Vec<f32>,
}

impl Lexicon {
    pub fn new(
        vectors: Arc<WordVectors>,
        own: Weighted,
        slopes: Vec<f32>,
        spelling: Option<Weighted>,
    ) -> Result<Self> {
        let dim = vectors.dim();
        let width = slopes.len() / (2 * (dim + 1));
        let is_sound = width > 0
            && slopes.len() == 2 * width * (dim + 1)
            && slopes.iter().all(|value| value.is_finite())
            && spelling.iter().chain([&own]).all(|it| it.is_sound(width));
        if !is_sound {
            return Err(Error::Invalid("its lexicon does not match the rest".into()));
        }
        let directions: Vec<_> = slopes.chunks(dim + 1).map(|it| &it[..dim]).collect();
        let targets = Targets::new(&directions, dim, Metric::Dot)?;
        Ok(Self { vectors, own, spelling, slopes, targets, width })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Adds to the weight of each of the corpus's words what it gets from its vector, so that
    /// scoring needs the vectors of rare words only. The sum is rounded, to keep the file small.
    pub(super) fn with_vectors_added(mut self, corpus: &Corpus, monitor: &Monitor) -> Result<Self> {
        let keys = Keys::of(corpus).of_tokens;
        let borrowed =
            self.borrow(corpus, None, |token| self.own.index.place(keys[token]) != NONE, monitor)?;
        for (&key, &row) in keys.iter().zip(&borrowed.places).filter(|(_, row)| **row != NONE) {
            let own = &mut self.own.weights[self.own.index.place(key) as usize * self.width..];
            let more = &borrowed.weights[row as usize * self.width..][..self.width];
            own.iter_mut().zip(more).for_each(|(own, more)| *own += more);
        }
        let tables = self.spelling.iter_mut().chain([&mut self.own]);
        tables.flat_map(|it| &mut it.weights).for_each(|weight| *weight = halves::round(*weight));
        Ok(self)
    }

    /// A row for each text of a corpus that was read with negation.
    pub fn scores(&self, corpus: &Corpus, monitor: &Monitor) -> Result<Vec<f32>> {
        let scoring = Scoring::new(self, corpus, monitor)?;
        let mut scores = memory::zeroed::<f32>(corpus.len(), self.width)?;
        let jobs = scores.chunks_mut(ROWS_PER_JOB * self.width).enumerate();
        parallel::try_map(jobs, monitor, |(job, scores)| {
            let mut reader = scoring.reader();
            for (row, scores) in (job * ROWS_PER_JOB..).zip(scores.chunks_mut(self.width)) {
                let features = reader.read(row);
                vectorized(
                    #[inline(always)]
                    || scoring.add_scores(features, scores),
                );
            }
        })?;
        Ok(scores)
    }

    /// For the tokens of the corpus that are wanted.
    fn borrow(
        &self,
        corpus: &Corpus,
        spelling: Option<&Weighted>,
        is_wanted: impl Fn(usize) -> bool,
        monitor: &Monitor,
    ) -> Result<Borrowed> {
        let (words, width, dim) = (corpus.words(), self.width, self.vectors.dim());
        let mut places = vec![NONE; 2 * words.len()];
        (0..corpus.len())
            .flat_map(|row| tokens(corpus, row))
            .for_each(|it| places[it as usize] = 0);
        let mut wanted = Vec::new();
        for (token, place) in places.iter_mut().enumerate().filter(|(_, place)| **place != NONE) {
            let has_row = is_wanted(token)
                && (spelling.is_some() || self.vectors.contains(words.word(token as u32 / 2)));
            *place = if has_row { wanted.len() as u32 } else { NONE };
            wanted.extend(has_row.then_some(token));
        }
        let mut weights = memory::zeroed::<f32>(wanted.len(), width)?;
        let jobs = wanted.chunks(BLOCK_ROWS).zip(weights.chunks_mut(BLOCK_ROWS * width));
        parallel::try_map(jobs, monitor, |(tokens, out)| {
            let word = |&token: &usize| words.word(token as u32 / 2);
            let vector =
                |it| Ok(self.vectors.vector(word(it))?.unwrap_or_else(|| vec![0.0; dim].into()));
            let vectors = tokens.iter().map(vector).collect::<Result<Vec<_>>>()?;
            let scales: Vec<_> = vectors.iter().map(|vector| inverse_norm(vector)).collect();
            self.targets.score(&vectors, |row, first, products| {
                let own = tokens[row] % 2 * width;
                for target in first.max(own)..(first + products.len()).min(own + width) {
                    let constant =
                        if scales[row] > 0.0 { self.slopes[target * (dim + 1) + dim] } else { 0.0 };
                    out[row * width + target - own] =
                        products[target - first] * scales[row] + constant;
                }
            });
            let Some(Weighted { index, weights }) = spelling else { return Ok(()) };
            let mut ngrams = Vec::new();
            for (token, out) in tokens.iter().zip(out.chunks_mut(width)) {
                let trust = Trust::of(&self.vectors, word(token))?;
                out.iter_mut().for_each(|out| *out *= trust.vector);
                if token % 2 == 1 || trust.spelling == 0.0 || weights.is_empty() {
                    continue;
                }
                spelling::read(index, word(token), &mut ngrams);
                for &(place, value) in &ngrams {
                    let terms = out.iter_mut().zip(&weights[place as usize * width..]);
                    terms.for_each(|(out, weight)| *out += trust.spelling * value * weight);
                }
            }
            Ok(())
        })?
        .into_iter()
        .collect::<Result<()>>()?;
        Ok(Borrowed { places, weights })
    }
}

/// A lexicon made ready for the texts of one corpus.
pub(crate) struct Scoring<'a> {
    lexicon: &'a Lexicon,
    corpus: &'a Corpus,
    pub keys: Keys,
    rare: Borrowed,
}

impl<'a> Scoring<'a> {
    pub fn new(lexicon: &'a Lexicon, corpus: &'a Corpus, monitor: &Monitor) -> Result<Self> {
        let keys = Keys::of(corpus);
        let rare = lexicon.borrow(
            corpus,
            lexicon.spelling.as_ref(),
            |token| lexicon.own.index.place(keys.of_tokens[token]) == NONE,
            monitor,
        )?;
        Ok(Self { lexicon, corpus, keys, rare })
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(self.corpus, &self.keys, &self.lexicon.own.index)
    }

    /// Empty for a rare word that can borrow nothing.
    #[inline(always)]
    pub fn weights(&self, feature: &Feature) -> &[f32] {
        let (weights, row) = match feature.place {
            NONE => (&self.rare.weights, self.rare.places[feature.token as usize]),
            place => (&self.lexicon.own.weights, place),
        };
        let width = self.lexicon.width;
        if row == NONE { &[] } else { &weights[row as usize * width..][..width] }
    }

    #[inline(always)]
    pub fn add_scores(&self, features: &[Feature], scores: &mut [f32]) {
        for feature in features {
            let terms = scores.iter_mut().zip(self.weights(feature));
            terms.for_each(|(score, weight)| *score += feature.value * weight);
        }
    }
}
