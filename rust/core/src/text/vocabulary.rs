use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::Token;

/// Distinct words, numbered in the order they were added.
#[derive(Clone, Default)]
pub struct Vocabulary {
    text: String,
    ends: Vec<usize>,
    slots: HashTable<Slot>,
    hasher: RandomState,
}

/// Holds enough of a word to match a short one without reading `text`.
#[derive(Clone, Copy)]
struct Slot {
    head: u64,
    len: u32,
    id: u32,
}

const HEAD: usize = size_of::<u64>();

impl Vocabulary {
    /// Beside its text: a word's end, and its slot in a table that is half full.
    pub const BYTES_PER_WORD: usize = size_of::<usize>() + 2 * size_of::<Slot>();

    pub fn with_capacity(words: usize) -> Self {
        let (ends, slots) = (Vec::with_capacity(words), HashTable::with_capacity(words));
        Self { ends, slots, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn word(&self, id: u32) -> &str {
        word_at(&self.text, &self.ends, id)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len() as u32).map(|id| self.word(id))
    }

    #[inline(always)]
    pub fn get<'a>(&self, word: impl Into<Token<'a>>) -> Option<u32> {
        // In parts, which stay in registers. Copying a whole token through memory stalls.
        let Token { text, head } = word.into();
        let starts_alike = move |slot: &Slot| (slot.head == head) & (slot.len == text.len() as u32);
        let hash = hash(&self.hasher, Token { text, head });
        let slot = if text.len() <= HEAD {
            self.slots.find(hash, starts_alike)
        } else {
            self.slots.find(hash, move |slot| starts_alike(slot) && self.word(slot.id) == text)
        };
        slot.map(|slot| slot.id)
    }

    /// The id of `word`, which is added if it is new.
    #[inline(always)]
    pub fn intern<'a>(&mut self, word: impl Into<Token<'a>>) -> u32 {
        let word = word.into();
        self.get(word).unwrap_or_else(|| self.push(word.text))
    }

    /// Adds `word` unless it is there already, and says whether it did.
    pub fn insert(&mut self, word: &str) -> bool {
        let next = self.len();
        self.intern(word) as usize == next
    }

    #[cold]
    fn push(&mut self, word: &str) -> u32 {
        let word = Token::from(word);
        let Self { text, ends, slots, hasher } = self;
        let id = u32::try_from(ends.len()).expect("fewer than 2^32 distinct words");
        text.push_str(word.text);
        ends.push(text.len());
        let slot = Slot { head: word.head, len: word.text.len() as u32, id };
        let rehash = |slot: &Slot| {
            hash(hasher, Token { text: word_at(text, ends, slot.id), head: slot.head })
        };
        slots.insert_unique(hash(hasher, word), slot, rehash);
        id
    }
}

#[inline]
fn word_at<'a>(text: &'a str, ends: &[usize], id: u32) -> &'a str {
    let id = id as usize;
    &text[if id == 0 { 0 } else { ends[id - 1] }..ends[id]]
}

#[inline(always)]
fn hash(hasher: &RandomState, word: Token) -> u64 {
    if word.text.len() <= HEAD { hasher.hash_one(word.head) } else { hasher.hash_one(word.text) }
}

impl<W: AsRef<str>> FromIterator<W> for Vocabulary {
    fn from_iter<I: IntoIterator<Item = W>>(words: I) -> Self {
        let mut vocabulary = Self::default();
        for word in words {
            vocabulary.insert(word.as_ref());
        }
        vocabulary
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_share_a_head_stay_apart() {
        let words = ["a", "a\0", "abcdefgh", "abcdefghi", "abcdefghj", ""];
        let vocabulary: Vocabulary = words.iter().chain(&words).collect();
        assert!(vocabulary.iter().eq(words));
        assert_eq!(vocabulary.get("abcdefghj"), Some(4));
        assert_eq!(vocabulary.get("abcdefghk"), None);
    }
}
