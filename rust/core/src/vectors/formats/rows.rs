//! The rows of a file that have been kept so far.

use super::ReadOptions;
use crate::limits::check_words;
use crate::text::Vocabulary;
use crate::vectors::WordVectors;
use crate::{Error, Result, memory};

pub(super) struct Rows {
    dim: usize,
    limit: usize,
    /// In lower case.
    wanted: Option<Vocabulary>,
    words: Vocabulary,
    values: Vec<f32>,
    /// How many words were left out for not being UTF-8.
    pub undecodable: usize,
}

impl Rows {
    pub fn new(dim: usize, options: &ReadOptions, file_size: usize) -> Self {
        // Reserved, not touched: a value rarely takes fewer bytes in a file than in memory.
        const MOST_RESERVED: usize = 1 << 28;
        let limit = options.limit.unwrap_or(usize::MAX);
        let capacity =
            (file_size / size_of::<f32>()).min(limit.saturating_mul(dim)).min(MOST_RESERVED);
        Self {
            dim,
            limit,
            wanted: options
                .words
                .as_ref()
                .map(|words| words.iter().map(|word| word.to_lowercase()).collect()),
            words: Vocabulary::default(),
            values: memory::with_capacity(capacity),
            undecodable: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.words.len() >= self.limit
    }

    pub fn wants(&self, word: &str) -> bool {
        let is_listed = |wanted: &Vocabulary| wanted.get(word.to_lowercase().as_str()).is_some();
        !self.is_full() && self.wanted.as_ref().is_none_or(is_listed)
    }

    /// word2vec cuts long words at a byte, so one may end within a character.
    pub fn push(&mut self, word: &[u8], values: &[f32]) -> Result<()> {
        let Ok(word) = str::from_utf8(word) else {
            self.undecodable += usize::from(!self.is_full());
            return Ok(());
        };
        if self.wants(word) && self.words.insert(word) {
            check_words(self.words.len()).map_err(Error::Invalid)?;
            memory::claim::<u8>(word.len() + Vocabulary::BYTES_PER_WORD, 1)?;
            memory::reserve(&mut self.values, values.len())?;
            self.values.extend_from_slice(values);
        }
        Ok(())
    }

    pub fn finish(mut self) -> WordVectors {
        self.values.shrink_to_fit();
        WordVectors::with_extra_rows(self.words, self.values, self.dim)
    }
}
