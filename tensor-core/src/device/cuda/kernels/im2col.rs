//! Convolutions without cuDNN: im2col followed by a matrix product, one chunk of the output at a time.

use super::{
    builder::KernelBuilder,
    launch::{Launch, source},
    matmul::matmul,
    offset_calculator::OffsetCalculator,
    output,
    pool::add_windows,
};
use crate::{
    device::{Array, Conv3d, Input, Sliding, cuda::runtime::Gpu, windows::steps_inside},
    error::Result,
    layout::{Layout, Sizes, Strides},
    scalar::Primitive,
};
use std::ops::Range;

/// The most elements in the im2col buffer, unless one row of outputs needs more.
const MAX_IM2COL_ELEMENTS: usize = 1 << 24;

/// Some whole images of the output, some whole slices of one image, or some rows of one slice.
struct Chunk {
    images: Range<usize>,
    /// The outputs along the depth, the height and the width.
    outputs: [Range<usize>; 3],
}

impl Chunk {
    fn all(Conv3d { axes: [slices, down, across], .. }: Conv3d, x: &Array) -> impl Iterator<Item = Self> {
        let factors = [x.sizes()[1], slices.taps, down.taps, across.taps, across.outputs];
        let rows = MAX_IM2COL_ELEMENTS / factors.into_iter().fold(1, usize::saturating_mul);
        let sizes = [x.sizes()[0], slices.outputs, down.outputs];
        let steps = [rows / down.outputs / slices.outputs, rows / down.outputs, rows].map(|step| step.max(1));
        let counts = [0, 1, 2].map(|axis| sizes[axis].div_ceil(steps[axis]));
        let part = move |axis: usize, number: usize| number * steps[axis]..sizes[axis].min((number + 1) * steps[axis]);
        (0..counts.iter().product()).map(move |number: usize| Self {
            images: part(0, number / counts[2] / counts[1]),
            outputs: [part(1, number / counts[2] % counts[1]), part(2, number % counts[2]), 0..across.outputs],
        })
    }

    /// The chunk's part of `out`, which is `[batch, filters, depth, height, width]`, with the filter axis moved first.
    fn of(&self, out: &Layout) -> Layout {
        let Self { images, outputs: [slices, rows, _] } = self;
        let images = out.narrow(0, images.start, images.len(), 1);
        images.narrow(2, slices.start, slices.len(), 1).narrow(3, rows.start, rows.len(), 1).permute(&[1, 0, 2, 3, 4])
    }

    /// The windows of just this chunk.
    fn windows(&self, axes: [Sliding; 3]) -> [Sliding; 3] {
        std::array::from_fn(|axis| {
            let outputs = &self.outputs[axis];
            Sliding { outputs: outputs.len(), start: axes[axis].input(outputs.start, 0), ..axes[axis] }
        })
    }

    /// Returns the im2col matrix of the chunk, as `[groups, channels of a group times taps, outputs]`.
    fn im2col(&self, gpu: &Gpu, Conv3d { groups, axes }: Conv3d, x: &Array) -> Result<Array> {
        let (axes @ [slices, down, across], channels) = (self.windows(axes), x.sizes()[1]);
        let (images, volume) = (self.images.len(), x.numel() / x.sizes()[0] / channels);
        let sizes =
            [channels, slices.taps, down.taps, across.taps, images, slices.outputs, down.outputs, across.outputs];
        let out = output(gpu, &sizes, x.dtype())?;
        let steps = [
            [volume, 0, 0, 0, channels * volume, 0, 0, 0],
            [0, slices.dilation, 0, 0, 0, slices.stride, 0, 0],
            [0, 0, down.dilation, 0, 0, 0, down.stride, 0],
            [0, 0, 0, across.dilation, 0, 0, 0, across.stride],
        ];
        let offsets = OffsetCalculator::row_major(*out.sizes(), steps.each_ref().map(|steps| signed(steps)));
        let images = x.view(|layout| layout.narrow(0, self.images.start, images, 1));

        let mut launch = Launch::new(gpu, source!("offset_calculator.cuh", "windows.cuh" => "im2col.cu"));
        launch.input("x", &images).output("out", &out).count("count", out.numel());
        launch.offset_calculators(&[("offsets", &offsets)]);
        add_windows(&mut launch, &axes, &x.sizes()[2..]);
        // SAFETY: it reads only inside a channel, and `out` is new.
        unsafe { launch.run_threads(out.numel())? };
        grouped(&out, groups, channels / groups * slices.taps * down.taps * across.taps)
    }

