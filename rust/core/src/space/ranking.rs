//! Candidates, which are a space's labels or the user's documents, in order of similarity.

use std::sync::Arc;

use super::layout::Side;
use super::model::{Scratch, Space, symbols};
use crate::parallel::{self, Monitor};
use crate::text::{Text, Vocabulary};
use crate::vectors::Metric;
use crate::vectors::best::{Neighbour, Selector};
use crate::vectors::product::{BLOCK_ROWS, Targets, inverse_norm};
use crate::{Error, Result, memory};

/// The score of a candidate that is left out.
const ABSENT: f32 = f32::NEG_INFINITY;

#[derive(Clone, Copy)]
pub struct Choice {
    pub candidate: u32,
    pub score: f32,
    pub probability: f32,
}

pub struct Ranker {
    space: Arc<Space>,
    names: Vocabulary,
    targets: Targets,
}

impl Ranker {
    pub fn of_labels(space: Arc<Space>) -> Result<Self> {
        let mut vectors = space.label_rows(Side::Answer).to_vec();
        if space.settings.similarity == Metric::Cosine {
            for vector in vectors.chunks_mut(space.dim()) {
                let factor = inverse_norm(vector);
                vector.iter_mut().for_each(|value| *value *= factor);
            }
        }
        let names = space.labels().clone();
        Self::new(space, names, &vectors)
    }

    pub fn of_documents(
        space: Arc<Space>,
        names: &[Text],
        texts: &[Text],
        monitor: &Monitor,
    ) -> Result<Self> {
        let names: Vocabulary = names.iter().flat_map(symbols).collect();
        if names.len() != texts.len() {
            return Err(Error::Invalid("every candidate needs an id of its own".to_owned()));
        }
        let vectors = space.embed(texts, Side::Answer, monitor)?;
        Self::new(space, names, &vectors)
    }

    fn new(space: Arc<Space>, names: Vocabulary, vectors: &[f32]) -> Result<Self> {
        if names.is_empty() {
            return Err(Error::Invalid("there are no candidates to rank".to_owned()));
        }
        let vectors: Vec<&[f32]> = vectors.chunks(space.dim()).collect();
        // Embeddings have unit length already where the similarity is the cosine.
        let targets = Targets::new(&vectors, space.dim(), Metric::Dot)?;
        Ok(Self { space, names, targets })
    }

    pub fn width(&self) -> usize {
        self.names.len()
    }

    /// The best `k` candidates of each text whose probability is at least `threshold`, end to end,
    /// and how many each text has.
    /// `excluded` is empty, or names for each text the candidates to leave out.
    pub fn best(
        &self,
        texts: &[Text],
        excluded: &[Text],
        k: usize,
        threshold: f32,
        monitor: &Monitor,
    ) -> Result<(Vec<Choice>, Vec<u32>)> {
        let k = k.min(self.width());
        // The cheapest way to learn whether the result can be had.
        let expected = if threshold > 0.0 { 1 } else { k };
        drop(memory::zeroed::<[f32; 3]>(texts.len(), expected)?);
        let parts = parallel::try_map(self.jobs(texts.len()), monitor, |rows| {
            let (mut choices, mut lengths) =
                (Vec::with_capacity(rows.len() * expected), Vec::new());
            let (mut selector, mut chances) = (Selector::default(), vec![0.0; self.stride()]);
            self.score(texts, rows, |row, scores| {
                let before = choices.len();
                if !texts[row].is_null() {
                    self.named(excluded.get(row)).for_each(|index| scores[index] = ABSENT);
                    self.probabilities(scores, &mut chances);
                    if threshold > 0.0 {
                        for (score, &chance) in scores.iter_mut().zip(&chances) {
                            *score = if chance >= threshold { *score } else { ABSENT };
                        }
                    }
                    choices.extend(selector.best(scores, k, f32::MIN).map(|it| Choice {
                        candidate: it.index,
                        score: it.score,
                        probability: chances[it.index as usize],
                    }));
                }
                lengths.push((choices.len() - before) as u32);
            });
            memory::claim::<[Choice; 2]>(choices.len(), 1).map(|()| (choices, lengths))
        })?;
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        let (choices, lengths): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        Ok((choices.concat(), lengths.concat()))
    }

