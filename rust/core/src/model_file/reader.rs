use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::content::Content;
use super::{Element, FORMAT_VERSION, METADATA_KEY, halves};
use crate::parallel::{self, Monitor};
use crate::{Error, Result, memory};

/// An opened safetensors file: one of ours, or a hub model's weights. Tensors are read on demand.
pub struct TensorFile {
    pub(super) name: String,
    pub(super) content: Content,
    data_start: usize,
    metadata: Metadata,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(path.display().to_string(), Content::open(path, false).map_err(Error::io(path))?)
    }

    /// The file must not be written into for as long as anything read from it lives.
    pub fn map(path: &Path) -> Result<Self> {
        Self::new(path.display().to_string(), Content::open(path, true).map_err(Error::io(path))?)
    }

    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        let mut copy = memory::zeroed(bytes.len(), 1)?;
        copy.copy_from_slice(bytes);
        Self::new(name.to_owned(), Content::Bytes(copy))
    }

    fn new(name: String, content: Content) -> Result<Self> {
        let read = |start, len| {
            let mut bytes = memory::zeroed(len, 1)?;
            content.read(start, &mut bytes).map_err(Error::io(name.as_ref())).map(|()| bytes)
        };
        let damaged = |cause: &str| Error::format(&name, format!("damaged or cut off ({cause})"));
        let start = read(0, content.len().min(9))?;
        if !Self::is_start_of_one(&start) {
            return Err(Error::format(name, "not a model file (it has no safetensors header)"));
        }
        let json_len = bytemuck::pod_read_unaligned::<u64>(&start[..8]).to_le() as usize;
        let data_len = (content.len() - 8).checked_sub(json_len);
        let data_len = data_len.ok_or_else(|| damaged("its header is incomplete"))?;
        // This checks that the tensors lie end to end, and that each has the size of its shape.
        let metadata: Metadata = serde_json::from_slice(&read(8, json_len)?)
            .map_err(|error| damaged(&error.to_string()))?;
        if metadata.data_len() != data_len {
            return Err(damaged("it is not as long as its header says"));
        }
        Ok(Self { name, content, data_start: 8 + json_len, metadata })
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

    /// The entry of a tensor, which must hold values of `T`. Singles may be stored as halves.
    pub fn info_of<T: Element>(&self, name: &str) -> Result<&TensorInfo> {
        let info = Some(self.info(name)?).filter(|info| {
            info.dtype == T::DTYPE || (info.dtype, T::DTYPE) == (Dtype::BF16, Dtype::F32)
        });
        info.ok_or_else(|| self.error(format!("damaged ({name:?} has the wrong type)")))
    }

    fn range(&self, info: &TensorInfo) -> Range<usize> {
        self.data_start + info.data_offsets.0..self.data_start + info.data_offsets.1
    }

    /// Fills `out` with a tensor's bytes from the `first` on.
    pub fn read_into(&self, info: &TensorInfo, first: usize, out: &mut [u8]) -> Result<()> {
        let range = self.range(info);
        assert!(first + out.len() <= range.len(), "the part lies inside the tensor");
        self.content.read(range.start + first, out).map_err(Error::io(self.name.as_ref()))
    }

    /// Fills `out` with the values of a tensor of `T` from the `first` on.
    pub fn read_values<T: Element>(
        &self,
        info: &TensorInfo,
        first: usize,
        out: &mut [T],
    ) -> Result<()> {
        if info.dtype == T::DTYPE {
            return self.read_into(info, first * size_of::<T>(), bytemuck::cast_slice_mut(out));
        }
        let mut stored = vec![0u16; out.len()];
        self.read_into(info, first * size_of::<u16>(), bytemuck::cast_slice_mut(&mut stored))?;
        halves::widen(&stored, bytemuck::cast_slice_mut(out));
        Ok(())
    }

    pub fn values<T: Element>(&self, name: &str, monitor: &Monitor) -> Result<Vec<T>> {
        self.checked_values(name, monitor, |_| Ok(()))
    }

    /// Reads a tensor on every thread, and shows each part to `check` while it is in the cache.
    pub fn checked_values<T: Element>(
        &self,
        name: &str,
        monitor: &Monitor,
        check: impl Fn(&[T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        const JOB_BYTES: usize = 8 << 20;
        const PART_BYTES: usize = 512 << 10;
        let info = self.info_of::<T>(name)?;
        let mut values = memory::zeroed::<T>(info.shape.iter().product(), 1)?;
        let jobs = values.chunks_mut(JOB_BYTES / size_of::<T>()).enumerate();
        let done = parallel::try_map(jobs, monitor, |(job, values)| {
            let starts = (job * JOB_BYTES..).step_by(PART_BYTES);
            values.chunks_mut(PART_BYTES / size_of::<T>()).zip(starts).try_for_each(|(part, at)| {
                self.read_values(info, at / size_of::<T>(), part)?;
                check(part)
            })
        })?;
        done.into_iter().collect::<Result<()>>().map(|()| values)
    }

    pub fn text(&self, name: &str, monitor: &Monitor) -> Result<String> {
        String::from_utf8(self.values(name, monitor)?)
            .map_err(|_| self.error(format!("damaged ({name:?} is not text)")))
    }

    /// Floats that stay in the file, if it is mapped and they are aligned singles.
    pub fn mapped(&self, name: &str) -> Result<Option<MappedFloats>> {
        let info = self.info_of::<f32>(name)?;
        let range = self.range(info);
        let is_usable = info.dtype == Dtype::F32 && range.start.is_multiple_of(align_of::<f32>());
        Ok(match &self.content {
            Content::Mapped(bytes) if is_usable => {
                Some(MappedFloats { bytes: bytes.clone(), range })
            }
            _ => None,
        })
    }

    /// The JSON header of one of our files, if this release can read it.
    pub fn header(&self) -> Result<Map<String, Value>> {
        let json = self.metadata.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let json = json.ok_or_else(|| self.error("a safetensors file, but not a lexigam model"))?;
        let header: Map<String, Value> =
            serde_json::from_str(json).map_err(|error| self.error(format!("damaged ({error})")))?;
        match header.get("format").and_then(Value::as_u64) {
            Some(1..=FORMAT_VERSION) => Ok(header),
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
    bytes: Arc<Mmap>,
    range: Range<usize>,
}

impl AsRef<[f32]> for MappedFloats {
    fn as_ref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.bytes[self.range.clone()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model_file::ModelWriter;

    #[test]
    fn a_file_that_is_overwritten_between_two_reads_is_an_error() {
        let saved = |values: &[f32]| {
            let (mut writer, mut bytes) = (ModelWriter::default(), Vec::new());
            writer.add("x", &[values.len()], values);
            writer.write(&mut bytes).unwrap();
            bytes
        };
        let (file, monitor) = (tempfile::NamedTempFile::new().unwrap(), Monitor::default());
        for other in [&[][..], &[3.0, 4.0]] {
            std::fs::write(&file, saved(&[1.0, 2.0])).unwrap();
            file.as_file().set_modified(std::time::UNIX_EPOCH).unwrap();
            let opened = TensorFile::open(file.path()).unwrap();
            assert_eq!(opened.values::<f32>("x", &monitor).unwrap(), [1.0, 2.0]);
            std::fs::write(&file, saved(other)).unwrap();
            let error = opened.values::<f32>("x", &monitor).unwrap_err();
            assert!(error.to_string().ends_with("it changed while it was being read"));
        }
    }
}
