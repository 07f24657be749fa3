//! Plots the mel spectrogram of a WAV file.

mod mel;
mod plot;
mod wav;

use clap::Parser;
use mel::MelSpectrogram;
use std::{error::Error, f64::consts::TAU, fs, path::PathBuf, process::ExitCode};
use tenshape::prelude::*;
use wav::Recording;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Plots the mel spectrogram of a WAV file, or with none, of a short tune.
#[derive(Parser)]
struct Options {
    /// Integers of 8 to 32 bits or floats, at any rate. Its channels are averaged
    #[arg(value_name = "FILE.wav")]
    wav: Option<PathBuf>,
    /// Where to save the plot, as SVG
    #[arg(long, default_value = "mel_spectrogram.svg")]
    plot: PathBuf,
    /// Where to save the decibels too, with the shape [bands, frames]
    #[arg(long, value_name = "FILE.npy")]
    npy: Option<PathBuf>,
}

/// An arpeggio on a plucked string, and then a rising whistle.
fn tune() -> Recording {
    const RATE: u32 = 16_000;
    manual_seed(0);
    let time = arange!(4 * RATE as usize, dtype = f32) / f64::from(RATE);
    let harmonics = arange!(1.0, 13.0).unsqueeze::<1>();
    let mut samples = 0.0005 * randn_like!(time);
    for (note, pitch) in [220.0, 277.2, 329.6, 440.0, 554.4].into_iter().enumerate() {
        let age = (&time - (0.1 + 0.45 * note as f64)).relu().unsqueeze::<0>();
        let partials = (TAU * pitch * &harmonics * &age).sin() * (-(4.0 + &harmonics) * &age).exp() / &harmonics;
        samples += 0.3 * partials.sum_dim::<0>();
    }
    let age = (time - 2.6).clamp(0.0, 1.25);
    let cycles = 200.0 * (2.2 * &age).exp() + 8.0 * (TAU * 6.0 * &age).sin() * &age;
    samples += 0.2 * (TAU * cycles).sin() * (0.4 * TAU * age).sin();
    Recording { samples: samples.into_dyn().try_into().expect("a vector"), rate: RATE }
}

fn run(options: &Options) -> Result<()> {
    let (name, spectrogram) = match &options.wav {
        Some(path) => {
            let analyze = || MelSpectrogram::of(&wav::decode(&fs::read(path)?)?);
            let spectrogram = analyze().map_err(|error| format!("cannot use {}: {error}", path.display()))?;
            (path.file_name().unwrap_or_default().to_string_lossy(), spectrogram)
        }
        None => ("an arpeggio and a whistle".into(), MelSpectrogram::of(&tune())?),
    };
    let (bands, frames) = spectrogram.decibels.shape();
    println!("{} mel bands, and {frames} frames {:.1} ms apart", bands.size(), 1000.0 * spectrogram.hop_seconds);

    let svg = plot::draw(&spectrogram, &format!("Mel spectrogram of {name}"))?;
    fs::write(&options.plot, svg).map_err(|error| format!("cannot save {}: {error}", options.plot.display()))?;
    println!("saved the plot to {}", options.plot.display());
    if let Some(path) = &options.npy {
        spectrogram.decibels.save_npy(path)?;
        println!("saved the decibels to {}", path.display());
    }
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
