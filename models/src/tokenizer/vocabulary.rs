//! The tokens of a model, kept in one string.

use anyhow::{Result, ensure};
use hashbrown::HashTable;
use std::{
    hash::{BuildHasher, RandomState},
    ops::Range,
};

/// Both are far above any real vocabulary's, and bound the memory and time that a damaged one can take.
const MAX_TOKENS: usize = 1 << 21;
const MAX_TOKEN_BYTES: usize = 1024;

/// A map between tokens and their ids.
pub struct Vocabulary {
    text: String,
    /// Where each id's token lies in `text`.
    spans: Vec<Range<u32>>,
    ids: HashTable<u32>,
    hasher: RandomState,
}

impl Vocabulary {
    pub fn new<'a>(tokens: impl Iterator<Item = (&'a str, u32)> + Clone) -> Result<Self> {
        let (mut count, mut bytes) = (0, 0);
        for (token, id) in tokens.clone() {
            ensure!(
                (id as usize) < MAX_TOKENS,
                "it has a token with the id {id}, and the limit is {MAX_TOKENS} tokens"
            );
            ensure!(token.len() <= MAX_TOKEN_BYTES, "token {id} is above the limit of {MAX_TOKEN_BYTES} bytes");
            (count, bytes) = (count.max(id as usize + 1), bytes + token.len());
        }
        let (mut text, mut spans) = (String::with_capacity(bytes), vec![0..0; count]);
        for (token, id) in tokens {
            let start = text.len().try_into()?;
            text.push_str(token);
            spans[id as usize] = start..text.len().try_into()?;
        }
        let mut vocabulary = Self { text, spans, ids: HashTable::new(), hasher: RandomState::new() };
        let mut ids = HashTable::with_capacity(count);
        let hash = |&id: &u32| vocabulary.hasher.hash_one(vocabulary.token(id));
        for id in (0..count as u32).filter(|&id| !vocabulary.token(id).is_empty()) {
            ids.entry(hash(&id), |&other| vocabulary.token(other) == vocabulary.token(id), hash).insert(id);
        }
        vocabulary.ids = ids;
        Ok(vocabulary)
    }

    /// Empty for an id that has no token, as those have that pad a model's embedding.
    pub fn token(&self, id: u32) -> &str {
        self.spans.get(id as usize).map_or("", |span| &self.text[span.start as usize..span.end as usize])
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.ids.find(self.hasher.hash_one(token), |&id| self.token(id) == token).copied()
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The length in bytes of the longest token.
    pub fn longest(&self) -> usize {
        self.spans.iter().map(ExactSizeIterator::len).max().unwrap_or(0)
    }

    /// Makes [`id`](Self::id) find only the ids that pass `keep`.
    pub fn retain(&mut self, keep: impl Fn(u32) -> bool) {
        self.ids.retain(|&mut id| keep(id));
    }
}
