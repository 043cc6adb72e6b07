//! The core's limits, for the checks that Python makes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lexigam_core::vectors::formats;
use lexigam_core::{limits, memory};
use pyo3::prelude::*;
use pyo3_polars::PySeries;

use crate::columns::{check_text_dtype, with_texts_from};
use crate::errors::OrRaise;
use crate::waiting::wait_for;

#[pyfunction]
pub fn stated_limits() -> BTreeMap<&'static str, u64> {
    BTreeMap::from([
        ("text_bytes", limits::TEXT_BYTES as u64),
        ("trained_dim", limits::TRAINED_DIM as u64),
        ("ngram_order", limits::NGRAM_ORDER as u64),
        ("hash_buckets", limits::HASH_BUCKETS),
        ("trained_buckets", limits::TRAINED_BUCKETS as u64),
    ])
}

/// Refuses a result of this many bytes a row, if it would not fit in memory.
#[pyfunction]
pub fn claim_memory(rows: usize, row_bytes: usize) -> PyResult<()> {
    memory::claim::<u8>(rows, row_bytes).or_raise()
}

#[pyfunction]
pub fn release_memory(py: Python) {
    py.detach(memory::release)
}

/// Names a text that is too long by its row in the whole table, of which `column` may be a batch.
#[pyfunction]
pub fn check_text_lengths(column: PySeries, first_row: usize) -> PyResult<()> {
    let column = column.0;
    // Other types are for the column's reader to accept or refuse.
    if check_text_dtype(column.name(), column.dtype()).is_err() {
        return Ok(());
    }
    with_texts_from(&column, first_row, |_| Ok(())).or_raise()
}

#[pyfunction]
pub fn check_unpacked_size(py: Python, path: PathBuf) -> PyResult<()> {
    wait_for(py, None, |monitor| formats::check_unpacked_size(&path, monitor))
}
