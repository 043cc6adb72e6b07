//! The target, on a standard scale, and its loss in each of up to eight fits.

use super::design::Design;
use crate::family::{Family, Loss};
use crate::lanes::{LANES, Lanes};
use crate::simd::vectorized;
use crate::{Error, Result, parallel};

/// What a fit does with a row.
pub mod role {
    pub const TRAIN: u8 = 1;
    pub const TEST: u8 = 2;
}

pub struct Target<'a> {
    pub family: Family,
    /// One outcome for all fits, or one for each.
    pub y: &'a [&'a [f64]],
    pub weights: &'a [f64],
    pub offset: &'a [f64],
}

#[derive(Clone, Copy)]
struct Response {
    y: f64,
    least_loss: f64,
}

struct Row {
    weight: f64,
    /// With the constant that best fits all rows.
    offset: f64,
    distinct: usize,
}

/// A target scaled so that single precision is enough, and its units cannot matter: at the best
/// constant, the linear predictor is zero and the mean curvature one.
pub struct Likelihood {
    family: Family,
    rows: Vec<Row>,
    responses: Vec<Vec<Response>>,
    distinct_rows: usize,
    /// The caller's linear predictor is `offset + constant + spread * ours`.
    pub constant: f64,
    pub spread: f64,
    /// The caller's loss is `spread^2 * curvature * ours`.
    pub curvature: f64,
}

/// The loss of some fits at a linear predictor, with its derivatives at each distinct row.
#[derive(Clone)]
pub struct Evaluation {
    /// Half the mean deviance.
    pub losses: Vec<f64>,
    pub scores: Vec<Lanes>,
    pub curvatures: Vec<Lanes>,
}

impl Evaluation {
    /// A quadratic loss after a change of the linear predictor. `None` if so little is left of it
    /// that rounding would show.
    pub fn moved_by(&self, change: &[Lanes]) -> Option<Self> {
        const LEAST_LEFT: f64 = 1e-3;
        let (mut scores, mut falls) = (self.scores.clone(), [0.0; LANES]);
        vectorized(
            #[inline(always)]
            || {
                for ((score, curvature), step) in
                    scores.iter_mut().zip(&self.curvatures).zip(change)
                {
                    for (lane, fall) in falls.iter_mut().enumerate() {
                        let (before, step) = (f64::from(score.0[lane]), f64::from(step.0[lane]));
                        let after = before - f64::from(curvature.0[lane]) * step;
                        *fall += 0.5 * step * (before + after);
                        score.0[lane] = after as f32;
                    }
                }
            },
        );
        let losses: Vec<_> =
            self.losses.iter().zip(falls).map(|(loss, fall)| loss - fall).collect();
        let is_sound =
            losses.iter().zip(&self.losses).all(|(&it, before)| it > LEAST_LEFT * before);
        is_sound.then(|| Self { losses, scores, curvatures: self.curvatures.clone() })
    }
}

impl Likelihood {
    pub fn new(target: &Target, design: &Design) -> Result<Self> {
        let &Target { family, y: outcomes, weights, offset } = target;
        let y = outcomes.first().copied().unwrap_or_default();
        let lengths = [weights.len(), offset.len(), design.distinct_row().len()];
        if y.is_empty() || outcomes.iter().any(|it| lengths != [it.len(); 3]) {
            return Err(Error::Invalid(
                "the design, target, weights and offset differ in size".into(),
            ));
        }
        let total: f64 = weights.iter().sum();
        let average = |value: &dyn Fn(usize) -> f64| {
            (0..y.len()).map(|row| weights[row] * value(row)).sum::<f64>() / total
        };
        let at = |row: usize, constant: f64| family.loss(y[row], offset[row] + constant);
        let mut constant = family.link(average(&|row| y[row])) - average(&|row| offset[row]);
        for _ in 0..100 {
            let step = average(&|row| at(row, constant).score)
                / average(&|row| at(row, constant).curvature);
            if family == Family::Gaussian || !step.is_finite() || step.abs() < 1e-10 {
                break;
            }
            constant += step.clamp(-1.0, 1.0);
        }
        let curvature = average(&|row| at(row, constant).curvature).max(f64::MIN_POSITIVE);
        let mut spread = 1.0;
        if family == Family::Gaussian {
            spread = average(&|row| at(row, constant).score.powi(2)).sqrt().max(1e-150);
        }
        let is_gaussian = family == Family::Gaussian;
        let row = |(row, &distinct): (usize, &u32)| {
            let offset = if is_gaussian { 0.0 } else { offset[row] + constant };
            Row { offset, weight: weights[row], distinct: distinct as usize }
        };
        let response = |(&y, offset): (&f64, &f64)| {
            let y = if is_gaussian { (y - (offset + constant)) / spread } else { y };
            Response { y, least_loss: family.least_loss(y) }
        };
        Ok(Self {
            family,
            rows: design.distinct_row().iter().enumerate().map(row).collect(),
            responses: outcomes
                .iter()
                .map(|y| y.iter().zip(offset).map(response).collect())
                .collect(),
            distinct_rows: design.distinct_rows(),
            constant,
            spread,
            curvature,
        })
    }

    pub fn is_quadratic(&self) -> bool {
        self.family == Family::Gaussian
    }

    pub fn distinct_rows(&self) -> usize {
        self.distinct_rows
    }

    fn responses(&self, fit: usize) -> &[Response] {
        self.responses.get(fit).unwrap_or(&self.responses[0])
    }

    /// The deviance of one row of the data in one fit, in the caller's units.
    pub fn deviance(&self, fit: usize, row: usize, eta: f32) -> f64 {
        let Response { y, least_loss } = self.responses(fit)[row];
        let loss = self.family.loss(y, self.rows[row].offset + f64::from(eta)).value;
        2.0 * (loss - least_loss) * self.spread * self.spread
    }

    /// `fits` has each fit's number and its role for each row, and `eta` each distinct row's
    /// predictor.
    pub fn evaluate(&self, fits: &[(usize, &[u8])], eta: &[Lanes]) -> Evaluation {
        let lanes = parallel::map(fits.iter().enumerate(), |(lane, &(fit, roles))| {
            let mut sums = vec![[0.0; 2]; self.distinct_rows];
            let (mut total_weight, mut total_loss) = (0.0, 0.0);
            let rows = self.rows.iter().zip(self.responses(fit)).zip(roles);
            for ((row, response), _) in rows.filter(|(_, role)| **role == role::TRAIN) {
                let Loss { value, score, curvature } =
                    self.family.loss(response.y, row.offset + f64::from(eta[row.distinct].0[lane]));
                total_weight += row.weight;
                total_loss += row.weight * (value - response.least_loss);
                sums[row.distinct][0] += row.weight * score;
                // The floor bounds Newton's step where the loss is flat.
                sums[row.distinct][1] += row.weight * curvature.max(1e-5 * self.curvature);
            }
            let scale = 1.0 / (total_weight * self.curvature);
            (
                total_loss * scale,
                sums.iter().map(|sums| sums.map(|sum| (sum * scale) as f32)).collect::<Vec<_>>(),
            )
        });
        let gather = |which: usize| {
            let at = |row: usize| {
                Lanes::from_fn(|lane| lanes.get(lane).map_or(0.0, |(_, sums)| sums[row][which]))
            };
            (0..self.distinct_rows).map(at).collect()
        };
        Evaluation {
            scores: gather(0),
            curvatures: gather(1),
            losses: lanes.iter().map(|(loss, _)| *loss).collect(),
        }
    }
}
