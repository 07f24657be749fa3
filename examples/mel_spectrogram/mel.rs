//! The power of a recording in bands of equal width in pitch, frame by frame.

use crate::{Result, wav::Recording};
use tenshape::{
    fft::{self, StftOptions},
    nn::PadMode,
    prelude::*,
};

pub const BANDS: usize = 80;
/// A window is 25 ms long, but at a low rate it needs this many samples to tell the bands apart.
const MIN_WINDOW: usize = 128;
/// Whole spectra take many times the memory of the samples, so only this many are held at once.
pub const FRAMES_PER_BLOCK: usize = 256;

pub struct MelSpectrogram {
    /// `[bands, frames]`, from the lowest band up.
    pub decibels: Tensor<shape![{ BANDS }, usize]>,
    pub hop_seconds: f64,
    /// The top of the highest band, which is half the sample rate.
    pub max_hertz: f64,
}

/// The mel scale of HTK, which is torchaudio's default.
pub fn mel_of(hertz: f64) -> f64 {
    2595.0 * (1.0 + hertz / 700.0).log10()
}

impl MelSpectrogram {
    pub fn of(Recording { samples, rate }: &Recording) -> Result<Self> {
        let window_length = (*rate as usize / 40).max(MIN_WINDOW);
        let (n_fft, hop, rate) = ((2 * window_length).next_power_of_two(), window_length * 2 / 5, f64::from(*rate));
        if samples.numel() <= n_fft / 2 {
            let (found, needed) = (samples.numel(), n_fft / 2 + 1);
            return Err(
                format!("it is too short: it has {found} samples, and at {rate} Hz a frame needs {needed}").into()
            );
        }
        let (window, filters) = (fft::hann_window(window_length), filter_bank(n_fft, rate));

        // The ends are padded once, as `stft` would pad them, so that the blocks join up.
        let padded = pad!(samples, [n_fft / 2, n_fft / 2], mode = PadMode::Reflect);
        let blocks = Vec::from_iter((0..=samples.numel()).step_by(FRAMES_PER_BLOCK * hop).map(|start| {
            let end = padded.numel().min(start + (FRAMES_PER_BLOCK - 1) * hop + n_fft);
            let block = slice!(padded[start..end]);
            let spectra = fft::stft_using(&block, n_fft, hop, &window, StftOptions::new().uncentered());
            filters.matmul(&spectra.abs().square())
        }));
        let decibels = 10.0 * cat!(blocks, dim = 1).clamp_min(1e-10).log10();
        if !decibels.isfinite().all().item() {
            return Err("it holds samples that are NaN, infinite or far too large".into());
        }
        Ok(Self { decibels, hop_seconds: hop as f64 / rate, max_hertz: rate / 2.0 })
    }
}

/// `[bands, bins]`. Each band is a triangle that peaks at its own corner, and reaches 0 at its neighbours'.
fn filter_bank(n_fft: usize, rate: f64) -> Tensor<shape![{ BANDS }, usize]> {
    let mels = linspace!(0.0, mel_of(rate / 2.0), { BANDS + 2 }, dtype = f64);
    let corners = (700.0 * ((mels * (10_f64.ln() / 2595.0)).exp() - 1.0)).unsqueeze::<1>();
    let [low, peak, high] = [0, 1, 2].map(|start| narrow!(corners, 0, start, { BANDS }));
    let hertz = fft::rfftfreq::<_, f64>(n_fft, 1.0 / rate).unsqueeze::<0>();
    let (rising, falling) = ((&hertz - &low) / (&peak - low), (&high - hertz) / (high - peak));
    rising.minimum(falling).relu().to_dtype()
}
