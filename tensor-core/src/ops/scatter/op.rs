//! The op behind every write at a tensor of indices.

use super::reduce::{extreme_gradients, product_gradients};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply, expect_tensors},
    device::{Array, Offer, ScatterMode, fast_path},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::Result,
    ops::{gather::Gather, indexed_view::IndexedView},
};
use std::sync::Arc;
use tenshape_macros::on_demand;

/// Writes input 2 to input 0, which is donated, at the positions in input 1.
#[derive(Clone)]
pub(in crate::ops) struct Scatter {
    write: ScatterMode,
    pub(super) axis: usize,
    view: Option<Arc<IndexedView>>,
    grad_fn: &'static str,
}

#[on_demand(unoptimized)]
impl Scatter {
    /// Beyond this many terms in one place, an `f32` total could lose digits or stall, so it is kept in `f64`.
    pub(in crate::ops) const MAX_F32_TERMS: usize = 1 << 16;

    pub(in crate::ops) fn new(write: ScatterMode, axis: usize) -> Self {
        let grad_fn = match write {
            ScatterMode::Replace => "ScatterBackward0",
            ScatterMode::Add => "ScatterAddBackward0",
            _ => "ScatterReduceBackward0",
        };
        Self { write, axis, view: None, grad_fn }
    }

    pub(in crate::ops) fn adding(axis: usize) -> Self {
        Self::new(ScatterMode::Add, axis)
    }

    /// Has the axis and the positions refer to a view of the target. It must then replace or add.
    pub(in crate::ops) fn through(self, view: Option<Arc<IndexedView>>) -> Self {
        Self { view, ..self }
    }

    pub(in crate::ops) fn with_grad_fn(self, grad_fn: &'static str) -> Self {
        Self { grad_fn, ..self }
    }

    /// The result of writing to `target`, whose memory it takes over if nothing else shares that.
    pub(in crate::ops) fn onto(
        self,
        target: &mut DynTensor,
        index: &DynTensor,
        source: &DynTensor,
    ) -> Result<DynTensor> {
        apply(self, &mut [Arg::Donated(target), Arg::Borrowed(index), Arg::Borrowed(source)])
    }

    /// The dtype in which to combine up to `terms` elements of `dtype`.
    fn compute_dtype(&self, dtype: DType, terms: usize) -> DType {
        match (self.write, dtype.compute()) {
            (ScatterMode::Replace, _) => dtype,
            (ScatterMode::Add, DType::F32) if terms > Self::MAX_F32_TERMS => DType::F64,
            (ScatterMode::Add, DType::ComplexF32) if terms > Self::MAX_F32_TERMS => DType::ComplexF64,
            (ScatterMode::Add, compute) if dtype != DType::Bool => compute,
            (_, compute) if dtype.is_floating_point() => compute,
            _ => DType::I64,
        }
    }

    /// Combines the terms with copies of the elements that they go to, and writes those back.
    fn onto_copies(&self, target: &mut DynTensor, index: &DynTensor, source: &DynTensor) -> Result<DynTensor> {
        let (axis, dim) = (self.axis, self.axis as isize);
        // The sort is stable, so the terms of each element keep their order.
        let order = index.argsort(dim, false)?;
        let (index, source) = (index.gather_unchecked(axis, &order)?, source.gather_unchecked(axis, &order)?);
        let previous = DynTensor::cat(&[index.narrow(dim, 0, 1)?, index.narrow(dim, 0, index.size()[axis] - 1)?], dim)?;
        let slots = index.ne(previous)?.cumsum(dim)?;
        let picked = Gather { axis, view: self.view.clone() }.apply([target, &index])?;
        let mut copies = Self::new(ScatterMode::Replace, axis).onto(&mut picked.alias(), &slots, &picked)?;
        let combined = Self::new(self.write, axis).onto(&mut copies, &slots, &source)?;
        let replace = Self::new(ScatterMode::Replace, axis).through(self.view.clone());
        replace.onto(target, &index, &combined.gather_unchecked(axis, &slots)?)
    }
}

