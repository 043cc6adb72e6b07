use super::{Text, Tokenizer, Tokens, Vocabulary, claim_tokens, expected_tokens, partition};
use crate::parallel::Monitor;
use crate::{Result, memory, parallel};

/// Texts as word ids. Words are numbered by first appearance, whatever the number of threads.
#[derive(Default)]
pub struct Corpus {
    words: Vocabulary,
    ids: Vec<u32>,
    ends: Vec<usize>,
}

impl Corpus {
    pub fn new(texts: &[Text], tokenizer: &Tokenizer, monitor: &Monitor) -> Result<Self> {
        claim_tokens::<u32>(texts, 1)?;
        let parts = partition(texts, parallel::threads());
        let mut parts =
            parallel::map(parts, |part| Self::read(part, tokenizer, monitor)).into_iter();
        let mut whole = parts.next().transpose()?.unwrap_or_default();
        for part in parts {
            monitor.check()?;
            whole.append(&part?)?;
        }
        Ok(whole)
    }

    fn read(texts: &[Text], tokenizer: &Tokenizer, monitor: &Monitor) -> Result<Self> {
        let ids = memory::with_capacity(expected_tokens(texts));
        let mut corpus = Self { ids, ends: Vec::with_capacity(texts.len()), ..Self::default() };
        let mut tokens = Tokens::default();
        for &text in texts {
            monitor.check()?;
            tokenizer.tokenize(text, &mut tokens);
            corpus.ids.extend(tokens.iter().map(|token| corpus.words.intern(token)));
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
        &self.ids[if row == 0 { 0 } else { self.ends[row - 1] }..self.ends[row]]
    }

    pub fn texts(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.len()).map(|row| self.text(row))
    }

    /// For each word, the number of texts that hold it.
    pub fn text_counts(&self) -> Vec<u64> {
        let mut counts = vec![0; self.words.len()];
        let mut last_row = vec![usize::MAX; self.words.len()];
        for (row, text) in self.texts().enumerate() {
            for &id in text {
                counts[id as usize] += u64::from(last_row[id as usize] != row);
                last_row[id as usize] = row;
            }
        }
        counts
    }
}
