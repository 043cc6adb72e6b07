//! The lexicon: a ridge regression on hashed words, negated words, pairs of words and Chinese
//! characters.
//!
//! A word's weight has a part of its own, a part `vector . slopes` and a part from its spelling, so
//! that rare and unseen words borrow from their neighbours.
//! A [`Design`] holds the training texts, [`solve`] makes many
//! fits to it side by side, and a [`Lexicon`] scores new texts.

mod design;
pub(crate) mod features;
mod rows;
mod scoring;
mod solver;
mod spelling;
mod tally;
#[cfg(test)]
mod tests;

pub use design::Design;
pub use features::{Index, tokens};
pub(crate) use scoring::Scoring;
pub use scoring::{Lexicon, Weighted};
pub use solver::{Fit, Solution, solve};
