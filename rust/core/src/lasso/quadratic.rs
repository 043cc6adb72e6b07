//! A quadratic approximation of the loss, and block coordinate descent on it.
//!
//! The intercept follows every update, which amounts to centring each curve under the lane's
//! weights.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::binning::BINS;
use super::block::Block;
use super::group::Group;
use super::problem::Problem;
use super::sweep::{self, Change};
use crate::Result;
use crate::lanes::Lanes;
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::spline::MAX_SIZE;

/// One penalty of the path, and how finely to solve it.
pub struct Goal<'m> {
    pub penalty: f32,
    /// The largest change of the fit that still counts as none.
    pub bar: Lanes,
    /// The rise in the objective that rounding can explain.
    pub slack: Lanes,
    /// As in `PathSettings`.
    pub screening: f32,
    pub monitor: &'m Monitor,
}

pub struct Quadratic<'a> {
    /// The groups over the rows that descent works on.
    groups: &'a [Group],
    /// The weight and the weighted residual of each of those rows.
    pub weights: Vec<Lanes>,
    pub residuals: Vec<Lanes>,
    /// Added to each coefficient's gradient.
    pub corrections: Vec<Lanes>,
    /// Made when a group is first needed under the current weights.
    pub blocks: Vec<Option<Block>>,
    rng: Xoshiro256PlusPlus,
}

impl<'a> Quadratic<'a> {
    pub fn new(groups: &'a [Group], weights: Vec<Lanes>) -> Self {
        Self {
            groups,
            weights,
            residuals: Vec::new(),
            corrections: vec![Lanes::ZERO; groups.iter().map(Group::size).sum()],
            blocks: groups.iter().map(|_| None).collect(),
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        }
    }

    pub fn reweigh(&mut self, weights: Vec<Lanes>) {
        self.weights = weights;
        self.blocks.fill_with(|| None);
    }

    /// Makes the blocks that the working groups lack.
    pub fn prepare(&mut self, working: &[usize], fits: usize, monitor: &Monitor) -> Result<()> {
        let new = working.iter().copied().filter(|&group| self.blocks[group].is_none());
        let make = |group: usize| (group, Block::new(&self.groups[group], &self.weights, fits));
        for (group, block) in parallel::try_map(new, monitor, make)? {
            self.blocks[group] = Some(block);
        }
        Ok(())
    }

    /// Passes over the working groups until none moves. Says how many passes that took, if
    /// `most_passes` were enough.
    pub fn settle(
        &mut self,
        problem: &Problem,
        coefficients: &mut [Lanes],
        mut working: Vec<usize>,
        most_passes: usize,
        goal: &Goal,
    ) -> Result<Option<usize>> {
        for passes in 1..=most_passes {
            // Similarity columns all correlate, the worst case for a fixed order. A fresh random
            // one needs a quarter of the passes, and leaves nothing to extrapolate.
            working.shuffle(&mut self.rng);
            if !self.descend(problem, coefficients, &working, goal)?.any_above(goal.bar) {
                return Ok(Some(passes));
            }
        }
        Ok(None)
    }

    /// Updates the intercept and then each working group, and returns the largest change.
    fn descend(
        &mut self,
        problem: &Problem,
        coefficients: &mut [Lanes],
        working: &[usize],
        goal: &Goal,
    ) -> Result<Lanes> {
        let (intercept, coefficients) =
            coefficients.split_last_mut().expect("there is an intercept");
        let (mut step, mut scratch) = ([Lanes::ZERO; MAX_SIZE], [Lanes::ZERO; 2 * MAX_SIZE]);
        let mut curve = [Lanes::ZERO; BINS];
        let mut changed: Option<&Group> = None;
        let groups = self.groups;
        vectorized(
            #[inline(always)]
            || {
                let (shift, mut largest) = sweep::centre(&self.weights, &mut self.residuals);
                *intercept += shift;
                // The first group comes again only to bring the residuals up to date.
                for (position, &index) in working.iter().chain(working.first()).enumerate() {
                    goal.monitor.check()?;
                    let group = &groups[index];
                    let step = &mut step[..group.size()];
                    let change =
                        changed.take().map(|group| Change { codes: group.codes(), curve: &curve });
                    sweep::update_and_project(
                        change,
                        group,
                        &self.weights,
                        &mut self.residuals,
                        step,
                    );
                    let Some(block) =
                        self.blocks[index].as_ref().filter(|_| position < working.len())
                    else {
                        break;
                    };
                    let span = problem.spans[index].clone();
                    step.iter_mut()
                        .zip(&self.corrections[span.clone()])
                        .for_each(|(step, &correction)| *step += correction);
                    let coefficients = &mut coefficients[span];
                    let variance = block.minimize(
                        problem.penalty(index, goal.penalty),
                        coefficients,
                        step,
                        &mut scratch,
                    );
                    largest = largest.max(variance);
                    if variance.any_above(Lanes::ZERO) {
                        let mean = Lanes::dot(&block.means, step);
                        *intercept -= mean;
                        sweep::curve(group, step, mean, &mut curve);
                        changed = Some(group);
                    }
                }
                Ok(largest)
            },
        )
    }
}
