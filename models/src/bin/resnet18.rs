//! Says what images show, with ResNet-18.

use anyhow::{Result, ensure};
use clap::Parser;
use models::{
    cli,
    resnet::{DEFAULT_MODEL, Pretrained},
};
use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
};
use tenshape::Device;

/// Says what JPEG or PNG images show, with ResNet-18.
#[derive(Parser)]
#[command(name = "resnet18")]
struct Options {
    /// The files to classify
    #[arg(required = true)]
    images: Vec<PathBuf>,
    /// A name on the Hugging Face hub, or a folder with timm's config.json and model.safetensors
    #[arg(long, default_value = DEFAULT_MODEL)]
    model: String,
    /// How many classes to list for each image
    #[arg(long, default_value = "5")]
    top: NonZeroUsize,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu", value_parser = cli::available_device)]
    device: Device,
}

fn print(image: &Path, classes: &[(&str, f32)]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{}", image.display())?;
    classes.iter().try_for_each(|(name, probability)| writeln!(out, "{:7.1}%  {name}", 100.0 * probability))
}

fn run(options: Options) -> Result<()> {
    let model = Pretrained::load(&options.model, options.device)?;
    let bar = cli::progress_bar(options.images.len(), "images");
    let mut failures = 0;
    for image in bar.wrap_iter(options.images.iter()) {
        match model.classify(image, options.top.get()) {
            Ok(classes) => bar.suspend(|| print(image, &classes))?,
            // One bad file should not cost the results of the rest.
            Err(error) => {
                bar.suspend(|| eprintln!("error: {error:#}"));
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of {} images could not be read", options.images.len());
    Ok(())
}

fn main() -> ExitCode {
    cli::report(run(Options::parse()))
}
