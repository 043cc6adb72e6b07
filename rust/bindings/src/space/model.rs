//! A trained space and its expressions.

use std::path::PathBuf;

use lexigam_core::Result;
use lexigam_core::parallel::Monitor;
use lexigam_core::space::{self as core, Side, original};
use lexigam_core::text::Text;
use lexigam_core::vectors::WordVectors;
use polars_core::prelude::*;
use pyo3::prelude::*;

use crate::columns::{matrix, matrix_dtype};
use crate::errors::{OrRaise, from_json, from_name};
use crate::registry::{Handle, TextFunction};
use crate::vectors::{Matrix, Vectors, to_matrix};
use crate::waiting::wait_for;

#[pyclass(frozen, module = "lexigam._native")]
pub struct Space(pub Arc<core::Space>);

#[pymethods]
impl Space {
    /// `table` has the words, and every row of the space.
    #[new]
    fn new(table: &Vectors, labels: Vec<String>, settings: &str) -> PyResult<Self> {
        let settings = from_json(settings).or_raise()?;
        let space = core::Space::new(table.0.clone(), labels.iter().collect(), settings);
        Ok(Self(Arc::new(space.or_raise()?)))
    }

    /// The first `word_count` of `rows` are words, and the others are those of `labels`.
    #[staticmethod]
    fn from_rows(
        rows: &Vectors,
        word_count: usize,
        labels: Vec<String>,
        settings: &str,
    ) -> PyResult<Self> {
        let (rows, words) = (&rows.0, rows.0.words().iter().take(word_count).collect());
        let table = WordVectors::with_extra_rows(words, rows.matrix().to_vec(), rows.dim());
        Self::new(&table.with_tokenizer(rows.tokenizer().clone()).into(), labels, settings)
    }

    /// The same rows, shared.
    fn with_settings(&self, settings: &str) -> PyResult<Self> {
        Self::new(&self.table(), self.0.labels().iter().map(Into::into).collect(), settings)
    }

    fn table(&self) -> Vectors {
        Vectors(self.0.table().clone())
    }

    fn word_vectors(&self, py: Python) -> PyResult<Vectors> {
        py.detach(|| self.0.word_vectors()).map(Vectors::from).or_raise()
    }

    /// As JSON.
    fn calibration(&self) -> String {
        serde_json::json!(self.0.calibration()).to_string()
    }

    fn labels(&self) -> Vec<&str> {
        self.0.labels().iter().collect()
    }

    fn label_matrix<'py>(&self, py: Python<'py>, side: &str) -> PyResult<Matrix<'py, f32>> {
        let values = self.0.label_rows(from_name("side", side)?).to_vec();
        to_matrix(py, values, self.0.labels().len(), self.0.dim())
    }

    fn embedding(&self, side: &str) -> PyResult<Handle> {
        Ok(Handle::new(Arc::new(Embedding(self.0.clone(), from_name("side", side)?))))
    }

    fn ngram_embedding(&self) -> Handle {
        Handle::new(Arc::new(NgramEmbedding(self.0.clone())))
    }
}

struct Embedding(Arc<core::Space>, Side);

impl TextFunction for Embedding {
    fn dtype(&self) -> DataType {
        matrix_dtype(self.0.dim())
    }

    fn apply(&self, texts: &[Text], monitor: &Monitor) -> Result<Series> {
        Ok(matrix(self.0.embed(texts, self.1, monitor)?, self.0.dim(), texts))
    }
}

struct NgramEmbedding(Arc<core::Space>);

impl TextFunction for NgramEmbedding {
    fn dtype(&self) -> DataType {
        matrix_dtype(self.0.dim())
    }

    fn apply(&self, terms: &[Text], _: &Monitor) -> Result<Series> {
        let (dim, mut found) = (self.0.dim(), terms.to_vec());
        let mut values = lexigam_core::memory::zeroed(terms.len(), dim)?;
        for ((row, out), term) in
            self.0.ngram_rows(terms)?.iter().zip(values.chunks_mut(dim)).zip(&mut found)
        {
            match row {
                Some(row) => out.copy_from_slice(row),
                None => *term = Text::Null,
            }
        }
        Ok(matrix(values, dim, &found))
    }
}

/// The header of a binary model of the original, as JSON, and its words with every row.
#[pyfunction]
pub fn read_starspace(py: Python, path: PathBuf) -> PyResult<(String, Vectors)> {
    let (header, table) = wait_for(py, None, |monitor| original::read(&path, monitor))?;
    Ok((serde_json::json!(header).to_string(), table.into()))
}
