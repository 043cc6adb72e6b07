//! StarSpace: training, the trained space, and ranking with it.

mod model;
mod ranking;
mod training;

pub use model::{Space, read_starspace};
pub use ranking::Ranker;
pub use training::{Dataset, RowReader, Trainer};
