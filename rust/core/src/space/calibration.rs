//! From similarities to probabilities that can be taken at their word.
//!
//! For one label among many this is temperature scaling (Guo, Pleiss, Sun and Weinberger, 2017),
//! and for sets of labels it is Platt's (1999). Both use his smoothed targets, so that a few rows
//! without a mistake do not make the model certain.

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};

use super::kernels::{exponentiate, largest, logistic};
use crate::simd::dispatch;
use crate::vectors::best::Neighbour;
use crate::vectors::product::MAX_PANEL;
use crate::{Error, Result};

/// A label's logit is `scale * similarity / temperature + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calibration {
    pub temperature: f32,
    /// With one, each label is judged alone. Without, the labels share a softmax.
    pub offset: Option<f32>,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { temperature: 1.0, offset: None }
    }
}

/// A held-out row.
pub(super) struct Case<'a> {
    /// Of every label.
    pub scores: &'a [f32],
    pub answers: &'a [u32],
    pub weight: f32,
}

/// How far the logarithm of a fitted temperature may be from zero.
const LOG_RANGE: f64 = 5.0;

impl Calibration {
    pub(super) fn check(self) -> Result<()> {
        let is_sound = (1e-6..1e6).contains(&self.temperature)
            && self.offset.is_none_or(|offset| offset.abs() < 1e30);
        is_sound.then_some(()).ok_or_else(|| Error::Invalid(format!("{self:?} is not possible")))
    }

    /// Writes a probability for each score. Both are padded to whole panels.
    pub(super) fn probabilities(self, scale: f32, scores: &[f32], out: &mut [f32]) {
        struct Job<'a>(f32, Option<f32>, &'a [f32], &'a mut [f32]);
        impl WithSimd for Job<'_> {
            type Output = ();
            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) {
                let Self(sharpness, offset, scores, out) = self;
                if let Some(offset) = offset {
                    for (out, score) in out.iter_mut().zip(scores) {
                        *out = logistic(sharpness * score + offset).0;
                    }
                } else {
                    let total = exponentiate(simd, scores, largest(simd, scores), sharpness, out);
                    out.iter_mut().for_each(|share| *share /= total);
                }
            }
        }
        dispatch(Job(scale / self.temperature, self.offset, scores, out));
    }

    /// The calibration of the same kind that suits the cases.
    pub(super) fn fitted(self, scale: f32, cases: &[Case]) -> Self {
        if self.offset.is_some() { fit_logistic(scale, cases) } else { fit_softmax(scale, cases) }
    }
}

/// Where a rising function crosses zero between `-range` and `range`, or else the nearer end.
fn root(range: f64, steps: usize, mut function: impl FnMut(f64) -> f64) -> f64 {
    let (mut point, mut step) = (0.0, range);
    for _ in 0..steps {
        step /= 2.0;
        point += if function(point) > 0.0 { -step } else { step };
    }
    point
}

/// The temperature at which the best label is right as often as its mean probability says. That of
/// the lowest log loss misses this by several points where the runners-up are mostly noise.
fn fit_softmax(scale: f32, cases: &[Case]) -> Calibration {
    let stride = cases[0].scores.len().next_multiple_of(MAX_PANEL);
    let mut padded = vec![f32::NEG_INFINITY; cases.len() * stride];
    let (mut bests, mut right, mut total) = (Vec::new(), 0.0, 0.0);
    for (Case { scores, answers, weight }, padded) in cases.iter().zip(padded.chunks_mut(stride)) {
        padded[..scores.len()].copy_from_slice(scores);
        let best = (0..).zip(*scores).map(|(index, &score)| Neighbour { index, score }).min();
        let best = best.expect("there is a label").index;
        right += if answers.contains(&best) { f64::from(*weight) } else { 0.0 };
        total += f64::from(*weight);
        bests.push((best as usize, f64::from(*weight)));
    }
    let count = cases.len() as f64;
    let target = (right * count + total) / (count + 2.0);
    let mut chances = vec![0.0; stride];
    let at = |log: f64| Calibration { temperature: (-log).exp() as f32, offset: None };
    at(root(LOG_RANGE, 10, |log| {
        let confidence = |(&(best, weight), scores): (&(usize, f64), _)| {
            at(log).probabilities(scale, scores, &mut chances);
            weight * f64::from(chances[best])
        };
        bests.iter().zip(padded.chunks(stride)).map(confidence).sum::<f64>() - target
    }))
}

