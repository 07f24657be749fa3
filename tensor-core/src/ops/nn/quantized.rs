//! The ops of a quantised weight: the linear map, the lookup of rows, and dequantising.

use super::in_op_with;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply, expect_tensors, no_gradient},
    device::{Array, Offer, WeightFormat, fast_path},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Sizes, checked_sizes},
};

/// The most weights that are dequantised at once for a product.
const SLAB_WEIGHTS: usize = 1 << 22;

/// How to read the tensor that stores a weight, which each method gets as `stored`. [`WeightFormat`] says how it does.
#[derive(Clone, Copy)]
pub(crate) struct WeightLayout {
    pub(crate) format: WeightFormat,
    pub(crate) width: usize,
}

impl WeightLayout {
    /// The weight as `f32`.
    pub(crate) fn dequantize(self, stored: &DynTensor) -> Result<DynTensor> {
        in_op("dequantize", &[stored], || Dequantize(self).apply([stored]))
    }

    /// The weight's row at each of `indices`, as `f32`.
    pub(crate) fn embedding(self, stored: &DynTensor, indices: &DynTensor) -> Result<DynTensor> {
        in_op("embedding", &[indices, stored], || {
            let sizes = checked_sizes(&[indices.size(), &[self.width]].concat())?;
            let picked = indices.embedding(&stored.flatten(1, -1)?, None)?;
            let picked = picked.reshape_to(checked_sizes(&[&[indices.numel()], &stored.size()[1..]].concat())?)?;
            self.dequantize(&picked)?.reshape_to(sizes)
        })
    }

    /// `x` times the weight's transpose, plus a bias. It is computed in `f32`, and has the dtype of `x`.
    pub(crate) fn linear(self, stored: &DynTensor, x: &DynTensor, bias: Option<&DynTensor>) -> Result<DynTensor> {
        in_op_with("quantized_linear", &[Some(x), Some(stored), bias], || {
            let (outputs, width) = (stored.size()[0], self.width);
            ensure!(x.size().last() == Some(&width), Shape, "the input's last size must be the weight's, {width}");
            x.check_same_device(stored)?;
            x.check_parameter("bias", bias, &[outputs])?;
            let (dtype, widened) = (x.dtype(), |x: &DynTensor| x.alias().into_dtype(DType::F32));
            let (x, bias) = (widened(x)?, bias.map(widened).transpose()?);
            let inputs = &mut [Arg::Borrowed(&x), Arg::Borrowed(stored), Arg::optional(bias.as_ref(), 0)];
            apply(QuantizedLinear(self), inputs)?.into_dtype(dtype)
        })
    }

    /// The weight as `f32`, in slabs of rows that are small enough to hold. Each comes with its first row's number.
    fn slabs(self, stored: &DynTensor) -> impl Iterator<Item = Result<(isize, DynTensor)>> {
        let (rows, height) = (stored.size()[0], (SLAB_WEIGHTS / self.width.max(1)).max(1));
        (0..rows.max(1)).step_by(height).map(move |top| {
            let slab = stored.narrow(0, top as isize, height.min(rows - top))?;
            Ok((top as isize, self.dequantize(&slab)?))
        })
    }
}

struct Dequantize(WeightLayout);

impl Op for Dequantize {
    no_gradient!();

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([stored], WeightLayout { format, width }) = (expect_tensors(inputs), self.0);
        if !format.has_blocks() {
            return stored.array.cast(DType::F32);
        }
        if stored.numel() == 0 {
            return Array::full(0, checked_sizes(&[stored.size()[0], width])?, DType::F32, stored.device());
        }
        stored.device().backend().dequantize(format, &stored.array.contiguous()?, width)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.merged(self, inputs, &[Some(0)], 0)
    }
}

/// The inputs are `x` of `[.., width]`, the stored weight, and the bias. `x` and the bias are `f32`.
struct QuantizedLinear(WeightLayout);

impl Op for QuantizedLinear {
    fn grad_fn_name(&self) -> &'static str {
        "QuantizedLinearBackward0"
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer {
        let [x, stored] = expect_tensors(inputs);
        if x.numel() == 0 || stored.numel() == 0 {
            return Ok(None);
        }
        let (width, mut sizes) = (self.0.width, x.sizes());
        sizes[x.ndim() - 1] = stored.size()[0];
        let sizes = checked_sizes(&sizes)?;
        let rows = x.array.contiguous()?.reshape(Sizes::from_iter([x.numel() / width, width]))?;
        let bias = inputs[2].tensor().map(|bias| bias.array.contiguous()).transpose()?;
        let weight = stored.array.contiguous()?;
        let out = fast_path!(x.device(), quantized_linear(self.0.format, &rows, &weight, bias.as_ref()))?;
        out.map(|out| out.into_reshaped(sizes)).transpose()
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([x, stored], bias) = (expect_tensors(inputs), inputs[2].tensor());
        let products = self.0.slabs(stored).map(|slab| x.linear(&slab?.1, None));
        let product = DynTensor::cat(&products.collect::<Result<Vec<_>>>()?, -1)?;
        Ok(if let Some(bias) = bias { (product + bias)? } else { product }.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        let [x, stored] = expect_tensors(inputs);
        if x.ndim() > 1 {
            return batch.merged(self, inputs, &[Some(0)], 0);
        }
        Ok(Some(self.0.linear(stored, &x.unsqueeze(0)?, inputs[2].tensor())?.squeeze(0)?.array))
    }

    fn is_differentiable(&self, input: usize) -> bool {
        input != 1
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
    }

    /// The gradient is that of the exact product: it passes straight through any rounding of `x`.
    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        if sink.wants(0) {
            for slab in self.0.slabs(&saved[0]) {
                let (top, slab) = slab?;
                sink.accumulate(0, g.narrow(-1, top, slab.size()[0])?.matmul(&slab)?)?;
            }
        }
        sink.accumulate(2, g)
    }
}
