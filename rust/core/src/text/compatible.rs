//! Ligatures, full-width letters and other compatibility forms, as a person would type them.

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizerBorrowed;

const NFKC: ComposingNormalizerBorrowed = ComposingNormalizerBorrowed::new_nfkc();
/// NFKC takes this vowel of Thai and of Lao apart, but keyboards and dictionaries have it whole.
const VOWELS: [(&str, &str); 2] = [("\u{e4d}\u{e32}", "\u{e33}"), ("\u{ecd}\u{eb2}", "\u{eb3}")];
/// The same holds for these two letters of Lao.
const LIGATURES: [(&str, &str); 2] = [("\u{eab}\u{e99}", "\u{edc}"), ("\u{eab}\u{ea1}", "\u{edd}")];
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
pub(super) fn fold(text: &str, lowercase: bool, version: u8) -> Cow<'_, str> {
    let folded = replaced(NFKC.normalize(text), VOWELS);
    let folded = if version >= 3 { replaced(folded, LIGATURES) } else { folded };
    if lowercase { replaced(folded, DOTTED) } else { folded }
}

/// The two characters into which NFKC takes a letter that `fold` puts together again.
pub(super) fn parts_of(letter: char) -> Option<(char, char)> {
    let (parts, _) =
        VOWELS.iter().chain(&LIGATURES).find(|(_, whole)| whole.starts_with(letter))?;
    parts.chars().next().zip(parts.chars().next_back())
}

/// Rewrites the signs with which NFKC would spoil a word or a number.
pub(super) fn respell_signs(text: Cow<'_, str>, version: u8) -> Cow<'_, str> {
    let (mut typed, mut copied) = (String::new(), 0);
    for at in memchr::memchr2_iter(0xc2, 0xe2, text.as_bytes()) {
        let (before, rest) = text.split_at(at);
        let (sign, after) = rest.split_at(rest.ceil_char_boundary(1));
        if let Some(spelling) = respelt(before, sign, after, version) {
            typed.push_str(&text[copied..at]);
            typed.extend(spelling);
            copied = at + sign.len();
        }
    }
    if copied == 0 { text } else { (typed + &text[copied..]).into() }
}

/// The sign's spelling, between the spaces that it needs.
fn respelt<'a>(before: &str, sign: &'a str, after: &str, version: u8) -> Option<[&'a str; 3]> {
    let is_raised = |c| matches!(c, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹');
    let space = |is_needed| if is_needed { " " } else { "" };
    let space_after = || space(after.starts_with(|c: char| c.is_alphanumeric() && !is_raised(c)));
    Some(match sign.chars().next()? {
        '´' => ["", "'", ""],
        '\u{2010}' | '\u{2011}' => ["", "-", ""],
        '−' if version >= 3 => ["", "-", ""],
        // Without its full stop, `No` would negate what follows.
        '№' => [" ", "No.", ""],
        'º' if before.ends_with(['n', 'N']) => ["", "o.", ""],
        // `Acme™` and `1½` are not `AcmeTM` and `11⁄2`.
        '™' | '℠' | '¼'..='¾' | '⅐'..='⅟' | '①'..='⑳' => [" ", sign, space_after()],
        // `10⁶` is not `106`, and a footnote is no part of `fire¹`. A unit such as `cm²` is whole.
        c if is_raised(c) => {
            let letters = before.chars().rev().take(3).take_while(|c| c.is_alphabetic()).count();
            let is_joined = matches!(letters, 1 | 2) || before.ends_with(is_raised);
            [space(!is_joined), sign, space_after()]
        }
        _ => return None,
    })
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
            assert_eq!(fold(&respell_signs(text.as_str().into(), 3), true, 3), text);
        }
    }
}
