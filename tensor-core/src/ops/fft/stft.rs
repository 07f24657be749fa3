//! The short-time Fourier transform and its inverse.

use super::{
    StftOptions, check_dtype,
    frames::{FrameSpectra, overlap_add, times},
};
use crate::{
    autograd::Op,
    device::{Fft, FftKind},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{Sizes, checked_sizes},
};

/// Where the squares of the windows add up to less than this, a sample cannot be recovered. It is PyTorch's limit.
const MIN_ENVELOPE: f64 = 1e-11;

impl DynTensor {
    /// The spectra of frames of `n_fft` samples along the last dim, `hop_length` apart, as `[.., bins, frames]`.
    ///
    /// The hop is `n_fft / 4` unless given. Each frame is multiplied by the real `window`, or else by `win_length` ones,
    /// which is centred in it. The spectra of a complex signal are two-sided.
    pub fn stft<Center, Onesided>(
        &self,
        n_fft: usize,
        hop_length: Option<usize>,
        win_length: Option<usize>,
        window: Option<&Self>,
        options: StftOptions<Center, Onesided>,
    ) -> Result<Self> {
        let framing = Framing::new(n_fft, hop_length, win_length, window, options.retyped());
        in_op("stft", &framing.operands(self), || framing.analyze(self))
    }

    /// The real signal whose [`stft`](Self::stft) is nearest to this `[.., bins, frames]`, cut or padded with zeros to any
    /// `length`. It is an error if the windows leave a sample uncovered.
    pub fn istft<Center, Onesided>(
        &self,
        n_fft: usize,
        hop_length: Option<usize>,
        win_length: Option<usize>,
        window: Option<&Self>,
        options: StftOptions<Center, Onesided>,
        length: Option<usize>,
    ) -> Result<Self> {
        let framing = Framing::new(n_fft, hop_length, win_length, window, options.retyped());
        in_op("istft", &framing.operands(self), || framing.synthesize(self, length, false))
    }

    /// As [`istft`](Self::istft), for a complex signal, whose spectra are two-sided.
    #[doc(alias = "return_complex")]
    pub fn istft_complex<Center, Onesided>(
        &self,
        n_fft: usize,
        hop_length: Option<usize>,
        win_length: Option<usize>,
        window: Option<&Self>,
        options: StftOptions<Center, Onesided>,
        length: Option<usize>,
    ) -> Result<Self> {
        let framing = Framing::new(n_fft, hop_length, win_length, window, options.retyped());
        in_op("istft_complex", &framing.operands(self), || framing.synthesize(self, length, true))
    }
}

/// The arguments that both directions take.
struct Framing<'a> {
    n_fft: usize,
    hop: usize,
    win_length: usize,
    window: Option<&'a DynTensor>,
    options: StftOptions<bool, bool>,
}

impl<'a> Framing<'a> {
    fn new(
        n_fft: usize,
        hop_length: Option<usize>,
        win_length: Option<usize>,
        window: Option<&'a DynTensor>,
        options: StftOptions<bool, bool>,
    ) -> Self {
        let win_length = win_length.or(window.map(DynTensor::numel)).unwrap_or(n_fft);
        Self { n_fft, hop: hop_length.unwrap_or(n_fft / 4), win_length, window, options }
    }

