//! Fourier transforms. `torch_fft.py` is PyTorch's side, and describes the arguments.

use crate::time;
use contestants::Case;
use tenshape::{
    DynTensor, Result,
    fft::{Norm, StftOptions},
};

pub const OPS: [&str; 8] = ["fft", "rfft", "irfft", "fft2", "rfft2", "irfft2", "stft", "istft"];

pub fn time_transform(case: &Case, x: &DynTensor) -> Result<()> {
    let x = if ["rfft", "rfft2", "stft"].contains(&&*case.op) { x.clone() } else { x.view_as_complex()? };
    let (numbers, norm) = (Vec::from_iter(case.argument.split('x').flat_map(str::parse::<usize>)), Norm::Backward);
    match (&*case.op, &numbers[..]) {
        ("fft", []) => time(|| x.fft(None, -1, norm)),
        ("rfft", []) => time(|| x.rfft(None, -1, norm)),
        ("irfft", &[length]) => time(|| x.irfft(Some(length), -1, norm)),
        ("fft2", []) => time(|| x.fft2(None, [-2, -1], norm)),
        ("rfft2", []) => time(|| x.rfft2(None, [-2, -1], norm)),
        ("irfft2", []) => time(|| x.irfft2(None, [-2, -1], norm)),
        (op, &[n_fft, hop]) => {
            let window = DynTensor::hann_window(n_fft, true, x.dtype().to_real(), x.device())?;
            if op == "stft" {
                time(|| x.stft(n_fft, Some(hop), None, Some(&window), StftOptions::new()));
            } else {
                let spectra = x.transpose(-2, -1)?;
                time(|| spectra.istft(n_fft, Some(hop), None, Some(&window), StftOptions::new(), None));
            }
        }
        (op, numbers) => panic!("`{op}` does not take {numbers:?}"),
    }
    Ok(())
}
