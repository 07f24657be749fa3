//! Byte-pair encoding of one word.
//!
//! The BPE of the `tokenizers` crate keeps each token in two allocations and two maps. For a small quantised model,
//! that alone is a tenth of the weights.

use super::vocabulary::Vocabulary;
use anyhow::{Context, Result};
use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
};

/// The options have the names that they have in `tokenizer.json`.
pub struct Bpe {
    pub vocabulary: Vocabulary,
    merges: HashMap<(u32, u32), Merge>,
    /// A word that is a token is taken whole.
    pub ignore_merges: bool,
    /// A character that is not a token is spelled with the tokens `<0x00>` to `<0xFF>`.
    pub byte_fallback: bool,
    /// The token for a character that cannot be spelled.
    pub unknown: Option<u32>,
    /// One unknown token stands for a run of such characters.
    pub fuse_unk: bool,
}

#[derive(Clone, Copy)]
struct Merge {
    /// The lowest goes first.
    rank: u32,
    result: u32,
}

/// A link in the list of a word's tokens.
struct Symbol {
    id: u32,
    previous: Option<usize>,
    next: Option<usize>,
}

impl Bpe {
    /// Merges the `pairs` of tokens, in their order.
    pub fn from_merges<'a>(
        vocabulary: Vocabulary,
        pairs: impl ExactSizeIterator<Item = Result<(&'a str, &'a str)>>,
    ) -> Result<Self> {
        let (mut merges, mut joined) = (HashMap::with_capacity(pairs.len()), String::new());
        for (pair, rank) in pairs.zip(0..) {
            let (left, right) = pair?;
            let id = |token: &str| {
                vocabulary.id(token).with_context(|| format!("merge {rank} needs {token:?}, which is not a token"))
            };
            joined.clear();
            joined.extend([left, right]);
            merges.insert((id(left)?, id(right)?), Merge { rank, result: id(&joined)? });
        }
        Ok(Self::new(vocabulary, merges))
    }

    /// Merges any two tokens that spell a third, the one with the highest score first, as SentencePiece does.
    pub fn from_scores(vocabulary: Vocabulary, scores: &[f32]) -> Self {
        let mut sorted = scores.to_vec();
        sorted.sort_unstable_by(f32::total_cmp);
        let mut merges = HashMap::new();
        for (score, result) in scores.iter().zip(0..) {
            let rank = (sorted.len() - sorted.partition_point(|other| other <= score)) as u32;
            let token = vocabulary.token(result);
            for (middle, _) in token.char_indices().skip(1) {
                if let Some(left) = vocabulary.id(&token[..middle])
                    && let Some(right) = vocabulary.id(&token[middle..])
                {
                    merges.insert((left, right), Merge { rank, result });
                }
            }
        }
        Self::new(vocabulary, merges)
    }

    fn new(vocabulary: Vocabulary, merges: HashMap<(u32, u32), Merge>) -> Self {
        Self { vocabulary, merges, ignore_merges: false, byte_fallback: false, unknown: None, fuse_unk: false }
    }

    /// Ensures that no word gives a token for which `is_excluded` holds.
    pub fn exclude(&mut self, is_excluded: impl Fn(u32) -> bool) {
        self.merges.retain(|_, merge| !is_excluded(merge.result));
        self.vocabulary.retain(|id| !is_excluded(id));
    }

    /// The tokens of a word, and whether they spell all of it.
    pub fn encode(&self, word: &str) -> (Vec<u32>, bool) {
        if let Some(id) = self.vocabulary.id(word).filter(|_| self.ignore_merges) {
            return (vec![id], true);
        }
        let (mut ids, mut is_whole) = (Vec::with_capacity(word.len()), true);
        for letter in word.split_inclusive(|_| true) {
            if let Some(id) = self.vocabulary.id(letter) {
                ids.push(id);
            } else if let Some(bytes) = self.byte_tokens(letter) {
                ids.extend(bytes);
            } else {
                is_whole = false;
                let is_fused = self.fuse_unk && ids.last() == self.unknown.as_ref();
                ids.extend(self.unknown.filter(|_| !is_fused));
            }
        }
        (self.merge(&ids), is_whole)
    }

    fn byte_tokens(&self, letter: &str) -> Option<Vec<u32>> {
        let id = |byte| self.vocabulary.id(&format!("<0x{byte:02X}>"));
        self.byte_fallback.then(|| letter.bytes().map(id).collect())?
    }

    /// Among pairs of one rank, the leftmost goes first. SentencePiece has no words, so a whole message may come here.
    fn merge(&self, ids: &[u32]) -> Vec<u32> {
        let mut symbols = Vec::from_iter(ids.iter().enumerate().map(|(at, &id)| Symbol {
            id,
            previous: at.checked_sub(1),
            next: Some(at + 1).filter(|&next| next < ids.len()),
        }));
        let merge_at = |symbols: &[Symbol], at: usize| {
            let next = symbols[at].next?;
            Some((*self.merges.get(&(symbols[at].id, symbols[next].id))?, next))
        };
        let entry = |symbols: &[Symbol], at| merge_at(symbols, at).map(|(merge, _)| Reverse((merge.rank, at)));
        let mut queue = BinaryHeap::from_iter((0..ids.len()).filter_map(|at| entry(&symbols, at)));
        while let Some(Reverse((rank, at))) = queue.pop() {
            // An earlier merge may have taken either half of the pair.
            let Some((merge, absorbed)) = merge_at(&symbols, at).filter(|(merge, _)| merge.rank == rank) else {
                continue;
            };
            let next = symbols[absorbed].next.take();
            (symbols[at].id, symbols[at].next) = (merge.result, next);
            if let Some(next) = next {
                symbols[next].previous = Some(at);
            }
            queue.extend(symbols[at].previous.into_iter().chain([at]).filter_map(|at| entry(&symbols, at)));
        }
        let remaining = std::iter::successors(symbols.first(), |symbol| symbol.next.map(|next| &symbols[next]));
        remaining.map(|symbol| symbol.id).collect()
    }
}

/// The two tokens of a merge that is written as one string.
pub fn split_merge(merge: &str) -> Result<(&str, &str)> {
    merge.split_once(' ').with_context(|| format!("the merge {merge:?} is not two tokens"))
}
