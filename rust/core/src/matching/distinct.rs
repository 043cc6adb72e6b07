//! A column cut down to its distinct texts, so that copies cost no search.

use std::borrow::Cow;
use std::ops::Range;

use super::lists::Lists;
use crate::parallel::{self, Monitor};
use crate::text::{Text, Vocabulary};
use crate::vectors::neighbours::check_count;
use crate::{Result, memory};

pub(super) struct Distinct {
    /// Numbered as they first appear. A null is the empty text.
    pub texts: Vocabulary,
    /// For each row, its text.
    pub ids: Vec<u32>,
    /// For each text, its rows.
    pub rows: Lists<u32>,
    bytes: usize,
}

impl Distinct {
    pub fn new(column: &[Text], monitor: &Monitor) -> Result<Self> {
        check_count(column.len())?;
        memory::claim::<u8>(column.len(), Vocabulary::BYTES_PER_WORD)?;
        let (mut texts, mut ids) = (Vocabulary::with_capacity(column.len()), Vec::new());
        let mut bytes = 0;
        for &text in column {
            monitor.check()?;
            let text: Cow<str> = match text {
                Text::Null => "".into(),
                Text::Raw(text) => text.into(),
                Text::Split(words) => words.join(" ").into(),
            };
            let next = texts.len() as u32;
            ids.push(texts.intern(&*text));
            if ids.last() == Some(&next) {
                memory::claim::<u8>(text.len(), 1)?;
                bytes += text.len();
            }
        }
        Ok(Self { rows: Lists::places(texts.len(), &ids, monitor)?, texts, ids, bytes })
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn text(&self, id: usize) -> &str {
        self.texts.word(id as u32)
    }

    pub fn slice(&self, ids: Range<usize>) -> Vec<Text<'_>> {
        ids.map(|id| Text::Raw(self.text(id))).collect()
    }

    /// The texts' numbers in about `count` runs; fewer where threads would not pay.
    pub fn parts(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        const SMALLEST_PART: usize = 8 << 10;
        let count = count.min(self.bytes / SMALLEST_PART).max(1);
        parallel::ranges(self.len(), self.len().div_ceil(count))
    }
}
