//! Resizing. Every mode multiplies each spatial axis by a banded matrix, and its gradient by the transposes.

mod filters;
mod options;

pub use options::{InterpolateMode, InterpolateOptions};

use crate::{
    autograd::{Arg, Batch, Op, Sink, expect_tensors},
    device::{Array, Band, Offer, fast_path},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure, try_with_capacity},
    layout::{Sizes, checked_sizes},
    ops::scatter::Scatter,
};
use filters::{Mapping, to_fixed_point};
use tenshape_macros::on_demand;

/// An area of more inputs than this along one axis is summed and then divided.
const MAX_AREA_TAPS: usize = 64;

#[on_demand]
impl DynTensor {
    /// Resizes `[batch, channels, ..]`, which holds floats or `u8`, so that its one to three spatial dims have `size`.
    ///
    /// A channels-last input gives a channels-last result.
    pub fn interpolate(&self, size: &[usize], options: impl Into<InterpolateOptions>) -> Result<Self> {
        self.resize_to(size, options.into())
    }

    /// As [`interpolate`](Self::interpolate), with each spatial size multiplied by its `scale_factor` and rounded down.
    /// A single factor applies to all of them.
    pub fn interpolate_scaled(&self, scale_factor: &[f64], options: impl Into<InterpolateOptions>) -> Result<Self> {
        self.resize_by(scale_factor, options.into())
    }

    fn resize_to(&self, size: &[usize], options: InterpolateOptions) -> Result<Self> {
        in_op("interpolate", &[self], || {
            let axes = self.check_resizable(options)?;
            ensure!(size.len() == axes, Shape, "needs a size for each of {axes} spatial dims, not {size:?}");
            self.resized(size, &[], options)
        })
    }

    fn resize_by(&self, scale_factor: &[f64], options: InterpolateOptions) -> Result<Self> {
        in_op("interpolate_scaled", &[self], || {
            let axes = self.check_resizable(options)?;
            let fits = scale_factor.len() == axes || scale_factor.len() == 1;
            ensure!(
                fits,
                Shape,
                "needs one scale factor, or one for each of {axes} spatial dims, not {scale_factor:?}"
            );
            let (mut size, mut factors) = (Sizes::new(), [0.0; 3]);
            for axis in 0..axes {
                let factor = scale_factor[axis % scale_factor.len()];
                ensure!(factor > 0.0 && factor.is_finite(), Value, "a scale factor must be above 0, not {factor}");
                size.push((self.size()[2 + axis] as f64 * factor) as usize);
                factors[axis] = factor;
            }
            self.resized(&size, &factors, options)
        })
    }

    /// Returns the number of spatial dims.
    fn check_resizable(&self, options: InterpolateOptions) -> Result<usize> {
        let dtype = self.dtype();
        let is_taken = dtype.is_floating_point() || dtype == DType::U8;
        ensure!(is_taken, DType, "needs floats or u8, not {dtype}; convert with `to_dtype`");
        ensure!((3..=5).contains(&self.ndim()), Shape, "the input must have 3, 4 or 5 dims, not {}", self.ndim());
        ensure!(!self.size()[1..].contains(&0), Shape, "only the batch can be empty");
        options.check(self.ndim() - 2)?;
        Ok(self.ndim() - 2)
    }

