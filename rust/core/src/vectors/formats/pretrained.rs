//! The input embedding table of a transformer, read from its safetensors weights.

use std::path::Path;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;

use crate::limits::check_dim;
use crate::model_file::TensorFile;
use crate::text::Vocabulary;
use crate::vectors::WordVectors;
use crate::vectors::subwords::Subwords;
use crate::vectors::table::{Table, all_finite};
use crate::{Error, Result, memory, parallel};

/// How the table's name ends in BERT, GPT-2, T5, Llama, ModernBERT, Pythia and static models.
const TABLE_NAMES: [&str; 8] = [
    "word_embeddings.weight",
    "wte.weight",
    "shared.weight",
    "embed_tokens.weight",
    "tok_embeddings.weight",
    "embed_in.weight",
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
    // model2vec can share a row among pieces, and give each piece a weight.
    let of_pieces = |other: &str| {
        let is_there = name == "embeddings" && names.iter().any(|it| it == other);
        is_there.then(|| read_list(&file, other, pieces)).transpose()
    };
    let (mapping, scales) = (of_pieces("mapping")?, of_pieces("weights")?);
    let row_of = |piece: usize| mapping.as_ref().map_or(piece as f64, |rows| rows[piece]);
    let dim = match info.shape[..] {
        [rows, dim] if (0..pieces).all(|it| (0.0..rows as f64).contains(&row_of(it))) => dim,
        _ => {
            return Err(file.error(format!(
                "{name} has shape {:?}, which lacks a row for some of the tokenizer's {pieces} pieces",
                info.shape
            )));
        }
    };
    check_dim(dim).map_err(|problem| file.error(problem))?;

    let fill = |pieces: &[usize], rows: &mut [f32]| {
        let mut rest = &mut *rows;
        for run in pieces.chunk_by(|&piece, &next| row_of(piece) + 1.0 == row_of(next)) {
            let out = rest.split_off_mut(..run.len() * dim).expect("a row for each piece");
            read_numbers(&file, info, row_of(run[0]) as usize * dim, out, |it| it as f32)?;
        }
        if let Some(scales) = &scales {
            for (&piece, row) in pieces.iter().zip(rows.chunks_mut(dim)) {
                row.iter_mut().for_each(|value| *value *= scales[piece] as f32);
            }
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
    let (words, order) = whole_words_first(&subwords, pieces)?;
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

/// A tensor with a number for each piece.
fn read_list(file: &TensorFile, name: &str, pieces: usize) -> Result<Vec<f64>> {
    let (info, mut list) = (file.info(name)?, vec![0.0; pieces]);
    if info.shape.len() != 1 || info.shape[0] < pieces {
        return Err(file.error(format!("{name} lacks a number for each of the {pieces} pieces")));
    }
    read_numbers(file, info, 0, &mut list, |it| it).map(|()| list)
}

/// Fills `out` with a tensor's values from the `first` on.
fn read_numbers<T>(
    file: &TensorFile,
    info: &TensorInfo,
    first: usize,
    out: &mut [T],
    narrow: impl Fn(f64) -> T,
) -> Result<()> {
    let size = info.dtype.bitsize() / 8;
    let mut bytes = vec![0; out.len() * size];
    file.read_into(info, first * size, &mut bytes)?;
    macro_rules! convert {
        ($kind:ty, $widen:expr) => {
            for (out, bytes) in out.iter_mut().zip(bytes.as_chunks().0) {
                *out = narrow($widen(<$kind>::from_le_bytes(*bytes)));
            }
        };
    }
    match info.dtype {
        Dtype::F64 => convert!(f64, f64::from),
        Dtype::F32 => convert!(f32, f64::from),
        Dtype::F16 => convert!(f16, |it: f16| f64::from(it.to_f32())),
        Dtype::BF16 => convert!(bf16, |it: bf16| f64::from(it.to_f32())),
        Dtype::I8 => convert!(i8, f64::from),
        Dtype::I32 => convert!(i32, f64::from),
        Dtype::I64 => convert!(i64, |it| it as f64),
        other => return Err(file.error(format!("its {other:?} values cannot be read as vectors"))),
    }
    Ok(())
}

/// The pieces that are words on their own, and every piece id with those first.
fn whole_words_first(subwords: &Subwords, pieces: usize) -> Result<(Vocabulary, Vec<usize>)> {
    let find = |ids: std::ops::Range<usize>| {
        ids.map(|piece| subwords.whole_word(piece as u32)).collect::<Result<Vec<_>>>()
    };
    let found = parallel::map(parallel::ranges(pieces, JOB), find);
    let found = found.into_iter().collect::<Result<Vec<_>>>()?.concat();
    let mut words = Vocabulary::default();
    let (mut order, others): (Vec<_>, Vec<_>) = (0..pieces)
        .partition(|&piece| found[piece].as_ref().is_some_and(|word| words.insert(word)));
    order.extend(others);
    Ok((words, order))
}
