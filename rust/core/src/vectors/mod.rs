//! Word vectors, and what they make of texts: similarity matrices, embeddings and neighbours.

mod blocks;
mod cosines;
pub(crate) mod fold;
pub mod formats;
mod halved;
pub mod neighbours;
mod pooling;
pub(crate) mod product;
mod similarity;
mod subwords;
mod table;

pub use product::Metric;
pub use similarity::{Reduction, Similarity, SparseRows};
pub use table::WordVectors;
