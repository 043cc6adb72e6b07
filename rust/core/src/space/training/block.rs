//! From a block of pairs to its loss, and to the updates that would lower it.

use pulp::{Simd, WithSimd};

use super::TrainingSettings;
use super::bags::Pairs;
use super::loss::{Scores, loss_and_slopes};
use super::weights::{EXTRAS, Update, Weights, owner, padded};
use crate::simd::dispatch;
use crate::space::features::Features;
use crate::space::kernels::{
    PADDING, TILE, add_scaled, combine_rows, dot, dot_all, rows_of, scale, set_scaled,
};
use crate::space::layout::Feature;
use crate::vectors::Metric;
use crate::vectors::fold::Fold;

const LOOK_AHEAD: usize = 4;

/// A weighted sum of losses, and the sum of the weights.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub loss: f64,
    pub weight: f64,
}

/// Floats that start on a cache line, and are reused without being cleared.
#[derive(Default)]
pub struct Buffer(Vec<f32>);

impl Buffer {
    const LINE: usize = PADDING * size_of::<f32>();

    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len + PADDING {
            self.0.resize(len + PADDING, 0.0);
        }
        let start = self.0.as_ptr().align_offset(Self::LINE);
        &mut self.0[start..start + len]
    }

    pub fn values(&self) -> &[f32] {
        self.0.get(self.0.as_ptr().align_offset(Self::LINE)..).unwrap_or_default()
    }
}

/// What a block leaves for the second phase of its batch.
#[derive(Default)]
#[repr(align(128))]
pub struct Outcome {
    pub tally: Tally,
    /// For each bag, the slope of the loss in the sum of its rows.
    pub gradients: Buffer,
    /// For each thread, the updates of the rows that it owns.
    pub updates: Vec<Updates>,
}

/// On a cache line of its own, as its neighbours are read by other threads.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct Updates(pub Vec<Update>);

/// A thread's working memory. Bags are numbered queries first, then answers, then negatives.
#[derive(Default)]
pub struct Block {
    pub pairs: Pairs,
    pub features: Features,
    slots: Vec<Feature>,
    vectors: Buffer,
    /// What each bag's sum was multiplied by.
    factors: Vec<f32>,
    /// Of each query with each negative, and the slopes in those.
    scores: Buffer,
    slopes: Buffer,
    answer_slopes: Vec<f32>,
}

impl Block {
    /// Works out the loss of `pairs`, and their updates if `outcome` has lists for them.
    pub fn evaluate(
        &mut self,
        weights: &Weights,
        settings: &TrainingSettings,
        outcome: &mut Outcome,
    ) {
        outcome.tally = Tally::default();
        outcome.updates.iter_mut().for_each(|updates| updates.0.clear());
        if !self.pairs.examples.is_empty() {
            dispatch(Pass { width: padded(settings.dim), block: self, weights, settings, outcome });
        }
    }
}

struct Pass<'a> {
    block: &'a mut Block,
    weights: &'a Weights,
    settings: &'a TrainingSettings,
    outcome: &'a mut Outcome,
    width: usize,
}

impl WithSimd for Pass<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        self.embed(simd);
        self.score(simd);
        if !self.outcome.updates.is_empty() {
            self.differentiate(simd);
            self.list_updates(simd);
        }
    }
}

