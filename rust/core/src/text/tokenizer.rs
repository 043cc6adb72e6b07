use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Text, Tokens, Vocabulary, ascii, unicode};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Unicode word segmentation, keeping words, numbers and emoji.
    Words,
    Whitespace,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TokenizerSettings {
    pub lowercase: bool,
    pub split: Split,
    pub stopwords: Vec<String>,
}

impl Default for TokenizerSettings {
    fn default() -> Self {
        Self { lowercase: true, split: Split::Words, stopwords: Vec::new() }
    }
}

#[derive(Clone, Default)]
pub struct Tokenizer {
    settings: TokenizerSettings,
    stopwords: Vocabulary,
}

impl Tokenizer {
    pub fn new(settings: TokenizerSettings) -> Self {
        let mut tokenizer = Self { settings, stopwords: Vocabulary::default() };
        let words = tokenizer.settings.stopwords.iter();
        tokenizer.stopwords = words.map(|word| tokenizer.normalize(word)).collect();
        tokenizer
    }

    pub fn settings(&self) -> &TokenizerSettings {
        &self.settings
    }

    /// `word` as it would appear among the tokens of a text.
    pub fn normalize<'a>(&self, word: &'a str) -> Cow<'a, str> {
        let lowercase = self.settings.lowercase;
        if word.bytes().all(|byte| byte.is_ascii() && !(lowercase && byte.is_ascii_uppercase())) {
            return Cow::Borrowed(word);
        }
        Cow::Owned(unicode::normalize(word, lowercase))
    }

    /// Replaces the content of `tokens` with the tokens of `text`.
    pub fn tokenize(&self, text: Text, tokens: &mut Tokens) {
        tokens.clear();
        match text {
            Text::Null => {}
            Text::Raw(text) => self.split(text, tokens),
            Text::Split(words) => {
                let words = words.iter().map(|word| self.normalize(word));
                words.filter(|word| !word.is_empty()).for_each(|word| tokens.push(&word));
            }
        }
        tokens.finish();
        if !self.stopwords.is_empty() {
            tokens.retain_from(0, |token| self.stopwords.get(token).is_none());
        }
    }

    /// Sends only the space-delimited pieces that are not ASCII down the general path.
    fn split(&self, mut text: &str, tokens: &mut Tokens) {
        let TokenizerSettings { lowercase, split, .. } = self.settings;
        while let Some(at) = first_non_ascii(text.as_bytes()) {
            let (before, after) = text.as_bytes().split_at(at);
            let start = before.iter().rposition(|&byte| ascii::is_space(byte)).map_or(0, |i| i + 1);
            let end =
                after.iter().position(|&byte| ascii::is_space(byte)).map_or(text.len(), |i| at + i);
            // A lone space between two such pieces is not worth a call.
            if start > 1 {
                ascii::split(&text[..start], split, lowercase, tokens);
            }
            unicode::split(&text[start..end], split, lowercase, tokens);
            text = &text[end..];
        }
        ascii::split(text, split, lowercase, tokens);
    }
}

fn first_non_ascii(bytes: &[u8]) -> Option<usize> {
    const STRIDE: usize = 64;
    let start = STRIDE * bytes.chunks(STRIDE).position(|chunk| !chunk.is_ascii())?;
    Some(start + bytes[start..].iter().position(|byte| !byte.is_ascii())?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::text::plain::{tokenize, tokenize_plainly};

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn fast_paths_give_the_tokens_of_the_general_one(
            text in prop_oneof![
                "[aZ09_'.,;: \"-]{0,200}",
                "[\\x00-\\x7f]{0,200}",
                "[aZ1_'.: \n\u{a0}’éÀ×\u{301}Σςжҁ中😀\u{200d}\u{ad}]{0,100}",
                "[À-ӿ ]{0,30}",
                "\\PC{0,40}",
            ],
            split in prop_oneof![Just(Split::Words), Just(Split::Whitespace)],
            lowercase: bool,
        ) {
            prop_assert_eq!(tokenize(&text, split, lowercase), tokenize_plainly(&text, split, lowercase));
        }
    }

    #[test]
    fn words_may_end_on_any_byte_of_a_block() {
        for len in 1..200 {
            let word = "x".repeat(len);
            assert_eq!(tokenize(&word, Split::Words, true), [word]);
        }
    }
}
