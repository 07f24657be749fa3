//! The command line.

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, ValueEnum};
use encoding_rs::Encoding;
use models::cli::{at_least_one, available_device, positive};
use serde::Serialize;
use std::path::PathBuf;
use tenshape::{Device, distributed::World};

/// Trains GPT-2 on a text file, from scratch or from pretrained weights. To resume a run, repeat its command.
///
/// Under mpirun or srun, the ranks share the sequences of each step.
#[derive(Parser)]
#[command(name = "train_gpt", allow_negative_numbers = true, args_override_self = true)]
pub struct Options {
    /// The text to learn from. <|endoftext|> separates documents
    pub text: PathBuf,
    /// The text's encoding, such as windows-1252. A byte order mark overrides it
    #[arg(long, default_value = "utf-8", value_parser = encoding)]
    pub encoding: &'static Encoding,
    /// The folder for the checkpoint, the model, losses.csv and loss.svg
    #[arg(long, default_value = "train-gpt-run")]
    pub out: PathBuf,
    /// cpu, cuda or cuda:N. With several ranks, cuda gives each a GPU of its own
    #[arg(long, default_value = "cpu", value_parser = device_of_rank)]
    pub device: Device,
    /// Save memory by computing each block's activations again in the backward pass
    #[arg(long)]
    pub recompute: bool,
    /// Save memory by sharing out the optimiser's state among the ranks
    #[arg(long)]
    pub shard_optimizer: bool,
    /// Steps between measurements of the validation loss
    #[arg(long, value_name = "STEPS", default_value_t = 100, value_parser = at_least_one)]
    pub validate_every: usize,
    /// The most batches in each measurement
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = at_least_one)]
    pub validation_batches: usize,
    /// Steps between checkpoints
    #[arg(long, value_name = "STEPS", default_value_t = 100, value_parser = at_least_one)]
    pub save_every: usize,
    /// Save and stop after this step. The run can be resumed
    #[arg(long, value_name = "STEP")]
    pub stop_after: Option<usize>,
    /// The device's peak rate, to report the share of it that training reaches
    #[arg(long, value_name = "TFLOP/S", value_parser = positive)]
    pub peak_tflops: Option<f64>,
    #[command(flatten, next_help_heading = "Model")]
    pub network: Network,
    #[command(flatten, next_help_heading = "Training")]
    pub recipe: Recipe,
}

#[derive(Args)]
pub struct Network {
    /// Start from these weights: a name on the Hugging Face hub, such as openai-community/gpt2, or a folder
    #[arg(long, conflicts_with_all = ["size", "layers", "heads", "width", "tokenizer"])]
    pub model: Option<String>,
    /// The size of a new model
    #[arg(long, value_enum, default_value_t = Size::Tiny)]
    pub size: Size,
    /// Blocks [default: that of --size]
    #[arg(long, value_parser = at_least_one)]
    pub layers: Option<usize>,
    /// Attention heads in each block [default: that of --size]
    #[arg(long, value_parser = at_least_one)]
    pub heads: Option<usize>,
    /// The width of each token's state [default: that of --size]
    #[arg(long, value_parser = at_least_one)]
    pub width: Option<usize>,
    /// Tokens in each sequence [default: that of --size, or with --model up to 256]
    #[arg(long, value_parser = at_least_one)]
    pub context: Option<usize>,
    /// A new model's tokenizer: a name on the hub, a folder with tokenizer.json, or `bytes`, which needs no download
    #[arg(long, default_value = models::gpt2::DEFAULT_MODEL)]
    pub tokenizer: String,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Size {
    /// 4 layers, 4 heads, width 128, context 128: 7M parameters with GPT-2's tokenizer
    Tiny,
    /// 6 layers, 6 heads, width 384, context 256: 30M
    Mini,
    /// 12 layers, 12 heads, width 768, context 1,024: GPT-2's 124M
    #[value(alias = "124m", alias = "124M")]
    Small,
}

/// The options that decide the result, so that a resumed run must have the same.
#[derive(Args, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Recipe {
    /// Updates of the weights
    #[arg(long, default_value_t = 1000, value_parser = at_least_one)]
    pub steps: usize,
    /// Sequences that go through the model together
    #[arg(long, default_value_t = 8, value_parser = at_least_one)]
    pub batch_size: usize,
    /// Batches whose gradients are added up for each step
    #[arg(long, value_name = "BATCHES", default_value_t = 1, value_parser = at_least_one)]
    pub accumulate: usize,
    /// The highest rate, from which a cosine falls to a tenth [default: 6e-4, or 5e-5 with --model]
    #[arg(long, default_value = "6e-4", hide_default_value = true, value_parser = positive)]
    #[arg(default_value_if("model", clap::builder::ArgPredicate::IsPresent, "5e-5"))]
    pub learning_rate: f64,
    /// Steps over which the rate rises from 0 [default: a tenth of --steps]
    #[arg(long, value_name = "STEPS")]
    pub warmup: Option<usize>,
    /// AdamW's decay of the weight matrices and the embeddings
    #[arg(long, default_value_t = 0.1, value_parser = not_negative)]
    pub weight_decay: f64,
    /// The largest norm of a step's gradient
    #[arg(long, value_name = "NORM", default_value_t = 1.0, value_parser = positive)]
    pub clip: f64,
    /// The probability of dropping an embedding's element, an attention weight or a residual's element
    #[arg(long, default_value_t = 0.0, value_parser = below_one)]
    pub dropout: f64,
    /// The share at the end of the text that is held out. With 0 there is no validation
    #[arg(long, default_value_t = 0.1, value_parser = below_one)]
    pub validation_share: f64,
    /// The type of the weights and activations. With bf16 the optimiser keeps f32 master weights
    #[arg(long, value_enum, default_value_t = Precision::F32)]
    pub dtype: Precision,
    /// Decides the first weights, the batches and the dropout
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

impl Recipe {
    pub fn warmup(&self) -> usize {
        self.warmup.unwrap_or(self.steps / 10)
    }

    /// The number in each step, on all ranks together.
    pub fn sequences(&self) -> usize {
        self.batch_size.saturating_mul(self.accumulate)
    }

    pub fn check_ranks(&self, ranks: usize) -> Result<()> {
        let sequences = self.sequences();
        ensure!(
            sequences >= ranks,
            "a step has {sequences} sequences, which is too few for {ranks} ranks: raise --accumulate or --batch-size"
        );
        Ok(())
    }
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    F32,
    Bf16,
}

fn device_of_rank(text: &str) -> Result<Device> {
    match text {
        "cpu" => Ok(Device::Cpu),
        "cuda" => Ok(World::init()?.local_gpu()?),
        _ => {
            ensure!(World::init()?.size() == 1, "with several ranks it must be cpu or cuda");
            available_device(text)
        }
    }
}

fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).context("name one such as utf-16le, windows-1252 or shift_jis")
}

fn not_negative(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!((0.0..f64::INFINITY).contains(&number), "it must be finite and at least 0");
    Ok(number)
}

fn below_one(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!((0.0..1.0).contains(&number), "it must be at least 0 and below 1");
    Ok(number)
}
