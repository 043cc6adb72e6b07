//! Word vectors, and what they make of texts: similarity matrices, embeddings and neighbours.

pub(crate) mod best;
mod blocks;
mod cosines;
pub(crate) mod fold;
pub mod formats;
mod halved;
pub mod neighbours;
mod pooling;
pub(crate) mod product;
mod similarity;
mod spelling;
mod subwords;
mod table;
mod weighting;

pub use product::Metric;
pub use similarity::{Reduction, Similarity, SparseRows};
pub(crate) use spelling::Spelling;
pub use table::WordVectors;
pub(crate) use weighting::inverse_frequency;
