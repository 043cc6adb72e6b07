use std::collections::HashMap;
use std::io::Write;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde_json::{Map, Value};

use super::{Element, FORMAT_VERSION, METADATA_KEY, checksum, halves};
use crate::limits;

struct Tensor<'a> {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    bytes: std::borrow::Cow<'a, [u8]>,
}

/// The parts of a model, gathered for writing.
#[derive(Default)]
pub struct ModelWriter<'a> {
    pub header: Map<String, Value>,
    tensors: Vec<Tensor<'a>>,
}

impl<'a> ModelWriter<'a> {
    pub fn add<T: Element>(&mut self, name: &str, shape: &[usize], values: &'a [T]) {
        let is_single = T::DTYPE == Dtype::F32;
        let halved = is_single.then(|| halves::narrow(bytemuck::cast_slice(values))).flatten();
        let (dtype, bytes) = match halved {
            Some(bytes) => (Dtype::BF16, bytes.into()),
            None => (T::DTYPE, bytemuck::cast_slice(values).into()),
        };
        self.tensors.push(Tensor { name: name.to_owned(), dtype, shape: shape.to_vec(), bytes });
    }

    pub fn add_copy<T: Element>(&mut self, name: &str, values: &[T]) {
        let bytes = bytemuck::cast_slice(values).to_vec().into();
        self.tensors.push(Tensor {
            name: name.to_owned(),
            dtype: T::DTYPE,
            shape: vec![values.len()],
            bytes,
        });
    }

    /// The bytes of all tensors.
    pub fn data_len(&self) -> usize {
        self.tensors.iter().map(|tensor| tensor.bytes.len()).sum()
    }

    /// Streams the file out; the library's writers would copy the tensors or insist on a path.
    pub fn write(mut self, mut out: impl Write) -> std::io::Result<()> {
        // Widest first, which aligns every tensor.
        self.tensors.sort_by_key(|tensor| std::cmp::Reverse(tensor.dtype.bitsize()));
        self.add_copy(checksum::NAME, &[0u8; checksum::LEN]);
        self.header.insert("format".to_owned(), FORMAT_VERSION.into());
        let mut end = 0;
        let infos = self.tensors.iter().map(|tensor| {
            let data_offsets = (end, end + tensor.bytes.len());
            end = data_offsets.1;
            (
                tensor.name.clone(),
                TensorInfo { dtype: tensor.dtype, shape: tensor.shape.clone(), data_offsets },
            )
        });
        let entries =
            HashMap::from([(METADATA_KEY.to_owned(), Value::from(self.header).to_string())]);
        let metadata =
            Metadata::new(Some(entries), infos.collect()).map_err(std::io::Error::other)?;
        let mut json = serde_json::to_vec(&metadata)?;
        json.resize(json.len().next_multiple_of(8), b' ');
        if json.len() > limits::HEADER_BYTES {
            return Err(std::io::Error::other("its labels and settings exceed the limit of 4 GiB"));
        }
        self.tensors.pop();
        let (json_len, mut sum) = ((json.len() as u64).to_le_bytes(), crc32fast::Hasher::new());
        let parts =
            [&json_len[..], &json].into_iter().chain(self.tensors.iter().map(|it| &*it.bytes));
        for piece in parts.flat_map(|part| part.chunks(checksum::PIECE_BYTES)) {
            sum.update(piece);
            out.write_all(piece)?;
        }
        out.write_all(&sum.finalize().to_le_bytes())?;
        out.flush()
    }
}
