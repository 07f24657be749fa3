//! Trains a convolutional classifier on Fashion-MNIST.

mod plot;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use models::{
    cli::{self, at_least_one, positive},
    fashion_mnist::{self, DEBIAN_FOLDER, Split},
};
use networks::classifier::{Classifier, Dataset, Recipe, Trainer};
use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};
use tenshape::{nn::Module, prelude::*};

/// Trains a convolutional classifier on Fashion-MNIST, saves it, reloads it and tests it.
#[derive(Parser)]
#[command(name = "fashion-mnist")]
struct Options {
    /// A folder with the four IDX files, gzipped or not
    #[arg(long, default_value = DEBIAN_FOLDER)]
    data: PathBuf,
    /// The folder for classifier.safetensors, loss.svg and predictions.svg
    #[arg(long, default_value = "fashion-mnist-run")]
    out: PathBuf,
    /// Test this checkpoint, instead of training
    #[arg(long, value_name = "FILE", conflicts_with_all = ["epochs", "batch_size", "learning_rate", "seed"])]
    load: Option<PathBuf>,
    /// Passes through the training data
    #[arg(long, default_value_t = Recipe::FASHION_MNIST.epochs, value_parser = at_least_one)]
    epochs: usize,
    /// Examples in each step
    #[arg(long, default_value_t = Recipe::FASHION_MNIST.batch_size, value_parser = at_least_one)]
    batch_size: usize,
    /// The highest learning rate, between the warm-up and the cosine decay
    #[arg(long, default_value_t = Recipe::FASHION_MNIST.learning_rate, value_parser = positive)]
    learning_rate: f64,
    /// Decides the first weights and the order of the examples
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu", value_parser = cli::available_device)]
    device: Device,
}

/// Saves a checkpoint and the loss's plot after each epoch, so that an interrupted run leaves both.
fn train(options: &Options, test: &Dataset, checkpoint: &Path) -> Result<()> {
    let Options { epochs, batch_size, learning_rate, .. } = *options;
    let recipe = Recipe { epochs, batch_size, learning_rate };
    let data = fashion_mnist::load(&options.data, Split::Train, options.device)?;
    manual_seed(options.seed);
    let mut model = Classifier::default();
    model.to(options.device)?;
    let mut trainer = Trainer::new(recipe, data.examples());

    let bar = cli::progress_bar(recipe.steps(data.examples()), "steps");
    let (loader, mut losses) = (data.loader(batch_size).shuffle(options.seed), Vec::new());
    for epoch in 1..=epochs {
        let (start, first_step) = (Instant::now(), losses.len());
        for batch in &loader {
            let (images, labels) = batch?;
            let loss = trainer.step(&mut model, &images, &labels);
            ensure!(loss.is_finite(), "the loss became {loss} at step {}: lower --learning-rate", losses.len() + 1);
            losses.push(loss);
            bar.set_message(format!("epoch {epoch}, loss {loss:.3}"));
            bar.inc(1);
        }
        let (seconds, loss) = (start.elapsed().as_secs_f64(), plot::mean(&losses[first_step..]));
        let accuracy = 100.0 * model.accuracy(test)?;
        model.save_safetensors(checkpoint)?;
        plot::losses(&options.out.join("loss.svg"), &losses)?;
        bar.suspend(|| println!("epoch {epoch}: {seconds:.1} s, loss {loss:.4}, test accuracy {accuracy:.2}%"));
    }
    Ok(())
}

fn run(options: Options) -> Result<()> {
    let test = fashion_mnist::load(&options.data, Split::Test, options.device)?;
    let out = options.out.display();
    fs::create_dir_all(&options.out).with_context(|| format!("cannot make the folder {out}; choose another --out"))?;
    let checkpoint = options.load.clone().unwrap_or_else(|| options.out.join("classifier.safetensors"));
    if options.load.is_none() {
        train(&options, &test, &checkpoint)?;
    }

    let mut model = Classifier::default();
    model.load_safetensors(&checkpoint).context("--load needs a checkpoint that this program saved")?;
    model.to(options.device)?;
    println!("loaded {}: test accuracy {:.2}%", checkpoint.display(), 100.0 * model.accuracy(&test)?);

    let (images, labels) = test.loader(plot::MAX_IMAGES).iter().next().expect("a data set is never empty")?;
    plot::predictions(&options.out.join("predictions.svg"), &images, &labels, &model.predict(&images))?;
    println!("the plots are in {out}");
    Ok(())
}

fn main() -> ExitCode {
    cli::report(run(Options::parse()))
}
