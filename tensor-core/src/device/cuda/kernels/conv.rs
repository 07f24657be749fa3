//! Convolution and its gradients: by cuDNN where it is installed and has an engine, and otherwise by im2col.

use super::{cudnn, im2col};
use crate::{
    device::{
        Array, Conv, Offer, canonical,
        cuda::runtime::{Gpu, Pass},
    },
    layout::Sizes,
};

/// See [`FastPaths::conv`](crate::device::FastPaths::conv).
pub(crate) fn convolve(gpu: &Gpu, conv: &Conv, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
    let outputs = conv.axes.iter().map(|axis| axis.outputs);
    let sizes = [x.sizes()[0], weight.sizes()[0]].into_iter().chain(outputs).collect();
    if let Some(out) = cudnn::run(gpu, conv, Pass::Forward, [x, weight], sizes, bias)? {
        return Ok(Some(out));
    }
    let dtype = x.dtype().accumulator();
    let bias = bias.map(|bias| bias.contiguous_as(dtype)).transpose()?;
    canonical::conv(dtype, conv, [x, weight], &|conv, x, w| im2col::convolve(gpu, conv, x, w, bias.as_ref()))
}

/// See [`FastPaths::conv_weight_gradient`](crate::device::FastPaths::conv_weight_gradient).
pub(crate) fn weight_gradient(gpu: &Gpu, conv: &Conv, x: &Array, g: &Array) -> Offer {
    let taps = conv.axes.iter().map(|axis| axis.taps);
    let sizes = [g.sizes()[1], x.sizes()[1] / conv.groups].into_iter().chain(taps).collect();
    match cudnn::run(gpu, conv, Pass::WeightGradient, [x, g], sizes, None)? {
        None => {
            canonical::conv(x.dtype().compute(), conv, [x, g], &|conv, x, g| im2col::weight_gradient(gpu, conv, x, g))
        }
        gradient => Ok(gradient),
    }
}

/// See [`FastPaths::conv_transpose`](crate::device::FastPaths::conv_transpose).
pub(crate) fn transpose(
    gpu: &Gpu,
    conv: &Conv,
    g: &Array,
    weight: &Array,
    bias: Option<&Array>,
    sizes: Sizes,
) -> Offer {
    if sizes.contains(&0) {
        return Ok(None);
    }
    match cudnn::run(gpu, conv, Pass::InputGradient, [weight, g], sizes, bias)? {
        None => canonical::conv(g.dtype().accumulator(), conv, [g, weight], &|conv, g, w| {
            im2col::transpose(gpu, conv, g, w, bias, canonical::volumetric_sizes(sizes))
        }),
        out => Ok(out),
    }
}
