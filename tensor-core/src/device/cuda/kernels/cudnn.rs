//! Gives cuDNN the operands of a convolution, in a form that it takes.

use super::{
    launch::{Launch, source},
    output_in,
    pool::add_windows,
    thread_group::ThreadGroup,
    uses_tf32,
};
use crate::{
    device::{
        Array, Conv, Conv3d, Input, Offer, Sliding, canonical,
        cuda::runtime::{Convolution, Gpu, Pass},
    },
    error::Result,
    layout::{Layout, MemoryFormat, Sizes},
};

/// Computes the result of `pass`, which has `sizes`. The `operands` are the other two of the input, the weight and the
/// output, in that order. The result starts as a copy of the `bias` of each channel, so that it is rounded once.
///
/// Tensor cores read only channels-last, so with them the result is channels-last whatever the operands are, and the
/// next convolution finds it so. Otherwise the result is channels-last if an operand is, as in PyTorch.
pub(super) fn run(
    gpu: &Gpu,
    conv: &Conv,
    pass: Pass,
    operands: [&Array; 2],
    sizes: Sizes,
    bias: Option<&Array>,
) -> Offer {
    let (volumetric, dtype) = (conv.volumetric(), operands[0].dtype());
    let tensors = in_order(pass, operands.map(|operand| *operand.sizes()), sizes);
    // Not every version of cuDNN checks that its engines can index more elements.
    let fits = |sizes: &Sizes| (1..=i32::MAX as usize).contains(&sizes.iter().product());
    if !dtype.is_floating_point() || !tensors.iter().all(fits) {
        return Ok(None);
    }
    let uses_tf32 = uses_tf32(dtype);
    let is_channels_last = uses_tf32
        || dtype.compute() != dtype
        || operands.iter().any(|operand| MemoryFormat::of(operand.layout()) == MemoryFormat::ChannelsLast);
    let tensors = tensors.map(|sizes| std::array::from_fn(|axis| canonical::volumetric_sizes(sizes)[axis] as i64));
    // The output padding of a transposed convolution can leave room for more windows than there are.
    let has_spare_room = |(axis, &size): (&Sliding, &i64)| {
        axis.input(axis.outputs, axis.taps - 1) as i64 - size < padding_after(axis, size)
    };
    if volumetric.axes.iter().zip(&tensors[0][2..]).any(has_spare_room) {
        return Ok(None);
    }
    let per_axis = |value: fn(&Sliding) -> usize| volumetric.axes.each_ref().map(|axis| value(axis) as i64);
    let convolution = Convolution {
        pass,
        dtype,
        spatial_axes: conv.axes.len().max(2),
        sizes: tensors,
        is_channels_last,
        padding_before: per_axis(|axis| axis.start.unsigned_abs()),
        padding_after: [0, 1, 2].map(|axis| padding_after(&volumetric.axes[axis], tensors[0][2 + axis])),
        stride: per_axis(|axis| axis.stride),
        dilation: per_axis(|axis| axis.dilation),
        accumulates: bias.is_some(),
        uses_tf32,
    };
    if !gpu.can_convolve(&convolution)? {
        return Ok(None);
    }

    let format = if is_channels_last { MemoryFormat::ChannelsLast } else { MemoryFormat::Contiguous };
    let operands = [aligned(operands[0], format)?, aligned(operands[1], format)?];
    let result = match bias {
        Some(bias) => {
            let per_channel = bias.view(|layout| conv.axes.iter().fold(*layout, |layout, _| layout.unsqueeze(1)));
            Array::filled(Input::Array(&per_channel), format.layout(sizes), dtype, bias.device())?
        }
        None => output_in(gpu, format.layout(sizes), dtype)?,
    };
    let addresses = operands.each_ref().map(|operand| operand.start().addr() as u64);
    // SAFETY: the arrays are dense in the format and aligned, and the result is new.
    unsafe {
        if !gpu.convolve(&convolution, in_order(pass, addresses, result.address_to_write(result.layout())))? {
            return Ok(None);
        }
        if pass == Pass::InputGradient
            && conv.axes.iter().any(|axis| axis.taps > 1 || axis.stride > 1 || axis.start < 0)
        {
            redo_non_finite_channels(gpu, volumetric, &operands, bias, &result)?;
        }
    }
    Ok(Some(result))
}

/// Puts what belongs to the operands and the result of `pass` in the order of the input, the weight and the output.
fn in_order<T>(pass: Pass, [first, second]: [T; 2], result: T) -> [T; 3] {
    match pass {
        Pass::InputGradient => [result, first, second],
        Pass::WeightGradient => [first, result, second],
        Pass::Forward => [first, second, result],
    }
}

/// As much as before the axis, which most engines require, unless the last window needs more.
fn padding_after(axis: &Sliding, size: i64) -> i64 {
    let end = axis.input(axis.outputs - 1, axis.taps - 1) as i64 + 1;
    (end - size).max(-axis.start as i64)
}

fn aligned(x: &Array, format: MemoryFormat) -> Result<Array> {
    if x.start().addr().is_multiple_of(Convolution::ALIGNMENT) {
        return x.to_format(format);
    }
    Array::filled(Input::Array(x), format.layout(*x.sizes()), x.dtype(), x.device())
}

/// Computes again each channel of the input's `gradient` whose weights are not all finite. cuDNN multiplies each weight
/// by 0 at the inputs that it did not reach, which would make those NaN. With finite weights it reads only them.
///
/// # Safety
/// The arrays are those of the convolution, and nothing else uses `gradient`.
unsafe fn redo_non_finite_channels(
    gpu: &Gpu,
    conv: Conv3d,
    [weight, g]: &[Array; 2],
    bias: Option<&Array>,
    gradient: &Array,
) -> Result<()> {
    let strides = |layout: &Layout| -> [u64; 5] {
        std::array::from_fn(|axis| canonical::volumetric(layout).strides()[axis] as u64)
    };
    let (sizes, bias) = (canonical::volumetric_sizes(*gradient.sizes()), bias.map(Array::contiguous).transpose()?);
    let (batch, channels) = (sizes[0], sizes[1]);
    let mut launch =
        Launch::new(gpu, source!("thread_group.cuh", "windows.cuh", "strided.cuh" => "non_finite_weights.cu"));
    launch.element("T", g.dtype()).input("weight", weight).input("g", g).output("gradient", gradient);
    launch.input_as("bias", bias.as_ref(), g.dtype());
    for (name, array) in [("of_weight", weight), ("of_g", g), ("of_gradient", gradient)] {
        launch.field(name, "Strides", &strides(array.layout()));
    }
    launch.count("batch", batch).count("channels", channels).count("group_channels", channels / conv.groups);
    launch.count("group_filters", weight.sizes()[0] / conv.groups);
    add_windows(&mut launch, &conv.axes, &sizes[2..]);
    let threads = ThreadGroup::contiguous(weight.numel() / channels);
    // SAFETY: the caller's promise.
    unsafe { launch.thread_group(threads).run(threads.blocks(channels)) }
}
