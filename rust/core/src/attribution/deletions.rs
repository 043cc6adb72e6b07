//! How much a text's scores fall when a word or a phrase is deleted from it.
//!
//! Only what the deletion touches is computed again. The other tokens keep their negation marks.

use super::{Cosines, Items, check};
use crate::Result;
use crate::lexicon::features::{NONE, PAIR, Reader, frequency, listed, pair_key, tokens};
use crate::lexicon::{Lexicon, Scoring};
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::text::Corpus;

/// About this many texts are tried for each word.
const TEXTS_PER_ITEM: u32 = 200;
/// Fixed, so that no sum depends on the number of threads.
const JOBS: usize = 8;

/// A curve at equal steps from `low` to `high`. It is flat outside, and zero for a missing value.
pub struct Table {
    pub low: f32,
    pub high: f32,
    pub values: Vec<f32>,
}

impl Table {
    #[inline(always)]
    fn at(&self, x: f32) -> f32 {
        let last = self.values.len() - 1;
        let position = ((x - self.low) / (self.high - self.low)).clamp(0.0, 1.0) * last as f32;
        let step = (position as usize).min(last - 1);
        let [from, to] = [self.values[step], self.values[step + 1]];
        if x.is_finite() { from + (position - step as f32) * (to - from) } else { 0.0 }
    }
}

/// Some models of one column of texts: each class's, on all rows and in each fold.
pub struct Scorer<'a> {
    pub lexicon: Option<&'a Lexicon>,
    pub cosines: Cosines<'a>,
    /// For each column of the cosines, and last for the log of the word count: the models that
    /// have a curve of it.
    pub curves: Vec<Vec<(usize, Table)>>,
    /// What turns every score into an effect, if it is not one already.
    pub calibration: Option<Table>,
    /// Each model's score for each text of the sample.
    pub scores: &'a [f32],
    /// Each model's score for no text at all, unless other columns would still have one.
    pub empty_scores: Option<&'a [f32]>,
    pub width: usize,
}

/// A row for each item: the mean fall of each model's effect, over sampled texts that hold it.
pub fn deletion_effects(
    corpus: &Corpus,
    sample: &[usize],
    items: &Items,
    scorer: &Scorer,
    monitor: &Monitor,
) -> Result<Vec<f32>> {
    let (width, mut curves) = (scorer.width, scorer.curves.iter().flatten());
    check(width > 0 && scorer.scores.len() == sample.len() * width)?;
    check(scorer.curves.len() == scorer.cosines.columns + 1)?;
    check(curves.all(|(model, table)| *model < width && table.values.len() > 1))?;
    check(scorer.calibration.as_ref().is_none_or(|table| table.values.len() > 1))?;
    check(scorer.lexicon.is_none_or(|it| it.width() == width))?;
    check(scorer.empty_scores.is_none_or(|it| it.len() == width))?;
    crate::memory::claim::<f32>(JOBS * items.tokens.len(), width)?;
    let scoring = scorer.lexicon.map(|it| Scoring::new(it, corpus, monitor)).transpose()?;
    let parts = parallel::try_map(0..JOBS, monitor, |job| {
        let (mut sums, mut counts) =
            (vec![0.0; items.tokens.len() * width], vec![0; items.tokens.len()]);
        let (mut text, mut found) = (Text::new(scorer, scoring.as_ref()), Vec::new());
        for (index, &row) in sample.iter().enumerate().skip(job).step_by(JOBS) {
            monitor.check()?;
            vectorized(
                #[inline(always)]
                || {
                    text.read(corpus, row, &scorer.scores[index * width..][..width]);
                    items.find(&text.tokens, &mut found);
                    for run in found.chunk_by(|a, b| a.0 == b.0) {
                        let item = run[0].0 as usize;
                        if pair_key(index as u32, item as u32) % items.sampled[item]
                            < TEXTS_PER_ITEM
                        {
                            text.add_fall(run, &mut sums[item * width..][..width]);
                            counts[item] += 1;
                        }
                    }
                },
            );
        }
        Ok((sums, counts))
    })?;
    let parts: Vec<(Vec<f32>, Vec<u32>)> = parts.into_iter().collect::<Result<_>>()?;
    let mut means = vec![0.0; items.tokens.len() * width];
    for (item, means) in means.chunks_mut(width).enumerate() {
        let count = parts.iter().map(|(_, counts)| counts[item]).sum::<u32>().max(1) as f32;
        for (sums, _) in &parts {
            means
                .iter_mut()
                .zip(&sums[item * width..])
                .for_each(|(mean, sum)| *mean += sum / count);
        }
    }
    Ok(means)
}

