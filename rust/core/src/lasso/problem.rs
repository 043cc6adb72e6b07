//! The objective of up to eight fits at once.
//!
//! Each lane minimises `loss + penalty * sum(factor * |beta|) + sum(ridge * |beta|^2) / 2`.

use std::ops::Range;

use super::block::Penalty;
use super::group::Group;
use super::likelihood::{Evaluation, Likelihood};
use super::sweep;
use crate::lanes::Lanes;

/// Coefficients with all that follows from them.
#[derive(Clone)]
pub struct Point {
    /// Every group's, one group after the other, and the intercept last.
    pub coefficients: Vec<Lanes>,
    /// The linear predictor of each distinct row, held out or not.
    pub eta: Vec<Lanes>,
    pub evaluation: Evaluation,
}

/// What stays fixed along the path.
pub struct Problem<'a> {
    pub groups: &'a [Group],
    pub spans: Vec<Range<usize>>,
    /// Each group's share of the penalty; infinite in a fit that may not use it.
    pub factors: Vec<Lanes>,
    pub likelihood: &'a Likelihood,
    pub fits: &'a [(usize, &'a [u8])],
    /// Each penalised group's ridge, as a multiple of the penalty: the elastic net.
    ridge: f32,
    /// Squared error at a predictor of zero, from which it follows at any other.
    origin: Option<Evaluation>,
}

impl<'a> Problem<'a> {
    pub fn new(
        groups: &'a [Group],
        factors: Vec<Lanes>,
        likelihood: &'a Likelihood,
        fits: &'a [(usize, &'a [u8])],
        ridge: f32,
    ) -> Self {
        let spans = groups
            .iter()
            .scan(0, |end, group| Some(std::mem::replace(end, *end + group.size())..*end));
        let at_zero = || likelihood.evaluate(fits, &vec![Lanes::ZERO; likelihood.distinct_rows()]);
        let origin = likelihood.is_quadratic().then(at_zero);
        Self { groups, spans: spans.collect(), factors, likelihood, fits, ridge, origin }
    }

    pub fn is_active(&self, coefficients: &[Lanes], group: usize) -> bool {
        coefficients[self.spans[group].clone()].iter().any(|&value| value != Lanes::ZERO)
    }

    /// Computed afresh, which also clears the rounding that updates leave behind.
    pub fn point(&self, coefficients: Vec<Lanes>) -> Point {
        let active = (0..self.groups.len()).filter(|&group| self.is_active(&coefficients, group));
        let terms: Vec<_> = active
            .map(|group| (&self.groups[group], &coefficients[self.spans[group].clone()]))
            .collect();
        let mut eta = vec![coefficients[coefficients.len() - 1]; self.likelihood.distinct_rows()];
        sweep::add_curves(&terms, &mut eta);
        let moved = self.origin.as_ref().and_then(|origin| origin.moved_by(&eta));
        let evaluation = moved.unwrap_or_else(|| self.likelihood.evaluate(self.fits, &eta));
        Point { evaluation, coefficients, eta }
    }

    /// In each lane, how far the objective at `to` lies above that at `from`.
    pub fn rise(&self, from: &Point, to: &Point, penalty: f32) -> Lanes {
        let loss_rise =
            |lane: usize| Some(to.evaluation.losses.get(lane)? - from.evaluation.losses[lane]);
        let mut rise = Lanes::from_fn(|lane| {
            loss_rise(lane)
                .map_or(0.0, |rise| if rise.is_nan() { f32::INFINITY } else { rise as f32 })
        });
        for (group, span) in self.spans.iter().enumerate() {
            let (old, new) = (
                Lanes::norm(&from.coefficients[span.clone()]),
                Lanes::norm(&to.coefficients[span.clone()]),
            );
            let Penalty { threshold, ridge } = self.penalty(group, penalty);
            let change = (threshold + Lanes::splat(0.5 * ridge) * (new + old)) * (new - old);
            rise += (old + new).if_above(Lanes::ZERO, change, Lanes::ZERO);
        }
        rise
    }

    #[inline(always)]
    pub fn penalty(&self, group: usize, penalty: f32) -> Penalty {
        let Group { weight, ridge, .. } = self.groups[group];
        let ridge = if weight > 0.0 { self.ridge * penalty } else { ridge };
        Penalty { threshold: Lanes::splat(penalty) * self.factors[group], ridge }
    }
}