#[on_demand(unoptimized)]
impl Op for Scatter {
    fn grad_fn_name(&self) -> &'static str {
        self.grad_fn
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let (target, others) = inputs.split_first_mut().expect("there are three inputs");
        let (tensor, [index, source]) = (target.donated(), expect_tensors(others));
        let target = &mut tensor.array;
        if index.numel() == 0 {
            return Ok(target.clone());
        }
        let dtype = target.dtype();
        let compute = self.compute_dtype(dtype, index.size()[self.axis]);
        let would_widen = self.write == ScatterMode::Add && compute != dtype && dtype.is_floating_point();
        if would_widen && self.view.is_none() && !target.is_foreign() && !target.sizes().is_empty() {
            let (device, index, source) = (target.device(), &index.array, &source.array);
            if fast_path!(device, scatter_add(target, self.axis, index, source, compute))?.is_some() {
                return Ok(target.clone());
            }
        }
        // A complex result is written in two passes, and an error between them must not leave half of it.
        if compute != dtype && !dtype.is_complex() && is_sparse(index.numel(), target.numel()) {
            return Ok(self.onto_copies(tensor, index, source)?.array);
        }
        let source = source.array.cast(compute)?;
        let write = |target: &mut Array| {
            target.make_writable()?;
            let out =
                if target.sizes().is_empty() { target.view(|layout| layout.unsqueeze(0)) } else { target.clone() };
            let [out, index] = IndexedView::locate(self.view.as_deref(), &out, &index.array)?;
            // SAFETY: the buffer is unshared, and `target` is borrowed mutably until the kernel ends. It is dense, so
            // its elements do not overlap, and `locate` maps different positions to different elements.
            let scatter = |out: &Array, source: &Array| unsafe {
                out.device().backend().scatter(self.write, out, self.axis, &index, source)
            };
            match compute.is_complex() {
                true => out.parts().iter().zip(&source.parts()).try_for_each(|(out, source)| scatter(out, source))?,
                false => scatter(&out, &source)?,
            }
            target.cast(dtype)
        };
        // A clone never writes through, so shared memory changes only once the whole result stands.
        if compute == dtype && !target.is_foreign() { write(target) } else { write(&mut target.cast(compute)?) }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        let [target] = expect_tensors(inputs);
        if target.ndim() == 0 || !batch.fits(inputs) {
            return Ok(None);
        }
        let view = self.view.as_ref().map(|view| view.after(batch.rank()));
        batch.leading(&mut Self { axis: self.axis + batch.rank(), view, ..*self }, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
        if !matches!(self.write, ScatterMode::Replace | ScatterMode::Add) {
            saver.save_input(0);
            saver.save_input(2);
        }
        if matches!(self.write, ScatterMode::Max | ScatterMode::Min) {
            saver.save_results();
        }
    }

    fn backward(&self, mut g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        match self.write {
            ScatterMode::Multiply => return product_gradients(self.axis, &g, saved, sink),
            ScatterMode::Max | ScatterMode::Min => return extreme_gradients(self.axis, &g, saved, sink),
            ScatterMode::Replace | ScatterMode::Add => {}
        }
        let index = &saved[0];
        if sink.wants(2) {
            let picked = Gather { axis: self.axis, view: self.view.clone() }.apply([&g.at_least_1d()?, index])?;
            sink.accumulate(2, picked.into_dtype(sink.input_dtype(2))?)?;
        }
        sink.accumulate_with(0, || {
            if self.write == ScatterMode::Add {
                return Ok(g);
            }
            let zeros = g.new_zeros(&[])?.expand_to(index.sizes())?;
            self.clone().onto(&mut g, index, &zeros)
        })
    }
}

/// Whether sorting so many `terms` costs less than converting all the `elements` of their target.
#[inline]
fn is_sparse(terms: usize, elements: usize) -> bool {
    elements >= 1 << 18 && terms < elements / 64
}