    fn operands(&self, x: &'a DynTensor) -> Vec<&'a DynTensor> {
        [x].into_iter().chain(self.window).collect()
    }

    fn check(&self, x: &DynTensor) -> Result<()> {
        let Self { n_fft, hop, win_length, .. } = *self;
        check_dtype(x.dtype())?;
        ensure!(n_fft > 0, Value, "n_fft cannot be 0");
        ensure!(hop > 0, Value, "the hop cannot be 0");
        let fits = (1..=n_fft).contains(&win_length);
        ensure!(fits, Value, "the window's length must be from 1 to {n_fft}, not {win_length}");
        let Some(window) = self.window else { return Ok(()) };
        let (size, dtype) = (window.size(), x.dtype().to_real());
        ensure!(size == [win_length], Shape, "the window must have shape [{win_length}], not {size:?}");
        ensure!(window.dtype() == dtype, DType, "the window must hold {dtype}; convert it with `to_dtype`");
        x.check_same_device(window)
    }

    /// The samples that are added at each end.
    fn padding(&self) -> usize {
        if self.options.center { self.n_fft / 2 } else { 0 }
    }

    /// Whether the spectra of a real or complex signal are one-sided. If the options do not say, `otherwise` does.
    fn is_onesided(&self, is_complex: bool, otherwise: bool) -> Result<bool> {
        let is_onesided = self.options.onesided.unwrap_or(otherwise && !is_complex);
        ensure!(!(is_onesided && is_complex), Value, "a complex signal has no one-sided spectrum");
        Ok(is_onesided)
    }

    /// The window for `x`, in the middle of `n_fft` zeros.
    fn padded_window(&self, x: &DynTensor) -> Result<DynTensor> {
        let window = match self.window {
            Some(window) => window.alias(),
            None => DynTensor::ones(&[self.win_length], x.dtype().to_real(), x.device())?,
        };
        let spare = (self.n_fft - self.win_length) as isize;
        if spare == 0 { Ok(window) } else { window.constant_pad_nd(&[spare / 2, spare - spare / 2], 0) }
    }

    fn analyze(&self, x: &DynTensor) -> Result<DynTensor> {
        let (n_fft, padding) = (self.n_fft, self.padding());
        let Some(&samples) = x.size().last() else { bail!(Shape, "the signal needs at least one dim") };
        ensure!(n_fft - 2 * padding <= samples, Shape, "a frame of {n_fft} does not fit in {samples} samples");
        self.check(x)?;
        let kind = if self.is_onesided(x.dtype().is_complex(), true)? { FftKind::Real } else { FftKind::Complex };

        let padded = if padding > 0 { x.pad(&[padding as isize; 2], self.options.pad_mode)? } else { x.alias() };
        let signal = if kind == FftKind::Real || x.dtype().is_complex() { padded } else { padded.to_complex()? };
        let (axes_from_end, scale) = (Sizes::from_iter([0]), self.options.norm().scale(n_fft as f64, false));
        let spectra = FrameSpectra { fft: Fft { kind, axes_from_end, length: n_fft, scale }, hop: self.hop };
        spectra.apply([&signal, &self.padded_window(x)?])?.transpose(-2, -1)
    }

    fn synthesize(&self, x: &DynTensor, length: Option<usize>, is_complex: bool) -> Result<DynTensor> {
        let (n_fft, hop, win_length, padding) = (self.n_fft, self.hop, self.win_length, self.padding());
        ensure!(x.dtype().is_complex(), DType, "needs the complex spectra that `stft` gives, not {}", x.dtype());
        let &[.., bins, count] = x.size() else { bail!(Shape, "the spectra need the shape [.., bins, frames]") };
        let is_onesided = self.is_onesided(is_complex, bins != n_fft)?;
        let (sides, expected) = if is_onesided { ("one", n_fft / 2 + 1) } else { ("two", n_fft) };
        ensure!(bins == expected, Shape, "a {sides}-sided spectrum of {n_fft} samples has {expected} bins, not {bins}");
        ensure!(count > 0, Shape, "there are no frames");
        self.check(x)?;
        ensure!(hop <= win_length, Value, "a hop of {hop} leaves gaps between windows of {win_length}");

        let transform = if is_complex { DynTensor::ifft } else { DynTensor::irfft };
        let frames = transform(&x.transpose(-2, -1)?, Some(n_fft), -1, self.options.norm())?;
        let window = self.padded_window(x)?;
        let sum = overlap_add(&times(frames, &window)?, hop)?;
        let envelope = overlap_add(&window.square()?.expand_to(checked_sizes(&[count, n_fft])?)?, hop)?;

        let available = envelope.numel() - padding;
        let length = length.unwrap_or(available - padding);
        ensure!(length > 0, Shape, "the signal would have no samples");
        let kept = |x: DynTensor| x.narrow(-1, padding as isize, length.min(available));
        let (sum, envelope) = (kept(sum)?, kept(envelope)?);
        ensure!(
            envelope.lt(MIN_ENVELOPE)?.any()?.to_dtype(DType::I64)?.find_out_of_range(1)?.is_none(),
            Value,
            "the windows overlap and add up to 0 at some samples, which cannot be recovered; use a shorter hop, centred \
             frames, or a window whose ends are not 0"
        );
        let signal = if is_complex { sum.unscale(&envelope)? } else { (sum / envelope)? };
        signal.cut_or_padded(checked_sizes(&[&signal.size()[..signal.ndim() - 1], &[length]].concat())?)
    }
}
