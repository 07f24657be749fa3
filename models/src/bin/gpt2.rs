//! Continues a prompt with GPT-2.

use anyhow::Result;
use clap::Parser;
use models::{
    cli,
    gpt2::{DEFAULT_MODEL, Pretrained},
};
use std::{
    io::{self, Write},
    process::ExitCode,
    time::Instant,
};
use tenshape::{nn::Sampling, prelude::*};

/// Continues a prompt with GPT-2.
#[derive(Parser)]
#[command(name = "gpt2")]
struct Options {
    /// The text to continue
    prompt: String,
    /// A name on the Hugging Face hub, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// The most tokens to add. It stops sooner if the model ends the text
    #[arg(long, short = 'n', default_value_t = 50)]
    tokens: usize,
    /// Always take the likeliest token, instead of sampling
    #[arg(long, conflicts_with_all = ["top_k", "temperature", "seed"])]
    greedy: bool,
    /// Sample from this many of the likeliest tokens
    #[arg(long, default_value_t = 40)]
    top_k: usize,
    /// Lower is safer, and higher is more varied
    #[arg(long, default_value_t = 0.8, allow_negative_numbers = true)]
    temperature: f64,
    /// Makes the sampling repeatable
    #[arg(long)]
    seed: Option<u64>,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu", value_parser = cli::available_device)]
    device: Device,
}

fn run(options: Options) -> Result<()> {
    let sampling =
        Sampling::new().top_k(options.top_k).temperature(if options.greedy { 0.0 } else { options.temperature });
    let model = Pretrained::load(&options.model, options.device)?;
    if let Some(seed) = options.seed {
        manual_seed(seed);
    }

    let prompt = model.encode(&options.prompt)?;
    let continuation = model.network.generate(&prompt, options.tokens, sampling)?;
    let (bar, start) = (cli::progress_bar(options.tokens, "tokens"), Instant::now());
    let mut tokens = Vec::new();
    for next in continuation {
        let token = next?.to_vec()[0];
        if token == model.end_of_text {
            break;
        }
        tokens.push(token);
        let latest = model.decode(&tokens[tokens.len().saturating_sub(6)..])?;
        bar.set_message(latest.replace(char::is_control, " "));
        bar.inc(1);
    }
    drop(bar);

    let seconds = start.elapsed().as_secs_f64();
    writeln!(io::stdout(), "{}{}", options.prompt, model.decode(&tokens)?)?;
    eprintln!("{} tokens in {seconds:.1} s, {:.1} a second", tokens.len(), tokens.len() as f64 / seconds);
    Ok(())
}

fn main() -> ExitCode {
    cli::report(run(Options::parse()))
}
