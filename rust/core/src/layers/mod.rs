//! A transformer's hidden states, combined across layers and then across tokens; and the few steps
//! of a model that torch is slow at.

mod attention;
pub mod bytes;
mod pool;
mod states;

pub use attention::Attention;
pub use pool::{AcrossLayers, AcrossTokens, Pool, Pooled};
pub use states::States;
