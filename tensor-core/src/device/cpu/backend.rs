//! Which kernel serves each request on the CPU.

use super::kernels::{
    add_rows, attention, cat, complex, conv, cross_entropy, ctc, dropout,
    elementwise::{interpreter, map},
    generate, grid_sample, index, matmul, multi_tensor, norm, pool, randperm, recurrence, reduce, resample, rotary,
    rows, search, softmax, sparse, transfer,
};
use crate::{
    device::{
        Array, Attention, AttentionOperands, Backend, Band, ComplexMap, Conv, CrossEntropy, CrossEntropyOperands,
        CtcLattice, Dropout, Epilogue, FastPaths, Formula, FusedActivation, FusedKernel, GridSampleOptions, Input,
        Norm, NormGradients, NormSaved, Offer, Recurrence, RecurrentGradients, RecurrentOperands, RecurrentResults,
        Reduction, Rotation, ScatterMode, Sequence, SoftmaxKind, SparseMatrix, Update, UpdateRule, Windows, canonical,
        lines, rotary::with_rotary_operands,
    },
    dtype::DType,
    error::Result,
    layout::{AxisSet, Layout, Sizes},
};
use tenshape_macros::on_demand;
#[cfg(feature = "quantized")]
use {super::kernels::quantized, crate::device::WeightFormat};

pub(crate) struct Cpu;

impl Backend for Cpu {
    unsafe fn map(&self, formula: &Formula, compute: DType, operands: &[Input<'_>], out: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { map::map(formula, compute, operands, out) };
        Ok(())
    }

    unsafe fn fuse(&self, kernel: &FusedKernel<'_>, epilogues: &[Epilogue]) -> Result<Vec<Array>> {
        // SAFETY: the contracts are the same.
        let sums = unsafe { interpreter::run(kernel)? };
        sums.into_iter().zip(epilogues).map(|(sum, epilogue)| epilogue.apply(sum)).collect()
    }

    unsafe fn copy(&self, source: Input<'_>, out: &Array, window: &Layout) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { transfer::copy(source, out, window) };
        Ok(())
    }

    fn reduce(
        &self,
        reduction: Reduction,
        x: &Array,
        axes: AxisSet,
        sizes: Sizes,
        epilogue: Epilogue,
    ) -> Result<Array> {
        epilogue.apply(reduce::reduce(reduction, x, axes, sizes, epilogue.dtype.compute())?)
    }

    fn scan(&self, reduction: Reduction, x: &Array, axis: usize) -> Result<Array> {
        let dtype = x.dtype().sum();
        canonical::along_last_axis(x, axis, dtype.compute(), &|x| rows::scan(reduction, x)?.cast(dtype))
    }

    fn argsort(&self, x: &Array, axis: usize, count: usize, descending: bool) -> Result<Array> {
        canonical::along_last_axis(x, axis, x.dtype(), &|x| rows::argsort(x, 0..count, descending))
    }

    fn matmul(&self, left: &Array, right: &Array, dtype: DType) -> Result<Array> {
        matmul::matmul(left, right, dtype)
    }

    #[cfg(feature = "quantized")]
    fn dequantize(&self, format: WeightFormat, blocks: &Array, width: usize) -> Result<Array> {
        quantized::dequantize(format, blocks, width)
    }

    fn find_out_of_range(&self, index: &Array, size: usize) -> Result<Option<i64>> {
        index::find_out_of_range(index, size)
    }

    fn gather(&self, x: &Array, axis: usize, index: &Array) -> Result<Array> {
        index::gather(x, axis, index)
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
        unsafe { index::scatter(write, out, axis, index, source) }
    }

    fn nonzero(&self, mask: &Array) -> Result<Array> {
        index::positions(&mask.contiguous()?)
    }

    fn generate(&self, sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array> {
        generate::generate(sequence, sizes, dtype)
    }

    unsafe fn update(&self, rule: &UpdateRule, updates: &[Update<'_>]) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { multi_tensor::update(&rule.cpu, updates) };
        Ok(())
    }

    fn joint_norm(&self, arrays: &[&Array]) -> Result<Array> {
        multi_tensor::joint_norm(arrays)
    }

    unsafe fn scale_all(&self, arrays: &[&Array], factor: &Array) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { multi_tensor::scale_all(arrays, factor) };
        Ok(())
    }
}

#[on_demand]
impl FastPaths for Cpu {
    fn softmax(&self, kind: SoftmaxKind, x: &Array, axis: usize) -> Offer {
        lines::softmax(x, axis, &|x| softmax::softmax(kind, x))
    }

    fn softmax_gradient(&self, kind: SoftmaxKind, g: &mut Array, out: &Array, axis: usize) -> Offer {
        lines::softmax_gradient(g, out, axis, &|g, out| softmax::gradient(kind, g, out))
    }

    fn cross_entropy(&self, loss: CrossEntropy, logits: &Array, operands: &CrossEntropyOperands) -> Offer<[Array; 2]> {
        lines::cross_entropy(logits, operands, &|logits, operands| cross_entropy::losses(loss, logits, operands))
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
            cross_entropy::gradient(loss, logits, operands, statistics, g)
        })
    }

