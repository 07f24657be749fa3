//! The same values in another dtype, device or order in memory.

use crate::{
    autograd::{Arg, Op, Sink, expect_tensors},
    device::{Array, Device},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};

impl DynTensor {
    /// The tensor on `device`. If it is there already, nothing is copied.
    #[track_caller]
    pub fn to(&self, device: Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.alias().into_view());
        }
        in_op("to", &[self], || ToDevice(device).apply([self]))
    }

    /// The values as `dtype`. Floats become integers by dropping the fraction, and integers wrap. Complex numbers
    /// convert only to each other and to `bool`.
    #[track_caller]
    pub fn to_dtype(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() {
            return Ok(self.alias().into_view());
        }
        in_op("to_dtype", &[self], || match dtype {
            DType::Bool if self.dtype().is_complex() => self.ne(0),
            _ => Cast(dtype).apply([self]),
        })
    }

    /// The tensor in row-major order with no gaps, copied only if it is not so already.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Self> {
        if self.is_contiguous() {
            return Ok(self.alias().into_view());
        }
        in_op("contiguous", &[self], || Contiguous.apply([self]))
    }

    /// As [`to_dtype`](Self::to_dtype), but consumes the tensor, so that `with_grad_fn` can still rename its node.
    pub(crate) fn into_dtype(self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self) } else { self.to_dtype(dtype) }
    }

    /// Halves as `f32`, so that an op composed of several others rounds only once.
    pub(crate) fn widened(&self) -> Result<Self> {
        self.alias().into_dtype(if self.dtype().is_floating_point() { self.dtype().compute() } else { self.dtype() })
    }
}

struct ToDevice(Device);

impl Op for ToDevice {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "ToCopyBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        x.array.to(self.0)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g.to(sink.input_device(0))?)
    }
}

struct Cast(DType);

impl Op for Cast {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "ToCopyBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        x.array.cast(self.0)
    }

    fn is_differentiable(&self, _: usize) -> bool {
        self.0.is_differentiable()
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let dtype = sink.input_dtype(0);
        let g = if g.dtype().is_complex() && !dtype.is_complex() { g.real()? } else { g };
        sink.accumulate(0, g.into_dtype(dtype)?)
    }
}

struct Contiguous;

impl Op for Contiguous {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "CloneBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        x.array.contiguous()
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate(0, g)
    }
}
