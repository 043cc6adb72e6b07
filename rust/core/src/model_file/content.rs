//! Where the bytes of a model file come from.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use memmap2::Mmap;

pub(super) enum Content {
    /// Parts are copied out, so that nothing done to the file later can reach a model.
    File(File, Stamp),
    Mapped(Arc<Mmap>),
    Bytes(Vec<u8>),
}

/// What writing to a file changes.
#[derive(PartialEq)]
pub(super) struct Stamp(u64, Option<SystemTime>);

impl Stamp {
    fn of(file: &File) -> io::Result<Self> {
        let facts = file.metadata()?;
        if facts.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Ok(Self(facts.len(), facts.modified().ok()))
    }
}

impl Content {
    pub fn open(path: &Path, is_mapped: bool) -> io::Result<Self> {
        let file = File::open(path)?;
        let stamp = Stamp::of(&file)?;
        if !is_mapped {
            return Ok(Self::File(file, stamp));
        }
        // SAFETY: sound only while nobody writes into the file, which no program can ensure. A user
        // who asks for a map promises it, and our own saving renames a new file over the old.
        Ok(Self::Mapped(Arc::new(unsafe { Mmap::map(&file) }?)))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::File(_, Stamp(len, _)) => *len as usize,
            Self::Mapped(bytes) => bytes.len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }

    /// Fills `out` from `start` on, which must be within `len`.
    pub fn read(&self, start: usize, out: &mut [u8]) -> io::Result<()> {
        let bytes: &[u8] = match self {
            Self::File(file, stamp) => {
                let read = read_at(file, start as u64, out);
                // Parts of two models could otherwise pass for one.
                if Stamp::of(file)? != *stamp {
                    return Err(io::Error::other("it changed while it was being read"));
                }
                return read;
            }
            Self::Mapped(bytes) => bytes,
            Self::Bytes(bytes) => bytes,
        };
        out.copy_from_slice(&bytes[start..][..out.len()]);
        Ok(())
    }
}

#[cfg(unix)]
fn read_at(file: &File, start: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, start)
}

#[cfg(windows)]
fn read_at(file: &File, start: u64, out: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < out.len() {
        match std::os::windows::fs::FileExt::seek_read(file, &mut out[done..], start + done as u64)?
        {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => done += len,
        }
    }
    Ok(())
}
