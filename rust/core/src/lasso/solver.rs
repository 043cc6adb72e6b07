//! Block coordinate descent for up to eight weighted least-squares fits at once.
//!
//! Each lane minimises `sum(w * (y - f)^2) / 2 + penalty * sum(factor * |beta|)`, with weights
//! that sum to one. The intercept is eliminated by centring every curve under the lane's weights.

use std::ops::Range;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::binning::BINS;
use super::block::Block;
use super::group::Group;
use super::lanes::Lanes;
use super::sweep::{self, Change, Term};
use crate::Result;
use crate::parallel::{self, Monitor};
use crate::simd::vectorized;
use crate::spline::MAX_SIZE;

pub struct Solver<'a> {
    groups: &'a [Group],
    /// Each group's share of the penalty; infinite in a fit that may not use it.
    factors: Vec<Lanes>,
    /// Centred.
    response: Vec<Lanes>,
    weights: Vec<Lanes>,
    mean: Lanes,
    /// Every group's coefficients, one group after the other.
    coefficients: Vec<Lanes>,
    spans: Vec<Range<usize>>,
    /// Made when a group first enters.
    blocks: Vec<Option<Block>>,
    /// The penalty at which each group would have entered, when last checked.
    entries: Vec<Lanes>,
    /// The sum of the centred curves in each row, held-out rows included.
    curves: Vec<Lanes>,
    /// Weighted.
    residuals: Vec<Lanes>,
    /// The solution before this one, and the two penalties.
    earlier: Vec<Lanes>,
    penalties: [f32; 2],
    rng: Xoshiro256PlusPlus,
}

impl<'a> Solver<'a> {
    pub fn new(
        groups: &'a [Group],
        factors: Vec<Lanes>,
        mut response: Vec<Lanes>,
        weights: Vec<Lanes>,
    ) -> Self {
        let spans: Vec<_> = groups
            .iter()
            .scan(0, |end, group| Some(std::mem::replace(end, *end + group.size())..*end))
            .collect();
        let coefficients = vec![Lanes::ZERO; spans.last().map_or(0, |span| span.end)];
        let mean = Lanes::from_fn(|lane| {
            weights
                .iter()
                .zip(&response)
                .map(|(weight, y)| f64::from(weight.0[lane] * y.0[lane]))
                .sum::<f64>() as f32
        });
        response.iter_mut().for_each(|y| *y -= mean);
        let rows = response.len();
        let mut solver = Self {
            groups,
            factors,
            response,
            weights,
            mean,
            earlier: coefficients.clone(),
            coefficients,
            spans,
            blocks: groups.iter().map(|_| None).collect(),
            entries: vec![Lanes::splat(f32::INFINITY); groups.len()],
            curves: vec![Lanes::ZERO; rows],
            residuals: vec![Lanes::ZERO; rows],
            penalties: [f32::NAN; 2],
            rng: Xoshiro256PlusPlus::seed_from_u64(0),
        };
        solver.refresh_residuals();
        solver
    }

    pub fn prediction(&self, row: usize, lane: usize) -> f32 {
        self.mean.0[lane] + self.curves[row].0[lane]
    }

    pub fn coefficients(&self, group: usize) -> &[Lanes] {
        &self.coefficients[self.spans[group].clone()]
    }

    /// The intercept that goes with the uncentred basis.
    pub fn intercept(&self) -> Lanes {
        self.terms(&self.coefficients)
            .iter()
            .fold(self.mean, |intercept, term| intercept - term.mean)
    }

    fn is_active(&self, coefficients: &[Lanes], group: usize) -> bool {
        coefficients[self.spans[group].clone()]
            .iter()
            .any(|&coefficient| coefficient != Lanes::ZERO)
    }

    fn terms<'s>(&'s self, coefficients: &'s [Lanes]) -> Vec<Term<'s>> {
        let term = |group: usize| {
            let (block, coefficients) =
                (self.blocks[group].as_ref()?, &coefficients[self.spans[group].clone()]);
            Some(Term {
                group: &self.groups[group],
                coefficients,
                mean: Lanes::dot(&block.means, coefficients),
            })
        };
        (0..self.groups.len())
            .filter(|&group| self.is_active(coefficients, group))
            .filter_map(term)
            .collect()
    }

