//! What Unicode's word rules would lose: emoticons, the signs of `A+` and `-5`, the apostrophe that
//! `hasnt` lacks, and the bullets and line breaks outside ASCII. Version 3 of the rules added them.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::char::is_combining_mark;

use super::ascii::{BLOCK, is_digit, is_letter, pack_bits};
use super::negation::is_bullet;
use super::unspaced::Script;
use crate::simd::vectorized;

/// A stretch of a text that is read here, and not by the word rules.
pub(super) struct Sign<'a> {
    pub place: Range<usize>,
    /// What is left before the token, for negation to read.
    pub gap: &'static str,
    /// Empty for a bullet or a break.
    pub token: Cow<'a, str>,
}

/// Visits the signs of `text` in order.
#[inline]
pub(super) fn for_each<'a>(text: &'a str, has_contractions: bool, mut visit: impl FnMut(Sign<'a>)) {
    let (mut start, mut done) = (0, 0);
    while let Some((block, mut mask)) = next_candidates(text.as_bytes(), start) {
        while mask != 0 {
            let at = block + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            if let Some(sign) = sign_at(text, at, has_contractions)
                && sign.place.start >= done
            {
                done = sign.place.end;
                visit(sign);
            }
        }
        start = block + BLOCK;
    }
}

/// The next block in which `sign_at` could find something, and a bit for each such byte of it.
fn next_candidates(bytes: &[u8], mut start: usize) -> Option<(usize, u64)> {
    vectorized(
        #[inline(always)]
        || {
            while start < bytes.len() {
                let mask = match start.checked_sub(1).and_then(|at| bytes[at..].first_chunk()) {
                    Some(window) => candidates(window),
                    None => {
                        let mut padded = [b' '; BLOCK + 2];
                        let end = bytes.len().min(start + BLOCK + 1);
                        let part = &bytes[start.saturating_sub(1)..end];
                        padded[usize::from(start == 0)..][..part.len()].copy_from_slice(part);
                        candidates(&padded)
                    }
                };
                if mask != 0 {
                    return Some((start, mask));
                }
                start += BLOCK;
            }
            None
        },
    )
}

/// `window` is a block with the byte on either side.
#[inline(always)]
fn candidates(window: &[u8; BLOCK + 2]) -> u64 {
    let mut flags = [0; BLOCK];
    for i in 0..BLOCK {
        let (before, byte, after) = (window[i], window[i + 1], window[i + 2]);
        let ends_word = (after >= 0x80) | !is_letter(after);
        let ends_contraction = (before | 0x20 == b'n') & (byte | 0x20 == b't');
        let is_eyes = (byte.wrapping_sub(b':') < 4) & (after != b' ');
        let is_sign = (byte == b'+') | (byte == b'#') | (byte == b'^');
        let is_wide = (byte == 0xc2) | (byte == 0xe2) | (byte == 0xef);
        let is_dash = (after == b'-') | (before == b'-') | ((before == b' ') & (after == b' '));
        let may_end_word = ends_contraction | ((byte == b'-') & !is_dash);
        flags[i] = u8::from((may_end_word & ends_word) | is_eyes | is_sign | is_wide);
    }
    pack_bits(&flags)
}

fn sign_at(text: &str, at: usize, has_contractions: bool) -> Option<Sign<'_>> {
    let (before, rest) = text.split_at(at);
    let sign = |place: Range<usize>, gap| Sign { token: text[place.clone()].into(), place, gap };
    if rest.starts_with(['t', 'T']) {
        let word = &text[word_start(before)?..=at];
        let token = with_apostrophe(word).filter(|_| has_contractions && ends_word(&rest[1..]))?;
        return Some(Sign { place: at + 1 - word.len()..at + 1, gap: "", token: token.into() });
    }
    if !rest.starts_with(|c: char| c.is_ascii()) {
        let (len, gap) = layout(before, rest)?;
        return Some(Sign { place: at..at + len, gap, token: "".into() });
    }
    if rest.starts_with("--") || (rest.starts_with('-') && before.ends_with('-')) {
        return None;
    }
    // Both end a clause, as their punctuation does.
    if let Some(len) = emoticon(before, rest).or_else(|| negative_number(before, rest)) {
        return Some(sign(at..at + len, ","));
    }
    signed_word(before, rest).map(|place| sign(place, ""))
}

