//! A column cut down to its distinct texts, so that copies cost no search.

use std::borrow::Cow;
use std::ops::Range;

use super::lists::Lists;
use crate::parallel::Monitor;
use crate::text::{Text, Vocabulary, partition};
use crate::vectors::neighbours::check_count;
use crate::{Result, memory};

pub(super) struct Distinct {
    /// Numbered as they first appear. A null is the empty text.
    pub texts: Vocabulary,
    /// For each row, its text.
    pub ids: Vec<u32>,
    /// For each text, its rows.
    pub rows: Lists<u32>,
}

impl Distinct {
    pub fn new(column: &[Text], monitor: &Monitor) -> Result<Self> {
        check_count(column.len())?;
        memory::claim::<u8>(column.len(), Vocabulary::BYTES_PER_WORD)?;
        let (mut texts, mut ids) = (Vocabulary::with_capacity(column.len()), Vec::new());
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
            }
        }
        Ok(Self { rows: Lists::places(texts.len(), &ids, monitor)?, texts, ids })
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn text(&self, id: usize) -> &str {
        self.texts.word(id as u32)
    }

    pub fn some(&self, ids: Range<usize>) -> Vec<Text<'_>> {
        ids.map(|id| Text::Raw(self.text(id))).collect()
    }

    /// The texts' numbers in about `count` runs of equal size.
    pub fn parts(&self, count: usize) -> Vec<Range<usize>> {
        let (texts, mut end) = (self.some(0..self.len()), 0);
        let next_part = |part: &[Text]| {
            end += part.len();
            end - part.len()..end
        };
        partition(&texts, count).into_iter().map(next_part).collect()
    }
}
