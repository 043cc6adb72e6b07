//! The words of the training rows, spelt out once as character ngrams.
//!
//! In training a word is its own row plus those of its ngrams. Afterwards the ngrams are added into
//! its row, so that a known word costs prediction one row, as it does without them.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::TrainingSettings;
use crate::space::data::{Dataset, Dictionary};
use crate::space::features::Word;
use crate::space::layout::Layout;
use crate::text::ngrams::{for_each_char_ngram, word_hash};
use crate::vectors::Spelling;
use crate::vectors::fold::Fold;
use crate::{Error, Result, memory, parallel};

/// Empty without character ngrams.
#[derive(Default)]
pub struct Lexicon {
    pub spelling: Option<Spelling>,
    /// The list that the words refer to.
    pub char_ngrams: Vec<u32>,
    /// How often each ngram occurs in the training rows.
    pub counts: Vec<u64>,
    by_id: Vec<Option<Word>>,
    by_row: Vec<Word>,
}

impl Lexicon {
    pub fn new(data: &Dataset, settings: &TrainingSettings) -> Result<Self> {
        let Some(lengths) = settings.char_ngrams else { return Ok(Self::default()) };
        let spelling = commonest_ngrams(data, lengths, settings.max_char_ngrams)?;
        let (mut char_ngrams, mut by_id) = (Vec::new(), Vec::new());
        let mut by_row: Vec<_> =
            (0..data.dictionary.words.len() as u32).map(Word::in_row).collect();
        let mut counts = vec![0; spelling.hashes().len()];
        for (id, (text, count)) in (0..).zip(data.dictionary.read_words()) {
            let row = data.dictionary.word_row(id);
            let word = row.map_or_else(|| Word::rowless(word_hash(text)), Word::in_row);
            let before = char_ngrams.len();
            let word = word.spelt(&mut char_ngrams, |list| spelling.spell(text, list));
            memory::claim::<u32>(char_ngrams.len() - before, 2)?;
            char_ngrams[before..].iter().for_each(|&place| counts[place as usize] += count);
            if let Some((row, word)) = row.zip(word) {
                by_row[row as usize] = word;
            }
            by_id.push(word);
        }
        if char_ngrams.len() > u32::MAX as usize {
            return Err(Error::Invalid("the words have over 2**32 character ngrams".to_owned()));
        }
        Ok(Self { spelling: Some(spelling), char_ngrams, counts, by_id, by_row })
    }

    /// None for a token too rare to have any row.
    #[inline(always)]
    pub fn word(&self, dictionary: &Dictionary, id: u32) -> Option<Word> {
        self.by_id.get(id as usize).copied().unwrap_or_else(|| dictionary.row(id).map(Word::in_row))
    }

    #[inline(always)]
    pub fn word_in_row(&self, row: u32) -> Word {
        self.by_row.get(row as usize).copied().unwrap_or(Word::in_row(row))
    }

    /// Adds to each word's row those of its ngrams, in the rows of one side.
    pub fn fold_into_words(&self, layout: &Layout, rows: &mut [f32], dim: usize) {
        const WORDS_PER_JOB: usize = 4096;
        let (words, ngrams) = rows.split_at_mut(layout.char_ngram_row(0) as usize * dim);
        let jobs = self.by_row.chunks(WORDS_PER_JOB).zip(words.chunks_mut(WORDS_PER_JOB * dim));
        parallel::map(jobs, |(words, rows)| {
            let mut sum = vec![0.0; dim];
            for (word, row) in words.iter().zip(rows.chunks_mut(dim)) {
                let parts = word.char_ngrams(&self.char_ngrams);
                Fold::Sum
                    .over(parts.map(|(it, share)| (&ngrams[it as usize * dim..], share)), &mut sum);
                row.iter_mut().zip(&sum).for_each(|(value, sum)| *value += sum);
            }
        });
    }
}

/// Those of the model that training starts from, then the commonest others, up to `most` in all.
fn commonest_ngrams(data: &Dataset, lengths: [usize; 2], most: usize) -> Result<Spelling> {
    let mut counts = HashMap::<u32, u64>::new();
    for (word, count) in data.dictionary.read_words().filter(|(_, count)| *count > 0) {
        for_each_char_ngram(word, lengths, |hash| *counts.entry(hash).or_default() += count);
    }
    let inherited = data.start.table().and_then(|it| it.spelling());
    let mut hashes = inherited.map_or(Vec::new(), |(it, _)| it.hashes().to_vec());
    hashes.iter().for_each(|hash| _ = counts.remove(hash));
    let mut ranked: Vec<_> =
        counts.into_iter().map(|(hash, count)| (Reverse(count), hash)).collect();
    ranked.sort_unstable();
    hashes.extend(ranked.iter().take(most.saturating_sub(hashes.len())).map(|&(_, hash)| hash));
    Spelling::new(lengths, hashes).map_err(Error::Invalid)
}