/// `hasn't` for `hasnt`, in the same case.
pub(super) fn with_apostrophe(word: &str) -> Option<String> {
    let mut small = [0; 8];
    let small = small.get_mut(..word.len())?;
    small.iter_mut().zip(word.bytes()).for_each(|(to, from)| *to = from.to_ascii_lowercase());
    #[rustfmt::skip]
    let is_verb = matches!(
        small.strip_suffix(b"nt")?,
        b"ai" | b"am" | b"are" | b"ca" | b"could" | b"dare" | b"did" | b"do" | b"does" | b"had"
            | b"has" | b"have" | b"is" | b"may" | b"might" | b"must" | b"need" | b"ought" | b"sha"
            | b"should" | b"was" | b"were" | b"wo" | b"would"
    );
    is_verb.then(|| [&word[..word.len() - 1], &word[word.len() - 1..]].join("'"))
}

/// The length of a bullet or a line break, and the ASCII that stands for it.
fn layout(before: &str, rest: &str) -> Option<(usize, &'static str)> {
    let c = rest.chars().next()?;
    let gap = match c {
        '\u{85}' | '\u{2028}' => "\n",
        '\u{2029}' => "\n\n",
        // Catalan has it within words, and a unit such as `N·m` does.
        '·' if !before.ends_with(char::is_whitespace) => return None,
        _ if is_bullet(c) => "|",
        _ => return None,
    };
    Some((c.len_utf8(), gap))
}

/// Its length.
fn emoticon(before: &str, rest: &str) -> Option<usize> {
    const WHOLE: [&str; 4] = ["^^", "^_^", "-_-", "<3"];
    let stands_apart = |after: &str| {
        let mut next = after.trim_start_matches(['.', ',']).chars();
        ends_word(after) && !next.next().is_some_and(|c| c.is_ascii_digit())
    };
    if let Some(face) = WHOLE.iter().find(|&&face| rest.starts_with(face)) {
        let is_face = starts_word(before) && !before.ends_with('^');
        return (is_face && stands_apart(&rest[face.len()..])).then_some(face.len());
    }
    let face = rest.strip_prefix([':', ';', '='])?;
    let face = face.strip_prefix(['-', '\'']).unwrap_or(face);
    let mouth = face.chars().next().filter(char::is_ascii)?;
    let after = &face[1..];
    // Otherwise it opens a bracket or a path: `note:(see below)`, `c:/temp`.
    let is_closed = |after: &str| {
        let is_end = |c: char| c.is_whitespace() || ".,;:!?)".contains(c) || !c.is_ascii();
        after.chars().next().is_none_or(|c| is_end(c) && ends_word(after))
    };
    let is_face = match mouth {
        ')' => true,
        '(' => is_closed(after.trim_start_matches('(')),
        'D' | 'd' | 'P' | 'p' | 'O' | 'o' | '/' | '\\' | '|' | '*' | '[' | ']' => {
            starts_word(before)
                && is_closed(after.trim_start_matches(mouth))
                && !after.starts_with('/')
        }
        _ => false,
    };
    is_face.then_some(rest.len() - after.len())
}

/// Its length. After a number, as in `10 -15`, the sign is a dash.
fn negative_number(before: &str, rest: &str) -> Option<usize> {
    let is_range = before.strip_suffix(' ').is_some_and(|it| it.ends_with(char::is_numeric));
    let is_apart = |c: char| c.is_whitespace() || "([:=".contains(c);
    if is_range || !before.chars().next_back().is_none_or(is_apart) {
        return None;
    }
    let digits = rest.strip_prefix('-')?.as_bytes();
    let is_digit_at = |at: usize| digits.get(at).is_some_and(|&byte| is_digit(byte));
    let is_point = |at: usize| at > 0 && b".,".contains(&digits[at]) && is_digit_at(at + 1);
    let len = (0..digits.len()).take_while(|&at| is_digit_at(at) || is_point(at)).count();
    (len > 0 && ends_word(&rest[1 + len..])).then_some(1 + len)
}

