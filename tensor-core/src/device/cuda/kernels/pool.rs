//! Pooling and its gradients. The kernels read any dtype in either memory format, and their results keep that format.

use super::{
    launch::{Launch, source},
    offset_calculator::OffsetCalculator,
    output_in, vector_size,
};
use crate::{
    device::{Array, Offer, Sliding, Windows, cuda::runtime::Gpu},
    dtype::DType,
    error::Result,
    layout::{MemoryFormat, Sizes, Strides, checked_sizes},
};

/// See [`FastPaths::max_pool`](crate::device::FastPaths::max_pool).
pub(crate) fn max_pool(
    gpu: &Gpu,
    x: &Array,
    windows: &[Windows],
    return_indices: bool,
) -> Offer<(Array, Option<Array>)> {
    let Some(pool) = Pool::forward(x, windows)? else { return Ok(None) };
    let tap_dtype = match windows[0].taps(pool.plane[0]).saturating_mul(windows[1].taps(pool.plane[1])) as u64 {
        0..=256 => DType::U8,
        257..0x8000_0000 => DType::I32,
        _ => return Ok(None),
    };
    let (x, out) = (x.to_format(pool.format)?, pool.output(gpu, x.dtype())?);
    let taps = return_indices.then(|| pool.output(gpu, tap_dtype)).transpose()?;

    let mut launch = Launch::new(gpu, source!("offset_calculator.cuh", "windows.cuh" => "max_pool.cu"));
    launch.element("T", x.dtype()).element("Tap", tap_dtype).output_as("taps", taps.as_ref(), tap_dtype);
    // SAFETY: the arrays are in the pool's format, and the results are new.
    unsafe { pool.run(&mut launch, &x, &out) }.map(|()| Some((out, taps)))
}

/// See [`FastPaths::max_pool_gradient`](crate::device::FastPaths::max_pool_gradient).
pub(crate) fn max_pool_gradient(gpu: &Gpu, g: &Array, taps: &Array, windows: &[Windows], sizes: Sizes) -> Offer {
    let pool = Pool::backward(taps, windows, sizes).filter(|pool| pool.format.matches(taps.layout()));
    pool.map(|pool| pool.sum(gpu, g, Some(taps), g.dtype())).transpose()
}

/// See [`FastPaths::sum_pool`](crate::device::FastPaths::sum_pool).
pub(crate) fn sum_pool(gpu: &Gpu, x: &Array, windows: &[Windows]) -> Offer {
    Pool::forward(x, windows)?.map(|pool| pool.sum(gpu, x, None, x.dtype().accumulator())).transpose()
}

/// See [`FastPaths::sum_pool_gradient`](crate::device::FastPaths::sum_pool_gradient).
pub(crate) fn sum_pool_gradient(gpu: &Gpu, g: &Array, windows: &[Windows], sizes: Sizes, dtype: DType) -> Offer {
    Pool::backward(g, windows, sizes).map(|pool| pool.sum(gpu, g, None, dtype)).transpose()
}

/// One pass of a pool over two spatial axes. Its kernel sees either format as `[outer, height, width, inner]`.
struct Pool {
    windows: [Windows; 2],
    format: MemoryFormat,
    /// The height and width of the forward pass's input.
    plane: [usize; 2],
    /// The sizes of this pass's result.
    sizes: Sizes,
    is_backward: bool,
}

impl Pool {
    fn forward(x: &Array, windows: &[Windows]) -> Offer<Self> {
        let leading = x.sizes()[..x.sizes().len() - windows.len()].iter().copied();
        let sizes = checked_sizes(&leading.chain(windows.iter().map(Windows::outputs)).collect::<Sizes>())?;
        Ok(Self::new(x, windows, sizes, false))
    }

    /// `pooled` has the sizes of the forward pass's result, and `sizes` are those of its input.
    fn backward(pooled: &Array, windows: &[Windows], sizes: Sizes) -> Option<Self> {
        Self::new(pooled, windows, sizes, true)
    }

    fn new(source: &Array, windows: &[Windows], sizes: Sizes, is_backward: bool) -> Option<Self> {
        let plane = *if is_backward { &sizes } else { source.sizes() }.last_chunk()?;
        let format = if sizes.len() == 4 { MemoryFormat::of(source.layout()) } else { MemoryFormat::Contiguous };
        let pool = Self { windows: windows.try_into().ok()?, format, plane, sizes, is_backward };
        (source.numel() > 0 && !sizes.contains(&0)).then_some(pool)
    }

