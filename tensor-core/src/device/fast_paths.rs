//! The fast paths: kernels for single ops, which a device may have and may decline to use.

use super::{
    Array, Attention, AttentionOperands, Band, ComplexMap, Conv, CrossEntropy, CrossEntropyOperands, CtcLattice,
    Device, Dropout, FusedActivation, GridSampleOptions, Kernels, Norm, NormGradients, NormSaved, Recurrence,
    RecurrentGradients, RecurrentOperands, RecurrentResults, Reduction, Rotation, SoftmaxKind, SparseMatrix, Windows,
};
use crate::{dtype::DType, error::Result, layout::Sizes};
use std::cell::Cell;

/// A fast path's result, or `None` if it declines, in which case the op runs its default `forward`.
pub(crate) type Offer<T = Array> = Result<Option<T>>;

/// Each method gets its operands as the user gave them: in any dtype that the op takes, with any strides, and perhaps
/// empty. It must give the default's result, up to rounding. The op of the same name says what that is.
///
/// Unless it declines, a method may replace an operand that it gets as `&mut`, or overwrite one that is not shared.
#[allow(unused_variables)]
pub(crate) trait FastPaths {
    fn softmax(&self, kind: SoftmaxKind, x: &Array, axis: usize) -> Offer {
        Ok(None)
    }

    /// `out` is the result of the softmax.
    fn softmax_gradient(&self, kind: SoftmaxKind, g: &mut Array, out: &Array, axis: usize) -> Offer {
        Ok(None)
    }

    /// Returns the losses, and the statistics as `[rows, STATISTICS]`. The logits are not empty.
    fn cross_entropy(&self, loss: CrossEntropy, logits: &Array, operands: &CrossEntropyOperands) -> Offer<[Array; 2]> {
        Ok(None)
    }

    /// Returns the gradient of the logits, given the gradient `g` of the losses.
    fn cross_entropy_gradient(
        &self,
        loss: CrossEntropy,
        logits: &mut Array,
        operands: &CrossEntropyOperands,
        statistics: &Array,
        g: &Array,
    ) -> Offer {
        Ok(None)
    }

    /// Returns the loss of each sample, and the forward sums in whatever form `ctc_gradient` takes them.
    fn ctc(&self, lattice: &CtcLattice) -> Offer<[Array; 2]> {
        Ok(None)
    }

    /// Returns the gradient of the emissions. The `results` came from `ctc`, and `g` is contiguous.
    fn ctc_gradient(&self, lattice: &CtcLattice, results: [&Array; 2], g: &Array) -> Offer {
        Ok(None)
    }

    /// The operands broadcast.
    fn complex_map(&self, op: ComplexMap, x: &mut Array, other: &Array) -> Offer {
        Ok(None)
    }

    fn dropout(&self, dropout: Dropout, x: &Array) -> Offer {
        Ok(None)
    }

    fn arg_extreme(&self, reduction: Reduction, x: &Array, axis: usize) -> Offer {
        Ok(None)
    }

    /// The position of the element that a stable sort along `axis` puts at `rank`. `x` is not empty.
    fn kth_position(&self, x: &Array, axis: usize, rank: usize) -> Offer {
        Ok(None)
    }

    /// The operands are matrices with as many rows, and neither is empty.
    fn searchsorted(&self, sorted: &Array, values: &Array, right: bool) -> Offer {
        Ok(None)
    }

    /// The result has `sizes`.
    fn cat(&self, parts: &[&Array], axis: usize, sizes: Sizes) -> Offer {
        Ok(None)
    }

    /// Adds to `target` as [`Backend::scatter`](super::Backend::scatter) does, but in a type at least as wide as `total`,
    /// and rounds once. `target` and `source` are floats, perhaps of different dtypes, and `index` is not empty.
    fn scatter_add(&self, target: &mut Array, axis: usize, index: &Array, source: &Array, total: DType) -> Offer<()> {
        Ok(None)
    }

    /// `x` is a matrix, and it, the bias and the result are `f32`. All are contiguous, and none is empty. For a weight in
    /// blocks, the rounding may include that of `x` to 8 bits, in groups of up to 32.
    #[cfg(feature = "quantized")]
    fn quantized_linear(&self, format: super::WeightFormat, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
        Ok(None)
    }