/// The place of a word with its sign. A hyphen or a dash can follow any word, so only a grade, a
/// blood group or a note keeps a `-` or a `#`.
fn signed_word(before: &str, rest: &str) -> Option<Range<usize>> {
    const GRADES: [&str; 16] =
        ["a", "aa", "aaa", "ab", "b", "bb", "bbb", "c", "cc", "ccc", "d", "e", "f", "g", "o", "rh"];
    let sign = rest.chars().next().filter(|c| matches!(c, '+' | '-' | '#'))?;
    let len = if rest.starts_with("++") { 2 } else { 1 };
    let after = if sign == '+' { rest[len..].strip_prefix('+') } else { None };
    if !before.ends_with(char::is_alphanumeric)
        || !ends_word(after.unwrap_or(&rest[len..]))
        || rest.starts_with("##")
    {
        return None;
    }
    let is_signed = |&start: &usize| match (&before[start..], sign) {
        (word, '+') => word.len() <= 3 || word.bytes().any(is_digit),
        (word, _) => GRADES.iter().any(|it| it.eq_ignore_ascii_case(word)),
    };
    // A longer word keeps its own meaning, and its plus is a token apart.
    let start = word_start(before).filter(is_signed).or((sign == '+').then_some(before.len()))?;
    Some(start..before.len() + len)
}

/// Of the short ASCII word with which `text` ends.
fn word_start(text: &str) -> Option<usize> {
    const LONGEST: usize = 8;
    let len = text.bytes().rev().take(LONGEST).take_while(u8::is_ascii_alphanumeric).count();
    let (before, word) = text.split_at(text.len() - len);
    let is_in_number = word.starts_with(char::is_numeric)
        && before.strip_suffix(['.', ',', ';']).is_some_and(|it| it.ends_with(char::is_numeric));
    (len > 0 && starts_word(before) && !is_in_number).then_some(before.len())
}

fn starts_word(before: &str) -> bool {
    !goes_on(before.chars().rev())
}

fn ends_word(after: &str) -> bool {
    !goes_on(after.chars())
}

/// Whether these characters would join a word beside them.
fn goes_on(mut chars: impl Iterator<Item = char>) -> bool {
    let first = chars.next();
    let next = if matches!(first, Some('\'' | '’' | '\u{ad}')) { chars.next() } else { first };
    next.is_some_and(|c| {
        (c.is_alphanumeric() || c == '_' || is_combining_mark(c)) && Script::of(c).is_none()
    })
}

/// `a` for the token `a+`, and `5` for `-5`; an emoticon as it is. `None` for any other token.
#[inline]
pub(super) fn unsigned(token: &str) -> Option<&str> {
    let is_sign = |byte: &u8| byte.is_ascii_punctuation() && *byte != b'_';
    let bytes = token.as_bytes();
    let has_sign = bytes.first().is_some_and(is_sign) || bytes.last().is_some_and(is_sign);
    (has_sign && token.is_ascii()).then(|| {
        let word = token.trim_matches(['+', '-', '#']);
        if word.starts_with(char::is_alphanumeric) { word } else { token }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn the_quick_test_passes_over_no_sign(
            text in "(dont|ISNT|a|5|D|_|é|火|•|·|\u{2028}|\u{f0b7}|[-+#^:;=<3()'/. ]){0,90}",
        ) {
            for (at, _) in text.char_indices().filter(|&(at, _)| sign_at(&text, at, true).is_some()) {
                let (block, mask) = next_candidates(text.as_bytes(), at - at % BLOCK).unwrap();
                prop_assert!(block <= at && mask >> (at - block) & 1 == 1);
            }
        }
    }
}
