//! The pairs that each task makes of its rows.

use super::TrainingSettings;
use super::bags::{Bags, Pairs};
use super::lexicon::Lexicon;
use crate::space::data::{Dataset, Document, Examples, Task};
use crate::space::features::Features;
use crate::space::layout::{Layout, Side};
use crate::space::random::{Purpose, Random, Shuffle};

/// The labels in a fixed random order. A block's negatives are a run of it, so they are distinct,
/// and it takes no search to tell whether a label is among them.
pub struct LabelRing {
    labels: Vec<u32>,
    places: Vec<u32>,
}

impl LabelRing {
    pub fn new(count: usize, seed: u64) -> Self {
        let shuffle = Shuffle::new(count, Random::new(seed, Purpose::LabelOrder, &[]));
        let labels: Vec<u32> = (0..count).map(|place| shuffle.get(place) as u32).collect();
        let mut places = vec![0; count];
        (0..).zip(&labels).for_each(|(place, &label)| places[label as usize] = place);
        Self { labels, places }
    }
}

/// Draws one block.
pub struct Sampler<'a> {
    pub data: &'a Dataset,
    pub examples: &'a Examples,
    pub layout: Layout,
    pub settings: &'a TrainingSettings,
    pub random: Random,
    pub lexicon: &'a Lexicon,
    pub features: &'a mut Features,
}

impl Sampler<'_> {
    pub fn draw(
        &mut self,
        chosen: impl Iterator<Item = usize>,
        ring: &LabelRing,
        pairs: &mut Pairs,
    ) {
        if self.data.task.ranks_labels() {
            self.draw_against_labels(chosen, ring, pairs);
        } else {
            self.draw_against_documents(chosen, pairs);
        }
    }

    fn draw_against_labels(
        &mut self,
        chosen: impl Iterator<Item = usize>,
        ring: &LabelRing,
        pairs: &mut Pairs,
    ) {
        let (data, layout) = (self.data, self.layout);
        let first_label = layout.first_row(Side::Answer) + layout.label_row(0);
        let (start, count) =
            (self.random.below(layout.labels), self.settings.negatives.min(layout.labels));
        for &label in ring.labels[start..].iter().chain(&ring.labels).take(count) {
            pairs.negatives.push_single(first_label + label);
        }
        let exempt = |pairs: &mut Pairs, label: u32| {
            let place = ring.places[label as usize] as usize;
            let negative = if place < start { place + layout.labels } else { place } - start;
            if negative < count {
                pairs.exempt(negative);
            }
        };
        for example in chosen {
            let row = self.examples.rows[example];
            if data.task == Task::Page {
                self.add_others(example, Side::Query, &mut pairs.queries);
                // An item that the user has is no wrong answer.
                for index in 0..pairs.queries.open_bag().len() {
                    let label = pairs.queries.open_bag()[index].row - layout.label_row(0);
                    exempt(pairs, label);
                }
            } else {
                self.add(data.query(row), Side::Query, &mut pairs.queries);
            }
            for label in data.labels(row) {
                pairs.answers.push_single(first_label + label);
                exempt(pairs, label);
            }
            pairs.close_example(data.weight(row));
        }
    }

    fn draw_against_documents(&mut self, chosen: impl Iterator<Item = usize>, pairs: &mut Pairs) {
        let (data, rows) = (self.data, &self.examples.rows);
        let mut negatives = Vec::new();
        for _ in 0..self.settings.negatives.min(rows.len()) {
            let example = self.random.below(rows.len());
            self.add_answer(example, &mut pairs.negatives);
            negatives.push(rows[example]);
        }
        for example in chosen {
            let row = rows[example];
            match data.task {
                Task::Doc => self.add_others(example, Side::Query, &mut pairs.queries),
                _ => self.add(data.query(row), Side::Query, &mut pairs.queries),
            }
            self.add_answer(example, &mut pairs.answers);
            for (negative, &other) in negatives.iter().enumerate() {
                let is_related = match data.group_of(row) {
                    None => data.answer(other).ids == data.answer(row).ids,
                    group => data.group_of(other) == group,
                };
                if is_related {
                    pairs.exempt(negative);
                }
            }
            pairs.close_example(data.weight(row));
        }
    }

    fn add_answer(&mut self, example: usize, bags: &mut Bags) {
        match self.data.task {
            Task::Article => self.add_others(example, Side::Answer, bags),
            Task::Sentence => {
                let other = self.another(self.examples.group_around(example));
                self.add(self.data.answer(other), Side::Answer, bags);
            }
            _ => self.add(self.data.answer(self.examples.rows[example]), Side::Answer, bags),
        }
        bags.close();
    }

    fn another(&mut self, (members, own): (&[u32], usize)) -> u32 {
        let place = self.random.below(members.len() - 1);
        members[place + usize::from(place >= own)]
    }

    /// Adds the other rows of an example's group, or `max_context` of them drawn at random.
    fn add_others(&mut self, example: usize, side: Side, bags: &mut Bags) {
        let (members, own) = self.examples.group_around(example);
        let takes_all = members.len() - 1 <= self.settings.max_context;
        for place in 0..self.settings.max_context.min(members.len() - 1) {
            let row = match takes_all {
                true => members[place + usize::from(place >= own)],
                false => self.another((members, own)),
            };
            self.gather(self.data.query(row));
        }
        self.fill(side, true, bags);
    }

    fn add(&mut self, document: Document, side: Side, bags: &mut Bags) {
        self.gather(document);
        self.fill(side, true, bags);
    }

    #[inline(always)]
    fn gather(&mut self, document: Document) {
        let (dictionary, words) = (&self.data.dictionary, &mut self.features.words);
        words.reserve(document.ids.len());
        for (place, &id) in document.ids.iter().enumerate() {
            if let Some(word) = self.lexicon.word(dictionary, id) {
                words.push(word.weighing(document.weight(place)));
            }
        }
        self.gather_ngrams(document.ids);
    }

    #[inline(always)]
    pub fn gather_ngrams(&mut self, ids: &[u32]) {
        if self.layout.ngrams > 1 {
            self.features.hashes.extend(ids.iter().filter_map(|&id| self.data.dictionary.hash(id)));
            self.features.end_passage();
        }
    }

    /// Moves what has been gathered to the open bag, less the features that drop out.
    #[inline(always)]
    pub fn fill(&mut self, side: Side, merges: bool, bags: &mut Bags) {
        self.fill_whole(side, merges, bags);
        let dropout = match side {
            _ if self.examples.held_out => 0.0,
            Side::Query => self.settings.dropout_lhs,
            Side::Answer => self.settings.dropout_rhs,
        };
        bags.drop_out(dropout, &mut self.random);
    }

    #[inline(always)]
    pub fn fill_whole(&mut self, side: Side, merges: bool, bags: &mut Bags) {
        let Self { features, layout, lexicon, .. } = self;
        bags.add(|out| features.append_to(out, (layout, side), &lexicon.char_ngrams, merges));
        features.clear();
    }
}