    /// `dense` is a matrix of floats. The result is in the dtype that those are computed in.
    fn sparse_matmul(&self, sparse: SparseMatrix<'_>, dense: &Array) -> Offer {
        Ok(None)
    }

    fn sparse_argmax(&self, sparse: SparseMatrix<'_>, dense: &Array) -> Offer {
        Ok(None)
    }

    /// The stable argsort of `count` draws from `i64::MIN..i64::MAX`, from the block `counter` of the stream `seed` on.
    fn randperm(&self, count: usize, seed: u64, counter: u64) -> Offer {
        Ok(None)
    }

    /// A product without the terms that have a 0 from `left`, or with `on_both_sides`, from either operand. The
    /// operands are `f32` or `f64`, with the sizes that [`Backend::matmul`](super::Backend::matmul) takes.
    fn matmul_skipping_zeros(&self, left: &Array, right: &Array, on_both_sides: bool) -> Offer {
        Ok(None)
    }

    /// `activation(x * weightᵀ + bias)` for `x` of `[m, k]`, a weight of `[n, k]` and a bias of `[n]`. There is a bias
    /// or an activation. Returns the result, and the pre-activation if the activation `keeps_input`, both in the dtype
    /// of `x`. If it declines an activation, it is asked again without.
    fn linear(
        &self,
        x: &Array,
        weight: &Array,
        bias: Option<&Array>,
        activation: Option<FusedActivation>,
    ) -> Offer<(Array, Option<Array>)> {
        Ok(None)
    }

    /// Returns `gᵀ * x` and the sum of the rows of `g`, which are the gradients of a linear map's weight and bias. `g`
    /// is `[m, n]` and `x` is `[m, k]`. The first is `[n, k]`: column-major if `is_weight_transposed`, else row-major.
    fn linear_parameter_gradients(&self, g: &Array, x: &Array, is_weight_transposed: bool) -> Offer<[Array; 2]> {
        Ok(None)
    }

    /// Returns the output, and the log-sum-exp of each query's scores in whatever form `attention_gradients` takes it.
    fn attention(&self, attention: &Attention, operands: &AttentionOperands) -> Offer<[Array; 2]> {
        Ok(None)
    }

    /// Returns the gradients of the query, the key and the value. `output` and `log_sum_exp` came from `attention`.
    fn attention_gradients(
        &self,
        attention: &Attention,
        operands: &AttentionOperands,
        g: &Array,
        output: &Array,
        log_sum_exp: &Array,
    ) -> Offer<[Array; 3]> {
        Ok(None)
    }

    /// `gates` holds the projections of the input, as `[rows, gates * hidden]`. It is left as `recurrence_gradients`
    /// takes it.
    fn recurrence(
        &self,
        layer: &Recurrence,
        gates: &mut Array,
        operands: &RecurrentOperands<'_>,
    ) -> Offer<RecurrentResults> {
        Ok(None)
    }

    /// Replaces `gates` with the gradient of the input's projections, and returns that of the hidden projections.
    fn recurrence_gradients(&self, layer: &Recurrence, gates: &mut Array, operands: RecurrentGradients<'_>) -> Offer {
        Ok(None)
    }

    /// Multiplies the axis of each band by it. Their axes ascend, from 2 on. `x` holds floats, and is not empty.
    fn resample(&self, x: &Array, bands: &[Band]) -> Offer {
        Ok(None)
    }

    fn grid_sample(&self, options: GridSampleOptions, x: &Array, grid: &Array) -> Offer {
        Ok(None)
    }

    fn grid_sample_input_gradient(&self, options: GridSampleOptions, g: &Array, x: &Array, grid: &Array) -> Offer {
        Ok(None)
    }

    fn grid_sample_grid_gradient(&self, options: GridSampleOptions, g: &Array, x: &Array, grid: &Array) -> Offer {
        Ok(None)
    }

    fn rotary_embedding(&self, rotation: Rotation, x: &Array, cos: &Array, sin: &Array) -> Offer {
        Ok(None)
    }

    /// The real transform along the last axis of `frames` times `window`.
    #[cfg(feature = "fft")]
    fn windowed_rfft(&self, fft: &super::Fft, frames: &Array, window: &Array) -> Offer {
        Ok(None)
    }

