//! A trained space, and the embeddings that it gives.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Calibration;
use super::features::{Features, Word};
use super::kernels::rows_of;
use super::layout::{Feature, Layout, Side};
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::text::ngrams::{MAX_ORDER, extend_hash, word_hash};
use crate::text::{Text, Token, Tokens, Vocabulary, partition, parts};
use crate::vectors::fold::Fold;
use crate::vectors::product::inverse_norm;
use crate::vectors::{Metric, WordVectors};
use crate::{Error, Result, memory};

/// Follows the name of a relation to name the one from its tail to its head.
pub(super) const REVERSE: &str = "^-1";

/// How a row of a column becomes features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    /// Words, by the tokenizer.
    Text,
    /// Words between ASCII spaces, exactly as written, as the original StarSpace reads them.
    Verbatim,
    /// Labels.
    Items,
    /// A label and then a word: an entity and a relation.
    Link,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct SpaceSettings {
    pub input: Input,
    pub similarity: Metric,
    pub p: f32,
    pub ngrams: usize,
    pub buckets: usize,
    pub share_embeddings: bool,
    /// What similarities are multiplied by before a softmax.
    pub scale: f32,
    /// Whether a word that a text repeats has the weight `1 + ln(count)`.
    #[serde(default)]
    pub sublinear: bool,
    #[serde(flatten)]
    pub calibration: Calibration,
}

impl SpaceSettings {
    pub(super) fn layout(&self, words: usize, labels: usize, char_ngrams: usize) -> Result<Layout> {
        let Self { ngrams, buckets, sublinear, share_embeddings: shared, .. } = *self;
        let layout = Layout { words, labels, buckets, char_ngrams, ngrams, sublinear, shared };
        if !(1..=MAX_ORDER).contains(&ngrams) || (ngrams > 1 && buckets == 0) {
            return Err(Error::Invalid(format!(
                "{ngrams}-grams in {buckets} buckets are not possible"
            )));
        }
        if buckets > Layout::MAX_ROWS || layout.rows() > Layout::MAX_ROWS {
            return Err(Error::Invalid("words, labels and buckets exceed 2**31 rows".to_owned()));
        }
        self.calibration.check()?;
        Ok(layout)
    }
}

/// What the rows are before training.
#[derive(Clone)]
pub enum Start {
    Random,
    Space(Arc<Space>),
    Vectors(Arc<WordVectors>),
}

impl Start {
    pub(super) fn table(&self) -> Option<&WordVectors> {
        match self {
            Self::Random => None,
            Self::Space(space) => Some(&space.table),
            Self::Vectors(vectors) => Some(vectors),
        }
    }

    pub(super) fn labels(&self) -> Option<&Vocabulary> {
        if let Self::Space(space) = self { Some(&space.labels) } else { None }
    }
}

/// A row's strings, taken whole: the one string, or those of a list.
pub(super) fn symbols<'t, 'a>(text: &'t Text<'a>) -> &'t [&'a str] {
    match text {
        Text::Null => &[],
        Text::Raw(symbol) => std::slice::from_ref(symbol),
        Text::Split(symbols) => symbols,
    }
}

#[derive(Clone)]
pub struct Space {
    /// The words and the tokenizer, with every other row of the layout after the words' own.
    /// A word's row includes those of its character ngrams, so only unknown words are spelt out.
    table: Arc<WordVectors>,
    labels: Vocabulary,
    pub(super) settings: SpaceSettings,
    pub(super) layout: Layout,
}

/// Buffers that serve one text after another.
#[derive(Default)]
pub(super) struct Scratch {
    tokens: Tokens,
    found: Found,
    rows: Vec<Feature>,
}

#[derive(Default)]
struct Found {
    features: Features,
    char_ngrams: Vec<u32>,
}

impl Space {
    pub fn new(
        table: Arc<WordVectors>,
        labels: Vocabulary,
        settings: SpaceSettings,
    ) -> Result<Self> {
        let char_ngrams = table.spelling().map_or(0, |(it, _)| it.hashes().len());
        let layout = settings.layout(table.words().len(), labels.len(), char_ngrams)?;
        let rows = table.all_rows().len() / table.dim();
        if rows != layout.rows() {
            let needed = layout.rows();
            return Err(Error::Invalid(format!("the matrix has {rows} rows instead of {needed}")));
        }
        Ok(Self { table, labels, settings, layout })
    }

    pub fn table(&self) -> &Arc<WordVectors> {
        &self.table
    }

    /// A copy of the rows of the words and of their character ngrams.
    pub fn word_vectors(&self) -> Result<WordVectors> {
        let (Layout { words, char_ngrams, .. }, dim) = (self.layout, self.dim());
        memory::claim::<f32>(words + char_ngrams, dim)?;
        let rest = &self.table.all_rows()[self.layout.char_ngram_row(0) as usize * dim..];
        let values = [self.table.matrix(), &rest[..char_ngrams * dim]].concat();
        let spelling = self.table.spelling().map(|(it, _)| (it.clone(), words as u32));
        let vectors = WordVectors::with_spelling(self.table.words().clone(), values, dim, spelling);
        Ok(vectors.with_tokenizer(self.table.tokenizer().clone()))
    }

    pub fn labels(&self) -> &Vocabulary {
        &self.labels
    }

    pub fn calibration(&self) -> Calibration {
        self.settings.calibration
    }