    fn output(&self, gpu: &Gpu, dtype: DType) -> Result<Array> {
        output_in(gpu, self.format.layout(self.sizes), dtype)
    }

    /// Forward, sums each window. Backward, sums for each input the windows that cover it, or if there are `taps`,
    /// those whose maximum it was.
    fn sum(&self, gpu: &Gpu, source: &Array, taps: Option<&Array>, dtype: DType) -> Result<Array> {
        assert!(taps.is_some() || self.windows.iter().all(|axis| axis.step() == 1), "averages take no dilation");
        let (source, out) = (source.to_format(self.format)?, self.output(gpu, dtype)?);
        let mut launch = Launch::new(gpu, source!("offset_calculator.cuh", "windows.cuh" => "sum_pool.cu"));
        launch.element("Total", source.dtype().accumulator()).element("Result", dtype);
        launch.constant("IS_BACKWARD", self.is_backward).constant("HAS_TAPS", taps.is_some());
        launch.input_as("taps", taps, taps.map_or(DType::U8, Array::dtype));
        // SAFETY: the arrays are in the pool's format, and `out` is new.
        unsafe { self.run(&mut launch, &source, &out) }.map(|()| out)
    }

    /// Adds the arguments that both kernels take, and launches a thread for each vector of `out`.
    ///
    /// # Safety
    /// All arrays must be dense in the pool's format, any taps must start a buffer, and the outputs must be unshared.
    unsafe fn run(&self, launch: &mut Launch<'_>, source: &Array, out: &Array) -> Result<()> {
        let inner = if self.format == MemoryFormat::ChannelsLast { self.sizes[1] } else { 1 };
        let vec_size = vector_size(source.dtype(), inner, &[source, out]);
        let [[height, width], [rows, columns]] = [source, out].map(|x| *x.sizes().last_chunk().expect("two axes"));
        let image = height * width * inner;
        let offsets = OffsetCalculator::row_major(
            Sizes::from_iter([source.numel() / image, rows, columns, inner / vec_size]),
            [[image as isize, 0, 0, vec_size as isize], [0, 1, 0, 0], [0, 0, 1, 0]].map(Strides::from_iter),
        );
        let is_small = image < SMALL && (0..2).all(|axis| fits_32_bits(self.windows[axis], self.plane[axis]));

        launch.constant("VEC_SIZE", vec_size).element("Position", if is_small { DType::I32 } else { DType::I64 });
        launch.input("source", source).output("out", out).count("inner", inner).count("count", offsets.count());
        launch.offset_calculators(&[("offsets", &offsets)]);
        for (axis, name) in ["down", "across"].into_iter().enumerate() {
            launch.field(name, "Windows<i64>", &window_words(self.windows[axis], self.plane[axis]));
        }
        // SAFETY: the caller's promise, and windows cover only positions inside an image.
        unsafe { launch.run_threads(offsets.count()) }
    }
}

/// A few numbers below this can be added in an `i32`.
const SMALL: usize = 1 << 29;

/// Whether the arithmetic of `cu/windows.cuh` fits in 32 bits, in which a GPU divides several times faster.
fn fits_32_bits(windows: Windows, size: usize) -> bool {
    let products = match windows {
        Windows::Sliding(Sliding { outputs, taps, stride, dilation, .. }) => [(outputs, stride), (taps, dilation)],
        Windows::Adaptive(outputs) => [(outputs, size); 2],
    };
    size < SMALL && products.iter().all(|&(count, step)| count.saturating_mul(step) < SMALL)
}

/// Adds the windows of a convolution over axes of these `sizes`, as the fields `slices`, `down` and `across`.
pub(super) fn add_windows(launch: &mut Launch<'_>, axes: &[Sliding; 3], sizes: &[usize]) {
    for (axis, name) in ["slices", "down", "across"].into_iter().enumerate() {
        launch.field(name, "Windows<i64>", &window_words(Windows::Sliding(axes[axis]), sizes[axis]));
    }
}

/// The fields of `Windows` in `cu/windows.cuh`, for an axis of `size`.
fn window_words(windows: Windows, size: usize) -> [u64; 6] {
    let words = match windows {
        Windows::Sliding(Sliding { outputs, taps, start, stride, dilation }) => {
            [size, outputs, taps, start.cast_unsigned(), stride, dilation]
        }
        Windows::Adaptive(outputs) => [size, outputs, windows.taps(size), 0, 0, 1],
    };
    words.map(|word| word as u64)
}
