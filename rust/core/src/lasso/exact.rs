//! Newton rounds whose quadratic approximation covers every row.

use super::quadratic::{Goal, Quadratic};
use super::solver::{MOST_ROUNDS, State};
use super::sweep;
use crate::Result;
use crate::lanes::Lanes;

const PASSES_PER_ROUND: usize = 4;

pub struct Exact<'a>(Quadratic<'a>);

impl<'a> Exact<'a> {
    pub fn new(state: &State<'a>) -> Self {
        Self(Quadratic::new(state.problem.groups, state.point.evaluation.curvatures.clone()))
    }

    /// Says whether it converged.
    pub fn solve(&mut self, state: &mut State, goal: &Goal) -> Result<bool> {
        let is_quadratic = state.problem.likelihood.is_quadratic();
        self.expand(state, !is_quadratic);
        let (mut coefficients, mut has_settled) = (state.point.coefficients.clone(), false);
        for round in 1..=MOST_ROUNDS {
            let Some(working) = self.working_set(state, &coefficients, has_settled, goal)? else {
                if coefficients != state.point.coefficients {
                    state.point = state.problem.point(coefficients);
                }
                return Ok(true);
            };
            let passes = self.0.settle(
                &state.problem,
                &mut coefficients,
                working,
                PASSES_PER_ROUND,
                goal,
            )?;
            has_settled = if is_quadratic { passes.is_some() } else { passes == Some(1) };
            if !is_quadratic {
                let was_damped = state.step_towards(coefficients, goal);
                // New weights cost several passes, and slightly stale ones converge as well.
                self.expand(state, was_damped || round % 4 == 0);
                coefficients = state.point.coefficients.clone();
            }
        }
        state.point = state.problem.point(coefficients);
        Ok(false)
    }

    /// Approximates the loss around the current point, with or without new weights.
    fn expand(&mut self, state: &State, reweigh: bool) {
        if reweigh {
            self.0.reweigh(state.point.evaluation.curvatures.clone());
        }
        self.0.residuals.clone_from(&state.point.evaluation.scores);
    }

    /// The groups in use and those that should be. `None` if the fit has settled and lacks none.
    fn working_set(
        &mut self,
        state: &mut State,
        coefficients: &[Lanes],
        has_settled: bool,
        goal: &Goal,
    ) -> Result<Option<Vec<usize>>> {
        let (mut working, mut idle) = state.partition(coefficients, goal, has_settled);
        let gradients =
            sweep::gradients(state.problem.groups, &idle, &self.0.residuals, goal.monitor)?;
        idle.iter().zip(gradients).for_each(|(&group, it)| state.note_gradient(group, &it));
        idle.retain(|&group| state.should_enter(group, goal));
        if has_settled && idle.is_empty() {
            return Ok(None);
        }
        working.extend(idle);
        self.0.prepare(&working, state.problem.fits.len(), goal.monitor)?;
        Ok(Some(working))
    }
}