    /// For each text, every candidate's score, or its probability.
    pub fn all(
        &self,
        texts: &[Text],
        as_probabilities: bool,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        let width = self.width();
        let mut out = memory::zeroed(texts.len(), width)?;
        let jobs = self.jobs(texts.len()).zip(out.chunks_mut(self.rows_per_job() * width));
        parallel::try_map(jobs, monitor, |(rows, out)| {
            let (first, mut chances) = (rows.start, vec![0.0; self.stride()]);
            self.score(texts, rows, |row, scores| {
                let out = &mut out[(row - first) * width..][..width];
                if as_probabilities {
                    self.probabilities(scores, &mut chances);
                    out.copy_from_slice(&chances[..width]);
                } else {
                    out.copy_from_slice(&scores[..width]);
                }
            });
        })?;
        Ok(out)
    }

    /// Where the best-placed of each text's answers comes in the order of [`Self::best`], from 1;
    /// 0 if none is a candidate. An answer is never left out.
    pub fn ranks(
        &self,
        texts: &[Text],
        answers: &[Text],
        excluded: &[Text],
        monitor: &Monitor,
    ) -> Result<Vec<u32>> {
        let mut ranks = vec![0; texts.len()];
        let jobs = self.jobs(texts.len()).zip(ranks.chunks_mut(self.rows_per_job()));
        parallel::try_map(jobs, monitor, |(rows, ranks)| {
            let first = rows.start;
            self.score(texts, rows, |row, scores| {
                let place = |index: usize| Neighbour { index: index as u32, score: scores[index] };
                let best = self.named(answers.get(row)).map(place).min();
                if let Some(Neighbour { index, score }) = best.filter(|_| !texts[row].is_null()) {
                    self.named(excluded.get(row)).for_each(|index| scores[index] = ABSENT);
                    let index = index as usize;
                    let earlier = scores[..index].iter().filter(|&&other| other >= score);
                    let later = scores[index..].iter().filter(|&&other| other > score);
                    ranks[row - first] = (1 + earlier.count() + later.count()) as u32;
                }
            });
        })?;
        Ok(ranks)
    }

    fn named<'a>(&'a self, names: Option<&'a Text>) -> impl Iterator<Item = usize> {
        let names = names.into_iter().flat_map(symbols);
        names.filter_map(|&name| self.names.get(name)).map(|index| index as usize)
    }

    fn stride(&self) -> usize {
        self.targets.stride()
    }

    /// Rows scored at a time: fewer as the candidates multiply, so that their scores stay small.
    fn block_rows(&self) -> usize {
        ((1 << 20) / self.stride()).clamp(6, BLOCK_ROWS)
    }

    fn rows_per_job(&self) -> usize {
        self.block_rows() * (4096 / self.stride()).clamp(1, 16)
    }

    fn jobs(&self, rows: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        parallel::ranges(rows, self.rows_per_job())
    }

    /// Calls `visit(row, scores)` for each of `rows`. The scores are padded with absent ones.
    fn score(
        &self,
        texts: &[Text],
        rows: std::ops::Range<usize>,
        mut visit: impl FnMut(usize, &mut [f32]),
    ) {
        let (dim, block_rows) = (self.space.dim(), self.block_rows().min(rows.len()));
        let (mut vectors, mut buffer) = (vec![0.0; block_rows * dim], Vec::new());
        let mut scratch = Scratch::default();
        for (first, texts) in rows.clone().step_by(block_rows).zip(texts[rows].chunks(block_rows)) {
            self.space.embed_into(texts, Side::Query, &mut scratch, &mut vectors);
            let vectors: Vec<&[f32]> = vectors.chunks(dim).take(texts.len()).collect();
            self.targets
                .score_rows(&vectors, &mut buffer, |row, scores| visit(first + row, scores));
        }
    }

    fn probabilities(&self, scores: &[f32], out: &mut [f32]) {
        self.space.calibration().probabilities(self.space.settings.scale, scores, out);
    }
}
