//! Calibration on rows that a model has not been trained on.

use std::sync::Arc;

use crate::Result;
use crate::parallel::Monitor;
use crate::space::calibration::Case;
use crate::space::data::Dataset;
use crate::space::{Calibration, Ranker, Space};
use crate::text::Text;

/// Fewer held-out rows with a label say too little.
const FEWEST_ROWS: usize = 20;

/// The held-out rows that are worth scoring: more would hardly change two numbers.
fn enough_rows(data: &Dataset) -> usize {
    ((1 << 22) / data.label_count().max(1)).clamp(100, 3000)
}

/// A part of the training rows for a stand-in to learn, with others held out. The stand-in's
/// calibration serves for the model itself, which thus keeps every row.
pub fn for_stand_in(data: &Dataset, seed: u64) -> Option<Dataset> {
    /// The temperature hardly depends on the stand-in's size, except where data is scarce.
    const CHEAP_TOKENS: f32 = 120_000.0;
    let rows = data.training.rows.len();
    let share = (CHEAP_TOKENS / data.token_count() as f32).clamp(0.5, 0.8);
    let trained = ((share * rows as f32) as usize).min(100_000);
    let part = data.part(trained, enough_rows(data).min(rows - trained), seed);
    (!part.training.rows.is_empty() && can_calibrate(&part)).then_some(part)
}

pub fn can_calibrate(data: &Dataset) -> bool {
    let labelled = |&&row: &&u32| data.labels(row).next().is_some();
    scored_rows(data).filter(labelled).count() >= FEWEST_ROWS
}

fn scored_rows(data: &Dataset) -> impl Iterator<Item = &u32> + Clone {
    let held_out = &data.validation.rows;
    held_out.iter().step_by((held_out.len() / enough_rows(data)).max(1))
}

/// The calibration that suits a space on the held-out rows of its own data.
pub fn calibration(space: Space, data: &Dataset, monitor: &Monitor) -> Result<Calibration> {
    let space = Arc::new(space);
    let rows = scored_rows(data);
    let spelt =
        |&row| data.query(row).ids.iter().map(|&id| data.dictionary.read_word(id)).collect();
    let words: Vec<Vec<&str>> = rows.clone().map(spelt).collect();
    let texts: Vec<Text> = words.iter().map(|words| Text::Split(words)).collect();
    let scores = Ranker::of_labels(space.clone())?.all(&texts, false, monitor)?;
    let answers: Vec<Vec<u32>> = rows.clone().map(|&row| data.labels(row).collect()).collect();
    let cases: Vec<Case> = (rows.zip(scores.chunks(data.label_count())).zip(&answers))
        .map(|((&row, scores), answers)| Case { scores, answers, weight: data.weight(row) })
        .collect();
    Ok(space.calibration().fitted(space.settings.scale, &cases))
}
