//! Which kernel serves each request on a GPU.

use super::{
    kernels::{
        attention, conv, cross_entropy, ctc, dropout, elementwise, generate, index, linear, matmul, multi_tensor, norm,
        pool, resample, rotary, rows, scatter::Scatter, softmax, sort,
    },
    runtime::Gpu,
};
use crate::{
    device::{
        Array, Attention, AttentionOperands, Backend, Band, Conv, CrossEntropy, CrossEntropyOperands, CtcLattice,
        Dropout, Epilogue, FastPaths, Formula, FusedActivation, FusedKernel, Input, Norm, NormGradients, NormSaved,
        Offer, Reduction, Rotation, ScatterMode, Sequence, SoftmaxKind, Update, UpdateRule, Windows, canonical, lines,
        rotary::with_rotary_operands,
    },
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes},
};
#[cfg(feature = "quantized")]
use {super::kernels::quantized, crate::device::WeightFormat};

impl Backend for Gpu {
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::map(self, formula, compute, operands, out) }
    }

    unsafe fn fuse(&self, kernel: &FusedKernel<'_>, epilogues: &[Epilogue]) -> Result<Vec<Array>> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::fuse(self, kernel, epilogues) }
    }

    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { elementwise::copy(self, source, out, window) }
    }

    fn reduce(
        &self,
        reduction: Reduction,
        x: &Array,
        axes: AxisSet,
        sizes: Sizes,
        epilogue: Epilogue,
    ) -> Result<Array> {
        elementwise::reduce(self, reduction, x, axes, sizes, epilogue)
    }

    fn scan(&self, reduction: Reduction, x: &Array, axis: usize) -> Result<Array> {
        let dtype = x.dtype().sum();
        canonical::along_last_axis(x, axis, dtype.compute(), &|x| rows::scan(self, reduction, x)?.cast(dtype))
    }

    fn argsort(&self, x: &Array, axis: usize, count: usize, descending: bool) -> Result<Array> {
        canonical::along_last_axis(x, axis, x.dtype(), &|x| sort::argsort(self, x, count, descending))
    }

    fn matmul(&self, left: &Array, right: &Array, dtype: DType) -> Result<Array> {
        matmul::matmul(self, left, right, dtype)
    }

    #[cfg(feature = "quantized")]
    fn dequantize(&self, format: WeightFormat, blocks: &Array, width: usize) -> Result<Array> {
        quantized::dequantize(self, format, blocks, width)
    }

    fn find_out_of_range(&self, index: &Array, size: usize) -> Result<Option<i64>> {
        index::find_out_of_range(self, index, size)
    }

    fn gather(&self, x: &Array, axis: usize, index: &Array) -> Result<Array> {
        index::gather(self, x, axis, index)
    }

    unsafe fn scatter(
        &self,
        write: ScatterMode,
        out: &Array,
        axis: usize,
        index: &Array,
        source: &Array,
    ) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { Scatter { gpu: self, write, out, axis, index, source, total: out.dtype() }.run() }
    }

    fn nonzero(&self, mask: &Array) -> Result<Array> {
        index::positions(self, &mask.contiguous()?)
    }

    fn generate(&self, sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array> {
        generate::generate(self, sequence, sizes, dtype)
    }

    unsafe fn update(&self, rule: &UpdateRule, updates: &[Update<'_>]) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { multi_tensor::update(self, rule, updates) }
    }

    fn joint_norm(&self, arrays: &[&Array]) -> Result<Array> {
        multi_tensor::joint_norm(self, arrays)
    }

    unsafe fn scale_all(&self, arrays: &[&Array], factor: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { multi_tensor::scale_all(self, arrays, factor) }
    }
}

impl FastPaths for Gpu {
    fn softmax(&self, kind: SoftmaxKind, x: &Array, axis: usize) -> Offer {
        lines::softmax(x, axis, &|x| softmax::softmax(self, kind, x))
    }

    fn softmax_gradient(&self, kind: SoftmaxKind, g: &mut Array, out: &Array, axis: usize) -> Offer {
        lines::softmax_gradient(g, out, axis, &|g, out| softmax::gradient(self, kind, g, out))
    }

    fn cross_entropy(&self, loss: CrossEntropy, logits: &Array, operands: &CrossEntropyOperands) -> Offer<[Array; 2]> {
        lines::cross_entropy(logits, operands, &|logits, operands| cross_entropy::losses(self, loss, logits, operands))
    }

    fn cross_entropy_gradient(
        &self,
        loss: CrossEntropy,
        logits: &mut Array,
        operands: &CrossEntropyOperands,
        statistics: &Array,
        g: &Array,
    ) -> Offer {
        lines::cross_entropy_gradient(logits, operands, g, &|logits, operands, g| {
            cross_entropy::gradient(self, loss, logits, operands, statistics, g)
        })
    }

    fn ctc(&self, lattice: &CtcLattice) -> Offer<[Array; 2]> {
        ctc::losses(self, lattice).map(Some)
    }

    fn ctc_gradient(&self, lattice: &CtcLattice, results: [&Array; 2], g: &Array) -> Offer {
        ctc::gradient(self, lattice, results, g).map(Some)
    }

    fn dropout(&self, dropout: Dropout, x: &Array) -> Offer {
        dropout::dropout(self, dropout, &x.contiguous()?).map(Some)
    }

    fn arg_extreme(&self, reduction: Reduction, x: &Array, axis: usize) -> Offer {
        canonical::arg_extreme(x, axis, &|x| rows::arg_extreme(self, reduction, x))
    }

    fn scatter_add(&self, target: &mut Array, axis: usize, index: &Array, source: &Array, total: DType) -> Offer<()> {
        target.make_writable()?;
        // SAFETY: the target is now dense and unshared.
        unsafe {
            Scatter { gpu: self, write: ScatterMode::Add, out: target, axis, index, source, total }.run().map(Some)
        }
    }

    fn matmul_skipping_zeros(&self, left: &Array, right: &Array, on_both_sides: bool) -> Offer {
        let product = self.matmul(left, right, left.dtype())?;
        // SAFETY: the product is new and contiguous.
        unsafe { matmul::redo_skipping_zeros(self, left, right, on_both_sides, &product)? };
        Ok(Some(product))
    }

    fn linear(
        &self,
        x: &Array,
        weight: &Array,
        bias: Option<&Array>,
        activation: Option<FusedActivation>,
    ) -> Offer<(Array, Option<Array>)> {
        linear::linear(self, x, weight, bias, activation)
    }

    fn linear_parameter_gradients(&self, g: &Array, x: &Array, is_weight_transposed: bool) -> Offer<[Array; 2]> {
        linear::parameter_gradients(self, g, x, is_weight_transposed)
    }

    #[cfg(feature = "quantized")]
    fn quantized_linear(&self, format: WeightFormat, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
        quantized::linear(self, format, x, weight, bias)
    }

    fn attention(&self, attention: &Attention, operands: &AttentionOperands) -> Offer<[Array; 2]> {
        attention::forward(self, attention, operands)
    }

    fn attention_gradients(
        &self,
        attention: &Attention,
        operands: &AttentionOperands,
        g: &Array,
        output: &Array,
        softmax: &Array,
    ) -> Offer<[Array; 3]> {
        attention::gradients(self, attention, operands, g, output, softmax)
    }

    fn resample(&self, x: &Array, bands: &[Band]) -> Offer {
        resample::resample(self, x, bands).map(Some)
    }

    fn rotary_embedding(&self, rotation: Rotation, x: &Array, cos: &Array, sin: &Array) -> Offer {
        // SAFETY: the output is new.
        with_rotary_operands(x, [cos, sin], &|operands| unsafe { rotary::rotate(self, rotation, operands) })
    }

    fn conv(&self, conv: &Conv, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
        conv::convolve(self, conv, x, weight, bias)
    }

    fn conv_weight_gradient(&self, conv: &Conv, x: &Array, g: &Array) -> Offer {
        conv::weight_gradient(self, conv, x, g)
    }

    fn conv_transpose(&self, conv: &Conv, g: &Array, weight: &Array, bias: Option<&Array>, sizes: Sizes) -> Offer {
        conv::transpose(self, conv, g, weight, bias, sizes)
    }

    fn max_pool(&self, x: &Array, windows: &[Windows], return_indices: bool) -> Offer<(Array, Option<Array>)> {
        pool::max_pool(self, x, windows, return_indices)
    }

    fn max_pool_gradient(&self, g: &Array, taps: &Array, windows: &[Windows], sizes: Sizes) -> Offer {
        pool::max_pool_gradient(self, g, taps, windows, sizes)
    }

    fn sum_pool(&self, x: &Array, windows: &[Windows]) -> Offer {
        pool::sum_pool(self, x, windows)
    }

    fn sum_pool_gradient(&self, g: &Array, windows: &[Windows], sizes: Sizes, dtype: DType) -> Offer {
        pool::sum_pool_gradient(self, g, windows, sizes, dtype)
    }

    fn norm(&self, norm: Norm, x: &Array, weight: Option<&Array>, bias: Option<&Array>) -> Offer<[Array; 2]> {
        norm.run(x, [weight, bias], &|norm, x, parameters| norm::normalize(self, norm, x, parameters))
    }

    fn norm_gradients(&self, norm: Norm, g: &mut Array, saved: NormSaved<'_>) -> Offer<NormGradients> {
        norm.run_gradients(g, saved, &|norm, g, saved| norm::gradients(self, norm, g, saved))
    }
}
