//! Ligatures, full-width letters and other compatibility forms, as a person would type them.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

const NFKC: ComposingNormalizerBorrowed = ComposingNormalizerBorrowed::new_nfkc();
/// NFKC takes this vowel of Thai and of Lao apart, but keyboards and dictionaries have it whole.
const VOWELS: [(&str, &str); 2] = [("\u{e4d}\u{e32}", "\u{e33}"), ("\u{ecd}\u{eb2}", "\u{eb3}")];
/// Unicode's lower case of `İ` keeps the dot as a second character.
const DOTTED: [(&str, &str); 2] = [("İ", "I"), ("i\u{307}", "i")];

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
