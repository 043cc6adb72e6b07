//! A transformer's hidden states, combined across layers and then across tokens.

mod pool;
mod states;

pub use pool::{AcrossLayers, AcrossTokens, Pool, Pooled};
pub use states::States;
