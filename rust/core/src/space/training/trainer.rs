//! A model in training, with the stand-in that it is calibrated by.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run::Run;
use super::{TrainingSettings, held_out};
use crate::Result;
use crate::parallel::{self, Monitor};
use crate::space::{Dataset, Space};

pub struct Trainer {
    model: Run,
    /// A model of some of the rows, so that there are others to calibrate on. It goes through the
    /// same epochs, so the calibration fits whenever training stops.
    stand_in: Option<Run>,
    /// Whether the two share the threads, which is quicker than each having them all in turn.
    side_by_side: bool,
    calibrates_on_validation: bool,
}

impl Trainer {
    pub fn new(data: Arc<Dataset>, settings: TrainingSettings) -> Result<Self> {
        let calibrates_on_validation = settings.calibrate && held_out::can_calibrate(&data);
        let needs_stand_in = settings.calibrate && !calibrates_on_validation;
        let part = needs_stand_in.then(|| held_out::for_stand_in(&data, settings.seed)).flatten();
        let is_comparable = |part: &Dataset| 3 * part.token_count() > data.token_count();
        let side_by_side = settings.threads.is_none()
            && parallel::threads() > 1
            && part.as_ref().is_some_and(is_comparable);
        let threads = parallel::threads() / if side_by_side { 2 } else { 1 };
        let (model, stand_in) = both(
            side_by_side,
            || Run::new(data, settings, threads),
            || part.map(|part| Run::new(part.into(), settings, threads)).transpose(),
        )?;
        Ok(Self { model, stand_in, side_by_side, calibrates_on_validation })
    }

    /// The steps that an epoch reports to its monitor.
    pub fn batches_per_epoch(&self) -> usize {
        self.model.batches_per_epoch() + self.stand_in.as_ref().map_or(0, Run::batches_per_epoch)
    }

    /// Trains for an epoch, or until the time is up, and returns the mean loss.
    pub fn train_epoch(&mut self, time: Option<Duration>, monitor: &Monitor) -> Result<f64> {
        let now = Instant::now();
        let deadline = |part: u32| time.and_then(|time| now.checked_add(time / part));
        // In turn, the stand-in goes first and leaves the model most of the time.
        let early = deadline(if self.side_by_side { 1 } else { 3 });
        let of_stand_in =
            || self.stand_in.as_mut().map(|it| it.train_epoch(early, monitor)).transpose();
        let of_model = || self.model.train_epoch(deadline(1), monitor);
        Ok(both(self.side_by_side, of_stand_in, of_model)?.1)
    }

    /// The mean loss of the held-out rows, with the same pairs and negatives every time.
    pub fn validation_loss(&self, monitor: &Monitor) -> Result<f64> {
        self.model.validation_loss(monitor)
    }

    /// The model as it now stands.
    pub fn space(&self, monitor: &Monitor) -> Result<Space> {
        let fit = |run: &Run, space| held_out::calibration(space, run.data(), monitor);
        let of_stand_in = || self.stand_in.as_ref().map(|it| fit(it, it.space()?)).transpose();
        let (mut space, mut found) = both(self.side_by_side, || self.model.space(), of_stand_in)?;
        if self.calibrates_on_validation {
            found = Some(fit(&self.model, space.clone())?);
        }
        space.settings.calibration = found.unwrap_or(space.calibration());
        Ok(space)
    }
}

fn both<A: Send, B: Send>(
    at_once: bool,
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    let (a, b) = if at_once { parallel::pool().join(first, second) } else { (first(), second()) };
    Ok((a?, b?))
}
