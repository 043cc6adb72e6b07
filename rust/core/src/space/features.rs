//! The one place where a text becomes rows of the matrix, in training and in prediction.

use std::hint::black_box;

use super::layout::{Feature, Layout, Side};
use crate::text::ngrams::for_each_ngram;

/// Set in the id of a word that has no row.
const ROWLESS: u32 = 1 << 31;

/// A token, as far as the space knows it.
#[derive(Clone, Copy)]
pub(super) struct Word {
    /// Its row; without one, its hash.
    id: u32,
    weight: f32,
    /// Where a list of character ngrams has its own, and the weight of each.
    ngrams: (u32, u32),
    share: f32,
}

impl Word {
    #[inline(always)]
    pub fn in_row(row: u32) -> Self {
        Self { id: row, weight: 1.0, ngrams: (0, 0), share: 0.0 }
    }

    pub fn rowless(hash: u64) -> Self {
        Self::in_row(ROWLESS | hash as u32)
    }

    #[inline(always)]
    pub fn weighing(self, weight: f32) -> Self {
        Self { weight, ..self }
    }

    /// With the ngrams that `spell` appends to the list; none if nothing is then known of it.
    pub fn spelt(
        self,
        list: &mut Vec<u32>,
        spell: impl FnOnce(&mut Vec<u32>) -> f32,
    ) -> Option<Self> {
        let (start, share) = (list.len() as u32, spell(list));
        let word = Self { ngrams: (start, list.len() as u32), share, ..self };
        (word.row().is_some() || word.ngrams.1 > start).then_some(word)
    }

    #[inline(always)]
    pub fn row(self) -> Option<u32> {
        Some(self.id).filter(|id| id & ROWLESS == 0)
    }

    /// The places of its character ngrams, each with its weight.
    #[inline(always)]
    pub fn char_ngrams(self, list: &[u32]) -> impl Iterator<Item = (u32, f32)> + Clone {
        let places = &list[self.ngrams.0 as usize..self.ngrams.1 as usize];
        places.iter().map(move |&place| (place, self.weight * self.share))
    }
}

/// One text at a time.
#[derive(Default)]
pub(super) struct Features {
    /// Those of its words of which something is known.
    pub words: Vec<Word>,
    /// Of every word, known or not, if the space has ngrams of words.
    pub hashes: Vec<u64>,
    /// Where passages end among the hashes. No ngram spans two.
    passage_ends: Vec<usize>,
    /// A hash table of ids with their places in `words`.
    slots: Vec<(u32, u32)>,
}

impl Features {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.words.clear();
        self.hashes.clear();
        self.passage_ends.clear();
    }

    #[inline(always)]
    pub fn end_passage(&mut self) {
        self.passage_ends.push(self.hashes.len());
    }

    /// Appends the rows of the words, of their character ngrams and of the ngrams of words. Returns
    /// the size of the text, in which a word counts once with all its character ngrams.
    ///
    /// If it `merges`, a word that is repeated comes once, with the sum of its weights.
    #[inline(always)]
    pub fn append_to(
        &mut self,
        out: &mut Vec<Feature>,
        (layout, side): (&Layout, Side),
        char_ngrams: &[u32],
        merges: bool,
    ) -> usize {
        let (first_row, tokens) = (layout.first_row(side), self.words.len());
        if merges || layout.sublinear {
            self.merge_repeats();
        }
        if layout.sublinear {
            for word in self.words.iter_mut().filter(|word| word.weight > 1.0) {
                word.weight = 1.0 + word.weight.ln();
            }
        }
        if char_ngrams.is_empty() {
            out.extend(
                self.words.iter().map(|it| Feature { row: first_row + it.id, weight: it.weight }),
            );
        } else {
            let first_char_ngram = first_row + layout.char_ngram_row(0);
            for word in &self.words {
                out.extend(
                    word.row().map(|row| Feature { row: first_row + row, weight: word.weight }),
                );
                let parts = word.char_ngrams(char_ngrams);
                out.extend(
                    parts.map(|(it, weight)| Feature { row: first_char_ngram + it, weight }),
                );
            }
        }
        let (before, mut start) = (out.len(), 0);
        for &end in self.passage_ends.iter().chain([&self.hashes.len()]) {
            for_each_ngram(&self.hashes[start..end], layout.ngrams, |_, _, hash| {
                out.push(Feature { row: first_row + layout.bucket_row(hash), weight: 1.0 });
            });
            start = end;
        }
        tokens + out.len() - before
    }

    /// Whether a word is new cannot be predicted, so no branch asks.
    fn merge_repeats(&mut self) {
        const FREE: u32 = u32::MAX;
        let Self { words, slots, .. } = self;
        let bits = (4 * words.len()).max(64).next_power_of_two().ilog2();
        slots.clear();
        slots.resize(1 << bits, (0, FREE));
        let mut kept = 0;
        for index in 0..words.len() {
            let word = words[index];
            let hash = u64::from(word.id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let mut slot = (hash >> (64 - bits)) as usize;
            // One test of both, which the compiler must not split into two branches.
            while black_box((slots[slot].1 != FREE) & (slots[slot].0 != word.id)) {
                slot = (slot + 1) & (slots.len() - 1);
            }
            let place = slots[slot].1.min(kept);
            slots[slot] = (word.id, place);
            words[kept as usize] = word.weighing(0.0);
            words[place as usize].weight += word.weight;
            kept += u32::from(place == kept);
        }
        words.truncate(kept as usize);
    }
}