    fn ctc(&self, lattice: &CtcLattice) -> Offer<[Array; 2]> {
        ctc::losses(lattice).map(Some)
    }

    fn ctc_gradient(&self, lattice: &CtcLattice, results: [&Array; 2], g: &Array) -> Offer {
        ctc::gradient(lattice, results, g).map(Some)
    }

    fn complex_map(&self, op: ComplexMap, x: &mut Array, other: &Array) -> Offer {
        complex::map(op, x, other)
    }

    fn dropout(&self, dropout: Dropout, x: &Array) -> Offer {
        dropout::dropout(dropout, &x.contiguous()?).map(Some)
    }

    fn arg_extreme(&self, reduction: Reduction, x: &Array, axis: usize) -> Offer {
        canonical::arg_extreme(x, axis, &|x| rows::arg_extreme(reduction, x))
    }

    fn kth_position(&self, x: &Array, axis: usize, rank: usize) -> Offer {
        canonical::along_last_axis(x, axis, x.dtype(), &|x| rows::argsort(x, rank..rank + 1, false)).map(Some)
    }

    fn searchsorted(&self, sorted: &Array, values: &Array, right: bool) -> Offer {
        search::searchsorted(sorted, values, right).map(Some)
    }

    fn cat(&self, parts: &[&Array], axis: usize, sizes: Sizes) -> Offer {
        cat::short_rows(parts, axis, sizes)
    }

    fn scatter_add(&self, target: &mut Array, axis: usize, index: &Array, source: &Array, _: DType) -> Offer<()> {
        add_rows::add_rows(target, axis, index, source)
    }

    #[cfg(feature = "quantized")]
    fn quantized_linear(&self, format: WeightFormat, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
        quantized::linear(format, x, weight, bias).map(Some)
    }

    fn sparse_matmul(&self, sparse: SparseMatrix<'_>, dense: &Array) -> Offer {
        sparse::matmul(sparse, dense)
    }

    fn sparse_argmax(&self, sparse: SparseMatrix<'_>, dense: &Array) -> Offer {
        sparse::argmax(sparse, dense)
    }

    fn randperm(&self, count: usize, seed: u64, counter: u64) -> Offer {
        randperm::randperm(count, seed, counter)
    }

    fn matmul_skipping_zeros(&self, left: &Array, right: &Array, on_both_sides: bool) -> Offer {
        let product = self.matmul(left, right, left.dtype())?;
        // SAFETY: the product is new and contiguous.
        unsafe { matmul::redo_skipping_zeros(left, right, on_both_sides, &product)? };
        Ok(Some(product))
    }

    fn attention(&self, attention: &Attention, operands: &AttentionOperands) -> Offer<[Array; 2]> {
        attention::attention(attention, operands)
    }

    fn attention_gradients(
        &self,
        attention: &Attention,
        operands: &AttentionOperands,
        g: &Array,
        output: &Array,
        log_sum_exp: &Array,
    ) -> Offer<[Array; 3]> {
        attention::gradients(attention, operands, g, output, log_sum_exp)
    }

    fn recurrence(
        &self,
        layer: &Recurrence,
        gates: &mut Array,
        operands: &RecurrentOperands<'_>,
    ) -> Offer<RecurrentResults> {
        recurrence::run(layer, gates, operands)
    }

