//! How an expression finds its model.
//!
//! Polars copies a plugin's arguments for every call, so they hold only a key. The registry holds
//! models weakly, and the expression carries the `Handle` that owns one.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use lexigam_core::Result;
use lexigam_core::parallel::Monitor;
use lexigam_core::text::Text;
use polars_core::prelude::*;
use pyo3::prelude::*;

use crate::errors::invalid;

/// Gives one result for each text.
pub trait TextFunction: Send + Sync {
    fn dtype(&self) -> DataType;
    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series>;
}

fn registry() -> MutexGuard<'static, BTreeMap<u64, Weak<dyn TextFunction>>> {
    static REGISTRY: Mutex<BTreeMap<u64, Weak<dyn TextFunction>>> = Mutex::new(BTreeMap::new());
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn find(key: u64) -> Result<Arc<dyn TextFunction>> {
    registry().get(&key).and_then(Weak::upgrade).ok_or_else(|| {
        invalid("this query's model is not in this process; send the model itself, and build the expression here")
    })
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct Handle {
    #[pyo3(get)]
    key: u64,
    _function: Arc<dyn TextFunction>,
}

impl Handle {
    pub fn new(function: Arc<dyn TextFunction>) -> Self {
        // Random, so that a plan from another process cannot meet the wrong model.
        let key = RandomState::new().hash_one(std::process::id());
        registry().insert(key, Arc::downgrade(&function));
        Self { key, _function: function }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        registry().remove(&self.key);
    }
}
