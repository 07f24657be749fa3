//! One turn of a conversation: reads a message, and streams the answer.

use anyhow::{Context, Result, ensure};
use models::{
    chat::{
        ChatModel,
        conversation::{self, Answer, Message},
    },
    memory,
};
use networks::llama::Session;
use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

/// A conversation, and the model's cache of it.
pub struct Chat<'a> {
    model: &'a ChatModel,
    session: Session<'a>,
    messages: Vec<Message>,
    has_system_message: bool,
}

/// Why an answer ended.
#[derive(PartialEq)]
enum Stop {
    Token,
    Limit,
    Context,
}

impl<'a> Chat<'a> {
    pub fn new(model: &'a ChatModel, system: Option<&str>) -> Self {
        let messages = Vec::from_iter(system.map(|text| Message::new("system", text)));
        Self { model, session: Session::new(&model.network), messages, has_system_message: system.is_some() }
    }

    /// Forgets all but the system message.
    pub fn clear(&mut self) {
        self.messages.truncate(self.has_system_message.into());
    }

    /// Prints the answer to a message. One that gets no answer is left out of the conversation.
    pub fn answer(&mut self, text: &str) -> Result<()> {
        let context = self.context();
        // Tokenising takes many times a text's size, so one that cannot fit is refused first.
        ensure!(
            text.len() <= context.saturating_mul(self.model.tokenizer.max_token_bytes()),
            "a message of {} bytes is too long for the model's context of {context} tokens",
            text.len()
        );
        self.messages.push(Message::new("user", text));
        let outcome = self.prompt().and_then(|prompt| self.generate(&prompt));
        let (answer, stop) = outcome.inspect_err(|_| _ = self.messages.pop())?;
        self.messages.push(answer);
        ensure!(
            stop != Stop::Context,
            "the answer is cut short, because the conversation has filled the model's context of {context} tokens"
        );
        if stop == Stop::Limit {
            note("note: the answer is cut short at the limit on its length, which --max-new-tokens sets\n");
        }
        Ok(())
    }

    fn context(&self) -> usize {
        self.model.network.config().max_position_embeddings
    }

    fn prompt(&self) -> Result<Vec<i64>> {
        // The network's code is idle while the template's and the tokenizer's run, and the other way round.
        memory::release_unused();
        let encoding = conversation::encode(&self.messages, &self.model.template, &self.model.tokenizer)?;
        memory::release_unused();
        let (length, context) = (encoding.tokens.len(), self.context());
        let has_history = self.messages.len() > 1 + usize::from(self.has_system_message);
        ensure!(
            length < context,
            "with this message the conversation has {length} tokens, which is too long for the model's context of \
             {context}: shorten it{}",
            if has_history { ", or start again with /clear" } else { "" }
        );
        if !encoding.is_whole {
            note("note: the conversation has a character that the model has no token for, and so cannot read\n");
        }
        Ok(encoding.tokens)
    }

    fn generate(&mut self, prompt: &[i64]) -> Result<(Message, Stop)> {
        let (settings, context) = (&self.model.settings, self.context());
        let limit = settings.limit(prompt.len())?;
        let unread = prompt.len() - self.session.shared_prefix(prompt);
        let (mut answer, mut length) = (Answer::new(&self.model.tokenizer), 0);

        let start = Instant::now();
        let mut tokens = self.session.generate(prompt, settings.sampling)?;
        // The first token comes from reading the prompt, and each later one from a step of the model.
        let (mut first_token, mut steps) = (None, 0);
        let stop = loop {
            if length == limit {
                break Ok(Stop::Limit);
            }
            let token = match tokens.next() {
                Some(Ok(token)) => token,
                Some(Err(error)) => break Err(error),
                None => break Ok(Stop::Context),
            };
            steps += usize::from(first_token.is_some());
            first_token.get_or_insert_with(Instant::now);
            if settings.stop_tokens.contains(&token) {
                break Ok(Stop::Token);
            }
            print(&answer.push(token))?;
            length += 1;
        };
        let first_token = first_token.unwrap_or_else(Instant::now);
        let (writing, reading) = (rate(steps, first_token.elapsed()), rate(unread, first_token - start));
        let (message, rest) = answer.finish();
        print(&(rest + "\n"))?;
        let (stop, used) = (stop?, prompt.len() + length);
        note(&format!(
            "[answer: {length} tokens{writing}; prompt: {unread} new tokens{reading}; context: {used} of {context}]\n"
        ));
        Ok((message, stop))
    }
}

fn rate(tokens: usize, time: Duration) -> String {
    match tokens {
        0 => String::new(),
        _ => format!(", {:.1} tokens/s", tokens as f64 / time.as_secs_f64()),
    }
}

fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(text.as_bytes()).and_then(|()| output.flush()).context("cannot write the answer")
}

/// Writes to the standard error. `eprint!` would panic if that is a closed pipe.
pub fn note(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}
