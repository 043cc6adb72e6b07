//! From format 2 on, a file's last tensor is the CRC-32 of every byte before it.

use crc32fast::Hasher;

use super::TensorFile;
use crate::parallel::{self, Monitor};
use crate::{Error, Result};

pub(super) const NAME: &str = "checksum";
pub(super) const LEN: usize = size_of::<u32>();
/// Summed while it is in the cache.
pub(super) const PIECE_BYTES: usize = 512 << 10;

impl TensorFile {
    /// Refuses one of our files if any bit has changed since it was saved.
    pub fn verify(&self, monitor: &Monitor) -> Result<()> {
        const JOB_BYTES: usize = 16 * PIECE_BYTES;
        if self.header()?["format"] == 1 && self.info(NAME).is_err() {
            return Ok(());
        }
        let read = |start, out: &mut [u8]| {
            self.content.read(start, out).map_err(Error::io(self.name.as_ref()))
        };
        let (end, mut stored) = (self.content.len() - LEN, [0; LEN]);
        read(end, &mut stored)?;
        let parts = parallel::try_map(parallel::ranges(end, JOB_BYTES), monitor, |job| {
            let (mut sum, mut buffer) = (Hasher::new(), vec![0; PIECE_BYTES.min(job.len())]);
            for piece in parallel::ranges(job.len(), PIECE_BYTES) {
                read(job.start + piece.start, &mut buffer[..piece.len()])?;
                sum.update(&buffer[..piece.len()]);
            }
            Ok::<_, Error>(sum)
        })?;
        let mut sum = Hasher::new();
        for part in parts {
            sum.combine(&part?);
        }
        if sum.finalize().to_le_bytes() != stored {
            return Err(self.error("damaged (its checksum does not match its content)"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model_file::ModelWriter;

    #[test]
    fn every_flipped_bit_is_refused() {
        let (mut writer, mut bytes) = (ModelWriter::default(), Vec::new());
        writer.add("x", &[3], &[0.1f32, 0.2, 0.3]);
        writer.write(&mut bytes).unwrap();
        let opens = |bytes: &[u8]| {
            TensorFile::from_bytes("", bytes).and_then(|it| it.verify(&Monitor::default())).is_ok()
        };
        assert!(opens(&bytes));
        for bit in 0..8 * bytes.len() {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(!opens(&damaged), "bit {bit}");
        }
    }
}
