//! The container of every saved model: one safetensors file, with JSON in its metadata.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Error, Result};

pub const FORMAT_VERSION: u64 = 1;
const METADATA_KEY: &str = "lexigam";

/// A number type that a model file can hold.
pub trait Element: Pod {
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($type:ty => $dtype:ident),*) => {
        $(impl Element for $type { const DTYPE: Dtype = Dtype::$dtype; })*
    };
}
elements!(u8 => U8, u32 => U32, u64 => U64, f32 => F32, f64 => F64);

type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// An opened safetensors file: one of ours, or a hub model's weights.
#[derive(Clone)]
pub struct TensorFile {
    name: String,
    bytes: Bytes,
    data_start: usize,
    metadata: Arc<Metadata>,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::io(path))?;
        if path.is_dir() {
            return Err(Error::io(path)(std::io::ErrorKind::IsADirectory.into()));
        }
        // SAFETY: the map is only read. We replace files by renaming, which leaves a mapped file
        // intact; the manual tells users not to overwrite one in place while it is loaded.
        let map = unsafe { memmap2::Mmap::map(&file) }.map_err(Error::io(path))?;
        Self::new(path.display().to_string(), Arc::new(map))
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        struct Words(Vec<u64>, usize);
        impl AsRef<[u8]> for Words {
            fn as_ref(&self) -> &[u8] {
                &bytemuck::cast_slice(&self.0)[..self.1]
            }
        }
        // Copied into words, so that every tensor is aligned as it is in a mapped file.
        Self::new(
            name.to_owned(),
            Arc::new(Words(bytemuck::pod_collect_to_vec(bytes), bytes.len())),
        )
    }

    fn new(name: String, bytes: Bytes) -> Result<Self> {
        let content = (*bytes).as_ref();
        if !Self::is_start_of_one(content) {
            return Err(Error::format(name, "not a model file (it has no safetensors header)"));
        }
        let (header_len, metadata) = SafeTensors::read_metadata(content)
            .map_err(|error| Error::format(&name, format!("damaged or cut off ({error})")))?;
        Ok(Self { name, bytes, data_start: 8 + header_len, metadata: Arc::new(metadata) })
    }

    /// A safetensors file starts with a 64-bit length and then JSON.
    pub fn is_start_of_one(start: &[u8]) -> bool {
        start.get(4..9) == Some(b"\0\0\0\0{")
    }

    pub fn error(&self, problem: impl ToString) -> Error {
        Error::format(&self.name, problem)
    }

    pub fn names(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    pub fn info(&self, name: &str) -> Result<&TensorInfo> {
        self.metadata.info(name).ok_or_else(|| self.error(format!("damaged (it lacks {name:?})")))
    }

    fn range(&self, info: &TensorInfo) -> Range<usize> {
        self.data_start + info.data_offsets.0..self.data_start + info.data_offsets.1
    }

    pub fn bytes(&self, info: &TensorInfo) -> &[u8] {
        &(*self.bytes).as_ref()[self.range(info)]
    }

    pub fn values<T: Element>(&self, name: &str) -> Result<&[T]> {
        let info = self.info(name)?;
        let values =
            bytemuck::try_cast_slice(self.bytes(info)).ok().filter(|_| info.dtype == T::DTYPE);
        values.ok_or_else(|| self.error(format!("damaged ({name:?} has the wrong type)")))
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        std::str::from_utf8(self.values(name)?)
            .map_err(|_| self.error(format!("damaged ({name:?} is not text)")))
    }

    /// Floats that stay in the file, and keep it open.
    pub fn mapped(&self, name: &str) -> Result<MappedFloats> {
        self.values::<f32>(name)?;
        Ok(MappedFloats { bytes: self.bytes.clone(), range: self.range(self.info(name)?) })
    }

    /// The JSON header of one of our files, if this release can read it.
    pub fn header(&self) -> Result<Map<String, Value>> {
        let json = self.metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let json = json.ok_or_else(|| self.error("a safetensors file, but not a lexigam model"))?;
        let header: Map<String, Value> =
            serde_json::from_str(json).map_err(|error| self.error(format!("damaged ({error})")))?;
        match header.get("format").and_then(Value::as_u64) {
            Some(FORMAT_VERSION) => Ok(header),
            Some(version) if version > FORMAT_VERSION => Err(self.error(format!(
                "saved in format {version}, and this release reads up to {FORMAT_VERSION}; upgrade lexigam"
            ))),
            _ => Err(self.error("damaged (it has no format version)")),
        }
    }

    /// One entry of the header.
    pub fn section<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let parsed = self.header()?.remove(key).map(serde_json::from_value).transpose();
        parsed.map_err(|error| self.error(format!("damaged ({key}: {error})")))
    }
}

pub struct MappedFloats {
    bytes: Bytes,
    range: Range<usize>,
}

impl AsRef<[f32]> for MappedFloats {
    fn as_ref(&self) -> &[f32] {
        bytemuck::cast_slice(&(*self.bytes).as_ref()[self.range.clone()])
    }
}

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
        let bytes = bytemuck::cast_slice(values).into();
        self.tensors.push(Tensor {
            name: name.to_owned(),
            dtype: T::DTYPE,
            shape: shape.to_vec(),
            bytes,
        });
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

    /// Streams the file out; the library's writers would copy the tensors or insist on a path.
    pub fn write(mut self, mut out: impl Write) -> std::io::Result<()> {
        // Widest first, which aligns every tensor.
        self.tensors.sort_by_key(|tensor| std::cmp::Reverse(tensor.dtype.bitsize()));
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
        out.write_all(&(json.len() as u64).to_le_bytes())?;
        out.write_all(&json)?;
        self.tensors.iter().try_for_each(|tensor| out.write_all(&tensor.bytes))?;
        out.flush()
    }
}