    /// `factors` is empty if the caller gave the `size`.
    fn resized(&self, size: &[usize], factors: &[f64], options: InterpolateOptions) -> Result<Self> {
        let takes_zeros = options.mode == InterpolateMode::Area;
        ensure!(takes_zeros || !size.contains(&0), Shape, "the output's sizes must be above 0, not {size:?}");
        let sizes = checked_sizes(&[&self.size()[..2], size].concat())?;
        if sizes.contains(&0) {
            return self.narrow(0, 0, 0)?.reshape_to(sizes);
        }
        // Many equal weights, each rounded the same way, would drift from the mean.
        let is_wide = |axis: usize| self.size()[2 + axis] / size[axis] > MAX_AREA_TAPS;
        if options.mode == InterpolateMode::Area && (0..size.len()).any(is_wide) {
            return match self.dtype() {
                DType::U8 => self.to_dtype(DType::F32)?.resized(size, factors, options)?.round()?.into_dtype(DType::U8),
                _ => self.adaptive_avg_pool("interpolate", size),
            };
        }
        // Before the weights are listed, which takes time in proportion to the sizes.
        Array::check_room(&sizes, self.dtype(), self.device())?;
        let (mut mappings, mut bands) = (Vec::new(), Vec::new());
        for (axis, &outputs) in size.iter().enumerate() {
            mappings.push(Mapping::new(
                [self.size()[2 + axis], outputs],
                factors.get(axis).copied(),
                options,
                self.dtype(),
            ));
        }
        for (axis, mapping) in mappings.iter().enumerate() {
            if let Some(band) = mapping.band(2 + axis, &mappings)? {
                bands.push(band);
            }
        }
        match self.dtype() {
            _ if bands.is_empty() => Ok(self.snapshot()),
            DType::U8 => self.resample_bytes(bands, options.mode),
            _ => Resample(bands).apply([self]),
        }
    }

    fn resample_bytes(&self, mut bands: Vec<Band>, mode: InterpolateMode) -> Result<Self> {
        use InterpolateMode::*;
        let mut x = self.to_dtype(DType::F32)?;
        if matches!(mode, Bilinear | Bicubic | Lanczos) {
            // PyTorch and Pillow round to bytes after each axis, from the last one on.
            while let Some(mut band) = bands.pop() {
                to_fixed_point(&mut band.weights);
                x = Resample(vec![band]).apply([&x])?;
                x.add_(0.5)?.floor_()?.clamp_(0, 255)?;
            }
        } else {
            x = Resample(bands).apply([&x])?;
            x.round_()?;
        }
        x.into_dtype(DType::U8)
    }
}

/// Multiplies the axis of each band by it. There is at least one, and their axes ascend. The input holds floats, and
/// neither it nor the result is empty.
struct Resample(Vec<Band>);

#[on_demand]
impl Op for Resample {
    fn grad_fn_name(&self) -> &'static str {
        "UpsampleBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x] = expect_tensors(inputs);
        fast_path!(x.device(), resample(&x.array, &self.0))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [input] = expect_tensors(inputs);
        let mut x = input.widened()?;
        for position in Band::order(&self.0, false) {
            let band @ &Band { axis, .. } = &self.0[position];
            let terms = band.weights.len();
            let (mut sources, mut targets) = (try_with_capacity(terms)?, try_with_capacity(terms)?);
            for output in 0..band.outputs() {
                for source in band.span(output) {
                    sources.push(source as i64);
                    targets.push(output as i64);
                }
            }
            let (mut term_sizes, mut sizes) = (x.sizes(), x.sizes());
            (term_sizes[axis], sizes[axis]) = (terms, band.outputs());
            let along =
                |vector: DynTensor| vector.to(x.device())?.view_along_axis(axis, sizes.len())?.expand_to(term_sizes);
            let weights = along(DynTensor::untracked(band.weights_as(x.dtype(), x.device())?))?;
            let products = (x.gather_unchecked(axis, &along(DynTensor::from_vec(sources, &[terms])?)?)? * weights)?;
            let targets = along(DynTensor::from_vec(targets, &[terms])?)?;
            x = Scatter::adding(axis).onto(&mut x.new_zeros(&sizes)?, &targets, &products)?;
        }
        x.array.cast(input.dtype())
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        if self.0[0].axis == 0 { Ok(None) } else { batch.merged(self, inputs, &[Some(0)], 0) }
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let mut transposed = Vec::new();
        for band in &self.0 {
            transposed.push(band.transposed()?);
        }
        sink.accumulate(0, Self(transposed).apply([&g])?)
    }
}
