//! Words' shares of a text score, and the effects of deleting them.

use lexigam_core::attribution::{self, Cosines, Items, Scorer, Table};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::lexicon::{Lexicon, MarkedCorpus, row_numbers};
use crate::errors::OrRaise;
use crate::vectors::{Matrix, Vector, to_matrix};
use crate::waiting::{wait_for, wait_for_rows};

/// The fields of `attribution::Shares`.
type Shares<'py> = (Vector<'py, u32>, Vector<'py, u32>, Vector<'py, u32>, Matrix<'py, f64>);

#[pyfunction]
pub fn word_shares<'py>(
    corpus: &MarkedCorpus,
    cosines: PyReadonlyArray2<'py, f32>,
    effects: PyReadonlyArray2<f64>,
    owners: Vec<usize>,
    lexicon: Option<&Lexicon>,
    width: usize,
) -> PyResult<Shares<'py>> {
    let (py, corpus, curves) = (cosines.py(), &*corpus.0, (effects.as_slice()?, &owners[..]));
    let cosines = Cosines::new(corpus, cosines.as_slice()?, owners.len()).or_raise()?;
    let shares = wait_for_rows(py, corpus.len(), |monitor| {
        attribution::word_shares(corpus, cosines, curves, lexicon.map(|it| &it.0), width, monitor)
    })?;
    let values = to_matrix(py, shares.values, shares.tokens.len(), width)?;
    let [lengths, tokens, counts] =
        [shares.lengths, shares.tokens, shares.counts].map(|it| it.into_pyarray(py));
    Ok((lengths, tokens, counts, values))
}

#[derive(FromPyObject)]
struct TableIn<'py>(f32, f32, PyReadonlyArray1<'py, f32>);

impl TableIn<'_> {
    fn table(&self) -> Table {
        Table { low: self.0, high: self.1, values: self.2.as_array().to_vec() }
    }
}

/// See `attribution::Scorer`.
#[derive(FromPyObject)]
pub struct ScorerIn<'py> {
    lexicon: Option<PyRef<'py, Lexicon>>,
    cosines: PyReadonlyArray2<'py, f32>,
    curves: Vec<Vec<(usize, TableIn<'py>)>>,
    calibration: Option<TableIn<'py>>,
    scores: PyReadonlyArray2<'py, f32>,
    empty_scores: Option<Vec<f32>>,
}

/// Each listed word or phrase's tokens, how many of `rows` hold it, and its effect in each model.
#[pyfunction]
pub fn deletion_effects<'py>(
    corpus: &MarkedCorpus,
    rows: PyReadonlyArray1<'py, i64>,
    sample: PyReadonlyArray1<i64>,
    is_listable: Vec<bool>,
    least: u32,
    most: usize,
    scorer: ScorerIn,
) -> PyResult<(Matrix<'py, u32>, Vector<'py, u32>, Matrix<'py, f32>)> {
    let (py, corpus, width) = (rows.py(), &*corpus.0, scorer.scores.shape()[1]);
    let (rows, sample) = (row_numbers(&rows, corpus.len())?, row_numbers(&sample, corpus.len())?);
    let tables =
        |own: &Vec<(usize, TableIn)>| own.iter().map(|(model, it)| (*model, it.table())).collect();
    let scorer = Scorer {
        lexicon: scorer.lexicon.as_ref().map(|it| &it.0),
        cosines: Cosines::new(corpus, scorer.cosines.as_slice()?, scorer.cosines.shape()[1])
            .or_raise()?,
        curves: scorer.curves.iter().map(tables).collect(),
        calibration: scorer.calibration.as_ref().map(TableIn::table),
        scores: scorer.scores.as_slice()?,
        empty_scores: scorer.empty_scores.as_deref(),
        width,
    };
    let (tokens, counts, effects) = wait_for(py, None, |monitor| {
        let items = Items::new(corpus, &sample, &is_listable, least, most);
        let effects = attribution::deletion_effects(corpus, &sample, &items, &scorer, monitor)?;
        Ok((items.tokens.concat(), items.counts(corpus, &rows, &sample), effects))
    })?;
    let len = counts.len();
    Ok((
        to_matrix(py, tokens, len, 2)?,
        counts.into_pyarray(py),
        to_matrix(py, effects, len, width)?,
    ))
}
