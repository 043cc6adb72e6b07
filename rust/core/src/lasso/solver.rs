//! Minimises a `Problem` at one penalty after another, by proximal Newton steps (Lee, Sun and
//! Saunders, "Proximal Newton-type methods for minimizing composite functions", 2014).
//!
//! A round finds the groups that should be in use, descends on a quadratic approximation of the
//! loss, and steps towards the result. `exact` approximates over all rows; `sampled` over few.

use super::exact::Exact;
use super::path::PathSettings;
use super::problem::{Point, Problem};
use super::quadratic::Goal;
use super::sampled::Sampled;
use super::sketch::Sketch;
use crate::Result;
use crate::lanes::Lanes;
use crate::parallel::Monitor;

pub(super) const MOST_ROUNDS: usize = 2500;

pub struct Solver<'a> {
    pub state: State<'a>,
    method: Method<'a>,
}

enum Method<'a> {
    Exact(Exact<'a>),
    Sampled(Sampled<'a>),
}

impl<'a> Solver<'a> {
    pub fn new(problem: Problem<'a>, sketch: Option<&'a Sketch>) -> Self {
        let state = State::new(problem);
        let method = match sketch {
            Some(sketch) => Method::Sampled(Sampled::new(sketch, &state)),
            None => Method::Exact(Exact::new(&state)),
        };
        Self { state, method }
    }

    /// Solves at a penalty below the last, until no update changes the fit by more than
    /// the tolerance times the mean deviance. Says whether it got there.
    pub fn solve(
        &mut self,
        penalty: f32,
        settings: &PathSettings,
        monitor: &Monitor,
    ) -> Result<bool> {
        let PathSettings { tolerance, screening, .. } = *settings;
        self.state.start_from_trend(penalty);
        let losses = &self.state.point.evaluation.losses;
        let deviance = Lanes::from_fn(|lane| losses.get(lane).map_or(0.0, |&it| 2.0 * it as f32));
        let bar = (Lanes::splat(tolerance) * deviance).max(Lanes::splat(1e-13));
        let slack = bar + Lanes::splat(1e-6) * deviance;
        let goal = Goal { penalty, bar, slack, screening, monitor };
        loop {
            match &mut self.method {
                Method::Exact(exact) => return exact.solve(&mut self.state, &goal),
                Method::Sampled(sampled) => {
                    if sampled.solve(&mut self.state, &goal)? {
                        return Ok(true);
                    }
                    self.method = Method::Exact(Exact::new(&self.state));
                }
            }
        }
    }
}

/// Where the path has got to, whichever method takes it further.
pub struct State<'a> {
    pub(super) problem: Problem<'a>,
    pub(super) point: Point,
    /// The penalty at which each group would have entered, when last checked.
    entries: Vec<Lanes>,
    /// The solution before this one, and the two penalties.
    earlier: Vec<Lanes>,
    penalties: [f32; 2],
}

impl<'a> State<'a> {
    fn new(problem: Problem<'a>) -> Self {
        let point =
            problem.point(vec![Lanes::ZERO; problem.spans.last().map_or(0, |span| span.end) + 1]);
        Self {
            entries: vec![Lanes::splat(f32::INFINITY); problem.groups.len()],
            earlier: point.coefficients.clone(),
            penalties: [f32::NAN; 2],
            problem,
            point,
        }
    }

    pub fn eta(&self) -> &[Lanes] {
        &self.point.eta
    }

    /// Every group's in turn, and the intercept last.
    pub fn coefficients(&self) -> &[Lanes] {
        &self.point.coefficients
    }

    pub fn norm(&self, group: usize) -> Lanes {
        Lanes::norm(&self.point.coefficients[self.problem.spans[group].clone()])
    }

    /// The highest penalty at which some penalised group leaves zero in the first fit.
    pub fn first_entry(&self) -> f32 {
        self.entries
            .iter()
            .map(|entry| entry.0[0])
            .filter(|entry| entry.is_finite())
            .fold(0.0, f32::max)
    }

