//! Measures a GGUF model as llama.cpp's `llama-bench` and `llama-perplexity` do, and prints one line of JSON.

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use models::memory::{self, resident_bytes};
use models::{cli, tokenizer::Tokenizer};
use networks::Batch;
use networks::llama::{Llama, Seq, Session, Tokens};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode, time::Instant};
use tenshape::nn::{LossOptions, Sampling};
use tenshape::{io::Gguf, prelude::*};

/// The logits of this many tokens are held at once.
const SCORED_AT_ONCE: usize = 64;

/// Measures a GGUF model as llama-bench and llama-perplexity do, and prints one line of JSON.
#[derive(Parser)]
#[command(name = "llama-measure")]
struct Options {
    /// A GGUF file
    #[arg(long)]
    model: PathBuf,
    /// The threads to use, if not all the cores
    #[arg(long, value_parser = cli::at_least_one)]
    threads: Option<usize>,
    #[command(subcommand)]
    measurement: Measurement,
}

#[derive(Subcommand)]
enum Measurement {
    /// Tokens a second, from an empty cache each time, and the memory taken
    Speed {
        /// The random tokens of the prompt to read, or 0 for none
        #[arg(long, default_value_t = 512)]
        prompt: usize,
        /// The tokens to generate, or 0 for none
        #[arg(long, default_value_t = 128)]
        generate: usize,
        /// How many times to measure each, after a warm-up
        #[arg(long, default_value_t = 5, value_parser = cli::at_least_one)]
        repetitions: usize,
    },
    /// The perplexity of the second half of each chunk of a text
    Perplexity {
        /// A file of UTF-8 text
        text: PathBuf,
        /// The tokens of each chunk
        #[arg(long, default_value_t = 512)]
        context: usize,
        /// The most chunks to score
        #[arg(long, value_parser = cli::at_least_one)]
        chunks: Option<usize>,
    },
}

/// Times what `chat` does for a prompt of `length` tokens and an answer of `count`. Also gives the cache's bytes.
fn time_answer(model: &Llama, length: usize, count: usize) -> Result<(f64, usize)> {
    let context = model.config().max_position_embeddings;
    ensure!(length.saturating_add(count) <= context, "the model's context holds only {context} tokens");
    let (prompt, mut session) = (randint!(model.config().vocab_size, [length]).to_vec(), Session::new(model));
    let start = Instant::now();
    session.generate(&prompt, Sampling::greedy())?.take(count).try_for_each(|token| token.map(drop))?;
    Ok((start.elapsed().as_secs_f64(), session.cache_bytes()))
}

fn speed(path: &Path, prompt: usize, generate: usize, repetitions: usize) -> Result<Value> {
    let [at_start, _] = resident_bytes()?;
    let (model, mut cache_bytes) = (Llama::from_gguf(&Gguf::open(path)?, Device::Cpu)?, 0);
    memory::release_unused();
    let mut rates = |length: usize, count: usize| -> Result<Vec<f64>> {
        if length == 0 || count == 0 {
            return Ok(Vec::new());
        }
        time_answer(&model, length, 1)?;
        let rate = |_| {
            let (seconds, bytes) = time_answer(&model, length, count)?;
            cache_bytes = cache_bytes.max(bytes);
            // The model reads every token but the last.
            Ok((length + count - 1) as f64 / seconds)
        };
        (0..repetitions).map(rate).collect()
    };
    let (reading, generating) = (rates(prompt, 1)?, rates(1, generate)?);
    Ok(json!({
        "prompt_tokens_per_second": reading,
        "generated_tokens_per_second": generating,
        "weight_bytes": model.weight_bytes(),
        "cache_bytes": cache_bytes,
        "peak_resident_bytes": resident_bytes()?[1],
        "resident_bytes_at_start": at_start,
        "threads": tenshape::get_num_threads(),
    }))
}

fn perplexity(path: &Path, text: &Path, context: usize, max_chunks: usize) -> Result<Value> {
    let text = fs::read_to_string(text).with_context(|| format!("cannot read {}", text.display()))?;
    let file = Gguf::open(path)?;
    let (tokenizer, model) = (Tokenizer::from_gguf(&file)?, Llama::from_gguf(&file, Device::Cpu)?);
    let longest = model.config().max_position_embeddings;
    ensure!((3..=longest).contains(&context), "--context must be from 3 to {longest}");
    let mut tokens = Vec::from_iter(tokenizer.text_start());
    tokens.extend(tokenizer.encode(text.strip_suffix('\n').unwrap_or(&text))?);
    ensure!(tokens.len() >= 2 * context, "the text has {} tokens, fewer than two chunks of {context}", tokens.len());

    let chunks = max_chunks.min(tokens.len() / context);
    let (bar, mut loss) = (cli::progress_bar(chunks, "chunks"), 0.0);
    for chunk in bar.wrap_iter(tokens.chunks_exact_mut(context).take(chunks)) {
        chunk[0] = tokenizer.text_start().unwrap_or(chunk[0]);
        let chunk = Tensor::from_slice(chunk, size![Batch(1), Seq(context)])?;
        loss += tenshape::catch(|| no_grad(|| loss_of_second_half(&model, &chunk)))?;
    }
    let scored = chunks * (context - 1 - context / 2);
    ensure!(loss.is_finite(), "the model's logits are not finite");
    Ok(json!({ "perplexity": (loss / scored as f64).exp(), "chunks": chunks, "scored_tokens": scored }))
}

/// The summed cross-entropy of what the positions from the middle on predict.
fn loss_of_second_half(model: &Llama, tokens: &Tokens) -> f64 {
    let (states, length) = (model.forward(tokens, &mut model.caches()), tokens.size()[1]);
    let loss_from = |first: usize| {
        let count = Seq(SCORED_AT_ONCE.min(length - 1 - first));
        let (logits, targets) = (model.logits(&narrow!(states, 1, first, count)), narrow!(tokens, 1, first + 1, count));
        let losses = slice!(logits[0]).cross_entropy_unreduced(&slice!(targets[0]), None, LossOptions::new());
        losses.to_dtype::<f64>().sum().item()
    };
    (length / 2..length - 1).step_by(SCORED_AT_ONCE).map(loss_from).sum()
}

fn run(Options { model, threads, measurement }: Options) -> Result<()> {
    threads.inspect(|&threads| tenshape::set_num_threads(threads));
    memory::map_large_blocks();
    manual_seed(0);
    let figures = match measurement {
        Measurement::Speed { prompt, generate, repetitions } => speed(&model, prompt, generate, repetitions)?,
        Measurement::Perplexity { text, context, chunks } => {
            perplexity(&model, &text, context, chunks.unwrap_or(usize::MAX))?
        }
    };
    println!("{figures}");
    Ok(())
}

fn main() -> ExitCode {
    cli::report(run(Options::parse()))
}