impl Pass<'_> {
    /// The floats that the queries, the answers and the negatives take up.
    #[inline(always)]
    fn extents(&self) -> [usize; 3] {
        self.block.pairs.sides().map(|bags| bags.len() * self.width)
    }

    /// The rows and the stride of the scores, padded to whole tiles.
    #[inline(always)]
    fn score_shape(&self) -> (usize, usize) {
        let Pairs { queries, negatives, .. } = &self.block.pairs;
        (queries.len().next_multiple_of(TILE), negatives.len().max(1).next_multiple_of(PADDING))
    }

    #[inline(always)]
    fn embed<S: Simd>(&mut self, simd: S) {
        let (len, space, weights) =
            (self.extents().iter().sum(), self.settings.space, self.weights);
        let Block { pairs, slots, vectors, factors, .. } = self.block;
        let vectors = vectors.take(len);
        let mut sums = vectors.chunks_exact_mut(self.width);
        factors.clear();
        // Short bags end too soon for the processor to look ahead by itself. The last feature is
        // the only one of a label, and the newest of a window.
        let mut ahead = pairs.sides().into_iter().flat_map(|bags| bags.iter()).skip(LOOK_AHEAD);
        for bags in pairs.sides() {
            for ((features, size), sum) in bags.iter().zip(&mut sums) {
                if let Some(([.., last], _)) = ahead.next() {
                    weights.prefetch(last.row);
                }
                slots.clear();
                slots
                    .extend(features.iter().map(|it| Feature { row: weights.slot(it.row), ..*it }));
                // The sum takes a row in several strips, and would wait for each.
                if features.len() > 32 {
                    features.iter().for_each(|it| weights.prefetch(it.row));
                }
                Fold::Sum.with_simd(simd, rows_of(weights.values(), sum.len(), slots), sum);
                sum[self.width - EXTRAS..].fill(0.0);
                factors.push(size.max(1) as f32);
            }
        }
        // In passes of their own, where one bag need not wait for the one before.
        for (factor, sum) in factors.iter_mut().zip(vectors.chunks_exact(self.width)) {
            let squares = dot(simd, sum, sum);
            *factor = match space.similarity {
                Metric::Cosine if squares > 1e-30 => squares.sqrt().recip(),
                Metric::Cosine => 0.0,
                Metric::Dot if *factor == 1.0 => 1.0,
                Metric::Dot => factor.powf(-space.p),
            };
            if !squares.is_finite() {
                self.outcome.tally.loss = f64::NAN;
            }
        }
        for (&factor, sum) in factors.iter().zip(vectors.chunks_exact_mut(self.width)) {
            scale(simd, sum, factor);
        }
    }

    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S) {
        let (width, (rows, stride), extents) = (self.width, self.score_shape(), self.extents());
        let Block { pairs, vectors, scores, slopes, answer_slopes, .. } = self.block;
        let [queries, answers, negatives] = split(vectors.values(), extents);
        let (scores, slopes) = (scores.take(rows * stride), slopes.take(rows * stride));
        dot_all(simd, queries, negatives, width, scores, stride);
        for &(query, negative) in &pairs.exempt {
            scores[query as usize * stride + negative as usize] = f32::NEG_INFINITY;
        }
        answer_slopes.clear();
        for (index, (&(end, _), query)) in
            pairs.examples.iter().zip(queries.chunks(width)).enumerate()
        {
            scores[index * stride..][pairs.negatives.len()..stride].fill(f32::NEG_INFINITY);
            for answer in answer_slopes.len()..end {
                answer_slopes.push(dot(simd, query, &answers[answer * width..][..width]));
            }
        }
        slopes.fill(0.0);
        let mut start = 0;
        let rows = scores.chunks_exact(stride).zip(slopes.chunks_exact_mut(stride));
        for (&(end, weight), (negatives, slopes)) in pairs.examples.iter().zip(rows) {
            let scores = Scores { answers: &mut answer_slopes[start..end], negatives, slopes };
            let loss = loss_and_slopes(simd, scores, weight, self.settings);
            self.outcome.tally.loss += f64::from(weight * loss);
            self.outcome.tally.weight += f64::from(weight);
            start = end;
        }
    }

    /// The slope of the loss in each embedding.
    #[inline(always)]
    fn differentiate<S: Simd>(&mut self, simd: S) {
        let (width, (_, stride), extents) = (self.width, self.score_shape(), self.extents());
        let Block { pairs, vectors, slopes, answer_slopes, .. } = &*self.block;
        let [queries, answers, negatives] = split(vectors.values(), extents);
        let gradients = self.outcome.gradients.take(extents.iter().sum());
        let (of_queries, rest) = gradients.split_at_mut(extents[0]);
        let (of_answers, of_negatives) = rest.split_at_mut(extents[1]);
        let slopes = slopes.values();
        combine_rows(
            simd,
            #[inline(always)]
            |query, negative| {
                let column = &slopes[query * stride + negative..][..=3 * stride];
                [column[0], column[stride], column[2 * stride], column[3 * stride]]
            },
            negatives,
            width,
            of_queries,
        );
        combine_rows(
            simd,
            #[inline(always)]
            |negative, query| *slopes[query * stride + negative..].first_chunk().expect("padded"),
            queries,
            width,
            of_negatives,
        );
        let mut start = 0;
        for (query, &(end, _)) in pairs.examples.iter().enumerate() {
            let query = query * width..(query + 1) * width;
            for (answer, &slope) in (start..end).zip(&answer_slopes[start..end]) {
                let answer = answer * width..(answer + 1) * width;
                add_scaled(simd, &mut of_queries[query.clone()], slope, &answers[answer.clone()]);
                set_scaled(simd, &mut of_answers[answer], slope, &queries[query.clone()]);
            }
            start = end;
        }
    }

    /// Carries the gradients back through the normalisation, and hands them to the rows.
    #[inline(always)]
    fn list_updates<S: Simd>(&mut self, simd: S) {
        let (width, len) = (self.width, self.extents().iter().sum());
        let Block { pairs, vectors, factors, .. } = &*self.block;
        let Outcome { gradients, updates, .. } = self.outcome;
        let gradients = gradients.take(len);
        if self.settings.space.similarity == Metric::Cosine {
            let vectors = vectors.values().chunks_exact(width);
            for (gradient, vector) in gradients.chunks_exact_mut(width).zip(vectors) {
                add_scaled(simd, gradient, -dot(simd, gradient, vector), vector);
            }
        }
        let per_dimension = 1.0 / self.settings.dim as f32;
        for (gradient, &factor) in gradients.chunks_exact_mut(width).zip(factors) {
            let squares = factor * factor * dot(simd, gradient, gradient);
            scale(simd, gradient, factor);
            gradient[width - 1] = squares * per_dimension;
        }
        let (threads, mut gradient) = (updates.len(), 0);
        for bags in pairs.sides() {
            for (features, _) in bags.iter() {
                if gradients[(gradient as usize + 1) * width - 1] != 0.0 {
                    for &Feature { row, weight } in features {
                        let update = Update { slot: self.weights.slot(row), weight, gradient };
                        updates[owner(row, threads)].0.push(update);
                    }
                }
                gradient += 1;
            }
        }
    }
}

#[inline(always)]
fn split(values: &[f32], [first, second, third]: [usize; 3]) -> [&[f32]; 3] {
    [&values[..first], &values[first..][..second], &values[first + second..][..third]]
}
