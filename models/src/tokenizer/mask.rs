//! Keeps the control tokens that a user types from being taken for the real ones.

use anyhow::{Context, Error, Result};
use std::collections::HashSet;
use tokenizers::PreTokenizedString;

/// The start of the two planes that Unicode leaves for private use.
const PRIVATE_USE: char = '\u{f0000}';

/// Swaps each character that can start a control token for one that is not in use.
///
/// So hidden text cannot start one, however a template trims, edits or joins it. The characters are swapped back once
/// the real control tokens have been found.
pub struct Mask {
    /// Each character, and the one that takes its place.
    substitutes: Vec<(char, char)>,
}

impl Mask {
    pub(super) fn new<'a>(
        letters: impl Iterator<Item = char>,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let used: HashSet<char> = texts.into_iter().flat_map(str::chars).filter(|&used| used >= PRIVATE_USE).collect();
        let mut unused = (PRIVATE_USE..=char::MAX).filter(|letter| !used.contains(letter));
        let pairs = HashSet::<char>::from_iter(letters).into_iter().map(|letter| Some((letter, unused.next()?)));
        let substitutes = pairs.collect::<Option<_>>().context("the text has too many private-use characters")?;
        Ok(Self { substitutes })
    }

    /// The text with its control tokens hidden.
    pub fn hide(&self, text: &str) -> String {
        let hidden = |letter| self.substitutes.iter().find(|pair| pair.0 == letter).map_or(letter, |pair| pair.1);
        text.chars().map(hidden).collect()
    }

    /// Undoes [`hide`](Self::hide) in the pieces between added tokens.
    pub(super) fn reveal(&self, pieces: &mut PreTokenizedString) -> Result<()> {
        let revealed = |letter| self.substitutes.iter().find(|pair| pair.1 == letter).map_or(letter, |pair| pair.0);
        let outcome = pieces.normalize(|piece| {
            piece.map(revealed);
            Ok(())
        });
        outcome.map_err(Error::from_boxed)
    }
}
