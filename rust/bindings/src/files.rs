//! Model files: a header and named arrays from Python, with word vectors beside them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use lexigam_core::model_file::{Element, ModelWriter, TensorFile};
use lexigam_core::parallel::Monitor;
use lexigam_core::vectors::WordVectors;
use lexigam_core::{Error, memory};
use numpy::{IntoPyArray, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{OrRaise, from_json};
use crate::vectors::Vectors;
use crate::waiting::wait_for;

/// What Python hands over for saving.
#[derive(FromPyObject)]
pub struct Contents<'py> {
    header: String,
    arrays: BTreeMap<String, Array<'py>>,
    vectors: Option<PyRef<'py, Vectors>>,
}

#[derive(FromPyObject)]
enum Array<'py> {
    Doubles(PyReadonlyArrayDyn<'py, f64>),
    Singles(PyReadonlyArrayDyn<'py, f32>),
    Keys(PyReadonlyArrayDyn<'py, u32>),
}

impl Contents<'_> {
    fn writer(&self) -> PyResult<ModelWriter<'_>> {
        let mut writer = ModelWriter::default();
        writer.header = from_json(&self.header).or_raise()?;
        for (name, array) in &self.arrays {
            match array {
                Array::Doubles(array) => writer.add(name, array.shape(), array.as_slice()?),
                Array::Singles(array) => writer.add(name, array.shape(), array.as_slice()?),
                Array::Keys(array) => writer.add(name, array.shape(), array.as_slice()?),
            }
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
    wait_for(py, None, |monitor| {
        let file = File::create(&path).map_err(Error::io(&path))?;
        writer.write(BufWriter::new(Stoppable(file, monitor))).map_err(Error::io(&path))
    })
}

/// A file that takes a large write in parts, and fails once it is told to stop.
struct Stoppable<'a>(File, &'a Monitor);

impl Write for Stoppable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.write(&bytes[..bytes.len().min(8 << 20)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[pyfunction]
pub fn model_bytes<'py>(py: Python<'py>, contents: Contents) -> PyResult<Bound<'py, PyBytes>> {
    let (writer, mut bytes) = (contents.writer()?, Vec::new());
    // Once here, and once as a Python object.
    memory::claim::<u8>(2, writer.data_len()).or_raise()?;
    writer.write(&mut bytes)?;
    Ok(PyBytes::new(py, &bytes))
}

#[pyclass(frozen, module = "lexigam._native")]
pub struct ModelFile(TensorFile);

impl ModelFile {
    fn verified(py: Python, file: lexigam_core::Result<TensorFile>) -> PyResult<Self> {
        let file = file.or_raise()?;
        wait_for(py, None, |monitor| file.verify(monitor))?;
        Ok(Self(file))
    }

    fn read<'py, T: Element + numpy::Element>(
        &self,
        py: Python<'py>,
        name: &str,
    ) -> PyResult<Bound<'py, PyArrayDyn<T>>> {
        let shape = self.0.info(name).or_raise()?.shape.clone();
        if shape.len() > 2 {
            return Err(self.0.error(format!("damaged ({name:?} has the wrong shape)"))).or_raise();
        }
        let values = wait_for(py, None, |monitor| self.0.values(name, monitor))?;
        values.into_pyarray(py).reshape(shape)
    }
}

#[pymethods]
impl ModelFile {
    #[new]
    fn open(py: Python, path: PathBuf, memory_map: bool) -> PyResult<Self> {
        let open = if memory_map { TensorFile::map } else { TensorFile::open };
        Self::verified(py, open(&path))
    }

    #[staticmethod]
    fn is_start_of_one(start: &[u8]) -> bool {
        TensorFile::is_start_of_one(start)
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<Self> {
        Self::verified(py, TensorFile::from_bytes("a pickled model", bytes))
    }

    fn header(&self) -> PyResult<String> {
        Ok(serde_json::Value::from(self.0.header().or_raise()?).to_string())
    }

    fn array<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
        self.read(py, name)
    }

    fn singles<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyArrayDyn<f32>>> {
        self.read(py, name)
    }

    fn keys<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyArrayDyn<u32>>> {
        self.read(py, name)
    }

    fn vectors(&self, py: Python) -> PyResult<Option<Vectors>> {
        Ok(wait_for(py, None, |monitor| WordVectors::read_from(&self.0, monitor))?
            .map(Vectors::from))
    }
}
