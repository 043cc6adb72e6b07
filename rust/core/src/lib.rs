//! The algorithms of lexigam. This crate knows neither Python nor Polars.
//!
//! Data flows through the modules in this order: [`text`], [`vectors`], [`lasso`], [`spline`],
//! [`levels`], [`lexicon`], [`attribution`].

pub mod attribution;
pub mod delimited;
pub mod error;
pub mod family;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzzing;
mod headroom;
mod lanes;
pub mod lasso;
pub mod layers;
pub mod levels;
pub mod lexicon;
pub mod limits;
pub mod matching;
pub mod memory;
pub mod model_file;
pub mod parallel;
pub mod simd;
pub mod space;
pub mod sparse;
pub mod spline;
#[cfg(test)]
mod testing;
pub mod text;
pub mod vectors;

pub use error::{Error, Result};
