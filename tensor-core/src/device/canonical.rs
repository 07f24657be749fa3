//! Runs kernels that take their operands in one canonical form: contiguous, not empty, of a fixed rank, and with
//! halves widened to `f32`. Each function converts the operands, calls the device's `kernel`, and converts back.
//!
//! A device whose kernel can read the operands as they are has no need of these.

use super::{Array, Conv, Conv3d, Offer};
use crate::{
    dtype::DType,
    error::Result,
    layout::{Layout, Sizes},
};

/// Runs a kernel along the last axis of `x`, as `compute`, with `axis` moved there.
pub(super) fn along_last_axis(
    x: &Array,
    axis: usize,
    compute: DType,
    kernel: &dyn Fn(&Array) -> Result<Array>,
) -> Result<Array> {
    let rank = x.sizes().len();
    if axis + 1 == rank {
        return kernel(&x.contiguous_as(compute)?);
    }
    let order: Sizes = (0..rank).filter(|&other| other != axis).chain([axis]).collect();
    let result = kernel(&x.view(|layout| layout.permute(&order)).contiguous_as(compute)?)?;
    Ok(result.view(|layout| layout.unpermute(&order)))
}

/// Runs a kernel of argmax or argmin along the last axis. It declines rank 0 and empty arrays.
pub(super) fn arg_extreme(x: &Array, axis: usize, kernel: &dyn Fn(&Array) -> Result<Array>) -> Offer {
    if x.sizes().is_empty() || x.numel() == 0 {
        return Ok(None);
    }
    along_last_axis(x, axis, x.dtype().compute(), kernel).map(Some)
}

/// Runs a kernel of three-dimensional convolution, or of one of its gradients, on operands of `dtype`.
pub(super) fn conv(
    dtype: DType,
    conv: &Conv,
    operands: [&Array; 2],
    kernel: &dyn Fn(Conv3d, &Array, &Array) -> Result<Array>,
) -> Offer {
    if operands.iter().any(|operand| operand.numel() == 0) {
        return Ok(None);
    }
    let volume = |x: &Array| x.view(volumetric).contiguous_as(dtype);
    let result = kernel(conv.volumetric(), &volume(operands[0])?, &volume(operands[1])?)?;
    let result = result.view(|layout| (conv.axes.len()..3).fold(*layout, |layout, _| layout.select(2, 0)));
    result.cast(operands[0].dtype()).map(Some)
}

/// An operand of a convolution with three spatial axes, as [`Conv::volumetric`] takes it.
pub(super) fn volumetric(layout: &Layout) -> Layout {
    (layout.rank()..5).fold(*layout, |layout, _| layout.unsqueeze(2))
}

/// The sizes of such an operand.
pub(super) fn volumetric_sizes(mut sizes: Sizes) -> Sizes {
    (sizes.len()..5).for_each(|_| sizes.insert(2, 1));
    sizes
}
