//! The group lasso on a binned design, with cross-validation.
//!
//! The design matrix is never built. A column is one byte a row and a small table of basis values,
//! so a gradient is a histogram of the residual and an update is a table look-up. The full fit and
//! its folds run side by side in the lanes of one SIMD vector.

mod binning;
mod block;
mod design;
mod exact;
mod group;
mod likelihood;
mod path;
mod problem;
mod quadratic;
mod sampled;
mod sketch;
mod solver;
mod sweep;
mod terms;

pub use binning::{BinnedColumn, bin_numbers, bin_similarities};
pub use design::Design;
pub use group::Group;
pub use likelihood::Target;
pub use path::{PathFit, PathSettings, Penalties, fit_path};
pub use terms::{DesignBuilder, Smoothing};
