//! A text's scores, divided exactly among its words.

use std::ops::Range;

use super::{Cosines, check};
use crate::lexicon::features::tokens;
use crate::lexicon::{Lexicon, Scoring};
use crate::parallel::{self, Monitor};
use crate::text::Corpus;
use crate::{Result, memory};

const TOKENS_PER_JOB: usize = 1 << 17;

/// Each text's distinct tokens, in order of appearance.
#[derive(Default)]
pub struct Shares {
    /// How many each text has.
    pub lengths: Vec<u32>,
    /// Twice the word's id, plus one if it is negated.
    pub tokens: Vec<u32>,
    /// How often the text has each.
    pub counts: Vec<u32>,
    /// A row of `width` for each.
    pub values: Vec<f64>,
}

/// `effects` has each curve's value at each of the cosines, and `owners` the score that each curve
/// adds to.
///
/// A curve is of the highest cosine, and is zero for no words. Its Shapley values then split each
/// step between one token's value and the next equally among the tokens that reach it. In the
/// lexicon a word keeps its own weight, with those of its Chinese characters, and gets half of
/// each pair's.
pub fn word_shares(
    corpus: &Corpus,
    cosines: Cosines,
    (effects, owners): (&[f64], &[usize]),
    lexicon: Option<&Lexicon>,
    width: usize,
    monitor: &Monitor,
) -> Result<Shares> {
    check(effects.len() == cosines.values.len() && owners.len() == cosines.columns)?;
    check(owners.iter().all(|&it| it < width) && lexicon.is_none_or(|it| it.width() == width))?;
    memory::claim::<f64>(corpus.token_count(), width + 1)?;
    let scoring = lexicon.map(|lexicon| Scoring::new(lexicon, corpus, monitor)).transpose()?;
    let rows_per_job = TOKENS_PER_JOB / (corpus.token_count() / corpus.len().max(1) + 1);
    let parts = parallel::try_map(parallel::ranges(corpus.len(), rows_per_job), monitor, |rows| {
        let mut part = Shares::of_lexicon(corpus, rows, scoring.as_ref(), width);
        part.add_curves(cosines, effects, owners, width);
        part
    })?;
    let mut whole = Shares::default();
    whole.values.reserve_exact(parts.iter().map(|part| part.values.len()).sum());
    for part in parts {
        whole.lengths.extend(part.lengths);
        whole.tokens.extend(part.tokens);
        whole.counts.extend(part.counts);
        whole.values.extend(part.values);
    }
    Ok(whole)
}

/// How far one curve has been shared out in one text, from its lowest cosine up.
#[derive(Clone, Copy, Default)]
struct Climb {
    /// The tokens that reach higher.
    reaching: f64,
    height: f64,
    /// What each of them has got so far.
    share: f64,
}

impl Shares {
    fn of_lexicon(
        corpus: &Corpus,
        rows: Range<usize>,
        scoring: Option<&Scoring>,
        width: usize,
    ) -> Self {
        let (mut part, mut reader) = (Self::default(), scoring.map(|it| (it, it.reader())));
        // One more than each token's latest entry.
        let mut ends = vec![0u32; 2 * corpus.words().len()];
        for row in rows {
            let first = part.tokens.len();
            for token in tokens(corpus, row) {
                if ends[token as usize] as usize <= first {
                    part.tokens.push(token);
                    part.counts.push(0);
                    ends[token as usize] = part.tokens.len() as u32;
                }
                part.counts[ends[token as usize] as usize - 1] += 1;
            }
            part.lengths.push((part.tokens.len() - first) as u32);
            part.values.resize(part.tokens.len() * width, 0.0);
            let Some((scoring, reader)) = &mut reader else { continue };
            reader.read(row);
            reader.for_each_share(row, |token, share| {
                let sums = &mut part.values[(ends[token as usize] as usize - 1) * width..];
                let terms = sums.iter_mut().zip(scoring.weights(share));
                terms.for_each(|(sum, weight)| *sum += f64::from(share.value * weight));
            });
        }
        part
    }

    /// Climbs each curve in all the texts at once, so that only their distinct words are sorted.
    fn add_curves(&mut self, cosines: Cosines, effects: &[f64], owners: &[usize], width: usize) {
        let texts = (0u32..)
            .zip(&self.lengths)
            .flat_map(|(text, &len)| std::iter::repeat_n(text, len as usize));
        let moving = (0u32..)
            .zip(texts)
            .filter(|&(entry, _)| !cosines.of(self.tokens[entry as usize]).is_empty());
        let mut entries: Vec<_> =
            moving.map(|(entry, text)| (self.tokens[entry as usize], entry, text)).collect();
        entries.sort_unstable_by_key(|&(token, ..)| token);
        let uses: Vec<_> =
            entries.iter().map(|&(_, entry, text)| (text, self.counts[entry as usize])).collect();
        let mut starts = vec![Climb::default(); self.lengths.len()];
        uses.iter().for_each(|&(text, count)| starts[text as usize].reaching += f64::from(count));
        // Each word's row of the cosines, and its part of `uses`.
        let (mut words, mut end) = (Vec::new(), 0);
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            words.push((run[0].0 as usize / 2 * cosines.columns, end..end + run.len()));
            end += run.len();
        }
        let (mut ranked, mut shares) = (Vec::new(), vec![0.0; uses.len()]);
        for (curve, &owner) in owners.iter().enumerate() {
            ranked.clear();
            ranked.extend(words.iter().zip(0u32..).map(|((row, _), word)| {
                let bits = cosines.values[row + curve].to_bits();
                // As numbers, these are in the order of the floats.
                u64::from(bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)) << 32 | u64::from(word)
            }));
            ranked.sort_unstable();
            let mut climbs = starts.clone();
            for (row, span) in ranked.iter().map(|&key| words[key as u32 as usize].clone()) {
                let height = effects[row + curve];
                for (sum, &(text, count)) in shares[span.clone()].iter_mut().zip(&uses[span]) {
                    let climb = &mut climbs[text as usize];
                    let share = climb.share + (height - climb.height) / climb.reaching;
                    *climb = Climb { reaching: climb.reaching - f64::from(count), height, share };
                    *sum += share * f64::from(count);
                }
            }
            if owners.get(curve + 1) != Some(&owner) {
                for (share, &(_, entry, _)) in shares.iter_mut().zip(&entries) {
                    self.values[entry as usize * width + owner] += std::mem::take(share);
                }
            }
        }
    }
}
