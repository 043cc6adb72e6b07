//! Newton rounds that take their curvature from a sample of the rows, and their gradients from all.

use super::quadratic::{Goal, Quadratic};
use super::sketch::Sketch;
use super::solver::{MOST_ROUNDS, State};
use super::sweep;
use crate::Result;
use crate::lanes::Lanes;

const PASSES_PER_ROUND: usize = 16;
/// More damped steps than this show that the weights are too uneven for the sample to represent.
const MOST_SETBACKS: usize = 2;

pub struct Sampled<'a> {
    sketch: &'a Sketch,
    quadratic: Quadratic<'a>,
    /// Each group's exact gradient at the current point, once it has been needed.
    gradients: Vec<Option<Vec<Lanes>>>,
}

/// What the last round did.
#[derive(Clone, Copy, PartialEq)]
enum Round {
    Moved,
    Stayed,
    /// So the groups that would enter change nothing.
    StayedAgain,
}

impl<'a> Sampled<'a> {
    pub fn new(sketch: &'a Sketch, state: &State) -> Self {
        let weights = sketch.weights(&state.point.evaluation.curvatures);
        let gradients = vec![None; sketch.groups.len()];
        Self { sketch, quadratic: Quadratic::new(&sketch.groups, weights), gradients }
    }

    /// Says whether it converged. If not, the sample is of no use.
    pub fn solve(&mut self, state: &mut State, goal: &Goal) -> Result<bool> {
        let is_quadratic = state.problem.likelihood.is_quadratic();
        self.expand(state, !is_quadratic);
        self.gradients.fill(None);
        let (mut last, mut setbacks) = (Round::Moved, 0);
        for round in 1..=MOST_ROUNDS {
            let Some(working) = self.working_set(state, last, goal)? else { return Ok(true) };
            let mut target = state.point.coefficients.clone();
            let passes = self.quadratic.settle(
                &state.problem,
                &mut target,
                working,
                PASSES_PER_ROUND,
                goal,
            )?;
            if passes == Some(1) {
                // Not worth a pass over all rows: stay, and keep the gradients already known.
                self.expand(state, false);
                last = if last == Round::Moved { Round::Stayed } else { Round::StayedAgain };
                continue;
            }
            let was_damped = state.step_towards(target, goal);
            (last, setbacks) = (Round::Moved, setbacks + usize::from(was_damped));
            if setbacks > MOST_SETBACKS {
                break;
            }
            self.gradients.fill(None);
            self.expand(state, was_damped || (!is_quadratic && round % 4 == 0));
        }
        Ok(false)
    }

    /// Approximates the loss around the current point. The sample's residuals carry only the
    /// intercept's gradient.
    fn expand(&mut self, state: &State, reweigh: bool) {
        let (quadratic, evaluation) = (&mut self.quadratic, &state.point.evaluation);
        if reweigh {
            quadratic.reweigh(self.sketch.weights(&evaluation.curvatures));
        }
        let total = sweep::sum(&quadratic.weights).max(Lanes::splat(f32::MIN_POSITIVE));
        let share = sweep::sum(&evaluation.scores) / total;
        quadratic.residuals = quadratic.weights.iter().map(|&weight| weight * share).collect();
    }

    /// The groups in use and those that should be, with their gradients made exact. `None` if the
    /// fit has settled and lacks none.
    fn working_set(
        &mut self,
        state: &mut State,
        last: Round,
        goal: &Goal,
    ) -> Result<Option<Vec<usize>>> {
        let has_settled = last != Round::Moved;
        let (mut working, mut idle) = state.partition(&state.point.coefficients, goal, has_settled);
        let unknown = idle.iter().chain(&working).filter(|&&group| self.gradients[group].is_none());
        let (unknown, scores): (Vec<_>, _) =
            (unknown.copied().collect(), &state.point.evaluation.scores);
        let found = sweep::gradients(state.problem.groups, &unknown, scores, goal.monitor)?;
        for (group, gradient) in unknown.into_iter().zip(found) {
            state.note_gradient(group, &gradient);
            self.gradients[group] = Some(gradient);
        }
        idle.retain(|&group| state.should_enter(group, goal));
        if last == Round::StayedAgain || (has_settled && idle.is_empty()) {
            return Ok(None);
        }
        working.extend(idle);
        self.quadratic.prepare(&working, state.problem.fits.len(), goal.monitor)?;
        let Quadratic { residuals, corrections, blocks, .. } = &mut self.quadratic;
        let total = sweep::sum(residuals);
        for &group in &working {
            let exact = self.gradients[group].iter().flatten();
            let means = blocks[group].iter().flat_map(|block| &block.means);
            let corrections = corrections[state.problem.spans[group].clone()].iter_mut();
            corrections
                .zip(exact.zip(means))
                .for_each(|(it, (&exact, &mean))| *it = exact - mean * total);
        }
        Ok(Some(working))
    }
}
