//! Model files: a header and named arrays from Python, with word vectors beside them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use lexigam_core::Error;
use lexigam_core::model_file::{ModelWriter, TensorFile};
use lexigam_core::vectors::WordVectors;
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{OrRaise, from_json};
use crate::vectors::Vectors;

/// What Python hands over for saving.
#[derive(FromPyObject)]
pub struct Contents<'py> {
    header: String,
    arrays: BTreeMap<String, PyReadonlyArrayDyn<'py, f64>>,
    vectors: Option<PyRef<'py, Vectors>>,
}

impl Contents<'_> {
    fn writer(&self) -> PyResult<ModelWriter<'_>> {
        let mut writer = ModelWriter::default();
        writer.header = from_json(&self.header).or_raise()?;
        for (name, array) in &self.arrays {
            writer.add(name, array.shape(), array.as_slice()?);
        }
        if let Some(vectors) = &self.vectors {
            vectors.0.write_to(&mut writer);
        }
        Ok(writer)
    }
}

#[pyfunction]
pub fn write_model(py: Python, contents: Contents, path: PathBuf) -> PyResult<()> {
    let writer = contents.writer()?;
    py.detach(|| writer.write(BufWriter::new(File::create(&path)?)))
        .map_err(Error::io(&path))
        .or_raise()
}

#[pyfunction]
pub fn model_bytes<'py>(py: Python<'py>, contents: Contents) -> PyResult<Bound<'py, PyBytes>> {
    let mut bytes = Vec::new();
    contents.writer()?.write(&mut bytes)?;
    Ok(PyBytes::new(py, &bytes))
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct ModelFile(TensorFile);

#[pymethods]
impl ModelFile {
    #[new]
    fn open(path: PathBuf) -> PyResult<Self> {
        TensorFile::open(&path).map(Self).or_raise()
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        TensorFile::from_bytes("a pickled model", bytes).map(Self).or_raise()
    }

    fn header(&self) -> PyResult<String> {
        Ok(serde_json::Value::from(self.0.header().or_raise()?).to_string())
    }

    fn array<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        let shape = self.0.info(name).or_raise()?.shape.clone();
        PyArray1::from_slice(py, self.0.values(name).or_raise()?).reshape(shape)
    }

    fn vectors(&self, py: Python) -> PyResult<Option<Vectors>> {
        Ok(py.detach(|| WordVectors::read_from(&self.0)).or_raise()?.map(Vectors::from))
    }
}
