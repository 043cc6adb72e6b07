//! Pairs of a word and the words around it.

use super::bags::{Bags, Pairs};
use super::sampling::Sampler;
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
        let stream = &self.data.stream;
        let Some(&total) = odds.cumulative.last().filter(|&&total| total > 0) else { return };
        let draw = |_| {
            let point = self.random.below(total as usize) as u64;
            odds.cumulative.partition_point(|&sum| sum <= point) as u32
        };
        let negatives: Vec<u32> = (0..count).map(draw).collect();
        negatives.iter().for_each(|&row| self.add_target(row, &mut pairs.negatives));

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
                    kept.push(Kept { place, row, weight: text.weight(place) });
                }
            }
            for (centre, word) in kept.iter().enumerate() {
                if kept.len() > 1 && span.contains(&(start + word.place)) {
                    self.add_context(&kept, centre, text.ids, pairs);
                    self.add_target(word.row, &mut pairs.answers);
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

    /// A bag of one word, which does not drop out.
    #[inline]
    fn add_target(&mut self, row: u32, bags: &mut Bags) {
        if self.layout.char_ngrams == 0 {
            return bags.push_single(self.layout.first_row(Side::Answer) + row);
        }
        self.features.words.push(self.lexicon.word_in_row(row));
        self.fill_whole(Side::Answer, false, bags);
        bags.close();
    }

    /// The reach is drawn anew for each word, so that near words count for more.
    #[inline]
    fn add_context(&mut self, kept: &[Kept], centre: usize, ids: &[u32], pairs: &mut Pairs) {
        let reach = 1 + self.random.below(self.settings.window);
        let around = centre.saturating_sub(reach)..kept.len().min(centre + reach + 1);
        let [first, own, last] = [around.start, centre, around.end - 1].map(|it| kept[it].place);
        for (words, ids) in [
            (&kept[around.start..centre], &ids[first..own]),
            (&kept[centre + 1..around.end], &ids[own + 1..last + 1]),
        ] {
            let words = words.iter().map(|it| self.lexicon.word_in_row(it.row).weighing(it.weight));
            self.features.words.extend(words);
            self.gather_ngrams(ids);
        }
        self.fill(Side::Query, false, &mut pairs.queries);
    }
}
