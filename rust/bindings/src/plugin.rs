//! The one Polars plugin function, and its twin for a Series in hand.

use lexigam_core::text::{Tokenizer, TokenizerSettings, ngrams::NgramHasher};
use polars_core::prelude::*;
use pyo3::prelude::*;
use pyo3_polars::PySeries;
use pyo3_polars::derive::polars_expr;
use serde::Deserialize;

use crate::columns::{check_text_dtype, with_texts};
use crate::errors::{OrRaise, from_json, invalid};
use crate::layers::Strings;
use crate::registry::{self, TextFunction};
use crate::text::{HashNgrams, Tokenize};
use crate::waiting::wait_for_texts;

/// Functions without a model are described in full, so that their plans run in any process.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Recipe {
    Tokenize(TokenizerSettings),
    HashNgrams { tokenizer: TokenizerSettings, n: usize, buckets: u64 },
    Strings(()),
    Model(u64),
}

fn prepare(recipe: &str) -> lexigam_core::Result<Arc<dyn TextFunction>> {
    Ok(match from_json(recipe)? {
        Recipe::Tokenize(settings) => Arc::new(Tokenize(Tokenizer::new(settings))),
        Recipe::HashNgrams { tokenizer, n, buckets } => {
            Arc::new(HashNgrams(Tokenizer::new(tokenizer), NgramHasher::new(n, buckets)?))
        }
        Recipe::Strings(()) => Arc::new(Strings),
        Recipe::Model(key) => registry::find(key)?,
    })
}

/// The inner error is a signal's.
fn run(recipe: &str, column: &Series) -> lexigam_core::Result<PyResult<Series>> {
    let function = prepare(recipe)?;
    with_texts(column, |texts| {
        match wait_for_texts(texts, |monitor| function.apply(texts, monitor)) {
            Ok(result) => Ok(Ok(result?.with_name(column.name().clone()))),
            Err(signal) => Ok(Err(signal)),
        }
    })
}

#[pyfunction]
pub fn apply(py: Python, recipe: &str, column: PySeries) -> PyResult<PySeries> {
    py.detach(|| run(recipe, &column.0)).or_raise()?.map(PySeries)
}

#[derive(Deserialize)]
struct Kwargs {
    recipe: String,
    /// The column's name, if the user gave it as a string.
    column: Option<String>,
}

fn polars_error(error: lexigam_core::Error) -> PolarsError {
    // The message travels as a C string.
    PolarsError::ComputeError(error.to_string().replace('\0', "\\0").into())
}

/// A named column comes as an optional selector and a placeholder, so that we see it go missing.
fn output_field(inputs: &[Field], kwargs: Kwargs) -> PolarsResult<Field> {
    let field = || match (inputs, kwargs.column) {
        ([_], Some(name)) => Err(invalid(format!(
            "there is no column {name:?}. A string is a column name; for a text, pass a list: [{name:?}]"
        ))),
        _ => {
            check_text_dtype(inputs[0].name(), inputs[0].dtype())?;
            Ok(Field::new(inputs[0].name().clone(), prepare(&kwargs.recipe)?.dtype()))
        }
    };
    field().map_err(polars_error)
}

#[polars_expr(output_type_func_with_kwargs=output_field)]
fn map_texts(inputs: &[Series], kwargs: Kwargs) -> PolarsResult<Series> {
    // Only a message can travel through Polars. Raising the exception again afterwards would cut
    // short whichever `finally` block ran first.
    let stopped = |signal| invalid(format!("stopped by {signal}").trim_end_matches(": "));
    run(&kwargs.recipe, &inputs[0]).and_then(|it| it.map_err(stopped)).map_err(polars_error)
}
