//! The loss of one query, and its slope in each similarity.

use pulp::Simd;
use serde::Deserialize;

use super::TrainingSettings;
use crate::space::kernels::{PADDING, exp, exponentiate, largest, logistic, scale};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    Hinge,
    Softmax,
    /// One against all: each label is a yes or a no by itself.
    Ova,
}

/// One query's similarities. A negative that does not count has minus infinity.
pub struct Scores<'a> {
    /// Replaced by their slopes.
    pub answers: &'a mut [f32],
    pub negatives: &'a [f32],
    /// Zeros, to be replaced by the negatives' slopes.
    pub slopes: &'a mut [f32],
}

/// Returns the loss of the query. The slopes are those of `weight` times that.
#[inline(always)]
pub fn loss_and_slopes<S: Simd>(
    simd: S,
    scores: Scores,
    weight: f32,
    settings: &TrainingSettings,
) -> f32 {
    match settings.loss {
        Loss::Softmax => softmax(simd, scores, weight, settings.space.scale),
        Loss::Ova => {
            let offset = settings.space.calibration.offset.unwrap_or(0.0);
            one_against_all(scores, weight, settings.space.scale, offset)
        }
        Loss::Hinge => hinge(scores, weight, settings.margin, settings.max_negatives),
    }
}

/// The mean over the answers.
#[inline(always)]
fn softmax<S: Simd>(simd: S, scores: Scores, weight: f32, sharpness: f32) -> f32 {
    let Scores { answers, negatives, slopes } = scores;
    let share = 1.0 / answers.len() as f32;
    let top = answers.iter().fold(largest(simd, negatives), |top, &score| top.max(score));
    let (mut total, mut loss) = (exponentiate(simd, negatives, top, sharpness, slopes), 0.0);
    for score in &mut *answers {
        let logit = sharpness * (*score - top);
        loss -= share * logit;
        *score = exp(logit);
        total += *score;
    }
    scale(simd, slopes, weight * sharpness / total);
    answers.iter_mut().for_each(|slope| *slope = weight * sharpness * (*slope / total - share));
    loss + total.ln()
}

/// The sum of the logistic losses of the answers and the negatives.
#[inline(always)]
fn one_against_all(scores: Scores, weight: f32, sharpness: f32, offset: f32) -> f32 {
    /// A product of this many factors, each at most two, is finite.
    const FACTORS: usize = 64;
    let Scores { answers, negatives, slopes } = scores;
    let mut loss = 0.0;
    for score in answers {
        let logit = sharpness * *score + offset;
        let (miss, factor) = logistic(-logit);
        loss += factor.ln() - logit.min(0.0);
        *score = -weight * sharpness * miss;
    }
    // One logarithm serves many losses, as that of the product of their factors.
    let (negatives, slopes) = (negatives.as_chunks().0, slopes.as_chunks_mut::<PADDING>().0);
    for (negatives, slopes) in negatives.chunks(FACTORS).zip(slopes.chunks_mut(FACTORS)) {
        let (mut products, mut sums) = ([1.0; PADDING], [0.0; PADDING]);
        for (&scores, slopes) in negatives.iter().zip(slopes) {
            let scores: [f32; PADDING] = scores;
            for i in 0..PADDING {
                let logit = sharpness * scores[i] + offset;
                let (chance, factor) = logistic(logit);
                slopes[i] = weight * sharpness * chance;
                products[i] *= factor;
                sums[i] += if logit > 0.0 { logit } else { 0.0 };
            }
        }
        for products in products.chunks(PADDING / 2) {
            loss += products.iter().map(|&it| f64::from(it)).product::<f64>().ln() as f32;
        }
        loss += sums.iter().sum::<f32>();
    }
    loss
}

/// As in StarSpace: the mean over the first `max_negatives` that come within the margin.
#[inline(always)]
fn hinge(scores: Scores, weight: f32, margin: f32, max_negatives: usize) -> f32 {
    let Scores { answers, negatives, slopes } = scores;
    let (share, mut loss) = (1.0 / answers.len() as f32, 0.0);
    for answer in answers {
        let bar = *answer - margin;
        let count = negatives.iter().filter(|&&score| score > bar).count().min(max_negatives);
        let close = negatives.iter().zip(&mut *slopes).filter(|(score, _)| **score > bar);
        for (score, slope) in close.take(count) {
            loss += share * (score - bar) / count as f32;
            *slope += weight * share / count as f32;
        }
        *answer = if count == 0 { 0.0 } else { -weight * share };
    }
    loss
}
