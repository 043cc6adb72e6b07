//! The words and phrases that are common enough to be listed.

use std::cmp::Reverse;

use hashbrown::HashMap;

use crate::lexicon::features::{NONE, tokens};
use crate::parallel::{self, Monitor};
use crate::text::Corpus;
use crate::{Result, memory};

/// Words, negated words, and phrases of two words that are not negated.
pub struct Items {
    /// Each one's token, and a phrase's second or else `u32::MAX`.
    pub tokens: Vec<[u32; 2]>,
    /// How many texts of the sample hold each.
    pub(super) sampled: Vec<u32>,
    of_token: Vec<u32>,
    of_phrase: HashMap<[u32; 2], u32>,
}

impl Items {
    /// The `most` commonest words, and half as many phrases, that `least` texts of the sample hold.
    /// `is_listable` says of each word whether it may be one.
    pub fn new(
        corpus: &Corpus,
        sample: &[usize],
        is_listable: &[bool],
        least: u32,
        most: usize,
    ) -> Self {
        let of_token = vec![NONE; 2 * corpus.words().len()];
        let mut items =
            Self { tokens: Vec::new(), sampled: Vec::new(), of_token, of_phrase: HashMap::new() };
        let words = |row| {
            let listable =
                tokens(corpus, row).filter(|&it| is_listable.get(it as usize / 2) == Some(&true));
            listable.map(|token| [token, NONE])
        };
        items.add(commonest(sample, words, least, most));
        let is_plain =
            |token: &u32| token.is_multiple_of(2) && items.of_token[*token as usize] != NONE;
        let phrases = |row| {
            let pairs = tokens(corpus, row).zip(tokens(corpus, row).skip(1)).map(<[u32; 2]>::from);
            pairs.filter(|pair| pair.iter().all(is_plain))
        };
        items.add(commonest(sample, phrases, least, most / 2));
        items
    }

    fn add(&mut self, found: Vec<([u32; 2], u32)>) {
        for (tokens, texts) in found {
            let item = self.tokens.len() as u32;
            match tokens {
                [token, NONE] => self.of_token[token as usize] = item,
                phrase => _ = self.of_phrase.insert(phrase, item),
            }
            self.tokens.push(tokens);
            self.sampled.push(texts);
        }
    }

    /// Leaves in `found`, in order, each item of a text with each position that it covers.
    pub(super) fn find(&self, text: &[u32], found: &mut Vec<(u32, u32)>) {
        found.clear();
        let mut before = NONE;
        for (position, &token) in (0..).zip(text) {
            let word = self.of_token[token as usize];
            found.extend((word != NONE).then_some((word, position)));
            if word != NONE
                && before != NONE
                && let Some(&phrase) = self.of_phrase.get(&[before, token])
            {
                found.extend([(phrase, position - 1), (phrase, position)]);
            }
            before = if word == NONE { NONE } else { token };
        }
        found.sort_unstable_by_key(|&(item, position)| u64::from(item) << 32 | u64::from(position));
        found.dedup();
    }

    /// The items of each text in turn, and how many each has.
    pub fn held(&self, corpus: &Corpus, monitor: &Monitor) -> Result<(Vec<u32>, Vec<u32>)> {
        memory::claim::<u32>(corpus.token_count(), 4)?;
        let parts = parallel::try_map(parallel::ranges(corpus.len(), 1024), monitor, |rows| {
            let (mut items, mut lengths) = (Vec::new(), Vec::new());
            let (mut text, mut found) = (Vec::new(), Vec::new());
            for row in rows {
                let before = items.len();
                text.clear();
                text.extend(tokens(corpus, row));
                self.find(&text, &mut found);
                items.extend(found.chunk_by(|a, b| a.0 == b.0).map(|run| run[0].0));
                lengths.push((items.len() - before) as u32);
            }
            (items, lengths)
        })?;
        let (items, lengths): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        Ok((items.concat(), lengths.concat()))
    }
}

fn commonest<I: Iterator<Item = [u32; 2]>>(
    rows: &[usize],
    of_row: impl Fn(usize) -> I,
    least: u32,
    most: usize,
) -> Vec<([u32; 2], u32)> {
    // Each one's count, and the last row that held it.
    let mut seen: HashMap<u64, (u32, u32)> = HashMap::new();
    for (index, &row) in (1..).zip(rows) {
        for item in of_row(row) {
            let (count, last) = seen.entry(bytemuck::cast(item)).or_default();
            (*count, *last) = (*count + u32::from(*last != index), index);
        }
    }
    let common = seen.into_iter().filter(|(_, (count, _))| *count >= least);
    let mut common: Vec<([u32; 2], _)> =
        common.map(|(item, (count, _))| (bytemuck::cast(item), count)).collect();
    common.sort_unstable_by_key(|&(item, count)| (Reverse(count), item));
    common.truncate(most);
    common
}
