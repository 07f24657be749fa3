//! Fourier transforms, one axis at a time.
//!
//! A *line* is one signal or spectrum along that axis. [`line`] transforms contiguous lines by a plan, and [`pass`]
//! feeds it lines of any strides, on many threads. A few long lines go to [`four_step`], which cuts them into short ones.

mod cache;
mod four_step;
mod lanes;
mod line;
mod pass;
mod untangle;

pub(crate) use cache::forget_plans;

use super::{transfer::Tile, workspace};
use crate::{
    device::{Array, Fft, FftKind, canonical},
    error::Result,
    layout::Plan,
    scalar::{FloatLane, with_lane},
};
use four_step::FourStep;
use line::LinePlan;
use pass::{Blocks, Pass};
use tenshape_numerics::fft::Precision;

/// The type of a real or an imaginary part.
trait Part: FloatLane + Precision {}

impl<T: FloatLane + Precision> Part for T {}

/// See [`Fft::run`].
pub(crate) fn fft(fft: &Fft, x: &Array) -> Result<Array> {
    with_lane!(x.dtype().to_real(), float T => transform::<T>(fft, x))
}

/// The real transform along the last axis of `frames` times `window`, without that product in memory.
pub(crate) fn windowed_rfft(fft: &Fft, frames: &Array, window: &Array) -> Result<Array> {
    let (out, window) =
        (workspace(&fft.output_sizes(frames), fft.kind.output_dtype(frames.dtype()))?, window.contiguous()?);
    with_lane!(frames.dtype(), float T => {
        let plan = LinePlan::<T>::cached(fft.kind, fft.length)?;
        let pass = Pass { window: Some(window.as_slice()), ..Pass::new(&plan, fft.scale as T) };
        // SAFETY: `out` is new.
        unsafe { along_axis(&pass, frames, &out, frames.sizes().len() - 1)? };
    });
    Ok(out)
}

fn transform<T: Part>(fft: &Fft, x: &Array) -> Result<Array> {
    let (Fft { kind, length, .. }, scale, axes) = (*fft, T::of(fft.scale), fft.axes(x.sizes().len()));
    let (&last, others) = axes.split_last().expect("an axis");
    if others.is_empty() && four_step::suits(kind, length, x.numel() / x.sizes()[last]) {
        return canonical::along_last_axis(x, last, x.dtype(), &|x| FourStep::<T>::cached(kind, length)?.run(x, scale));
    }
    let out = workspace(&fft.output_sizes(x), kind.output_dtype(x.dtype()))?;
    let along_last = |from: &Array| {
        let plan = LinePlan::<T>::cached(kind, length)?;
        // SAFETY: `out` is new.
        unsafe { along_axis(&Pass::new(&plan, scale), from, &out, last) }
    };
    let along_others = |first: &Array, to: &Array| {
        others.iter().enumerate().try_for_each(|(step, &axis)| {
            let plan = LinePlan::<T>::cached(kind.complex(), to.sizes()[axis])?;
            // SAFETY: both callers give a new array as `to`.
            unsafe { along_axis(&Pass::new(&plan, T::of(1.0)), if step == 0 { first } else { to }, to, axis) }
        })
    };
    if kind == FftKind::RealInverse && !others.is_empty() {
        let spectra = workspace(x.sizes(), x.dtype())?;
        along_others(x, &spectra)?;
        along_last(&spectra)?;
    } else {
        along_last(x)?;
        along_others(&out, &out)?;
    }
    Ok(out)
}

/// Transforms each line of `from` along `axis`, and so writes all of `to`.
///
/// # Safety
/// The arrays have the dtypes and the sizes of the plan. `to` is dense, and nothing else uses it, except as `from`.
unsafe fn along_axis<T: Part>(pass: &Pass<'_, T>, from: &Array, to: &Array, axis: usize) -> Result<()> {
    let (arrays, mut batch) = ([from, to], *from.sizes());
    batch[axis] = 1;
    let loops = Plan::new(&batch, &arrays.map(|array| *array.layout().strides()));
    let inner = loops.sizes.len() - 1;
    let first = [0, 1].map(|side| Tile {
        start: arrays[side].start(),
        dtype: arrays[side].dtype(),
        strides: [loops.strides[side][inner], arrays[side].layout().strides()[axis]],
    });
    let locate = |block: usize| {
        let mut offsets = [0; 2];
        loops.locate(inner, block, &mut offsets);
        [first[0].offset(offsets[0]), first[1].offset(offsets[1])]
    };
    let blocks = Blocks { count: loops.sizes[..inner].iter().product(), lines: loops.sizes[inner], locate: &locate };
    // SAFETY: the caller's promise, and the loops visit each line once.
    unsafe { pass.run(&blocks) }
}
