//! The lexicon: a ridge regression on hashed words, negated words, pairs of words and Chinese
//! characters.
//!
//! A word's weight has a part of its own and a part `vector . slopes`, so that rare and unseen
//! words borrow from their neighbours. A [`Design`] holds the training texts, [`solve`] makes many
//! fits to it side by side, and a [`Lexicon`] scores new texts.

mod design;
pub(crate) mod features;
mod scoring;
mod solver;
#[cfg(test)]
mod tests;

pub use design::Design;
pub use features::{Index, tokens};
pub use scoring::Lexicon;
pub(crate) use scoring::Scoring;
pub use solver::{Fit, Solution, solve};
