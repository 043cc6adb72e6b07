//! Synchronous mini-batch training, with the same result on any number of threads.
//!
//! A batch is a fixed number of blocks. First each block draws its pairs and works out its
//! gradients against weights that nothing changes; its random numbers come from its place in the
//! run. Then each thread applies the gradients to the rows that it owns, in the order of the blocks.

mod bags;
mod block;
#[cfg(test)]
mod gradient_tests;
mod held_out;
mod lexicon;
mod loss;
mod run;
mod sampling;
mod start;
mod team;
mod trainer;
mod weights;
mod windows;

use serde::Deserialize;

use super::SpaceSettings;
pub use trainer::Trainer;

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct TrainingSettings {
    #[serde(flatten)]
    pub space: SpaceSettings,
    pub dim: usize,
    pub epochs: usize,
    pub learning_rate: f32,
    pub loss: loss::Loss,
    pub margin: f32,
    pub negatives: usize,
    pub max_negatives: usize,
    pub adagrad: bool,
    pub adagrad_epsilon: f32,
    pub idf: bool,
    /// The lengths of the shortest and the longest, if there are any.
    pub char_ngrams: Option<[usize; 2]>,
    #[serde(default)]
    pub max_char_ngrams: usize,
    #[serde(default)]
    pub calibrate: bool,
    pub batch_size: usize,
    pub window: usize,
    pub max_context: usize,
    pub subsample: f32,
    pub dropout_lhs: f32,
    pub dropout_rhs: f32,
    pub init_sd: f32,
    pub max_norm: Option<f32>,
    pub word_weight: f32,
    pub seed: u64,
    pub threads: Option<usize>,
}
