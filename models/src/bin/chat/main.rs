//! Chats with a language model of the Llama or Qwen family.

mod turn;

use anyhow::{Context, Result};
use clap::Parser;
use models::{
    chat::{ChatModel, Overrides},
    cli, memory,
};
use std::{
    io::{self, BufRead, ErrorKind, IsTerminal},
    process::ExitCode,
};
use tenshape::prelude::*;
use turn::{Chat, note};

/// Chats with a language model of the Llama or Qwen family.
///
/// Each line of the input is a message. /clear starts a new conversation, and the end of the input (Ctrl-D) exits.
/// Sampling follows the model's own settings, unless an option replaces them.
#[derive(Parser)]
#[command(name = "chat")]
struct Options {
    /// A folder, a GGUF file, or on the Hugging Face hub an OWNER/NAME or OWNER/NAME/FILE.gguf
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// Answer this message, and exit
    #[arg(long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A system message, in place of the model's own
    #[arg(long, allow_hyphen_values = true)]
    system: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    /// Makes the sampling repeatable
    #[arg(long)]
    seed: Option<u64>,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu", value_parser = cli::available_device)]
    device: Device,
    /// The CPU's threads. The default is one for each core
    #[arg(long, value_parser = cli::at_least_one)]
    threads: Option<usize>,
}

fn run(options: Options) -> Result<ExitCode> {
    options.overrides.check()?;
    memory::map_large_blocks();
    if let Some(threads) = options.threads {
        tenshape::set_num_threads(threads);
    }
    let model = ChatModel::load(&options.model, &options.overrides, options.device)?;
    if let Some(seed) = options.seed {
        manual_seed(seed);
    }
    let mut chat = Chat::new(&model, options.system.as_deref());
    match options.prompt {
        Some(prompt) => chat.answer(&prompt).map(|()| ExitCode::SUCCESS),
        None => converse(&mut chat),
    }
}

/// A turn that fails is reported, and the conversation goes on. A script learns of it from the exit status.
fn converse(chat: &mut Chat) -> Result<ExitCode> {
    let is_terminal = io::stdin().is_terminal();
    if is_terminal {
        note("Type a message. /clear starts a new conversation, and Ctrl-D exits.\n");
    }
    let (mut lines, mut status) = (io::stdin().lock().split(b'\n'), ExitCode::SUCCESS);
    loop {
        if is_terminal {
            note("\n> ");
        }
        let Some(line) = lines.next() else { break };
        let line = String::from_utf8(line.context("cannot read the input")?).context("the message is not UTF-8");
        let outcome = line.and_then(|line| {
            let message = line.trim_start_matches('\u{feff}').trim_end_matches('\r');
            match message.trim() {
                "" => {}
                "/clear" => chat.clear(),
                _ => chat.answer(message)?,
            }
            Ok(())
        });
        match outcome {
            Ok(()) => {}
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => {
                note(&format!("error: {error:#}\n"));
                status = ExitCode::FAILURE;
            }
        }
    }
    if is_terminal {
        note("\n");
        return Ok(ExitCode::SUCCESS);
    }
    Ok(status)
}

fn main() -> ExitCode {
    run(Options::parse()).unwrap_or_else(|error| match error.downcast_ref::<io::Error>() {
        // Whoever read the answer has gone, as `head` does.
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        _ => cli::report(Err(error)),
    })
}
