//! The core's errors as the exceptions of `lexigam.errors`.

use std::io::ErrorKind;

use lexigam_core::Error;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

pyo3::import_exception!(lexigam.errors, FileError);
pyo3::import_exception!(lexigam.errors, FormatError);
pyo3::import_exception!(lexigam.errors, InputError);
pyo3::import_exception!(lexigam.errors, MissingFileError);
pyo3::import_exception!(lexigam.errors, TooLargeError);
pyo3::import_exception!(lexigam.errors, UnknownWordError);

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let message = error.to_string();
            match error {
                Error::Invalid(_) => InputError::new_err(message),
                Error::Format { .. } => FormatError::new_err(message),
                Error::Io { source, .. } if source.kind() == ErrorKind::NotFound => {
                    MissingFileError::new_err(message)
                }
                Error::Io { .. } => FileError::new_err(message),
                Error::UnknownWords(_) => UnknownWordError::new_err(message),
                Error::TooLarge { .. } | Error::OutOfMemory { .. } => {
                    TooLargeError::new_err(message)
                }
                Error::Interrupted => PyKeyboardInterrupt::new_err(message),
            }
        })
    }
}

pub fn invalid(problem: impl ToString) -> Error {
    Error::Invalid(problem.to_string())
}

/// Settings cross from Python as JSON.
pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json).map_err(invalid)
}

/// The variant of an enum that a string names.
pub fn from_name<T: DeserializeOwned>(argument: &str, name: &str) -> PyResult<T> {
    serde_json::from_value(name.into())
        .map_err(|error| invalid(format!("{argument}: {error}")))
        .or_raise()
}
