//! The rows that have been read, sorted into examples for training and for validation.

use std::sync::Arc;

use hashbrown::HashSet;
use serde::Serialize;

use super::reader::{Row, Stream};
use super::{Dictionary, Document, Task};
use crate::space::Start;
use crate::space::random::{Purpose, Random};
use crate::text::Tokenizer;
use crate::text::ngrams::extend_hash;

/// Words are trained in stretches of this many consecutive tokens.
pub const SPAN: usize = 64;

/// How many rows give no pair, by reason.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Skipped {
    pub no_query: usize,
    pub no_answer: usize,
    pub no_group: usize,
    pub alone: usize,
    pub no_weight: usize,
}

#[derive(Default)]
pub struct Examples {
    pub held_out: bool,
    /// The rows that give a pair, with those of a group together.
    pub rows: Vec<u32>,
    /// Where each group begins in `rows`, and where the last one ends.
    group_bounds: Vec<u32>,
    /// The stretches of the stream that these rows reach into.
    pub spans: Vec<u32>,
    pub tokens: usize,
    pub skipped: Skipped,
}

pub struct Dataset {
    pub(in crate::space) task: Task,
    pub(in crate::space) tokenizer: Tokenizer,
    pub(in crate::space) start: Start,
    pub(in crate::space) dictionary: Dictionary,
    pub(in crate::space) stream: Arc<Stream>,
    pub(in crate::space) training: Examples,
    pub(in crate::space) validation: Examples,
    pub(super) rows: Vec<Row>,
    pub(super) keeps_unlabelled: bool,
}

impl Dataset {
    /// With the examples filled in.
    pub(super) fn sorted(mut self) -> Self {
        (self.training, self.validation) = (self.select(false), self.select(true));
        // Only the ratios of the weights should matter, not their unit.
        let total: f64 = self.training.rows.iter().map(|&row| f64::from(self.weight(row))).sum();
        let mean = total / self.training.rows.len().max(1) as f64;
        self.rows.iter_mut().for_each(|row| row.weight = (f64::from(row.weight) / mean) as f32);
        self
    }

    /// About so many of the training rows to train on, and so many others held out. Equal texts
    /// stay together, unless there are so few that new rows will repeat them too.
    pub(in crate::space) fn part(&self, trained: usize, held_out: usize, seed: u64) -> Self {
        const FEW_TEXTS: usize = 100;
        let examples = &self.training.rows;
        let text_hash = |&row: &u32| {
            let words = self.query(row).ids.iter().filter_map(|&id| self.dictionary.hash(id));
            words.fold(0, extend_hash)
        };
        let (hashes, mut seen) = (examples.iter().map(text_hash), HashSet::new());
        let is_varied = hashes.clone().any(|hash| seen.insert(hash) && seen.len() >= FEW_TEXTS);
        let mut rows: Vec<Row> = self.rows.iter().map(|&row| Row { weight: 0.0, ..row }).collect();
        let mut documents = Vec::new();
        for (&row, hash) in examples.iter().zip(hashes) {
            let unit = if is_varied { hash } else { row.into() };
            let place = Random::new(seed, Purpose::Part, &[unit]).below(examples.len());
            if place < trained + held_out {
                rows[row as usize] = Row { held_out: place >= trained, ..self.rows[row as usize] };
            }
            if place < trained {
                documents.extend([self.query(row).ids, self.answer(row).ids]);
            }
        }
        Self {
            tokenizer: self.tokenizer.clone(),
            start: self.start.clone(),
            dictionary: self.dictionary.of_part(documents.into_iter()),
            stream: self.stream.clone(),
            training: Examples::default(),
            validation: Examples::default(),
            rows,
            ..*self
        }
        .sorted()
    }

    /// How many rows give a pair and how many do not, as the user counts rows.
    pub fn row_counts(&self, held_out: bool) -> (usize, Skipped) {
        let examples = if held_out { &self.validation } else { &self.training };
        (examples.rows.len() / self.copies(), examples.skipped)
    }

    pub fn token_count(&self) -> usize {
        self.training.tokens
    }

    pub fn label_count(&self) -> usize {
        self.dictionary.labels.len()
    }

    /// How often each word, then each label, occurs in the training rows.
    pub fn counts(&self) -> &[u64] {
        &self.dictionary.counts
    }

    /// A triple is stored once for each direction.
    fn copies(&self) -> usize {
        if self.task == Task::Graph { 2 } else { 1 }
    }

