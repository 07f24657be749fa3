//! How PyTorch's Fourier transforms and windows are spelled here.

use super::case::{Args, device};
use tenshape::{
    DynTensor, Result,
    fft::{Norm, StftOptions},
    nn::PadMode,
};

/// The op's output, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, dims) = (|| args.tensor("input"), || args.get::<Option<Vec<isize>>>("dim"));
    let count = |name: &str| args.get::<Option<isize>>(name).map(|count| count as usize);
    let lengths = || args.get::<Option<Vec<isize>>>("s").map(|_| args.counts("s"));
    let pair = || lengths().map(|lengths| lengths.try_into().expect("two lengths"));
    let (length, periodic) = (|| args.count("window_length"), || args.get("periodic"));
    macro_rules! transforms {
        ($($one:ident)*; $($two:ident)*; $($many:ident)*; $($window:ident)*; $($arms:tt)*) => {
            match op.trim_start_matches("fft.") {
                $(stringify!($one) => x().$one(count("n"), args.get("dim"), norm(args)),)*
                $(stringify!($two) => x().$two(pair(), args.get("dim"), norm(args)),)*
                $(stringify!($many) => x().$many(lengths().as_deref(), dims().as_deref(), norm(args)),)*
                $(stringify!($window) => DynTensor::$window(length(), periodic(), args.dtype(), device()),)*
                $($arms)*
            }
        };
    }
    Some(transforms! {
        fft ifft rfft irfft hfft ihfft; fft2 ifft2 rfft2 irfft2; fftn ifftn rfftn irfftn;
        hann_window blackman_window bartlett_window;
        "hamming_window" => {
            let (alpha, beta) = (args.float("alpha"), args.float("beta"));
            DynTensor::hamming_window(length(), periodic(), alpha, beta, args.dtype(), device())
        }
        "kaiser_window" => DynTensor::kaiser_window(length(), periodic(), args.float("beta"), args.dtype(), device()),
        "fftshift" => x().fftshift(dims().as_deref()),
        "ifftshift" => x().ifftshift(dims().as_deref()),
        "fftfreq" => DynTensor::fftfreq(args.count("n"), args.float("d"), args.dtype(), device()),
        "rfftfreq" => DynTensor::rfftfreq(args.count("n"), args.float("d"), args.dtype(), device()),
        name @ ("stft" | "istft" | "istft_complex") => {
            let (n_fft, hop, win_length) = (args.count("n_fft"), count("hop_length"), count("win_length"));
            let (window, options) = (args.optional("window"), StftOptions::new().center(args.get("center")));
            let options = options.normalized(args.get("normalized")).onesided(args.get("onesided"));
            match name {
                "stft" => x().stft(n_fft, hop, win_length, window, options.pad_mode(pad_mode(args))),
                "istft" => x().istft(n_fft, hop, win_length, window, options, count("length")),
                _ => x().istft_complex(n_fft, hop, win_length, window, options, count("length")),
            }
        }
        _ => return None,
    })
}

fn norm(args: &Args<'_>) -> Norm {
    match args.get("norm") {
        "backward" => Norm::Backward,
        "forward" => Norm::Forward,
        "ortho" => Norm::Ortho,
        other => panic!("unknown norm {other}"),
    }
}

fn pad_mode(args: &Args<'_>) -> PadMode {
    match args.get("pad_mode") {
        "constant" => PadMode::Zeros,
        other => super::windows::pad_mode(other),
    }
}
