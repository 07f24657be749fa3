//! Turns tokens into text as they come, in whole characters.

use super::Tokenizer;
use std::{mem, str};

/// How a token spells its bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decoder {
    /// Each character stands for one byte.
    ByteLevel,
    /// `▁` is a space, and `<0xE9>` is a byte. With a prefix space, the one that starts a text is not part of it.
    SentencePiece { has_prefix_space: bool },
}

/// The text of a sequence of tokens, as transformers decodes it with `skip_special_tokens`.
pub struct TextStream<'a> {
    tokenizer: &'a Tokenizer,
    /// The start of a character whose other bytes are still to come.
    pending: Vec<u8>,
    expects_prefix_space: bool,
}

impl<'a> TextStream<'a> {
    pub fn new(tokenizer: &'a Tokenizer) -> Self {
        let expects_prefix_space = tokenizer.decoder == Decoder::SentencePiece { has_prefix_space: true };
        Self { tokenizer, pending: Vec::new(), expects_prefix_space }
    }

    /// The characters that `token` completes. Bytes that can be part of none give U+FFFD.
    pub fn push(&mut self, token: i64) -> String {
        let bytes = u32::try_from(token).map(|id| self.bytes(id)).unwrap_or_default();
        let skips_space = !bytes.is_empty() && mem::take(&mut self.expects_prefix_space) && bytes[0] == b' ';
        self.pending.extend(&bytes[usize::from(skips_space)..]);

        let tail = self.pending.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        let whole = self.pending.len() - if is_unfinished { tail.len() } else { 0 };
        String::from_utf8_lossy(self.pending.drain(..whole).as_slice()).into_owned()
    }

    /// U+FFFD if the tokens ended within a character, and otherwise nothing.
    pub fn finish(self) -> String {
        String::from_utf8_lossy(&self.pending).into_owned()
    }

    fn bytes(&self, id: u32) -> Vec<u8> {
        let (token, added) = (self.tokenizer.token_text(id), self.tokenizer.added(id));
        match self.tokenizer.decoder {
            _ if added.is_some_and(|token| token.special) => Vec::new(),
            Decoder::ByteLevel if added.is_some() => token.into(),
            Decoder::ByteLevel => token.chars().map(byte_of).collect::<Option<_>>().unwrap_or_else(|| token.into()),
            Decoder::SentencePiece { .. } => {
                let digits = token.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>'));
                match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
                    Some(byte) => vec![byte],
                    None => token.replace('▁', " ").into(),
                }
            }
        }
    }
}

/// A byte that is printable in Latin-1 stands for itself. The others take the characters from U+0100 on, in order.
fn byte_of(letter: char) -> Option<u8> {
    let mut unprintable = (0..=b' ').chain(0x7f..=0xa0).chain([0xad]);
    u8::try_from(letter).ok().or_else(|| unprintable.nth(letter as usize - 0x100))
}
