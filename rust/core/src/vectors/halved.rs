//! A table that takes half the room in a model file.

use super::WordVectors;
use super::subwords::Subwords;
use super::table::Table;
use crate::model_file::halves;
use crate::{Error, Result, memory, parallel};

impl WordVectors {
    /// A copy rounded to bfloat16, which moves a cosine by about 0.0001. `None` if the table is
    /// too small for its size to matter, or too large to copy.
    pub fn halved(&self) -> Result<Option<Self>> {
        const FEWEST_VALUES: usize = 1 << 20;
        let (table, singles) = (&*self.table, self.table.values());
        if !(FEWEST_VALUES..=halves::MOST_VALUES).contains(&singles.len()) {
            return Ok(None);
        }
        let mut values = memory::zeroed::<f32>(singles.len(), 1)?;
        let jobs = values.chunks_mut(FEWEST_VALUES).zip(singles.chunks(FEWEST_VALUES));
        parallel::map(jobs, |(out, singles)| {
            out.iter_mut().zip(singles).for_each(|(out, &value)| *out = halves::round(value))
        });
        let mut subwords = None;
        if let Some(original) = &table.subwords {
            let copy = Subwords::new(original.definition.clone()).map_err(Error::Invalid)?;
            subwords.insert(copy).rows = original.rows.clone();
        }
        let (words, dim, spelling) = (table.words.clone(), table.dim, table.spelling.clone());
        let values = Box::new(values);
        let mut halved = Self::from_table(Table { words, dim, values, subwords, spelling });
        halved.weighting = self.weighting.clone();
        Ok(Some(halved.with_tokenizer(self.tokenizer().clone())))
    }
}
