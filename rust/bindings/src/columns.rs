//! Polars columns in and out.

use lexigam_core::text::Text;
use lexigam_core::{Result, limits, memory};
use polars_arrow::array::{ArrayRef, FixedSizeListArray, ListArray, PrimitiveArray, Utf8ViewArray};
use polars_arrow::bitmap::Bitmap;
use polars_arrow::offset::OffsetsBuffer;
use polars_core::prelude::*;

use crate::errors::invalid;

fn holds_strings(dtype: &DataType) -> bool {
    matches!(
        dtype,
        DataType::String | DataType::Categorical(..) | DataType::Enum(..) | DataType::Null
    )
}

pub fn check_text_dtype(name: &str, dtype: &DataType) -> Result<()> {
    match dtype {
        DataType::List(inner) if holds_strings(inner) => Ok(()),
        _ if holds_strings(dtype) => Ok(()),
        _ => Err(invalid(format!(
            "column {name:?} has type {dtype:?}, but text must be String, Categorical, Enum or List(String)"
        ))),
    }
}

/// Lends the rows of a text column to `visit`.
pub fn with_texts<T>(column: &Series, visit: impl FnOnce(&[Text]) -> Result<T>) -> Result<T> {
    with_texts_from(column, 0, visit)
}

/// The same for part of a column, whose rows an error numbers from `first_row`.
pub fn with_texts_from<T>(
    column: &Series,
    first_row: usize,
    visit: impl FnOnce(&[Text]) -> Result<T>,
) -> Result<T> {
    check_text_dtype(column.name(), column.dtype())?;
    let visit = |texts: &[Text]| {
        limits::check_texts(texts, column.name(), first_row)?;
        visit(texts)
    };
    memory::claim::<Text>(column.len(), 1)?;
    let mut texts = memory::with_capacity(column.len());
    if !column.dtype().is_list() {
        let is_plain = column.dtype().is_string();
        let strings = if is_plain { Ok(column.clone()) } else { column.cast(&DataType::String) };
        let strings = strings.map_err(invalid)?;
        for chunk in strings.str().map_err(invalid)?.downcast_iter() {
            texts.extend(chunk.iter().map(|text| text.map_or(Text::Null, Text::Raw)));
        }
        return visit(&texts);
    }
    let lists = column.cast(&DataType::List(Box::new(DataType::String))).map_err(invalid)?;
    let chunks: Vec<&ListArray<i64>> = lists.list().map_err(invalid)?.downcast_iter().collect();
    let tokens: Vec<Vec<&str>> = chunks.iter().map(|chunk| tokens_of(chunk)).collect();
    for (chunk, tokens) in chunks.iter().zip(&tokens) {
        let first = *chunk.offsets().first() as usize;
        texts.extend(chunk.offsets().offset_and_length_iter().enumerate().map(
            |(row, (start, len))| {
                if chunk.validity().is_none_or(|valid| valid.get_bit(row)) {
                    Text::Split(&tokens[start - first..][..len])
                } else {
                    Text::Null
                }
            },
        ));
    }
    visit(&texts)
}

/// The strings that a chunk's lists span. A null becomes empty, which the tokenizer skips.
fn tokens_of(chunk: &ListArray<i64>) -> Vec<&str> {
    let values: &Utf8ViewArray = chunk.values().as_any().downcast_ref().expect("cast to strings");
    let span = *chunk.offsets().first() as usize..*chunk.offsets().last() as usize;
    span.map(|index| values.get(index).unwrap_or_default()).collect()
}

pub fn validity(texts: &[Text]) -> Option<Bitmap> {
    texts.iter().any(Text::is_null).then(|| texts.iter().map(|text| !text.is_null()).collect())
}

pub fn series(chunks: Vec<ArrayRef>, dtype: &DataType) -> Series {
    if chunks.is_empty() {
        return Series::new_empty(PlSmallStr::EMPTY, dtype);
    }
    // SAFETY: every caller builds its chunks with the Arrow type of the physical form of `dtype`.
    // The codes of a Categorical or an Enum are taken from a column of that very type.
    unsafe { Series::from_chunks_and_dtype_unchecked(PlSmallStr::EMPTY, chunks, dtype) }
}

pub fn matrix_dtype(width: usize) -> DataType {
    DataType::Array(Box::new(DataType::Float32), width)
}

/// A row of `values` for each text, and null for a null text.
pub fn matrix(mut values: Vec<f32>, width: usize, texts: &[Text]) -> Series {
    // Older Polars hands NumPy whatever lies under a null row.
    let rows = values.chunks_mut(width).zip(texts);
    rows.filter(|(_, text)| text.is_null()).for_each(|(row, _)| row.fill(f32::NAN));
    let dtype = matrix_dtype(width);
    let values = PrimitiveArray::from_vec(values).boxed();
    let rows = FixedSizeListArray::new(
        dtype.to_arrow(CompatLevel::newest()),
        texts.len(),
        values,
        validity(texts),
    );
    series(vec![rows.boxed()], &dtype)
}

/// Where lists of these lengths begin, and where the last one ends.
pub fn bounds(lengths: impl IntoIterator<Item = u32>) -> Vec<i64> {
    let mut end = 0;
    let next_end = |len| {
        end += i64::from(len);
        end
    };
    [0].into_iter().chain(lengths).map(next_end).collect()
}

/// A list for each text, between consecutive `bounds` of `values`, and null for a null text.
pub fn lists(values: ArrayRef, bounds: Vec<i64>, texts: &[Text]) -> ArrayRef {
    lists_where(values, bounds, validity(texts))
}

pub fn lists_where(values: ArrayRef, bounds: Vec<i64>, is_valid: Option<Bitmap>) -> ArrayRef {
    let dtype = ListArray::<i64>::default_datatype(values.dtype().clone());
    let offsets = OffsetsBuffer::try_from(bounds).expect("bounds rise from zero");
    ListArray::new(dtype, offsets, values, is_valid).boxed()
}
