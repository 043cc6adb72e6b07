//! What a `tokenizer.json` must satisfy before the library sees it. The library trusts the sizes
//! that it finds there, so a few damaged bytes could have it allocate until the process aborts.

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::limits::TOKENIZER_GROWTH;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline {
    model: Model,
    normalizer: Value,
    pre_tokenizer: Value,
    decoder: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Model {
    #[serde(deserialize_with = "highest_id")]
    vocab: f64,
}

pub(in crate::vectors) fn check(definition: &str) -> Result<(), String> {
    let outline: Outline = serde_json::from_str(definition).map_err(|it| it.to_string())?;
    // Each piece takes several bytes to list, so this leaves room for gaps between the ids.
    if outline.model.vocab > definition.len().max(1 << 20) as f64 {
        return Err(format!("a piece has the id {}, far past their number", outline.model.vocab));
    }
    let mut steps = Vec::new();
    for stage in [&outline.normalizer, &outline.pre_tokenizer, &outline.decoder] {
        gather_steps(stage, &mut steps);
    }
    if growth(&steps) > TOKENIZER_GROWTH {
        return Err(format!("its rules can make a word over {TOKENIZER_GROWTH} times as long"));
    }
    let mut tables = steps.iter().filter_map(|step| step["precompiled_charsmap"].as_str());
    if tables.any(promises_more_than_it_holds) {
        return Err("its table of characters is damaged".to_owned());
    }
    Ok(())
}

/// Of a map from pieces to ids. A list of pieces has no gaps, and gives zero.
fn highest_id<'de, D: Deserializer<'de>>(vocabulary: D) -> Result<f64, D::Error> {
    struct Highest;
    impl<'de> Visitor<'de> for Highest {
        type Value = f64;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("a map or a list of pieces")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut pieces: A) -> Result<f64, A::Error> {
            let mut highest = 0.0;
            while let Some((IgnoredAny, id)) = pieces.next_entry()? {
                highest = f64::max(highest, id);
            }
            Ok(highest)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, pieces: A) -> Result<f64, A::Error> {
            IgnoredAny.visit_seq(pieces).map(|_| 0.0)
        }
    }
    vocabulary.deserialize_any(Highest)
}

/// The steps of a stage in order, however its sequences are nested.
fn gather_steps<'a>(stage: &'a Value, steps: &mut Vec<&'a Value>) {
    steps.push(stage);
    let members = stage.as_object().into_iter().flat_map(|it| it.values());
    members.filter_map(Value::as_array).flatten().for_each(|it| gather_steps(it, steps));
}

/// The most characters that one can become. Rules multiply only where one feeds the next.
fn growth(steps: &[&Value]) -> usize {
    let (mut growth, mut written) = (1usize, HashSet::new());
    for step in steps {
        let content = step["content"].as_str().unwrap_or_default();
        let (factor, is_fed) = match step["pattern"]["String"].as_str() {
            _ if step["type"] == "ByteLevel" => (2, true),
            Some(pattern) if !pattern.is_empty() => (
                content.chars().count().div_ceil(pattern.chars().count()),
                pattern.chars().any(|it| written.contains(&it)),
            ),
            _ => (content.chars().count(), true),
        };
        growth = if is_fed { growth.saturating_mul(factor.max(1)) } else { growth.max(factor) };
        written.extend(content.chars());
    }
    growth
}

/// SentencePiece's table, in base 64, starts with the length of its first part.
fn promises_more_than_it_holds(table: &str) -> bool {
    let mut start = [0; 6];
    let decoded = STANDARD.decode_slice(&table.as_bytes()[..table.len().min(8)], &mut start);
    decoded.is_err() || bytemuck::pod_read_unaligned::<u32>(&start[..4]) as usize > table.len()
}
