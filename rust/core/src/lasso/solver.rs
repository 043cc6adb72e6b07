//! Proximal Newton steps by block coordinate descent, for up to eight fits at once.
//!
//! A round is a few passes of descent on a quadratic approximation of the loss. The intercept
//! follows every update, which amounts to centring each curve under the lane's weights.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::binning::BINS;
use super::block::Block;
use super::group::Group;
use super::lanes::Lanes;
use super::problem::{Point, Problem};
use super::sketch::Sketch;
use super::sweep::{self, Change};
use crate::Result;
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::spline::MAX_SIZE;

pub struct Solver<'a> {
    problem: Problem<'a>,
    point: Point,
    /// The quadratic approximation: the weight and weighted residual of each distinct row, or of
    /// each in the sketch. With a sketch, `corrections` make each coefficient's gradient exact.
    sketch: Option<&'a Sketch>,
    weights: Vec<Lanes>,
    residuals: Vec<Lanes>,
    corrections: Vec<Lanes>,
    /// Each group's gradient at the current point, once a sketch has needed it.
    exact: Vec<Option<Vec<Lanes>>>,
    /// Made when a group is first needed under the current weights.
    blocks: Vec<Option<Block>>,
    /// The penalty at which each group would have entered, when last checked.
    entries: Vec<Lanes>,
    /// The solution before this one, and the two penalties.
    earlier: Vec<Lanes>,
    penalties: [f32; 2],
    rng: Xoshiro256PlusPlus,
}

impl<'a> Solver<'a> {
    pub fn new(problem: Problem<'a>, sketch: Option<&'a Sketch>) -> Self {
        let point =
            problem.point(vec![Lanes::ZERO; problem.spans.last().map_or(0, |span| span.end) + 1]);
        let mut solver = Self {
            sketch,
            weights: Vec::new(),
            residuals: Vec::new(),
            corrections: vec![Lanes::ZERO; point.coefficients.len()],
            exact: vec![None; problem.groups.len()],
            blocks: problem.groups.iter().map(|_| None).collect(),
            entries: vec![Lanes::splat(f32::INFINITY); problem.groups.len()],
            earlier: point.coefficients.clone(),
            penalties: [f32::NAN; 2],
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
            problem,
            point,
        };
        solver.approximate(true);
        solver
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

    /// Solves at a penalty below the last, until no update changes the fit by more than
    /// `tolerance` times the mean deviance. Says whether it got there.
    pub fn solve(&mut self, penalty: f32, tolerance: f32, monitor: &Monitor) -> Result<bool> {
        const MOST_ROUNDS: usize = 2500;
        let is_quadratic = self.problem.likelihood.is_quadratic();
        self.start_from_trend(penalty);
        self.approximate(!is_quadratic);
        let deviance = Lanes::from_fn(|lane| {
            self.point.evaluation.losses.get(lane).map_or(0.0, |&loss| 2.0 * loss as f32)
        });
        let bar = (Lanes::splat(tolerance) * deviance).max(Lanes::splat(1e-13));
        let mut coefficients = self.point.coefficients.clone();
        let (mut has_settled, mut has_converged) = (false, false);
        let (mut has_stayed, mut setbacks) = (0, 0);
        self.exact.fill(None);
        for round in 1..=MOST_ROUNDS {
            let is_sketched = self.sketch.is_some();
            let (mut working, has_grown) =
                self.working_set(&coefficients, penalty, has_settled, monitor)?;
            // Staying put twice means that the groups which would enter change nothing.
            has_converged = has_settled && (!has_grown || has_stayed > 1);
            if has_converged {
                break;
            }
            let mut passes = 0;
            has_settled = false;
            while !has_settled && passes < if is_sketched { 16 } else { 4 } {
                // Similarity columns all correlate, the worst case for a fixed order. A fresh
                // random one needs a quarter of the passes, and leaves nothing to extrapolate.
                working.shuffle(&mut self.rng);
                has_settled =
                    !self.descend(&mut coefficients, &working, penalty, monitor)?.any_above(bar);
                passes += 1;
            }
            if is_quadratic && !is_sketched {
                continue;
            }
            has_settled &= passes == 1;
            if is_sketched && has_settled {
                // Not worth a pass over all rows: stay, and keep the gradients already known.
                self.approximate(false);
                coefficients.clone_from(&self.point.coefficients);
                has_stayed += 1;
                continue;
            }
            has_stayed = 0;
            self.exact.fill(None);
            let was_damped =
                self.step_towards(coefficients, penalty, bar + Lanes::splat(1e-6) * deviance);
            setbacks += usize::from(was_damped);
            if is_sketched && setbacks > 2 {
                // The weights are too uneven for the sample to represent.
                self.sketch = None;
                self.corrections.fill(Lanes::ZERO);
            }
            // New weights cost several passes, and slightly stale ones converge as well.
            self.approximate(was_damped || (!is_quadratic && round % 4 == 0));
            coefficients = self.point.coefficients.clone();
        }
        if coefficients != self.point.coefficients {
            self.point = self.problem.point(coefficients);
        }
        Ok(has_converged)
    }

    /// Expands the loss around the current point, with or without new weights.
    fn approximate(&mut self, reweigh: bool) {
        let (scores, curvatures) =
            (&self.point.evaluation.scores, &self.point.evaluation.curvatures);
        if reweigh {
            self.weights =
                self.sketch.map_or_else(|| curvatures.clone(), |sketch| sketch.weights(curvatures));
            self.blocks.fill_with(|| None);
        }
        if self.sketch.is_none() {
            return self.residuals.clone_from(scores);
        }
        // The sample carries only the intercept's gradient.
        let share =
            sweep::sum(scores) / sweep::sum(&self.weights).max(Lanes::splat(f32::MIN_POSITIVE));
        self.residuals = self.weights.iter().map(|&weight| weight * share).collect();
    }

    /// The groups over the rows that descent works on.
    fn descent_groups(&self) -> &'a [Group] {
        self.sketch.map_or(self.problem.groups, |sketch| &sketch.groups)
    }

