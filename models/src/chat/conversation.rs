//! The messages of a conversation, and the tokens that the model reads for them.

use super::Template;
use crate::tokenizer::{Encoding, Mask, TextStream, Tokenizer};
use anyhow::Result;
use std::ops::Range;

/// What one side said.
pub struct Message {
    role: &'static str,
    content: String,
    /// Where the model wrote control tokens such as `<think>`. All else is text, even if it spells one.
    control_tokens: Vec<Range<usize>>,
}

impl Message {
    /// A message that is all text. Its role is `system`, `user` or `assistant`.
    pub fn new(role: &'static str, content: &str) -> Self {
        Self { role, content: content.to_owned(), control_tokens: Vec::new() }
    }

    pub fn content(&self) -> &str {
        &self.content
    }

    fn masked(&self, mask: &Mask) -> String {
        let (mut masked, mut start) = (String::new(), 0);
        for token in &self.control_tokens {
            masked += &mask.hide(&self.content[start..token.start]);
            masked += &self.content[token.clone()];
            start = token.end;
        }
        masked + &mask.hide(&self.content[start..])
    }
}

/// A message that the model is writing.
pub struct Answer<'a> {
    tokenizer: &'a Tokenizer,
    stream: TextStream<'a>,
    message: Message,
}

impl<'a> Answer<'a> {
    pub fn new(tokenizer: &'a Tokenizer) -> Self {
        Self { tokenizer, stream: TextStream::new(tokenizer), message: Message::new("assistant", "") }
    }

    /// Adds a token, and gives the characters that it completes.
    pub fn push(&mut self, token: i64) -> String {
        let text = self.stream.push(token);
        self.message.content += &text;
        if let Some(control) = self.tokenizer.visible_control_token(token).filter(|control| text.ends_with(control)) {
            let end = self.message.content.len();
            self.message.control_tokens.push(end - control.len()..end);
        }
        text
    }

    /// The message, and the end of it that [`push`](Self::push) has not given.
    pub fn finish(mut self) -> (Message, String) {
        let rest = self.stream.finish();
        self.message.content += &rest;
        (self.message, rest)
    }
}

/// The tokens that ask the model to answer `messages`.
///
/// They are transformers' tokens, unless the text of a message would add a control token or take one away.
pub fn encode(messages: &[Message], template: &Template, tokenizer: &Tokenizer) -> Result<Encoding> {
    let render = |content: &dyn Fn(&Message) -> String| {
        template.render(&Vec::from_iter(messages.iter().map(|message| (message.role, content(message)))))
    };
    let plain = render(&|message| message.content.clone())?;
    let mask = tokenizer.mask(messages.iter().map(Message::content).chain([&*plain]))?;
    let masked = render(&|message| message.masked(&mask))?;
    // A template may look for markup that is not a token, so the mask is used only where it is needed.
    let is_harmless = plain == masked || tokenizer.control_tokens(&plain) == tokenizer.control_tokens(&masked);
    tokenizer.encode_masked(if is_harmless { &plain } else { &masked }, &mask)
}
