//! The general path: normalisation and word segmentation for any script.

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};
use unicode_properties::UnicodeEmoji;
use unicode_segmentation::UnicodeSegmentation;

use super::{Split, Tokens};

/// NFC, with straight apostrophes and without the invisible marks that editors leave in words.
pub(super) fn normalize(text: &str, lowercase: bool) -> String {
    let mut plain = if lowercase { text.to_lowercase() } else { text.to_owned() };
    if plain.chars().any(|c| is_invisible(c) || is_curly_apostrophe(c)) {
        plain = plain.replace(is_invisible, "").replace(is_curly_apostrophe, "'");
    }
    if is_nfc_quick(plain.chars()) == IsNormalized::Yes { plain } else { plain.nfc().collect() }
}

fn is_curly_apostrophe(c: char) -> bool {
    matches!(c, '\u{2018}' | '\u{2019}' | '\u{02BC}')
}

/// The soft hyphen, direction marks, the word joiner and the byte-order mark.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{AD}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}' | '\u{FEFF}'
    )
}

/// Appends the tokens of `text`.
pub(super) fn split(text: &str, split: Split, lowercase: bool, tokens: &mut Tokens) {
    for piece in normalize(text, lowercase).split_whitespace() {
        tokens.push_gap(" ");
        if split == Split::Whitespace {
            tokens.push(piece);
        } else {
            split_words(piece, tokens);
        }
    }
}

fn split_words(piece: &str, tokens: &mut Tokens) {
    for segment in piece.split_word_bounds() {
        let mut start = 0;
        // A segment has `.` or `:` only between two letters or between two digits.
        for (at, mark) in segment.match_indices(['.', ':']) {
            if !segment[at + 1..].starts_with(char::is_numeric) {
                push_if_word(&segment[start..at], tokens);
                tokens.push_gap(mark);
                start = at + 1;
            }
        }
        push_if_word(&segment[start..], tokens);
    }
}

fn push_if_word(segment: &str, tokens: &mut Tokens) {
    const KEYCAP: char = '\u{20E3}';
    // Unicode counts `#` and `*` as emoji, for the sake of keycaps.
    let is_emoji = |c: char| !c.is_ascii() && (c == KEYCAP || c.is_emoji_char());
    if segment.chars().any(|c| c.is_alphanumeric() || is_emoji(c)) {
        tokens.push(segment);
    } else {
        tokens.push_gap(segment);
    }
}