/// Logistic regression on a histogram of the scores.
fn fit_logistic(scale: f32, cases: &[Case]) -> Calibration {
    const BINS: usize = 256;
    let scores = cases.iter().flat_map(|case| case.scores);
    let reach = scores.fold(1e-20, |reach: f32, score| reach.max(score.abs()));
    let bin = |score: f32| ((score / reach + 1.0) * (BINS as f32 - 1.0) / 2.0 + 0.5) as usize;
    let (mut all, mut right) = ([0.0; BINS], [0.0; BINS]);
    for Case { scores, answers, weight } in cases {
        scores.iter().for_each(|&score| all[bin(score)] += f64::from(*weight));
        answers.iter().for_each(|&it| right[bin(scores[it as usize])] += f64::from(*weight));
    }
    let positives: f64 = right.iter().sum();
    let doubts = [positives, all.iter().sum::<f64>() - positives].map(|it| 1.0 / (it + 2.0));
    // The slopes of the loss in the offset and in the factor of the scores.
    let slopes = |factor: f64, offset: f64| {
        (0..BINS).fold([0.0; 2], |[in_offset, in_factor], bin| {
            let score = (2.0 * bin as f64 / (BINS as f64 - 1.0) - 1.0) * f64::from(reach);
            let target = right[bin] * (1.0 - doubts[0]) + (all[bin] - right[bin]) * doubts[1];
            let excess = all[bin] / (1.0 + (-factor * score - offset).exp()) - target;
            [in_offset + excess, in_factor + excess * score]
        })
    };
    let factor = |log: f64| f64::from(scale) * log.exp();
    let offset = |log| {
        root(factor(log) * f64::from(reach) + 30.0, 24, |offset| slopes(factor(log), offset)[0])
    };
    let log = root(LOG_RANGE, 10, |log| slopes(factor(log), offset(log))[1]);
    Calibration { temperature: (-log).exp() as f32, offset: Some(offset(log) as f32) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::uniform;

    #[test]
    fn the_calibration_that_drew_the_answers_is_found_again() {
        const LABELS: usize = MAX_PANEL;
        let scores = uniform(20_000 * LABELS, 1);
        let draws: Vec<f32> = uniform(scores.len(), 2).iter().map(|it| (it + 1.0) / 2.0).collect();
        for (temperature, offset) in [(0.5, None), (3.0, None), (0.7, Some(-5.0)), (2.0, Some(1.0))]
        {
            let logit = |score: &f32| 4.0 * score / temperature + offset.unwrap_or(0.0);
            let draw = |(scores, draws): (&[f32], &[f32])| -> Vec<u32> {
                let odds = scores.iter().map(|it| logit(it).exp());
                if offset.is_some() {
                    let drawn = (0..).zip(odds.zip(draws));
                    return drawn
                        .filter(|(_, (odds, it))| **it < odds / (1.0 + odds))
                        .map(|it| it.0)
                        .collect();
                }
                let mut left = draws[0] * odds.clone().sum::<f32>();
                vec![
                    odds.take(LABELS - 1)
                        .take_while(|odds| {
                            left -= odds;
                            left > 0.0
                        })
                        .count() as u32,
                ]
            };
            let answers: Vec<_> =
                scores.chunks(LABELS).zip(draws.chunks(LABELS)).map(draw).collect();
            let case = |(scores, answers)| Case { scores, answers, weight: 1.0 };
            let cases: Vec<_> =
                scores.chunks(LABELS).zip(answers.iter().map(Vec::as_slice)).map(case).collect();
            let found = Calibration { temperature: 1.0, offset }.fitted(4.0, &cases);
            assert!((found.temperature / temperature - 1.0).abs() < 0.06, "{found:?}");
            assert!(
                (found.offset.unwrap_or(0.0) - offset.unwrap_or(0.0)).abs() < 0.15,
                "{found:?}"
            );
        }
    }
}
