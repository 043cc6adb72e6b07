use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::fold::Fold;
use super::spelling::Spelling;
use super::subwords::Subwords;
use super::weighting::Weighting;
use crate::limits::{check_dim, check_words};
use crate::text::{Compounds, Entries, Reading, Tokenizer, Vocabulary};
use crate::{Error, Result, memory, parallel};

/// Words and their rows. A subword table has the rows of its other pieces after those.
pub(super) struct Table {
    pub words: Vocabulary,
    pub dim: usize,
    pub values: Box<dyn AsRef<[f32]> + Send + Sync>,
    pub subwords: Option<Subwords>,
    /// Character ngrams, and the row of the first.
    pub spelling: Option<(Spelling, u32)>,
}

impl Table {
    pub fn values(&self) -> &[f32] {
        (*self.values).as_ref()
    }

    pub fn row(&self, row: u32) -> &[f32] {
        &self.values()[row as usize * self.dim..][..self.dim]
    }

    /// The rows of a word's character ngrams and their weight, if any of them is known.
    fn spell(&self, word: &str) -> Option<(Vec<u32>, f32)> {
        let ((spelling, first_row), mut rows) = (self.spelling.as_ref()?, Vec::new());
        let share = spelling.spell(word, &mut rows);
        rows.iter_mut().for_each(|row| *row += first_row);
        (!rows.is_empty()).then_some((rows, share))
    }
}

/// Entries that the tokenizer would never produce, such as "Paris", under the token it would.
#[derive(Default)]
struct Aliases {
    tokens: Vocabulary,
    rows: Vec<u32>,
    compounds: Compounds,
}

/// A table of word vectors with the tokenizer that finds its words in a text.
pub struct WordVectors {
    pub(super) table: Arc<Table>,
    tokenizer: Tokenizer,
    aliases: OnceLock<Aliases>,
    pub(super) weighting: Option<Arc<Weighting>>,
}

impl WordVectors {
    /// `values` holds a row of `dim` for each word. Of two equal words the first is kept.
    pub fn new(words: &[String], values: &[f32], dim: usize) -> Result<Self> {
        check_dim(dim).and(check_words(words.len())).map_err(Error::Invalid)?;
        if values.len() != words.len() * dim {
            let (words, rows) = (words.len(), values.len() / dim);
            return Err(Error::Invalid(format!("{words} words, but the matrix has {rows} rows")));
        }
        let mut vocabulary = Vocabulary::default();
        memory::claim::<f32>(words.len(), dim)?;
        let mut kept = memory::with_capacity(values.len());
        for (word, row) in words.iter().zip(values.chunks(dim)) {
            if !all_finite(row) {
                return Err(Error::Invalid(format!(
                    "the vector of {word:?} has a value that is not finite"
                )));
            }
            if vocabulary.insert(word) {
                kept.extend_from_slice(row);
            }
        }
        Ok(Self::with_extra_rows(vocabulary, kept, dim))
    }

    /// `values` has a row for each word, and then rows that only `all_rows` shows.
    pub fn with_extra_rows(words: Vocabulary, values: Vec<f32>, dim: usize) -> Self {
        Self::with_spelling(words, values, dim, None)
    }

    /// The extra rows include those of some character ngrams, from the given row on.
    pub(crate) fn with_spelling(
        words: Vocabulary,
        values: Vec<f32>,
        dim: usize,
        spelling: Option<(Spelling, u32)>,
    ) -> Self {
        assert!(check_dim(dim).is_ok() && values.len() >= words.len() * dim);
        Self::from_table(Table { words, dim, values: Box::new(values), subwords: None, spelling })
    }

    pub(crate) fn spelling(&self) -> Option<&(Spelling, u32)> {
        self.table.spelling.as_ref()
    }

    pub(crate) fn all_rows(&self) -> &[f32] {
        self.table.values()
    }

    pub(super) fn from_table(table: Table) -> Self {
        let (tokenizer, aliases) = Default::default();
        Self { table: Arc::new(table), tokenizer, aliases, weighting: None }
    }