    /// The transpose of [`im2col`](Self::im2col): adds each element of `columns` to the element of `x` it came from.
    ///
    /// # Safety
    /// `x` is contiguous, and nothing else uses its buffer.
    unsafe fn col2im(&self, gpu: &Gpu, axes: [Sliding; 3], columns: &Array, x: &Array) -> Result<()> {
        let (mut axes, mut part) = (self.windows(axes), x.layout().narrow(0, self.images.start, self.images.len(), 1));
        for (number, axis) in axes.iter_mut().enumerate() {
            let span = (axis.input(axis.outputs - 1, axis.taps - 1) - axis.start) as usize + 1;
            let reached = steps_inside(axis.start, 1, span, x.sizes()[2 + number]);
            if reached.is_empty() {
                return Ok(());
            }
            part = part.narrow(2 + number, reached.start.wrapping_add_signed(axis.start), reached.len(), 1);
            axis.start = -reached.start.cast_signed();
        }
        let (part, per_image) = (x.view(|_| part), axes[0].outputs * axes[1].outputs * axes[2].outputs);
        let source = [per_image, columns.numel() / x.sizes()[1], 0, 0, 0];
        let [source, slice, row, column] =
            [&source, &[0, 0, 1, 0, 0], &[0, 0, 0, 1, 0], &[0, 0, 0, 0, 1]].map(|steps| signed(steps));
        let offsets =
            OffsetCalculator::row_major(*part.sizes(), [*part.layout().strides(), source, slice, row, column]);

        let mut launch = Launch::new(gpu, source!("offset_calculator.cuh", "windows.cuh" => "col2im.cu"));
        launch.element("T", x.dtype()).input("columns", columns).output("x", &part).count("count", part.numel());
        launch.count("per_tap", self.images.len() * per_image).offset_calculators(&[("offsets", &offsets)]);
        add_windows(&mut launch, &axes, &part.sizes()[2..]);
        // SAFETY: it reads only outputs of this chunk, and the caller vouches for `x`.
        unsafe { launch.run_threads(part.numel()) }
    }
}

fn signed(steps: &[usize]) -> Strides {
    steps.iter().map(|&step| step as isize).collect()
}

/// Reshapes `x` to `[groups, rows, -1]`.
fn grouped(x: &Array, groups: usize, rows: usize) -> Result<Array> {
    x.reshape(Sizes::from_iter([groups, rows, x.numel() / groups / rows]))
}

/// The operands are contiguous and not empty, and are `f32`, `f64` or `i64`.
pub(super) fn convolve(
    gpu: &Gpu,
    convolution: Conv3d,
    x: &Array,
    weight: &Array,
    bias: Option<&Array>,
) -> Result<Array> {
    let (Conv3d { groups, axes: [slices, down, across] }, filters, dtype) = (convolution, weight.sizes()[0], x.dtype());
    let out = output(gpu, &[x.sizes()[0], filters, slices.outputs, down.outputs, across.outputs], dtype)?;
    let weight = grouped(weight, groups, filters / groups)?;
    let bias = bias.map(|bias| bias.reshape(Sizes::from_iter([filters, 1, 1, 1, 1]))).transpose()?;
    for chunk in Chunk::all(convolution, x) {
        let window = chunk.of(out.layout());
        let product = matmul(gpu, &weight, &chunk.im2col(gpu, convolution, x)?, dtype)?.reshape(*window.sizes())?;
        let mut builder = KernelBuilder::over(gpu, &window);
        let mut value = builder.read(Input::Array(&product), dtype);
        if let Some(bias) = &bias {
            let bias = builder.read(Input::Array(bias), dtype);
            value = builder.apply(Primitive::Add, &[value, bias]);
        }
        builder.store_in(value, &out, &window, dtype);
        // SAFETY: `out` is new, and the chunks cover it.
        unsafe { builder.run()? };
    }
    Ok(out)
}

/// The gradient of the weight, from the input and the gradient of the output.
pub(super) fn weight_gradient(gpu: &Gpu, convolution: Conv3d, x: &Array, gradient: &Array) -> Result<Array> {
    let (Conv3d { groups, axes: [slices, down, across] }, filters) = (convolution, gradient.sizes()[1]);
    let mut partials = Chunk::all(convolution, x).map(|chunk| {
        let gradient = grouped(&gradient.view(|layout| chunk.of(layout)), groups, filters / groups)?;
        let columns = chunk.im2col(gpu, convolution, x)?.view(|layout| layout.permute(&[0, 2, 1]));
        matmul(gpu, &gradient, &columns, x.dtype())
    });
    let total = partials.next().expect("the output is not empty")?;
    for partial in partials {
        let (partial, mut builder) = (partial?, KernelBuilder::over(gpu, total.layout()));
        let terms = [&total, &partial].map(|term| builder.read(Input::Array(term), x.dtype()));
        let sum = builder.apply(Primitive::Add, &terms);
        builder.store(sum, &total);
        // SAFETY: the total is ours alone, and is read in its own layout.
        unsafe { builder.run()? };
    }
    total.reshape(Sizes::from_iter([filters, x.sizes()[1] / groups, slices.taps, down.taps, across.taps]))
}

/// A transposed convolution, whose result has `sizes`. An infinite or NaN weight reaches only the inputs that it
/// multiplies.
pub(super) fn transpose(
    gpu: &Gpu,
    convolution: Conv3d,
    gradient: &Array,
    weight: &Array,
    bias: Option<&Array>,
    sizes: Sizes,
) -> Result<Array> {
    let (groups, filters, dtype) = (convolution.groups, weight.sizes()[0] / convolution.groups, weight.dtype());
    let per_channel = bias.map(|bias| bias.reshape(Sizes::from_iter([sizes[1], 1, 1, 1]))).transpose()?;
    let initial = per_channel.as_ref().map_or(Input::Scalar(0.into()), Input::Array);
    let out = Array::filled(initial, Layout::contiguous(sizes), dtype, weight.device())?;
    let weight = grouped(weight, groups, filters)?.view(|layout| layout.permute(&[0, 2, 1]));
    for chunk in Chunk::all(convolution, &out) {
        let gradient = grouped(&gradient.view(|layout| chunk.of(layout)), groups, filters)?;
        // SAFETY: `out` is new.
        unsafe { chunk.col2im(gpu, convolution.axes, &matmul(gpu, &weight, &gradient, dtype)?, &out)? };
    }
    Ok(out)
}