/// One text, with what it takes to delete from it quickly.
struct Text<'a> {
    scorer: &'a Scorer<'a>,
    lexicon: Option<(&'a Scoring<'a>, Reader<'a>)>,
    tokens: Vec<u32>,
    /// The same in order, to count them by.
    sorted: Vec<u32>,
    /// For each column, the three closest words with their cosines. A phrase deletes at most two.
    closest: Vec<[(f32, u32); 3]>,
    /// The number of tokens that are not negated.
    length: usize,
    /// Each model's effect, its score less the lexicon's, and the lexicon's at unit length.
    effects: Vec<f32>,
    rests: Vec<f32>,
    lexicon_scores: Vec<f32>,
    /// Kept for their memory.
    changes: Vec<(u64, i32)>,
    after: Vec<f32>,
}

impl<'a> Text<'a> {
    fn new(scorer: &'a Scorer, scoring: Option<&'a Scoring>) -> Self {
        let zeros = || vec![0.0; scorer.width];
        Self {
            scorer,
            lexicon: scoring.map(|it| (it, it.reader())),
            tokens: Vec::new(),
            sorted: Vec::new(),
            closest: Vec::new(),
            length: 0,
            effects: zeros(),
            rests: zeros(),
            lexicon_scores: zeros(),
            changes: Vec::new(),
            after: zeros(),
        }
    }

    #[inline(always)]
    fn read(&mut self, corpus: &Corpus, row: usize, scores: &[f32]) {
        self.tokens.clear();
        self.tokens.extend(tokens(corpus, row));
        self.length = self.tokens.iter().filter(|it| it.is_multiple_of(2)).count();
        self.sorted.clone_from(&self.tokens);
        self.sorted.sort_unstable();
        self.closest.clear();
        self.closest.resize(self.scorer.cosines.columns, [(f32::NEG_INFINITY, NONE); 3]);
        for token in self.sorted.chunk_by(u32::eq).map(|run| run[0]) {
            for (closest, &cosine) in self.closest.iter_mut().zip(self.scorer.cosines.of(token)) {
                if cosine > closest[2].0 {
                    let ([first, second, _], new) = (*closest, (cosine, token));
                    let third = if cosine > second.0 { second } else { new };
                    let middle = if cosine > second.0 { new } else { second };
                    *closest =
                        if cosine > first.0 { [new, first, third] } else { [first, middle, third] };
                }
            }
        }
        self.lexicon_scores.fill(0.0);
        if let Some((scoring, reader)) = &mut self.lexicon {
            scoring.add_scores(reader.read(row), &mut self.lexicon_scores);
        }
        for (model, &score) in scores.iter().enumerate() {
            self.rests[model] = score - self.lexicon_scores[model];
            self.effects[model] = self.scorer.calibration.as_ref().map_or(score, |it| it.at(score));
        }
    }

    /// Adds what deleting the tokens at these positions takes from each model's effect.
    #[inline(always)]
    fn add_fall(&mut self, deleted: &[(u32, u32)], sums: &mut [f32]) {
        match self.scorer.empty_scores.filter(|_| deleted.len() == self.tokens.len()) {
            Some(scores) => self.after.copy_from_slice(scores),
            None => {
                self.score_lexicon(deleted);
                self.move_curves(deleted);
            }
        }
        if let Some(calibration) = &self.scorer.calibration {
            self.after.iter_mut().for_each(|score| *score = calibration.at(*score));
        }
        let falls = self.effects.iter().zip(&self.after).map(|(before, after)| before - after);
        sums.iter_mut().zip(falls).for_each(|(sum, fall)| *sum += fall);
    }