    fn conv(&self, conv: &Conv, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
        Ok(None)
    }

    fn conv_weight_gradient(&self, conv: &Conv, x: &Array, g: &Array) -> Offer {
        Ok(None)
    }

    /// The transpose of `conv`, plus a bias for each channel. The result has `sizes`, which are those of its input.
    fn conv_transpose(&self, conv: &Conv, g: &Array, weight: &Array, bias: Option<&Array>, sizes: Sizes) -> Offer {
        Ok(None)
    }

    /// Returns the maxima, and if asked where each was: its `i64` position in the flattened spatial axes, or in a
    /// narrower integer type its tap, which is its row-major position in the window.
    fn max_pool(&self, x: &Array, windows: &[Windows], return_indices: bool) -> Offer<(Array, Option<Array>)> {
        Ok(None)
    }

    /// The gradient of an input of `sizes`, from the taps that this device's `max_pool` returned.
    fn max_pool_gradient(&self, g: &Array, taps: &Array, windows: &[Windows], sizes: Sizes) -> Offer {
        Ok(None)
    }

    fn sum_pool(&self, x: &Array, windows: &[Windows]) -> Offer {
        Ok(None)
    }

    /// The input has `sizes` and `dtype`.
    fn sum_pool_gradient(&self, g: &Array, windows: &[Windows], sizes: Sizes, dtype: DType) -> Offer {
        Ok(None)
    }

    /// Returns the result and the [statistics](Norm::statistics). `x` is not empty.
    fn norm(&self, norm: Norm, x: &Array, weight: Option<&Array>, bias: Option<&Array>) -> Offer<[Array; 2]> {
        Ok(None)
    }

    fn norm_gradients(&self, norm: Norm, g: &mut Array, saved: NormSaved<'_>) -> Offer<NormGradients> {
        Ok(None)
    }
}

/// Calls a method of [`FastPaths`] on a device: `fast_path!(x.device(), softmax(kind, &x.array, axis))`.
macro_rules! fast_path {
    ($device:expr, $name:ident($($argument:expr),* $(,)?)) => {
        // Not through a vtable, which would have every kernel compiled for every program.
        $device.offer(stringify!($name), |kernels| match kernels {
            $crate::device::Kernels::Cpu(cpu) => $crate::device::FastPaths::$name(cpu, $($argument),*),
            #[cfg(feature = "cuda")]
            $crate::device::Kernels::Cuda(gpu) => $crate::device::FastPaths::$name(gpu, $($argument),*),
        })
    };
}
pub(crate) use fast_path;

/// What the tests can do with this thread's fast paths.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Normal,
    Disabled,
    Logged,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Normal) };
    static IS_SUSPENDED: Cell<bool> = const { Cell::new(false) };
    static LOG: Cell<Vec<&'static str>> = const { Cell::new(Vec::new()) };
}

impl Device {
    #[inline]
    pub(crate) fn offer<T>(self, name: &'static str, call: impl FnOnce(Kernels) -> Offer<T>) -> Offer<T> {
        if MODE.get() == Mode::Disabled || IS_SUSPENDED.get() {
            return Ok(None);
        }
        let result = call(self.kernels())?;
        if MODE.get() == Mode::Logged && result.is_some() {
            log(name);
        }
        Ok(result)
    }
}

/// Has this thread's fast paths decline or not, and returns whether they did. They must while it holds batched arrays.
#[inline]
pub(crate) fn suspend_fast_paths(suspends: bool) -> bool {
    IS_SUSPENDED.replace(suspends)
}

#[cold]
fn log(name: &'static str) {
    let mut names = LOG.take();
    names.push(name);
    LOG.set(names);
}

/// Runs `body` with this thread's fast paths enabled or not. Also returns the names of those that ran.
pub fn with_fast_paths<R>(enabled: bool, body: impl FnOnce() -> R) -> (R, Vec<&'static str>) {
    /// Restores the mode after a panic too.
    struct Restore(Mode);
    impl Drop for Restore {
        fn drop(&mut self) {
            MODE.set(self.0);
        }
    }
    let _restore = Restore(MODE.replace(if enabled { Mode::Logged } else { Mode::Disabled }));
    (body(), LOG.take())
}
