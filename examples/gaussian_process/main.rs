//! Gaussian-process regression that fits its own kernel with L-BFGS, and plots its prediction.

mod plot;
mod process;

use clap::Parser;
use process::{Points, Process, Vector};
use std::{
    error::Error,
    path::{Path, PathBuf},
    process::ExitCode,
};
use tenshape::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Time grows with the cube of the count, and memory with its square.
const MAX_POINTS: usize = 5000;

/// Fits a noisy wave, or with --x and --y, your own data.
#[derive(Parser)]
struct Options {
    /// An npy file of positions, of shape [points] or [points, 1]
    #[arg(long, requires = "y", value_name = "X.npy")]
    x: Option<PathBuf>,
    /// An npy file of the values at those positions
    #[arg(long, requires = "x", value_name = "Y.npy")]
    y: Option<PathBuf>,
    /// Where to save the plot, as SVG
    #[arg(long, default_value = "gaussian_process.svg")]
    plot: PathBuf,
    /// Where to compute: cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: Device,
}

fn noisy_wave() -> (Vector<Points>, Vector<Points>) {
    manual_seed(0);
    let x = 10.0 * rand![Points(40), dtype = f64];
    let y = (1.5 * &x).sin() + 0.3 * &x + 0.2 * randn_like!(x);
    (x, y)
}

fn load(path: &Path) -> Result<Vector<Points>> {
    let refuse = |cause: String| Err(format!("{} {cause}", path.display()).into());
    let values = DynTensor::load_npy(path)?.to_dtype(DType::F64)?;
    let &([count] | [count, 1]) = values.size() else {
        return refuse(format!("has shape {:?}, and not [points] or [points, 1]", values.size()));
    };
    if !(2..=MAX_POINTS).contains(&count) {
        return refuse(format!("has {count} points, and there must be from 2 to {MAX_POINTS}"));
    }
    let values: Vector<Points> = values.view(&[-1])?.typed()?;
    match values.to_vec().iter().position(|value| !value.is_finite()) {
        Some(index) => refuse(format!("holds NaN or an infinity, first at index {index}")),
        None if values.max() == values.min() => refuse("holds one value throughout, so it has no scale to fit".into()),
        None => Ok(values),
    }
}

fn run(options: &Options) -> Result<()> {
    let (x, y) = match (&options.x, &options.y) {
        (Some(x), Some(y)) => (load(x)?, load(y)?),
        _ => noisy_wave(),
    };
    if x.numel() != y.numel() {
        return Err(format!("there are {} positions, but {} values", x.numel(), y.numel()).into());
    }
    let (x, y) = tenshape::catch(|| (x.to(options.device), y.to(options.device)))?;

    let process = Process::fit(&x, &y)?;
    let [length, amplitude, noise] = process.kernel.scales();
    println!("length scale {length:.4}, amplitude {amplitude:.4}, noise {noise:.4}");
    println!("negative log likelihood of a point: {:.4}", process.loss()?);

    let grid = x.min() + (x.max() - x.min()) * linspace!(-0.15, 1.15, 300, dtype = f64, device = x.device());
    let (mean, deviation) = process.predict(&grid)?;
    let prediction = plot::Prediction { x: grid.to_vec(), mean: mean.to_vec(), deviation: deviation.to_vec() };
    let saved = plot::save(&options.plot, &x.to_vec(), &y.to_vec(), &prediction);
    saved.map_err(|error| format!("cannot save {}: {error}", options.plot.display()))?;
    println!("saved the plot to {}", options.plot.display());
    Ok(())
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests;
