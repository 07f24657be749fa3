//! Overlapping frames of a signal: their spectra, and their sum.

use crate::{
    autograd::{Arg, Op, Saver, Sink, expect_tensors},
    device::{Array, Fft, FftKind, Offer, fast_path},
    dyn_tensor::DynTensor,
    error::Result,
    ops::{Index, region::Region},
};

/// The transforms of frames that start `hop` apart, as `[.., frames, bins]`. The inputs are the signal and the window.
pub(super) struct FrameSpectra {
    pub(super) fft: Fft,
    pub(super) hop: usize,
}

impl FrameSpectra {
    fn frames_of(&self, signal: &DynTensor) -> Result<DynTensor> {
        signal.unfold(-1, self.fft.length, self.hop)
    }
}

impl Op for FrameSpectra {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        self.fft.grad_fn_name()
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [signal, window] = expect_tensors(inputs);
        if self.fft.kind != FftKind::Real {
            return Ok(None);
        }
        let frames = self.frames_of(&signal.detach())?;
        fast_path!(signal.device(), windowed_rfft(&self.fft, &frames.array, &window.array))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [signal, window] = expect_tensors(inputs);
        Ok(self.fft.apply([&times(self.frames_of(signal)?, window)?])?.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
        if saver.wants(1) {
            saver.save_input(0);
        }
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let g = self.fft.adjoint(&g)?;
        sink.accumulate_with(1, || {
            let frames = self.frames_of(&saved[1])?;
            if g.dtype().is_complex() { g.mul(frames.conj()?)?.real() } else { g.mul(frames) }
        })?;
        if !sink.wants(0) {
            return Ok(());
        }
        // The samples after the last frame get 0.
        sink.accumulate(0, overlap_add(&times(g, &saved[0])?, self.hop)?.cut_or_padded(sink.input_sizes(0))?)
    }
}

pub(super) fn times(frames: DynTensor, window: &DynTensor) -> Result<DynTensor> {
    if frames.dtype().is_complex() { frames.scale(window) } else { frames * window }
}

/// Adds up `[.., count, width]` as frames that start `hop` apart.
///
/// Each step adds one frame, or if that takes fewer steps, the same `hop` samples of every frame.
pub(super) fn overlap_add(frames: &DynTensor, hop: usize) -> Result<DynTensor> {
    let (leading, &[count, width]) = frames.size().split_last_chunk().expect("two dims");
    let (pieces, samples) = (width.div_ceil(hop), (count - 1) * hop + width);
    if count <= pieces {
        let mut sum = frames.new_zeros(&[leading, &[samples]].concat())?;
        for frame in 0..count {
            let region = Region::Narrow { axis: leading.len(), start: frame * hop, length: width };
            sum.add_to_region(&region, &frames.select(-2, frame as isize)?)?;
        }
        return Ok(sum);
    }
    let range = |start: usize, length: usize| Index::Range {
        start: Some(start as isize),
        end: Some((start + length) as isize),
        step: 1,
    };
    let mut sum = frames.new_zeros(&[leading, &[count + pieces - 1, hop]].concat())?;
    for piece in 0..pieces {
        let length = hop.min(width - piece * hop);
        let region = Region::Indexed([Index::Ellipsis, range(piece, count), range(0, length)].into_iter().collect());
        sum.add_to_region(&region, &frames.narrow(-1, (piece * hop) as isize, length)?)?;
    }
    sum.flatten(-2, -1)?.narrow(-1, 0, samples)
}
