use std::ops::Range;

use hashbrown::HashMap;

use super::{Entries, Text, Token, Tokenizer, Tokens, Vocabulary};
use super::{claim_tokens, entries, expected_tokens, partition};
use crate::parallel::Monitor;
use crate::{Result, memory, parallel};

/// Texts as word ids. Words are numbered by first appearance, whatever the number of threads.
#[derive(Default)]
pub struct Corpus {
    words: Vocabulary,
    ids: Vec<u32>,
    ends: Vec<usize>,
    /// For each of `ids`, in a corpus that was read with negation.
    is_negated: Vec<bool>,
}

/// How texts become a corpus.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub(crate) tokenizer: &'a Tokenizer,
    /// The table whose entries the tokens are fitted to.
    pub(crate) table: Option<&'a dyn Entries>,
}

impl<'a> From<&'a Tokenizer> for Reading<'a> {
    fn from(tokenizer: &'a Tokenizer) -> Self {
        Self { tokenizer, table: None }
    }
}

impl Reading<'_> {
    /// For each token of a text, the words that are read in it, and whether each is negated. An
    /// entry of several tokens goes with its last.
    pub fn by_token(self, text: &str) -> Vec<Vec<(String, bool)>> {
        let (mut tokens, mut marks, mut last) = (Tokens::default(), Vec::new(), 0);
        self.tokenizer.tokenize_marked(Text::Raw(text), &mut tokens, &mut marks);
        let mut words = vec![Vec::new(); tokens.len()];
        self.for_each_word(&tokens, true, |origin, word| {
            last = last.max(origin);
            words[last].push((word.text.to_owned(), marks[origin]));
        });
        words
    }

    /// Visits each word with the index of the token that it starts in.
    #[inline(always)]
    fn for_each_word(self, tokens: &Tokens, is_raw: bool, mut visit: impl FnMut(usize, Token)) {
        let Some(table) = self.table else {
            for (index, token) in tokens.iter().enumerate() {
                visit(index, token);
            }
            return;
        };
        entries::for_each(
            tokens,
            table,
            is_raw,
            #[inline(always)]
            |origin, entry| {
                if !self.tokenizer.is_stopword(entry) {
                    visit(origin, entry);
                }
            },
        );
    }
}

impl Corpus {
    /// `reading` is a tokenizer, or word vectors.
    pub fn new<'a>(
        texts: &[Text],
        reading: impl Into<Reading<'a>>,
        monitor: &Monitor,
    ) -> Result<Self> {
        Self::gather(texts, reading.into(), false, monitor)
    }

    /// With a mark on each token that follows one of the tokenizer's negators.
    pub fn with_negation<'a>(
        texts: &[Text],
        reading: impl Into<Reading<'a>>,
        monitor: &Monitor,
    ) -> Result<Self> {
        Self::gather(texts, reading.into(), true, monitor)
    }

    fn gather(
        texts: &[Text],
        reading: Reading,
        is_marked: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        claim_tokens::<u32>(texts, 1)?;
        let parts = partition(texts, parallel::threads());
        let mut parts =
            parallel::map(parts, |part| Self::read(part, reading, is_marked, monitor)).into_iter();
        let mut whole = parts.next().transpose()?.unwrap_or_default();
        for part in parts {
            monitor.check()?;
            whole.append(&part?)?;
        }
        Ok(whole)
    }

    fn read(texts: &[Text], reading: Reading, is_marked: bool, monitor: &Monitor) -> Result<Self> {
        let tokenizer = reading.tokenizer;
        let ids = memory::with_capacity(expected_tokens(texts));
        let mut corpus = Self { ids, ends: Vec::with_capacity(texts.len()), ..Self::default() };
        let (mut tokens, mut marks) = (Tokens::default(), Vec::new());
        for &text in texts {
            monitor.check()?;
            marks.clear();
            match is_marked {
                true => tokenizer.tokenize_marked(text, &mut tokens, &mut marks),
                false => tokenizer.tokenize(text, &mut tokens),
            }
            reading.for_each_word(
                &tokens,
                matches!(text, Text::Raw(_)),
                #[inline(always)]
                |origin, word| {
                    corpus.ids.push(corpus.words.intern(word));
                    corpus.is_negated.extend(marks.get(origin));
                },
            );
            corpus.ends.push(corpus.ids.len());
        }
        Ok(corpus)
    }

    fn append(&mut self, other: &Self) -> Result<()> {
        memory::reserve(&mut self.ids, other.ids.len())?;
        let renumbered: Vec<u32> = other.words.iter().map(|word| self.words.intern(word)).collect();
        let offset = self.ids.len();
        self.ids.extend(other.ids.iter().map(|&id| renumbered[id as usize]));
        self.ends.extend(other.ends.iter().map(|end| offset + end));
        self.is_negated.extend_from_slice(&other.is_negated);
        Ok(())
    }

    /// The number of texts.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn token_count(&self) -> usize {
        self.ids.len()
    }

    pub fn words(&self) -> &Vocabulary {
        &self.words
    }

    #[inline]
    pub fn text(&self, row: usize) -> &[u32] {
        &self.ids[self.span(row)]
    }

    /// For each token of a text, whether it is negated. The corpus must be `with_negation`.
    #[inline]
    pub fn marks(&self, row: usize) -> &[bool] {
        &self.is_negated[self.span(row)]
    }

    #[inline]
    fn span(&self, row: usize) -> Range<usize> {
        (if row == 0 { 0 } else { self.ends[row - 1] })..self.ends[row]
    }

    /// The same texts and word ids, without the negated tokens.
    pub fn affirmed(&self) -> Self {
        let mut ids = memory::with_capacity(self.ids.len());
        let end_after = |row| {
            let (mut text, mut marks) = (self.text(row), self.marks(row));
            while let Some(at) = memchr::memchr(1, bytemuck::cast_slice(marks)) {
                ids.extend_from_slice(&text[..at]);
                (text, marks) = (&text[at + 1..], &marks[at + 1..]);
            }
            ids.extend_from_slice(text);
            ids.len()
        };
        let ends = (0..self.len()).map(end_after).collect();
        Self { words: self.words.clone(), ids, ends, is_negated: Vec::new() }
    }

    /// For each text, the first one with the same tokens.
    pub fn first_equals(&self) -> Vec<usize> {
        let mut firsts = HashMap::with_capacity(self.len());
        self.texts().enumerate().map(|(row, text)| *firsts.entry(text).or_insert(row)).collect()
    }

    pub fn texts(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.len()).map(|row| self.text(row))
    }

    /// For each word, the number of texts that hold it.
    pub fn text_counts(&self) -> Vec<u64> {
        self.counts_among(0..self.len())
    }

    /// The same among some of the texts.
    pub fn counts_among(&self, rows: impl IntoIterator<Item = usize>) -> Vec<u64> {
        let mut counts = vec![0; self.words.len()];
        let mut last_row = vec![usize::MAX; self.words.len()];
        for row in rows {
            for &id in self.text(row) {
                counts[id as usize] += u64::from(last_row[id as usize] != row);
                last_row[id as usize] = row;
            }
        }
        counts
    }
}