    fn recurrence_gradients(&self, layer: &Recurrence, gates: &mut Array, operands: RecurrentGradients<'_>) -> Offer {
        recurrence::gradients(layer, gates, operands).map(Some)
    }

    fn resample(&self, x: &Array, bands: &[Band]) -> Offer {
        resample::resample(x, bands).map(Some)
    }

    fn grid_sample(&self, options: GridSampleOptions, x: &Array, grid: &Array) -> Offer {
        grid_sample::grid_sample(options, x, grid)
    }

    fn grid_sample_input_gradient(&self, options: GridSampleOptions, g: &Array, x: &Array, grid: &Array) -> Offer {
        grid_sample::input_gradient(options, g, x, grid)
    }

    fn grid_sample_grid_gradient(&self, options: GridSampleOptions, g: &Array, x: &Array, grid: &Array) -> Offer {
        grid_sample::grid_gradient(options, g, x, grid)
    }

    fn rotary_embedding(&self, rotation: Rotation, x: &Array, cos: &Array, sin: &Array) -> Offer {
        with_rotary_operands(x, [cos, sin], &|operands| {
            // SAFETY: the output is new.
            unsafe { rotary::rotate(rotation, operands) };
            Ok(())
        })
    }

    #[cfg(feature = "fft")]
    fn windowed_rfft(&self, fft: &crate::device::Fft, frames: &Array, window: &Array) -> Offer {
        (frames.numel() > 0).then(|| super::kernels::fft::windowed_rfft(fft, frames, window)).transpose()
    }

    fn linear(
        &self,
        x: &Array,
        weight: &Array,
        bias: Option<&Array>,
        activation: Option<FusedActivation>,
    ) -> Offer<(Array, Option<Array>)> {
        matmul::linear(x, weight, bias, activation)
    }

    fn conv(&self, conv: &Conv, x: &Array, weight: &Array, bias: Option<&Array>) -> Offer {
        let dtype = conv::operand_dtype(x.dtype());
        let bias = bias.map(|bias| bias.contiguous_as(dtype)).transpose()?;
        canonical::conv(dtype, conv, [x, weight], &|conv, x, weight| conv::convolve(conv, x, weight, bias.as_ref()))
    }

    fn conv_weight_gradient(&self, conv: &Conv, x: &Array, g: &Array) -> Offer {
        canonical::conv(x.dtype(), conv, [x, g], &conv::weight_gradient)
    }

    fn conv_transpose(&self, conv: &Conv, g: &Array, weight: &Array, bias: Option<&Array>, sizes: Sizes) -> Offer {
        if !g.dtype().is_floating_point() || sizes.contains(&0) {
            return Ok(None);
        }
        let (bias, sizes) = (bias.map(Array::contiguous).transpose()?, canonical::volumetric_sizes(sizes));
        canonical::conv(g.dtype(), conv, [g, weight], &|conv, g, w| conv::transpose(conv, g, w, bias.as_ref(), sizes))
    }

    fn max_pool(&self, x: &Array, windows: &[Windows], return_indices: bool) -> Offer<(Array, Option<Array>)> {
        pool::max_pool(x, windows, return_indices)
    }

    fn max_pool_gradient(&self, g: &Array, taps: &Array, windows: &[Windows], sizes: Sizes) -> Offer {
        pool::max_pool_gradient(g, taps, windows, sizes)
    }

    fn sum_pool(&self, x: &Array, windows: &[Windows]) -> Offer {
        pool::sum_pool(x, windows)
    }

    fn sum_pool_gradient(&self, g: &Array, windows: &[Windows], sizes: Sizes, dtype: DType) -> Offer {
        pool::sum_pool_gradient(g, windows, sizes, dtype)
    }

    fn norm(&self, norm: Norm, x: &Array, weight: Option<&Array>, bias: Option<&Array>) -> Offer<[Array; 2]> {
        norm.run(x, [weight, bias], &norm::normalize)
    }

    fn norm_gradients(&self, norm: Norm, g: &mut Array, saved: NormSaved<'_>) -> Offer<NormGradients> {
        norm.run_gradients(g, saved, &norm::gradients)
    }
}
