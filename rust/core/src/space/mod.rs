//! StarSpace: texts, labels and items embedded in one space, where what belongs together is close.
//!
//! Rows pass from a [`Reader`] to a [`Dataset`], from which a [`Trainer`] makes a [`Space`].
//! A [`Ranker`] scores candidates with it.

mod calibration;
mod data;
mod features;
mod kernels;
mod layout;
mod model;
pub mod original;
mod random;
mod ranking;
mod training;

pub use calibration::Calibration;
pub use data::{Batch, Dataset, Reader, ReadingSettings, Skipped, Task};
pub(crate) use kernels::{exponentiate, largest};
pub use layout::Side;
pub use model::{Input, Space, SpaceSettings, Start};
pub use ranking::{Choice, Ranker};
pub use training::{Trainer, TrainingSettings};