    /// The same vectors, shared, with another tokenizer.
    pub fn with_tokenizer(&self, tokenizer: Tokenizer) -> Self {
        let (table, weighting) = (self.table.clone(), self.weighting.clone());
        Self { table, tokenizer, aliases: OnceLock::new(), weighting }
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    pub fn words(&self) -> &Vocabulary {
        &self.table.words
    }

    pub fn dim(&self) -> usize {
        self.table.dim
    }

    /// A row for each of `words()`.
    pub fn matrix(&self) -> &[f32] {
        &self.table.values()[..self.words().len() * self.dim()]
    }

    /// Whether every word has a vector, entry or not.
    pub fn is_open(&self) -> bool {
        self.table.subwords.is_some()
    }

    /// Whether a word that is no entry can have a vector.
    pub(super) fn composes(&self) -> bool {
        self.is_open() || self.table.spelling.is_some()
    }

    pub(super) fn knows_token(&self, token: &str) -> bool {
        self.is_open() || self.row_of_token(token).is_some() || self.table.spell(token).is_some()
    }

    /// The row of a word as the user wrote it: its own if it has one, else that of its token.
    pub fn row_of(&self, word: &str) -> Option<u32> {
        self.words().get(word).or_else(|| self.row_of_token(&self.tokenizer.normalize(word)))
    }

    fn row_of_token(&self, token: &str) -> Option<u32> {
        self.words().get(token).or_else(|| {
            let aliases = self.aliases();
            aliases.tokens.get(token).map(|alias| aliases.rows[alias as usize])
        })
    }

    fn aliases(&self) -> &Aliases {
        self.aliases.get_or_init(|| self.find_aliases())
    }

    fn find_aliases(&self) -> Aliases {
        let mut aliases = Aliases::default();
        for (row, word) in (0..).zip(self.words().iter()) {
            let token = self.tokenizer.normalize(word);
            aliases.compounds.add(&token);
            if token != word && aliases.tokens.insert(&token) {
                aliases.rows.push(row);
            }
        }
        aliases
    }

    pub fn contains(&self, word: &str) -> bool {
        self.words().get(word).is_some()
            || (!word.is_empty() && self.knows_token(&self.tokenizer.normalize(word)))
    }

    /// An error if a subword table's own tokenizer fails on the word.
    pub(crate) fn vector(&self, word: &str) -> Result<Option<Cow<'_, [f32]>>> {
        if let Some(row) = self.row_of(word) {
            return Ok(Some(Cow::Borrowed(self.table.row(row))));
        }
        let token = self.tokenizer.normalize(word);
        if let Some(subwords) = self.table.subwords.as_ref().filter(|_| !word.is_empty()) {
            return Ok(Some(Cow::Owned(subwords.compose(&token, self)?)));
        }
        Ok(self.table.spell(&token).map(|(rows, share)| {
            let mut sum = vec![0.0; self.dim()];
            Fold::Sum.over(rows.iter().map(|&row| (self.table.row(row), share)), &mut sum);
            Cow::Owned(sum)
        }))
    }

    /// The vector of each word, or an error that names those without one.
    pub fn vectors<W: AsRef<str> + Sync>(&self, words: &[W]) -> Result<Vec<Cow<'_, [f32]>>> {
        if self.composes() {
            memory::claim::<f32>(words.len(), self.dim())?;
        }
        // Composing a word costs a hundred look-ups.
        let words_per_job = if self.composes() { 256 } else { 16_384 };
        let look_up =
            |words: &[W]| words.iter().map(|word| self.vector(word.as_ref())).collect::<Vec<_>>();
        let (mut found, mut unknown) = (Vec::with_capacity(words.len()), Vec::new());
        let vectors = parallel::map(words.chunks(words_per_job), look_up).into_iter().flatten();
        for (word, vector) in words.iter().zip(vectors) {
            match vector? {
                Some(vector) => found.push(vector),
                None => unknown.push(word.as_ref().to_owned()),
            }
        }
        if unknown.is_empty() { Ok(found) } else { Err(Error::UnknownWords(unknown)) }
    }

    /// How many pieces a subword table needs for `word`; one in any other table.
    pub fn piece_count(&self, word: &str) -> Result<usize> {
        self.table.subwords.as_ref().map_or(Ok(1), |subwords| Ok(subwords.pieces(word)?.len()))
    }
}

impl Entries for WordVectors {
    fn has(&self, token: &str) -> bool {
        self.row_of_token(token).is_some()
    }

    fn compounds(&self) -> &Compounds {
        &self.aliases().compounds
    }
}

impl<'a> From<&'a WordVectors> for Reading<'a> {
    /// A subword table has every token, so it needs no fitting.
    fn from(vectors: &'a WordVectors) -> Self {
        let is_fitted = vectors.tokenizer.reads_prose() && !vectors.is_open();
        Self { tokenizer: &vectors.tokenizer, table: is_fitted.then_some(vectors as _) }
    }
}

pub(super) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}
