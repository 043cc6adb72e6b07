//! Text in other scripts, rewritten so that the ASCII rules find the right tokens in it.
//!
//! Most characters behave like a letter, like a word of their own, or like a space. Which of these
//! a character is, if any, is learnt on first sight by trying it on the general path.

use std::sync::atomic::{AtomicU32, Ordering};

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, is_nfc_quick};

use self::Role::{Accent, Alone, Gap, Hard, Mark, Plain, Unquoted};
use super::negation::ends_clause;
use super::{Split, Tokens, ascii, unicode};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// As a letter, or as the ASCII character that it is normalised to.
    Plain,
    /// A token whatever its neighbours, as a Chinese character is.
    Alone,
    /// No part of a token, unless it stands between two letters or digits.
    Gap,
    /// As a letter after a letter, as an Indic vowel sign is.
    Mark,
    /// The same, but normalisation could swap it with another.
    Accent,
    /// As a letter unless a quotation mark follows, as in Hebrew.
    Unquoted,
    /// Only the general path will do.
    Hard,
}

const ROLES: [Role; 8] = [Plain, Alone, Gap, Mark, Accent, Unquoted, Hard, Hard];

/// For each setting and each character of the Basic Multilingual Plane: its normal form, then its
/// role in the low byte; zero if it has not been seen. Only the pages in use take memory.
static KNOWN: [[AtomicU32; 1 << 16]; 4] = [const { [const { AtomicU32::new(0) }; 1 << 16] }; 4];

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub split: Split,
    pub lowercase: bool,
}

impl Rules {
    /// Appends `text` to `out`, or says where its first hard character is.
    pub fn simplify(self, text: &str, out: &mut String) -> Result<(), usize> {
        self.rewrite(text, out, |c| self.look_up(c))
    }

    #[inline(always)]
    fn rewrite(
        self,
        text: &str,
        out: &mut String,
        look_up: impl Fn(char) -> (Role, char),
    ) -> Result<(), usize> {
        let role_of = |c: char| if c.is_ascii() { (Plain, c) } else { look_up(c) };
        let is_letter = |c: char| !c.is_ascii() || c.is_ascii_alphabetic();
        let can_join = |c: char| is_letter(c) || c.is_ascii_digit();
        let mut rest = text.chars();
        while let Some(c) = rest.next() {
            if c.is_ascii() {
                let run = ascii::prefix(rest.as_str());
                out.push(c);
                if !run.is_empty() {
                    out.push_str(run);
                    rest = rest.as_str()[run.len()..].chars();
                }
                continue;
            }
            let at = || text.len() - rest.as_str().len() - c.len_utf8();
            let (written, mut ahead) = (|| out.chars().last(), rest.clone().map(role_of));
            let (role, normal) = look_up(c);
            let holds = match role {
                Plain | Alone => true,
                Gap => {
                    !written().is_some_and(can_join)
                        || !ahead.next().is_some_and(|(role, next)| role != Alone && can_join(next))
                }
                Mark => written().is_some_and(is_letter),
                Accent => written().is_some_and(|it| is_letter(it) && role_of(it).0 != Accent),
                Unquoted => ahead
                    .find(|(role, _)| !matches!(role, Mark | Accent))
                    .is_none_or(|(_, next)| !matches!(next, '\'' | '"')),
                Hard => false,
            };
            match role {
                _ if !holds => return Err(at()),
                Alone => out.extend([' ', normal, ' ']),
                Gap if ends_clause(normal) => out.push_str(" , "),
                Gap => out.push(' '),
                _ => out.push(normal),
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn look_up(self, c: char) -> (Role, char) {
        let setting = 2 * usize::from(self.split == Split::Words) + usize::from(self.lowercase);
        let Some(slot) = KNOWN[setting].get(c as usize) else { return (Hard, c) };
        let mut entry = slot.load(Ordering::Relaxed);
        if entry == 0 {
            let (role, normal) = self.learn(c);
            entry = u32::from(normal) << 8 | role as u32;
            slot.store(entry, Ordering::Relaxed);
        }
        (ROLES[entry as usize % ROLES.len()], char::from_u32(entry >> 8).unwrap_or(c))
    }

    #[cold]
    fn learn(self, c: char) -> (Role, char) {
        /// Between them these tell apart every class of Unicode's word rules.
        const CONTEXTS: [&str; 18] = [
            "a?'a", "a?1", "?", "??", "a?", "?a", "a?a", "1?", "?1", "1?1", "a_?_", "a'?", "?'a",
            "?'", "?\"?", "?.?", "?,?", "?:?",
        ];
        let normal: Vec<char> =
            unicode::normalize(&c.to_string(), self.lowercase).chars().collect();
        let [normal] = normal[..] else { return (Hard, c) };
        let agrees = |role: Role, context: &str| {
            let (text, mut simple) = (context.replace('?', &c.to_string()), String::new());
            let (mut quick, mut general) = (Tokens::default(), Tokens::default());
            let is_simple = self.rewrite(&text, &mut simple, |_| (role, normal)).is_ok();
            ascii::split(&simple, self.split, self.lowercase, &mut quick);
            unicode::split(&text, self.split, self.lowercase, &mut general);
            quick.finish();
            general.finish();
            !is_simple || quick.iter().map(|it| it.text).eq(general.iter().map(|it| it.text))
        };
        let fits = |&role: &Role| CONTEXTS.iter().all(|context| agrees(role, context));
        let may_compose = |c| is_nfc_quick([c].into_iter()) == IsNormalized::Maybe;
        // The zero-width joiner also holds on to an emoji after it.
        let candidates: &[Role] = match [c, normal].map(canonical_combining_class) {
            _ if may_compose(c) || may_compose(normal) || c == '\u{200D}' => &[],
            [0, 0] => &[Plain, Alone, Gap, Unquoted, Mark],
            _ => &[Accent],
        };
        (candidates.iter().copied().find(fits).unwrap_or(Hard), normal)
    }
}
