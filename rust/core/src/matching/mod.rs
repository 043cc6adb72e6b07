//! Matching texts by their spelling: for each query, the rows with the most similar 3-grams.

mod distinct;
mod grams;
mod index;
mod lists;
mod meaning;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Mutex;

use self::distinct::Distinct;
use self::grams::{Grams, Reader};
use self::index::{Index, Searcher};
use self::lists::Lists;
use self::meaning::Meaning;
use crate::parallel::{self, Monitor};
use crate::text::Text;
use crate::vectors::WordVectors;
use crate::vectors::neighbours::{Found, Neighbour};
use crate::{Result, memory};

/// A column of texts, ready to be searched.
pub struct TextIndex {
    column: Distinct,
    grams: Grams,
    index: Index,
    meaning: Option<Meaning>,
}

impl TextIndex {
    /// With `vectors`, the best matches by spelling are ranked again with their embeddings.
    pub fn new(column: &[Text], vectors: Option<&WordVectors>, monitor: &Monitor) -> Result<Self> {
        let column = Distinct::new(column, monitor)?;
        let grams = Grams::new(&column, monitor)?;
        let parts = parallel::map(column.parts(8 * parallel::threads()), |part| {
            let (mut reader, mut vectors) = (Reader::default(), Lists::default());
            for id in part {
                monitor.check()?;
                vectors.push(grams.vector(column.text(id), &mut reader)?)?;
            }
            Ok(vectors)
        });
        let index = Index::new(grams.len(), parts.into_iter().collect::<Result<_>>()?, monitor)?;
        let meaning = vectors.map(|it| Meaning::new(it, &column.slice(0..column.len()), monitor));
        Ok(Self { meaning: meaning.transpose()?, column, grams, index })
    }

    /// For each query, its `k` best rows among those that share a gram and score at least `floor`.
    /// Without `queries`, for each row of the column among the others. A tie goes to a row that
    /// equals the query, and then to the earlier row.
    pub fn search(
        &self,
        queries: Option<&[Text]>,
        k: usize,
        floor: f32,
        monitor: &Monitor,
    ) -> Result<Found> {
        let given = queries.map(|it| Distinct::new(it, monitor)).transpose()?;
        let (queries, skips_own) = (given.as_ref().unwrap_or(&self.column), given.is_none());
        let k = k.min(self.column.ids.len());
        let job = Job { among: self, queries, k: k + usize::from(skips_own), floor, monitor };
        let parts = job.run()?;
        let best: Vec<&[Neighbour]> = parts.iter().flat_map(Lists::iter).collect();
        let len = queries.ids.iter().map(|&id| best[id as usize].len()).sum();
        // Twice, as the caller copies the result into arrays.
        memory::claim::<[Neighbour; 2]>(len, 1)?;
        let mut found = Found { neighbours: memory::with_capacity(len), ..Found::default() };
        for (row, &id) in queries.ids.iter().enumerate() {
            monitor.check()?;
            found.push(best[id as usize].iter().copied(), k, skips_own.then_some(row));
        }
        Ok(found)
    }
}

/// The search for the best rows of each distinct query.
struct Job<'a> {
    among: &'a TextIndex,
    queries: &'a Distinct,
    k: usize,
    floor: f32,
    monitor: &'a Monitor,
}

impl Job<'_> {
    /// A list for each query, in consecutive parts.
    fn run(&self) -> Result<Vec<Lists<Neighbour>>> {
        // A searcher's buffers are as long as the column, so it goes from one part to the next.
        let idle = Mutex::new(Vec::new());
        let idle = || idle.lock().expect("nothing panics under the lock");
        let share = self.queries.len().div_ceil(8 * parallel::threads()).min(1024);
        // Among few rows, a few queries are too quick to be worth a thread.
        let size = share.max((1 << 15) / (self.among.column.len() + 256));
        let parts = parallel::map(parallel::ranges(self.queries.len(), size), |part| {
            let spare = idle().pop();
            let mut searcher = spare.map_or_else(|| Searcher::new(&self.among.index), Ok)?;
            let found = self.run_part(part, &mut searcher);
            idle().push(searcher);
            found
        });
        parts.into_iter().collect()
    }

    fn run_part(&self, part: Range<usize>, searcher: &mut Searcher) -> Result<Lists<Neighbour>> {
        let Self { among: TextIndex { column, grams, meaning, .. }, k, floor, .. } = *self;
        let embed = |it: &Meaning| it.embed(&self.queries.slice(part.clone()), self.monitor);
        let embeddings = meaning.as_ref().map_or(Ok(Vec::new()), embed)?;
        let (count, least) = meaning.as_ref().map_or((k, floor), |_| Meaning::shortlist(k, floor));
        let (mut reader, mut texts, mut rows, mut found) =
            <(Reader, Vec<_>, Vec<_>, Lists<_>)>::default();
        for (at, query) in part.map(|id| self.queries.text(id)).enumerate() {
            self.monitor.check()?;
            let vector = grams.vector(query, &mut reader)?;
            let equal = column.texts.get(query).filter(|_| !vector.is_empty() && floor <= 1.0);
            rows.clear();
            self.add_rows(equal.map(|index| Neighbour { index, score: 1.0 }).as_slice(), &mut rows);
            if rows.len() < k {
                searcher.search(vector, count, least, &mut texts);
                if let Some(meaning) = meaning {
                    meaning.mix(&embeddings[at * meaning.dim()..][..meaning.dim()], &mut texts);
                }
                texts.retain(|it| it.score >= floor && Some(it.index) != equal);
                texts.sort_unstable();
                self.add_rows(&texts, &mut rows);
            }
            found.push(&rows)?;
        }
        Ok(found)
    }

    /// Fills `rows` up to `k` with the rows of these texts, which come best first.
    fn add_rows(&self, texts: &[Neighbour], rows: &mut Vec<Neighbour>) {
        for tied in texts.chunk_by(|a, b| a.score == b.score) {
            let before = rows.len();
            for text in tied {
                let places = self.among.column.rows.get(text.index as usize);
                let wanted = places.iter().take(self.k - before);
                rows.extend(wanted.map(|&index| Neighbour { index, ..*text }));
            }
            rows[before..].sort_unstable();
            rows.truncate(self.k);
        }
    }
}