    pub fn dim(&self) -> usize {
        self.table.dim()
    }

    pub(super) fn row(&self, row: u32) -> &[f32] {
        &self.table.all_rows()[row as usize * self.dim()..][..self.dim()]
    }

    /// The rows of the labels, as they stand on one side of a pair.
    pub fn label_rows(&self, side: Side) -> &[f32] {
        let first = (self.layout.first_row(side) + self.layout.label_row(0)) as usize;
        &self.table.all_rows()[first * self.dim()..][..self.labels.len() * self.dim()]
    }

    /// A row for each text: zeros where it has no known feature.
    pub fn embed(&self, texts: &[Text], side: Side, monitor: &Monitor) -> Result<Vec<f32>> {
        let dim = self.dim();
        let mut out = memory::zeroed(texts.len(), dim)?;
        let mut rest = &mut out[..];
        // No part is much over 4 MB, so that a stop is noticed.
        let parts =
            (texts.iter().map(Text::size).sum::<usize>() >> 22).max(8 * parallel::threads());
        let jobs = partition(texts, parts).into_iter().map(|texts| {
            (texts, rest.split_off_mut(..texts.len() * dim).expect("a row for each text"))
        });
        parallel::try_map(jobs, monitor, |(texts, out)| {
            self.embed_into(texts, side, &mut Scratch::default(), out)
        })?;
        Ok(out)
    }

    pub(super) fn embed_into(
        &self,
        texts: &[Text],
        side: Side,
        scratch: &mut Scratch,
        out: &mut [f32],
    ) {
        let matrix = self.table.all_rows();
        for (text, out) in texts.iter().zip(out.chunks_mut(self.dim())) {
            self.find_words(text, scratch);
            let Scratch { found: Found { features, char_ngrams }, rows, .. } = scratch;
            rows.clear();
            let size = features.append_to(rows, (&self.layout, side), char_ngrams, false);
            Fold::Sum.over(rows_of(matrix, out.len(), rows), out);
            vectorized(
                #[inline(always)]
                || {
                    let factor = match self.settings.similarity {
                        Metric::Cosine => inverse_norm(out),
                        Metric::Dot => (size.max(1) as f32).powf(-self.settings.p),
                    };
                    out.iter_mut().for_each(|value| *value *= factor);
                },
            );
        }
    }

    /// The row of a single word, or that of a phrase's bucket. An unknown word has none.
    pub fn ngram_rows(&self, terms: &[Text]) -> Result<Vec<Option<&[f32]>>> {
        let mut scratch = Scratch::default();
        let row_of = |term| {
            let words = self.find_words(term, &mut scratch);
            if words > self.layout.ngrams {
                return Err(Error::Invalid(format!(
                    "{:?} has {words} words, but the model was trained with ngrams={}",
                    symbols(term).join(" "),
                    self.layout.ngrams
                )));
            }
            let Features { words: known, hashes, .. } = &scratch.found.features;
            let phrase = hashes.iter().copied().reduce(extend_hash).filter(|_| words > 1);
            let word = known.first().and_then(|word| word.row());
            Ok(phrase.map(|hash| self.layout.bucket_row(hash)).or(word).map(|row| self.row(row)))
        };
        terms.iter().map(row_of).collect()
    }

    /// Finds the known words or labels of a text. Returns how many it has, known or not.
    fn find_words(&self, text: &Text, Scratch { tokens, found, .. }: &mut Scratch) -> usize {
        found.features.clear();
        found.char_ngrams.clear();
        match self.settings.input {
            Input::Text => {
                self.table.tokenizer().tokenize(*text, tokens);
                self.look_up(tokens.iter(), found)
            }
            Input::Verbatim => {
                let words = symbols(text).iter().flat_map(|part| part.split_ascii_whitespace());
                self.look_up(words.map(Token::from), found)
            }
            Input::Items | Input::Link => {
                let label_row =
                    |symbol: &str| self.labels.get(symbol).map(|it| self.layout.label_row(it));
                for (place, &symbol) in symbols(text).iter().enumerate() {
                    let row = match (self.settings.input, place) {
                        (Input::Link, 1..) => self.table.words().get(symbol),
                        (Input::Link, 0) => label_row(symbol),
                        // An imported model can have words among its items, such as relations.
                        _ => label_row(symbol).or_else(|| self.table.words().get(symbol)),
                    };
                    found.features.words.extend(row.map(Word::in_row));
                }
                symbols(text).len()
            }
        }
    }

    #[inline]
    fn look_up<'a>(&self, words: impl Iterator<Item = Token<'a>>, found: &mut Found) -> usize {
        let (known, mut count) = (self.table.words(), 0);
        for word in words {
            count += 1;
            if let Some(row) = known.get(word) {
                found.features.words.push(Word::in_row(row));
            } else if let Some((spelling, _)) = self.table.spelling() {
                let spell = |list: &mut _| spelling.spell(word.text, list);
                let spelt =
                    Word::rowless(word_hash(word.text)).spelt(&mut found.char_ngrams, spell);
                found.features.words.extend(spelt);
            } else if self.table.tokenizer().reads_prose() {
                let parts = parts(word.text, &*self.table);
                found
                    .features
                    .words
                    .extend(parts.iter().flat_map(|&it| known.get(it)).map(Word::in_row));
            }
            if self.layout.ngrams > 1 {
                found.features.hashes.push(word_hash(word.text));
            }
        }
        count
    }
}
