//! Ligatures, full-width letters and other compatibility forms, as a person would type them.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

const NFKC: ComposingNormalizerBorrowed = ComposingNormalizerBorrowed::new_nfkc();
/// NFKC takes this vowel of Thai and of Lao apart, but keyboards and dictionaries have it whole.
const VOWELS: [(&str, &str); 2] = [("\u{e4d}\u{e32}", "\u{e33}"), ("\u{ecd}\u{eb2}", "\u{eb3}")];
/// Unicode's lower case of `İ` keeps the dot as a second character.
const DOTTED: [(&str, &str); 2] = [("İ", "I"), ("i\u{307}", "i")];

/// A quick test that nothing here would change a text: it has only ASCII, Latin-1's letters,
/// Cyrillic, Chinese characters and Korean syllables.
pub(super) fn is_settled(text: &str) -> bool {
    let is_settled = |byte: u8| {
        (byte < 0xc0)
            | (byte == 0xc3)
            | (byte | 1 == 0xd1)
            | (byte.wrapping_sub(0xe4) < 9) & (byte != 0xea)
    };
    text.bytes().fold(true, |all, byte| all & is_settled(byte))
}

/// NFKC, made ready for `lowercase`.
pub(super) fn fold(text: &str, lowercase: bool) -> Cow<'_, str> {
    let folded = match NFKC.normalize(text) {
        Cow::Owned(changed) => replaced(changed.into(), VOWELS),
        same => same,
    };
    if lowercase { replaced(folded, DOTTED) } else { folded }
}

/// With a space before each sign that NFKC would glue to a word: `Acme™` and `1½` are not
/// `AcmeTM` and `11⁄2`.
pub(super) fn set_signs_apart(text: Cow<'_, str>) -> Cow<'_, str> {
    let is_sign = |c| matches!(c, '™' | '℠' | '¼'..='¾' | '⅐'..='⅟');
    let starts = memchr::memchr2_iter(0xc2, 0xe2, text.as_bytes());
    let (mut spaced, mut copied) = (String::new(), 0);
    for at in starts.filter(|&at| at > 0 && text[at..].starts_with(is_sign)) {
        spaced.extend([&text[copied..at], " "]);
        copied = at;
    }
    if copied == 0 { text } else { (spaced + &text[copied..]).into() }
}

fn replaced<'a>(text: Cow<'a, str>, pairs: [(&str, &str); 2]) -> Cow<'a, str> {
    let replace = |text: Cow<'a, str>, (from, to)| match text.contains(from) {
        true => text.replace(from, to).into(),
        false => text,
    };
    pairs.into_iter().fold(text, replace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_settled_character_is_its_own_fold() {
        let texts = (char::MIN..=char::MAX).map(|c| format!("i{c}{c}"));
        for text in texts.filter(|text| is_settled(text)) {
            assert_eq!(fold(&set_signs_apart(text.as_str().into()), true), text);
        }
    }
}