    fn select(&self, held_out: bool) -> Examples {
        let mut examples = Examples { held_out, ..Examples::default() };
        let rows = (0..self.rows.len() as u32).step_by(self.copies());
        for row in rows.filter(|&row| self.rows[row as usize].held_out == held_out) {
            match self.fault(row, &mut examples.skipped) {
                Some(count) => *count += 1,
                None => examples.rows.extend(row..row + self.copies() as u32),
            }
        }
        for &row in &examples.rows {
            let first = row as usize * self.task.documents_per_row();
            let last = first + self.task.documents_per_row() - 1;
            let tokens = self.stream.range(first).start..self.stream.range(last).end;
            let unseen = examples.spans.last().map_or(0, |span| span + 1);
            let spans = unseen.max((tokens.start / SPAN) as u32)..tokens.end.div_ceil(SPAN) as u32;
            examples.spans.extend(spans);
            examples.tokens += tokens.len();
        }
        if self.task.is_grouped() {
            self.group(&mut examples);
        }
        examples
    }

    /// The count of the reason why a row gives no pair, if there is one.
    fn fault<'a>(&self, row: u32, skipped: &'a mut Skipped) -> Option<&'a mut usize> {
        let has_known = |document: Document, needed: usize| {
            let mut known = document.ids.iter().filter_map(|&id| self.dictionary.row(id));
            known.nth(needed - 1).is_some()
        };
        let needed = if matches!(self.task, Task::Graph | Task::Word) { 2 } else { 1 };
        let Row { weight, group, is_unanswered, .. } = self.rows[row as usize];
        let needs_answer = is_unanswered || !self.keeps_unlabelled;
        if self.task.documents_per_row() == 2 && needs_answer && !has_known(self.answer(row), 1) {
            Some(&mut skipped.no_answer)
        } else if !has_known(self.query(row), needed) {
            Some(&mut skipped.no_query)
        } else if self.task.is_grouped() && group.is_none() {
            Some(&mut skipped.no_group)
        } else {
            (weight == 0.0).then_some(&mut skipped.no_weight)
        }
    }

    fn group(&self, examples: &mut Examples) {
        let mut rows = std::mem::take(&mut examples.rows);
        rows.sort_by_key(|&row| self.group_of(row));
        examples.group_bounds.push(0);
        for members in rows.chunk_by(|&a, &b| self.group_of(a) == self.group_of(b)) {
            if members.len() == 1 {
                examples.skipped.alone += 1;
            } else {
                examples.rows.extend_from_slice(members);
                examples.group_bounds.push(examples.rows.len() as u32);
            }
        }
    }

    #[inline]
    pub(in crate::space) fn query(&self, row: u32) -> Document<'_> {
        self.stream.slice(self.stream.range(row as usize * self.task.documents_per_row()))
    }

    /// The row's last document, which for some tasks is its only one.
    #[inline]
    pub(in crate::space) fn answer(&self, row: u32) -> Document<'_> {
        self.stream.slice(self.stream.range((row as usize + 1) * self.task.documents_per_row() - 1))
    }

    /// The places of a row's labels among all labels.
    #[inline]
    pub(in crate::space) fn labels(&self, row: u32) -> impl Iterator<Item = u32> {
        let rows = self.answer(row).ids.iter().filter_map(|&id| self.dictionary.row(id));
        rows.map(|row| row - self.dictionary.words.len() as u32)
    }

    #[inline]
    pub(in crate::space) fn weight(&self, row: u32) -> f32 {
        self.rows[row as usize].weight
    }

    #[inline]
    pub(in crate::space) fn group_of(&self, row: u32) -> Option<u32> {
        self.rows[row as usize].group
    }

    /// The weight of a document's row, or zero if it is on the other side of the hold-out.
    pub(in crate::space) fn document_weight(&self, document: usize, held_out: bool) -> f32 {
        let row = self.rows[document / self.task.documents_per_row()];
        if row.held_out == held_out { row.weight } else { 0.0 }
    }
}

impl Examples {
    /// The rows in the group of an example, and the example's place among them.
    pub fn group_around(&self, example: usize) -> (&[u32], usize) {
        let next = self.group_bounds.partition_point(|&bound| bound as usize <= example);
        let (start, end) = (self.group_bounds[next - 1] as usize, self.group_bounds[next] as usize);
        (&self.rows[start..end], example - start)
    }
}