    /// For each listed group, the penalty below which it leaves zero, given the residuals.
    pub fn entry_penalties(&self, groups: &[usize], monitor: &Monitor) -> Result<Vec<Lanes>> {
        let groups_per_job = (1usize << 17).div_ceil(self.residuals.len());
        let parts = parallel::map(groups.chunks(groups_per_job), |groups| {
            monitor.check()?;
            let mut gradient = [Lanes::ZERO; MAX_SIZE];
            let mut penalties = Vec::with_capacity(groups.len());
            vectorized(
                #[inline(always)]
                || {
                    for &index in groups {
                        let group = &self.groups[index];
                        sweep::project(
                            group,
                            &sweep::histogram(group.codes(), &self.residuals),
                            &mut gradient,
                        );
                        penalties
                            .push(Lanes::norm(&gradient[..group.size()]) / self.factors[index]);
                    }
                },
            );
            Ok(penalties)
        });
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    /// Solves at a penalty below the last, until no update changes its curve by a variance of more
    /// than `tolerance` times the mean squared residual. Says whether it got there.
    pub fn solve(&mut self, penalty: f32, tolerance: f32, monitor: &Monitor) -> Result<bool> {
        const MOST_PASSES: usize = 10_000;
        const PASSES_PER_CHECK: usize = 4;
        self.start_from_trend(penalty);
        let bar = (Lanes::splat(tolerance) * self.mean_squares()).max(Lanes::splat(1e-13));
        // Between full checks, only groups that were close to entering are looked at.
        let close = Lanes::splat(0.85 * penalty);
        let mut working = Vec::new();
        let mut has_settled = false;
        for pass in 0..MOST_PASSES {
            if has_settled || pass % PASSES_PER_CHECK == 0 {
                let has_grown;
                (working, has_grown) =
                    self.working_set(penalty, (!has_settled).then_some(close), monitor)?;
                if has_settled && !has_grown {
                    self.refresh_curves();
                    self.refresh_residuals();
                    return Ok(true);
                }
            }
            // Similarity columns all correlate, which is the worst case for a fixed order: a
            // fresh random one needs a quarter of the passes, and leaves nothing to extrapolate.
            working.shuffle(&mut self.rng);
            has_settled = !self.descend(&working, penalty, monitor)?.any_above(bar);
        }
        self.refresh_curves();
        Ok(false)
    }

    /// Goes on in the direction that the path has been taking.
    fn start_from_trend(&mut self, penalty: f32) {
        let [before, last] = self.penalties;
        let ahead = Lanes::splat((penalty - last) / (last - before));
        let earlier = std::mem::replace(&mut self.earlier, self.coefficients.clone());
        self.penalties = [last, penalty];
        if ahead.0[0] > 0.0 {
            let guess = self
                .coefficients
                .iter()
                .zip(earlier)
                .map(|(&now, earlier)| now + ahead * (now - earlier));
            self.adopt_where_better(guess.collect(), penalty);
            self.refresh_residuals();
        }
    }

    /// The groups in use and those that should be, and whether there are any of the latter.
    /// With `close`, an idle group is skipped if it last would not have entered at that penalty.
    fn working_set(
        &mut self,
        penalty: f32,
        close: Option<Lanes>,
        monitor: &Monitor,
    ) -> Result<(Vec<usize>, bool)> {
        let (mut working, mut idle): (Vec<_>, Vec<_>) =
            (0..self.groups.len()).partition(|&group| self.is_active(&self.coefficients, group));
        idle.retain(|&group| {
            Lanes::splat(f32::INFINITY).any_above(self.factors[group])
                && close.is_none_or(|close| self.entries[group].any_above(close))
        });
        for (&group, entry) in idle.iter().zip(self.entry_penalties(&idle, monitor)?) {
            self.entries[group] = entry;
        }
        // The margin keeps rounding from calling back, for ever, a group that then stays at zero.
        let bar = Lanes::splat(penalty * (1.0 + 1e-5) + 1e-7);
        let entering: Vec<usize> =
            idle.into_iter().filter(|&group| self.entries[group].any_above(bar)).collect();
        let new = entering.iter().copied().filter(|&group| self.blocks[group].is_none());
        for (group, block) in
            parallel::map(new, |group| (group, Block::new(&self.groups[group], &self.weights)))
        {
            self.blocks[group] = Some(block);
        }
        working.extend(&entering);
        Ok((working, !entering.is_empty()))
    }

    /// Updates each working group once, and returns the largest change.
    fn descend(&mut self, working: &[usize], penalty: f32, monitor: &Monitor) -> Result<Lanes> {
        let (mut step, mut scratch) = ([Lanes::ZERO; MAX_SIZE], [Lanes::ZERO; 2 * MAX_SIZE]);
        let mut curve = [Lanes::ZERO; BINS];
        let mut changed: Option<&Group> = None;
        let mut largest = Lanes::ZERO;
        vectorized(
            #[inline(always)]
            || {
                // The first group comes again only to bring the residuals up to date.
                for (position, &index) in working.iter().chain(working.first()).enumerate() {
                    monitor.check()?;
                    let group = &self.groups[index];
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
                    let coefficients = &mut self.coefficients[self.spans[index].clone()];
                    let variance = block.minimize(
                        Lanes::splat(penalty) * self.factors[index],
                        coefficients,
                        step,
                        &mut scratch,
                    );
                    largest = largest.max(variance);
                    if variance.any_above(Lanes::ZERO) {
                        sweep::curve(group, step, Lanes::dot(&block.means, step), &mut curve);
                        changed = Some(group);
                    }
                }
                Ok(largest)
            },
        )
    }

    /// Takes `guess` in the lanes where it lowers the objective. Leaves the residuals stale.
    fn adopt_where_better(&mut self, mut guess: Vec<Lanes>, penalty: f32) {
        for span in &self.spans {
            // A group that would pass through zero stops there, and one that is at zero stays.
            let agreement = Lanes::dot(&guess[span.clone()], &self.coefficients[span.clone()]);
            guess[span.clone()]
                .iter_mut()
                .for_each(|value| *value = agreement.if_above(Lanes::ZERO, *value, Lanes::ZERO));
        }
        let mut curves = vec![Lanes::ZERO; self.curves.len()];
        sweep::sum_curves(&self.terms(&guess), &mut curves);
        let gain = self.gain(&guess, &curves, penalty);
        let choose = |(current, guess): (&mut Lanes, Lanes)| {
            *current = gain.if_above(Lanes::ZERO, guess, *current)
        };
        self.coefficients.iter_mut().zip(guess).for_each(choose);
        self.curves.iter_mut().zip(curves).for_each(choose);
    }

    /// How far `guess` lowers the objective, summed from differences so that single precision does.
    fn gain(&self, guess: &[Lanes], curves: &[Lanes], penalty: f32) -> Lanes {
        let mut gain = Lanes::ZERO;
        for (((&old, &new), &weight), &y) in
            self.curves.iter().zip(curves).zip(&self.weights).zip(&self.response)
        {
            gain += weight * (new - old) * (y - Lanes::splat(0.5) * (new + old));
        }
        for (span, &factor) in self.spans.iter().zip(&self.factors) {
            let (old, new) =
                (Lanes::norm(&self.coefficients[span.clone()]), Lanes::norm(&guess[span.clone()]));
            gain += old.if_above(
                Lanes::ZERO,
                Lanes::splat(penalty) * factor * (old - new),
                Lanes::ZERO,
            );
        }
        gain
    }

    fn mean_squares(&self) -> Lanes {
        let mut total = Lanes::ZERO;
        for ((&curve, &weight), &y) in self.curves.iter().zip(&self.weights).zip(&self.response) {
            let residual = y - curve;
            total += weight * residual * residual;
        }
        total
    }

    /// Computing afresh also clears the rounding that updates leave behind.
    fn refresh_curves(&mut self) {
        let mut curves = std::mem::take(&mut self.curves);
        sweep::sum_curves(&self.terms(&self.coefficients), &mut curves);
        self.curves = curves;
    }

    fn refresh_residuals(&mut self) {
        for (((residual, &curve), &weight), &y) in
            self.residuals.iter_mut().zip(&self.curves).zip(&self.weights).zip(&self.response)
        {
            *residual = weight * (y - curve);
        }
    }
}