    /// Moves to `target`, halving the step in the lanes whose objective would rise.
    /// Says whether it had to.
    pub(super) fn step_towards(&mut self, mut target: Vec<Lanes>, goal: &Goal) -> bool {
        const MOST_HALVINGS: usize = 40;
        let Goal { penalty, slack, .. } = *goal;
        for halvings in 0..MOST_HALVINGS {
            let candidate = self.problem.point(target);
            let rise = self.problem.rise(&self.point, &candidate, penalty);
            if !rise.any_above(slack) {
                self.point = candidate;
                return halvings > 0;
            }
            let halve = |(&to, &from): (&Lanes, &Lanes)| {
                rise.if_above(slack, Lanes::splat(0.5) * (to + from), to)
            };
            target =
                candidate.coefficients.iter().zip(&self.point.coefficients).map(halve).collect();
        }
        true
    }

    /// Goes on in the direction that the path has been taking, in the lanes where that helps.
    fn start_from_trend(&mut self, penalty: f32) {
        let [before, last] = self.penalties;
        let ahead = (penalty - last) / (last - before);
        let earlier = std::mem::replace(&mut self.earlier, self.point.coefficients.clone());
        self.penalties = [last, penalty];
        if !(0.01..100.0).contains(&ahead) {
            return;
        }
        let now = &self.point.coefficients;
        let mut guess: Vec<Lanes> = now
            .iter()
            .zip(earlier)
            .map(|(&now, earlier)| now + Lanes::splat(ahead) * (now - earlier))
            .collect();
        for span in &self.problem.spans {
            // A group that would pass through zero stops there, and one that is at zero stays.
            let agreement = Lanes::dot(&guess[span.clone()], &now[span.clone()]);
            guess[span.clone()]
                .iter_mut()
                .for_each(|value| *value = agreement.if_above(Lanes::ZERO, *value, Lanes::ZERO));
        }
        let guess = self.problem.point(guess);
        let gain = Lanes::ZERO - self.problem.rise(&self.point, &guess, penalty);
        let blend = |current: &mut [Lanes], guess: &[Lanes]| {
            current.iter_mut().zip(guess).for_each(|(current, &guess)| {
                *current = gain.if_above(Lanes::ZERO, guess, *current)
            });
        };
        let Point { coefficients, eta, evaluation } = &mut self.point;
        blend(coefficients, &guess.coefficients);
        blend(eta, &guess.eta);
        blend(&mut evaluation.scores, &guess.evaluation.scores);
        blend(&mut evaluation.curvatures, &guess.evaluation.curvatures);
        for ((loss, &guess), gain) in
            evaluation.losses.iter_mut().zip(&guess.evaluation.losses).zip(gain.0)
        {
            *loss = if gain > 0.0 { guess } else { *loss };
        }
    }

    /// The groups in use, and the idle ones that may enter. Unless `check_all`, those are only
    /// the ones that were close to entering.
    pub(super) fn partition(
        &self,
        coefficients: &[Lanes],
        goal: &Goal,
        check_all: bool,
    ) -> (Vec<usize>, Vec<usize>) {
        let Problem { groups, factors, .. } = &self.problem;
        let (working, mut idle): (Vec<_>, Vec<_>) =
            (0..groups.len()).partition(|&group| self.problem.is_active(coefficients, group));
        let share = if check_all { goal.screening } else { 0.85 };
        let close = Lanes::splat(if share > 0.0 { share * goal.penalty } else { -1.0 });
        idle.retain(|&group| {
            Lanes::splat(f32::INFINITY).any_above(factors[group])
                && self.entries[group].any_above(close)
        });
        (working, idle)
    }

    pub(super) fn note_gradient(&mut self, group: usize, gradient: &[Lanes]) {
        let norm = Lanes::norm(gradient);
        self.entries[group] =
            norm.if_above(Lanes::ZERO, norm / self.problem.factors[group], Lanes::ZERO);
    }

    /// By the gradient last noted.
    pub(super) fn should_enter(&self, group: usize, goal: &Goal) -> bool {
        // The margin keeps rounding from calling back, for ever, a group that then stays at zero.
        self.entries[group].any_above(Lanes::splat(goal.penalty * (1.0 + 1e-5) + 1e-7))
    }
}
