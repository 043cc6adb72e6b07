//! Pairs of a word and the words around it.

use super::bags::Pairs;
use super::sampling::{Sampler, survives};
use crate::space::data::SPAN;
use crate::space::layout::Side;

/// How often words are drawn, by the rules of word2vec.
#[derive(Default)]
pub struct WordOdds {
    /// The chance that an occurrence of each word is passed over.
    skips: Vec<f32>,
    /// Running sums of the chances of being a negative.
    cumulative: Vec<u64>,
}

impl WordOdds {
    pub fn new(counts: &[u64], subsample: f32) -> Self {
        let common = subsample * counts.iter().sum::<u64>() as f32;
        let skip = |&count: &u64| {
            let rarity = common / count.max(1) as f32;
            if subsample == 0.0 { 0.0 } else { (1.0 - rarity.sqrt() - rarity).max(0.0) }
        };
        let add = |sum: &mut u64, &count: &u64| {
            *sum += (16.0 * (count as f64).powf(0.75)) as u64;
            Some(*sum)
        };
        Self {
            skips: counts.iter().map(skip).collect(),
            cumulative: counts.iter().scan(0, add).collect(),
        }
    }
}

/// A word that takes part, and its place in its text.
struct Kept {
    place: usize,
    row: u32,
    weight: f32,
}

impl Sampler<'_> {
    /// A pair for each word in one stretch of the stream.
    pub fn draw_words(
        &mut self,
        span: usize,
        odds: &WordOdds,
        count: usize,
        weight: f32,
        pairs: &mut Pairs,
    ) {
        let (stream, first_row) = (&self.data.stream, self.layout.first_row(Side::Answer));
        let Some(&total) = odds.cumulative.last().filter(|&&total| total > 0) else { return };
        let draw = |_| {
            let point = self.random.below(total as usize) as u64;
            odds.cumulative.partition_point(|&sum| sum <= point) as u32
        };
        let negatives: Vec<u32> = (0..count).map(draw).collect();
        negatives.iter().for_each(|&row| pairs.negatives.push_single(first_row + row));

        let span = span * SPAN..(span + 1) * SPAN;
        let mut kept = Vec::with_capacity(2 * SPAN);
        for document in stream.documents_in(span.clone()) {
            let weight = weight * self.data.document_weight(document, self.examples.held_out);
            if weight == 0.0 {
                continue;
            }
            // Words just outside the span serve as context.
            let (whole, margin) = (stream.range(document), self.settings.window);
            let start = whole.start.max(span.start.saturating_sub(margin));
            let text = stream.slice(start..whole.end.min(span.end + margin));
            kept.clear();
            for (place, &id) in text.ids.iter().enumerate() {
                if let Some(row) = self.data.dictionary.word_row(id)
                    && self.random.fraction() >= odds.skips[row as usize]
                {
                    kept.push(Kept {
                        place,
                        row,
                        weight: text.weights.get(place).copied().unwrap_or(1.0),
                    });
                }
            }
            for (centre, word) in kept.iter().enumerate() {
                if kept.len() > 1 && span.contains(&(start + word.place)) {
                    self.add_context(&kept, centre, text.ids, pairs);
                    pairs.answers.push_single(first_row + word.row);
                    if negatives.contains(&word.row) {
                        (0..count)
                            .filter(|&it| negatives[it] == word.row)
                            .for_each(|it| pairs.exempt(it));
                    }
                    pairs.close_example(weight);
                }
            }
        }
    }

    /// The reach is drawn anew for each word, so that near words count for more.
    #[inline]
    fn add_context(&mut self, kept: &[Kept], centre: usize, ids: &[u32], pairs: &mut Pairs) {
        let (reach, dropout) =
            (1 + self.random.below(self.settings.window), self.dropout(Side::Query));
        let around = centre.saturating_sub(reach)..kept.len().min(centre + reach + 1);
        for word in kept[around.start..centre].iter().chain(&kept[centre + 1..around.end]) {
            if survives(dropout, &mut self.random) {
                pairs.queries.push(word.row, word.weight);
            }
        }
        let [first, own, last] = [around.start, centre, around.end - 1].map(|it| kept[it].place);
        for ids in [&ids[first..own], &ids[own + 1..last + 1]] {
            self.add_ngrams(&self.data.dictionary, ids, Side::Query, &mut pairs.queries);
        }
    }
}
