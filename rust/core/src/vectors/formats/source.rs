//! The bytes of a vector file, unpacked if it is gzip or zip.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use crate::error::quoted_list;
use crate::limits::{self, LINE_BYTES};
use crate::parallel::Monitor;
use crate::{Error, Result};

pub(super) struct Source<'a> {
    name: String,
    reader: Box<dyn Read + Send + 'a>,
    /// Bytes read ahead and not yet consumed.
    ahead: Vec<u8>,
    pub is_packed: bool,
    /// The size of the file on disk, or of the zip member.
    pub size_hint: usize,
    /// How many more bytes it may give. A pipe has no size, and so no bound.
    allowance: u64,
}

/// Refuses a gzip or zip file that unpacks to more than the limit, for another reader's sake.
pub fn check_unpacked_size(path: &Path, monitor: &Monitor) -> Result<()> {
    open(path, None, |source| {
        let (mut block, mut lines) = (Vec::new(), 0);
        while source
            .append(&mut block, 1 << 20)
            .map_err(|it| source.unreadable(it, &block, lines))?
        {
            monitor.check()?;
            lines += memchr::memchr_iter(b'\n', &block).count();
            block.clear();
        }
        Ok(())
    })
}

fn past_the_limit() -> String {
    format!(
        "it unpacks to over {} MiB and over {} times its size, which is the limit; if it is \
         genuine, unpack it first",
        limits::UNPACKED_BYTES >> 20,
        limits::UNPACKED_RATIO
    )
}

pub(super) fn open<T>(
    path: &Path,
    member: Option<&str>,
    read: impl FnOnce(&mut Source) -> Result<T>,
) -> Result<T> {
    let file = File::open(path).map_err(Error::io(path))?;
    let facts = file.metadata().map_err(Error::io(path))?;
    let size_hint = facts.len() as usize;
    let allowance = if facts.is_file() { limits::most_unpacked(facts.len()) } else { u64::MAX };
    let mut file = BufReader::with_capacity(1 << 16, file);
    let magic = file.fill_buf().map_err(Error::io(path))?;
    let (is_zip, is_gzip) = (magic.starts_with(b"PK\x03\x04"), magic.starts_with(b"\x1f\x8b"));
    let name = path.display().to_string();
    if is_zip {
        let damaged =
            |error| Error::format(&name, format!("a damaged or cut-off zip archive ({error})"));
        let mut archive = zip::ZipArchive::new(file).map_err(damaged)?;
        let member =
            choose_member(&archive, member).map_err(|problem| Error::format(&name, problem))?;
        let reader = archive.by_name(&member).map_err(damaged)?;
        let (name, size_hint) = (format!("{name} ({member})"), reader.size() as usize);
        if reader.size() > allowance {
            return Err(Error::format(name, past_the_limit()));
        }
        return read(&mut Source {
            name,
            reader: Box::new(reader),
            ahead: Vec::new(),
            is_packed: true,
            size_hint,
            allowance,
        });
    }
    if member.is_some() {
        return Err(Error::format(name, "member was given, but this is not a zip archive"));
    }
    let reader: Box<dyn Read + Send> =
        if is_gzip { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    read(&mut Source { name, reader, ahead: Vec::new(), is_packed: is_gzip, size_hint, allowance })
}

fn choose_member(
    archive: &zip::ZipArchive<impl Read + Seek>,
    asked: Option<&str>,
) -> std::result::Result<String, String> {
    // The macOS archiver adds hidden files of its own.
    let is_content = |name: &String| {
        !name.ends_with('/') && !name.starts_with("__MACOSX/") && !name.ends_with(".DS_Store")
    };
    let members: Vec<String> =
        archive.file_names().flatten().map(String::from).filter(is_content).collect();
    match (asked, members.as_slice()) {
        (None, [only]) => Ok(only.clone()),
        (None, _) => Err(format!(
            "the archive has {} files; choose one with member: {}",
            members.len(),
            quoted_list(&members)
        )),
        (Some(asked), _) if members.iter().any(|member| member == asked) => Ok(asked.to_owned()),
        (Some(asked), _) => {
            Err(format!("the archive has no member {asked:?}, only {}", quoted_list(&members)))
        }
    }
}

impl Source<'_> {
    pub fn error(&self, problem: impl ToString) -> Error {
        Error::format(&self.name, problem)
    }

    pub fn error_at(&self, unit: &str, number: usize, problem: impl ToString) -> Error {
        Error::format(format!("{}, {unit} {number}", self.name), problem)
    }

    /// The start of the content: two lines at least, unless they are too long.
    pub fn peek(&mut self) -> Result<&[u8]> {
        let mut ahead = Vec::new();
        self.append(&mut ahead, 1 << 16).map_err(|error| self.unreadable(error, &ahead, 0))?;
        if memchr::memchr_iter(b'\n', ahead.trim_ascii_start()).nth(1).is_none() {
            self.append(&mut ahead, LINE_BYTES)
                .map_err(|error| self.unreadable(error, &ahead, 0))?;
        }
        self.ahead = ahead;
        Ok(&self.ahead)
    }

    pub fn consume(&mut self, len: usize) {
        self.ahead.drain(..len);
    }

    /// Appends about `len` bytes to `block`, and says whether more may follow.
    pub fn append(&mut self, block: &mut Vec<u8>, len: usize) -> io::Result<bool> {
        block.append(&mut self.ahead);
        let start = block.len();
        block.reserve(len);
        (&mut self.reader).take(len as u64).read_to_end(block)?;
        let added = block.len() - start;
        self.allowance =
            self.allowance.checked_sub(added as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(added == len)
    }

    /// The most floats that the rest can hold, as each takes two bytes at least.
    pub fn most_values(&self) -> usize {
        if self.is_packed { self.allowance as usize / 2 } else { self.size_hint / 2 }
    }

    /// The error for a read that failed after `lines` lines and then the bytes of `block`.
    pub fn unreadable(&self, error: io::Error, block: &[u8], lines: usize) -> Error {
        if error.kind() == io::ErrorKind::FileTooLarge {
            return self.error(past_the_limit());
        }
        let line = lines + memchr::memchr_iter(b'\n', block).count() + 1;
        self.error_at("line", line, format!("damaged or cut off ({error})"))
    }
}
