//! The input embedding table of a transformer, read from its safetensors weights.

use std::path::Path;

use half::{bf16, f16};
use safetensors::Dtype;

use crate::limits::check_dim;
use crate::model_file::TensorFile;
use crate::text::Vocabulary;
use crate::vectors::WordVectors;
use crate::vectors::subwords::Subwords;
use crate::vectors::table::{Table, all_finite};
use crate::{Error, Result, memory, parallel};

/// How the table's name ends in BERT, GPT-2, T5, Llama, ModernBERT and static models.
const TABLE_NAMES: [&str; 7] = [
    "word_embeddings.weight",
    "wte.weight",
    "shared.weight",
    "embed_tokens.weight",
    "tok_embeddings.weight",
    "embedding.weight",
    "embeddings",
];

/// Which of a model's tensors is its input table.
pub fn input_table_name(names: &[String]) -> Option<&String> {
    let has_ending = |name: &str, ending: &str| {
        name.strip_suffix(ending).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    TABLE_NAMES.iter().find_map(|ending| names.iter().find(|name| has_ending(name, ending)))
}

pub fn read_input_table(weights: &Path, tokenizer_json: &Path) -> Result<WordVectors> {
    let definition = std::fs::read_to_string(tokenizer_json).map_err(Error::io(tokenizer_json))?;
    let subwords = Subwords::new(definition)
        .map_err(|problem| Error::format(tokenizer_json.display(), problem))?;
    let file = TensorFile::open(weights)?;
    let names = file.names();
    let name = input_table_name(&names).ok_or_else(|| {
        file.error(format!("no tensor is named like an input table: {TABLE_NAMES:?}"))
    })?;
    let info = file.info(name)?;
    let pieces = subwords.piece_ids();
    let dim = match info.shape[..] {
        [rows, dim] if rows >= pieces => dim,
        _ => {
            return Err(file.error(format!(
                "{name} has shape {:?}, but the tokenizer has {pieces} pieces",
                info.shape
            )));
        }
    };
    check_dim(dim).map_err(|problem| file.error(problem))?;
    let convert: fn(&[u8], &mut [f32]) = match info.dtype {
        Dtype::F32 => |bytes, row| convert_values(bytes, row, f32::from_le_bytes),
        Dtype::F16 => {
            |bytes, row| convert_values(bytes, row, |value| f16::from_le_bytes(value).to_f32())
        }
        Dtype::BF16 => {
            |bytes, row| convert_values(bytes, row, |value| bf16::from_le_bytes(value).to_f32())
        }
        other => return Err(file.error(format!("{name} holds {other:?} values, not floats"))),
    };

    let row_bytes = dim * info.dtype.bitsize() / 8;
    let fill = |pieces: &[usize], rows: &mut [f32]| {
        let (mut bytes, mut rest) = (Vec::new(), rows);
        for run in pieces.chunk_by(|piece, next| piece + 1 == *next) {
            bytes.resize(run.len() * row_bytes, 0);
            file.read_into(info, run[0] * row_bytes, &mut bytes)?;
            convert(&bytes, rest.split_off_mut(..run.len() * dim).expect("a row for each piece"));
        }
        Ok(())
    };
    subword_table(subwords, dim, fill, || {
        file.error(format!("{name} has a value that is not finite"))
    })
}

/// An open table from the content of a `tokenizer.json` and a row of `dim` for each of its pieces.
pub fn from_pieces(definition: String, values: &[f32], dim: usize) -> Result<WordVectors> {
    let subwords = Subwords::new(definition).map_err(Error::Invalid)?;
    check_dim(dim).map_err(Error::Invalid)?;
    if values.len() < subwords.piece_ids() * dim {
        return Err(Error::Invalid("the tokenizer has more pieces than there are vectors".into()));
    }
    let fill = |pieces: &[usize], rows: &mut [f32]| {
        for (piece, row) in pieces.iter().zip(rows.chunks_mut(dim)) {
            row.copy_from_slice(&values[piece * dim..][..dim]);
        }
        Ok(())
    };
    subword_table(subwords, dim, fill, || Error::Invalid("a piece's vector is not finite".into()))
}

fn subword_table(
    mut subwords: Subwords,
    dim: usize,
    fill: impl Fn(&[usize], &mut [f32]) -> Result<()> + Sync,
    not_finite: impl FnOnce() -> Error,
) -> Result<WordVectors> {
    let pieces = subwords.piece_ids();
    let (words, order) = whole_words_first(&subwords, pieces);
    subwords.rows = vec![0; pieces];
    (0..).zip(&order).for_each(|(row, &piece)| subwords.rows[piece] = row);

    let mut values = memory::zeroed(pieces, dim)?;
    let finite =
        parallel::map(order.chunks(JOB).zip(values.chunks_mut(JOB * dim)), |(order, rows)| {
            fill(order, rows).map(|()| all_finite(rows))
        });
    if finite.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
        return Err(not_finite());
    }
    Ok(WordVectors::from_table(Table {
        words,
        dim,
        values: Box::new(values),
        subwords: Some(subwords),
        spelling: None,
    }))
}

const JOB: usize = 2048;

fn convert_values<const SIZE: usize>(
    bytes: &[u8],
    row: &mut [f32],
    convert: impl Fn([u8; SIZE]) -> f32,
) {
    row.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, bytes)| *value = convert(*bytes));
}

/// The pieces that are words on their own, and every piece id with those first.
fn whole_words_first(subwords: &Subwords, pieces: usize) -> (Vocabulary, Vec<usize>) {
    let find = |ids: std::ops::Range<usize>| {
        ids.map(|piece| subwords.whole_word(piece as u32)).collect::<Vec<_>>()
    };
    let found: Vec<_> =
        parallel::map(parallel::ranges(pieces, JOB), find).into_iter().flatten().collect();
    let mut words = Vocabulary::default();
    let (mut order, others): (Vec<_>, Vec<_>) = (0..pieces)
        .partition(|&piece| found[piece].as_ref().is_some_and(|word| words.insert(word)));
    order.extend(others);
    (words, order)
}