    /// Sets the scores after the deletion, with the curves as they were.
    #[inline(always)]
    fn score_lexicon(&mut self, deleted: &[(u32, u32)]) {
        let Some((scoring, reader)) = &self.lexicon else {
            return self.after.copy_from_slice(&self.rests);
        };
        let key = |position: usize| scoring.keys.of_tokens[self.tokens[position] as usize];
        let pair = |first, second| listed(pair_key(key(first), key(second)), PAIR);
        self.changes.clear();
        for run in deleted.chunk_by(|a, b| a.1 + 1 == b.1) {
            let (start, end) = (run[0].1 as usize, run[run.len() - 1].1 as usize + 1);
            let words = (start..end).map(|at| listed(key(at), self.tokens[at]));
            let pairs = (start.max(1)..self.tokens.len().min(end + 1)).map(|at| pair(at - 1, at));
            let within = self.tokens[start..end].iter().flat_map(|&it| scoring.keys.within(it));
            let within = within.map(|key| listed(key, PAIR));
            self.changes.extend(words.chain(pairs).chain(within).map(|feature| (feature, -1)));
            if start > 0 && end < self.tokens.len() {
                self.changes.push((pair(start - 1, end), 1));
            }
        }
        self.changes.sort_unstable();
        let (mut squares, length) = (reader.squares, reader.length(reader.squares));
        self.after
            .iter_mut()
            .zip(&self.lexicon_scores)
            .for_each(|(sum, score)| *sum = score * length);
        for run in self.changes.chunk_by(|a, b| a.0 == b.0) {
            let Some(feature) = reader.look_up(run[0].0) else { continue };
            let count = reader.count(run[0].0);
            let left = count.saturating_add_signed(run.iter().map(|it| it.1 as isize).sum());
            let [old, new] = [count, left].map(|count| frequency(count) * feature.value);
            squares += new * new - old * old;
            let terms = self.after.iter_mut().zip(scoring.weights(&feature));
            terms.for_each(|(sum, weight)| *sum += (new - old) * weight);
        }
        // Any feature has a value of at least one.
        let scale = if squares > 0.5 { reader.length(squares).recip() } else { 0.0 };
        self.after
            .iter_mut()
            .zip(&self.rests)
            .for_each(|(score, rest)| *score = *score * scale + rest);
    }

    #[inline(always)]
    fn move_curves(&mut self, deleted: &[(u32, u32)]) {
        let token_at = |&(_, position): &(u32, u32)| self.tokens[position as usize];
        let if_gone = |token: u32| {
            let held = self.sorted.partition_point(|&it| it <= token)
                - self.sorted.partition_point(|&it| it < token);
            let is_gone = deleted.iter().filter(|it| token_at(it) == token).count() == held;
            if is_gone { token } else { NONE - 1 }
        };
        let gone = [&deleted[0], &deleted[deleted.len() - 1]].map(token_at).map(if_gone);
        let mut change = |column: usize, before: f32, after: f32| {
            for (model, table) in &self.scorer.curves[column] {
                self.after[*model] += table.at(after) - table.at(before);
            }
        };
        for (column, closest) in self.closest.iter().enumerate() {
            if closest[0].1 == gone[0] || closest[0].1 == gone[1] {
                change(
                    column,
                    closest[0].0,
                    closest[1 + usize::from(gone.contains(&closest[1].1))].0,
                );
            }
        }
        let left = self.length - deleted.iter().filter(|it| token_at(it).is_multiple_of(2)).count();
        change(self.closest.len(), (self.length as f32).ln(), (left as f32).ln());
    }
}
