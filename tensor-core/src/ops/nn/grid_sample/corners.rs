//! The pixels that each point of a grid reads, and their weights, in ops that run on any device and record themselves.

use crate::{
    device::{GridAxis, GridPadding, GridSampleMode, GridSampleOptions},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    layout::{Sizes, checked_sizes},
};
use tenshape_macros::on_demand;

/// A corner is one choice of a tap along each axis. One that is outside the image has a weight of 0.
pub(super) struct Corners {
    /// `[batch, channels, points]`.
    pub(super) sizes: Sizes,
    /// The taps of each coordinate, from `x` on.
    taps: Vec<Vec<Tap>>,
}

/// Each tensor is `[batch, 1, points]`.
struct Tap {
    /// Its part of the position in the flattened image. It is in range even if the tap is not inside.
    offset: DynTensor,
    weight: DynTensor,
    /// The derivative of the weight by the coordinate.
    slope: Option<DynTensor>,
}

#[on_demand]
impl Corners {
    /// For an `image` of these sizes.
    pub(super) fn new(options: GridSampleOptions, image: &[usize], grid: &DynTensor, has_slopes: bool) -> Result<Self> {
        let (mode, points) = (options.mode, grid.flatten(1, -2)?.widened()?.unsqueeze(1)?);
        let (mut taps, mut stride) = (Vec::new(), 1);
        for (coordinate, &size) in image[2..].iter().rev().enumerate() {
            let axis = options.axis(size);
            let position = (((points.select(-1, coordinate as isize)? + 1.0)? * axis.scale)? + axis.low)?;
            let position = position.clamp(-GridAxis::FAR, GridAxis::FAR)?;
            let (of_point, of_taps) = match mode.pads_each_tap() {
                true => (GridPadding::Zeros, options.padding),
                false => (options.padding, GridPadding::Zeros),
            };
            let (position, direction) = padded(position, of_point, axis)?;
            let whole = if mode == GridSampleMode::Nearest { position.round() } else { position.floor() }?.detach();
            let (fraction, rate) = ((position - &whole)?, (direction * axis.scale)?);
            let mut of_axis = Vec::new();
            for tap in mode.taps() {
                let (pixel, _) = padded(whole.add(tap.shift)?, of_taps, axis)?;
                let inside = pixel.ge(0.0)?.logical_and(pixel.le(axis.last)?)?.to_dtype(pixel.dtype())?;
                of_axis.push(Tap {
                    offset: (pixel.to_dtype(DType::I64)?.clamp(0, size as i64 - 1)? * stride)?,
                    weight: (cubic(tap.weight, &fraction)? * &inside)?,
                    slope: if has_slopes { Some(((cubic(tap.slope(), &fraction)? * &rate)? * inside)?) } else { None },
                });
            }
            taps.push(of_axis);
            stride *= size as i64;
        }
        Ok(Self { sizes: checked_sizes(&[image[0], image[1], points.size()[2]])?, taps })
    }

    pub(super) fn count(&self) -> usize {
        self.taps[0].len().pow(self.taps.len() as u32)
    }

    fn tap(&self, corner: usize, coordinate: usize) -> &Tap {
        let taps = &self.taps[coordinate];
        &taps[corner / taps.len().pow(coordinate as u32) % taps.len()]
    }

    /// The corner's position in the flattened image, repeated for each channel.
    pub(super) fn index(&self, corner: usize) -> Result<DynTensor> {
        let index = self.tap(corner, 0).offset.add(&self.tap(corner, 1).offset)?;
        if self.taps.len() == 3 { (index + &self.tap(corner, 2).offset)? } else { index }.expand_to(self.sizes)
    }

    /// The corner's weight, or its derivative `by` a coordinate.
    pub(super) fn weight(&self, corner: usize, by: Option<usize>) -> Result<DynTensor> {
        let factor = |coordinate: usize| match self.tap(corner, coordinate) {
            Tap { slope, .. } if by == Some(coordinate) => slope.as_ref().expect("the slopes were asked for"),
            Tap { weight, .. } => weight,
        };
        let product = factor(0).mul(factor(1))?;
        if self.taps.len() == 3 { product * factor(2) } else { Ok(product) }
    }
}

/// Moves positions into the image, unless the padding is zeros. Also returns the derivative of that: 1, -1 or 0.
#[on_demand]
fn padded(mut position: DynTensor, padding: GridPadding, axis: GridAxis) -> Result<(DynTensor, DynTensor)> {
    let mut direction = position.new_ones(&[])?;
    if padding == GridPadding::Reflection {
        let from_low = (position - axis.low)?;
        let distance = from_low.abs()?;
        let outward = distance.sub((distance.detach() / axis.period)?.floor()?.mul(axis.period)?)?;
        let inward = (axis.period - &outward)?;
        let is_inward = inward.lt(&outward)?;
        direction = is_inward.logical_xor(from_low.lt(0.0)?)?.where_cond(direction.neg()?, &direction)?;
        position = (is_inward.where_cond(inward, outward)? + axis.low)?;
    }
    if padding != GridPadding::Zeros {
        direction = position.gt(0.0)?.logical_and(position.lt(axis.last)?)?.where_cond(direction, 0)?;
        position = position.clamp(0.0, axis.last)?;
    }
    Ok((position, direction))
}

/// Evaluates a cubic by Horner's rule. It is NaN at NaN, even if it is constant.
#[on_demand]
fn cubic([a, b, c, d]: [f64; 4], x: &DynTensor) -> Result<DynTensor> {
    let linear = if a == 0.0 && b == 0.0 { x.mul(c) } else { (((x.mul(a)? + b)? * x)? + c)? * x };
    linear? + d
}