    /// Moves to `target`, halving the step in the lanes whose objective would rise by more than
    /// `slack`. Says whether it had to.
    fn step_towards(&mut self, mut target: Vec<Lanes>, penalty: f32, slack: Lanes) -> bool {
        const MOST_HALVINGS: usize = 40;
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

    /// The groups in use and those that should be, and whether there are any of the latter.
    /// Unless `check_all`, only idle groups that were close to entering are looked at.
    fn working_set(
        &mut self,
        coefficients: &[Lanes],
        penalty: f32,
        check_all: bool,
        monitor: &Monitor,
    ) -> Result<(Vec<usize>, bool)> {
        let Problem { groups, factors, .. } = &self.problem;
        let (mut working, mut idle): (Vec<_>, Vec<_>) =
            (0..groups.len()).partition(|&group| self.problem.is_active(coefficients, group));
        let close = Lanes::splat(if check_all { -1.0 } else { 0.85 * penalty });
        idle.retain(|&group| {
            Lanes::splat(f32::INFINITY).any_above(factors[group])
                && self.entries[group].any_above(close)
        });
        let (residuals, wanted) = if self.sketch.is_some() {
            let unknown = idle.iter().chain(&working).filter(|&&group| self.exact[group].is_none());
            (&self.point.evaluation.scores, unknown.copied().collect())
        } else {
            (&self.residuals, idle.clone())
        };
        for (&group, gradient) in
            wanted.iter().zip(sweep::gradients(groups, &wanted, residuals, monitor)?)
        {
            let norm = Lanes::norm(&gradient);
            self.entries[group] = norm.if_above(Lanes::ZERO, norm / factors[group], Lanes::ZERO);
            self.exact[group] = self.sketch.map(|_| gradient);
        }
        // The margin keeps rounding from calling back, for ever, a group that then stays at zero.
        let bar = Lanes::splat(penalty * (1.0 + 1e-5) + 1e-7);
        idle.retain(|&group| self.entries[group].any_above(bar));
        working.extend(&idle);
        let groups = self.descent_groups();
        let new = working.iter().copied().filter(|&group| self.blocks[group].is_none());
        let make = |group: usize| {
            (group, Block::new(&groups[group], &self.weights, self.problem.fits.len()))
        };
        for (group, block) in parallel::try_map(new, monitor, make)? {
            self.blocks[group] = Some(block);
        }
        if self.sketch.is_some() {
            let total = sweep::sum(&self.residuals);
            for &group in &working {
                let (Some(block), Some(gradient)) = (&self.blocks[group], &self.exact[group])
                else {
                    continue;
                };
                let corrections = &mut self.corrections[self.problem.spans[group].clone()];
                for ((correction, exact), &mean) in
                    corrections.iter_mut().zip(gradient).zip(&block.means)
                {
                    *correction = *exact - mean * total;
                }
            }
        }
        Ok((working, !idle.is_empty()))
    }

    /// Updates the intercept and then each working group, and returns the largest change.
    fn descend(
        &mut self,
        coefficients: &mut [Lanes],
        working: &[usize],
        penalty: f32,
        monitor: &Monitor,
    ) -> Result<Lanes> {
        let (intercept, coefficients) =
            coefficients.split_last_mut().expect("there is an intercept");
        let (mut step, mut scratch) = ([Lanes::ZERO; MAX_SIZE], [Lanes::ZERO; 2 * MAX_SIZE]);
        let mut curve = [Lanes::ZERO; BINS];
        let mut changed: Option<&Group> = None;
        let groups = self.descent_groups();
        vectorized(
            #[inline(always)]
            || {
                let (shift, mut largest) = sweep::centre(&self.weights, &mut self.residuals);
                *intercept += shift;
                // The first group comes again only to bring the residuals up to date.
                for (position, &index) in working.iter().chain(working.first()).enumerate() {
                    monitor.check()?;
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
                    let span = self.problem.spans[index].clone();
                    step.iter_mut()
                        .zip(&self.corrections[span.clone()])
                        .for_each(|(step, &correction)| *step += correction);
                    let coefficients = &mut coefficients[span];
                    let variance = block.minimize(
                        self.problem.penalty(index, penalty),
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
