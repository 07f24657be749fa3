//! Writes that replace elements: all of them, or a slice.

use super::{
    DynOperand, Index,
    operand::{name_op, profile_op},
    region::Region,
    slice::Slice,
};
use crate::{
    autograd::{Arg, Batch, Op, Sink, apply, expect_tensors},
    device::{Array, Input, Offer},
    dtype::Scalar,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
    layout::Layout,
};
use smallvec::SmallVec;

impl DynTensor {
    /// Replaces the values with those of `source`, broadcast to this shape.
    #[track_caller]
    pub fn copy_(&mut self, mut source: impl DynOperand) -> Result<&mut Self> {
        self.assign("copy_", "CopyBackwards", &[], source.arg())
    }

    /// Sets every element to `value`.
    #[track_caller]
    pub fn fill_(&mut self, value: impl Into<Scalar>) -> Result<&mut Self> {
        self.assign("fill_", "FillBackward2", &[], Arg::Number(value.into()))
    }

    /// Sets every element to 0.
    #[track_caller]
    pub fn zero_(&mut self) -> Result<&mut Self> {
        self.assign("zero_", "ZeroBackward0", &[], Arg::Number(0.into()))
    }

    /// Writes `value`, broadcast, to the part that [`slice`](Self::slice) would pick. No other tensor changes.
    #[track_caller]
    pub fn slice_assign(&mut self, indices: &[Index], mut value: impl DynOperand) -> Result<&mut Self> {
        self.assign("slice_assign", "CopySlices", indices, value.arg())
    }

    /// [`t`](Self::t) in place.
    #[track_caller]
    pub fn t_(&mut self) -> Result<&mut Self> {
        self.replace_with("t_", Self::t)
    }

    /// The in-place form of an op that has no cheaper one.
    #[track_caller]
    pub(super) fn replace_with(
        &mut self,
        name: &'static str,
        op: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<&mut Self> {
        self.in_place(|x| {
            let result = in_op(name, &[x], || x.check_writable().and_then(|()| op(x)))?;
            x.become_result(result);
            Ok(())
        })
    }

    #[track_caller]
    pub(super) fn assign(
        &mut self,
        name: &'static str,
        grad_fn: &'static str,
        indices: &[Index],
        value: Arg<'_>,
    ) -> Result<&mut Self> {
        let _profiled = profile_op(name, &[Arg::Borrowed(self)]);
        let region = Region::Indexed(SmallVec::from_slice(indices));
        self.in_part(region.within(self.array.layout()).map_or(0, |view| view.numel()), |x| {
            let outcome = x.check_writable().and_then(|()| x.write_region(grad_fn, region, &value));
            outcome.map_err(|error| name_op(error, name, &[Arg::Borrowed(x), value]))
        })
    }

    /// Replaces `region` with `value`, broadcast.
    pub(super) fn write_region(&mut self, grad_fn: &'static str, region: Region, value: &Arg<'_>) -> Result<()> {
        let view = region.within(self.array.layout())?;
        let value = value.to_assign_to(self, view.sizes())?;
        let recorded = apply(SetRegion { region, grad_fn }, &mut [Arg::Donated(self), Arg::Borrowed(&value)])?.tracking;
        self.track_write(recorded);
        Ok(())
    }

    /// Adds `values` to `region`, in place.
    pub(super) fn add_to_region(&mut self, region: &Region, values: &Self) -> Result<()> {
        let recorded = apply(AddToRegion(region.clone()), &mut [Arg::Donated(self), Arg::Borrowed(values)])?.tracking;
        self.tracking = recorded.or(self.tracking.take());
        Ok(())
    }
}

/// Writes `values` to `region` of `target`, and returns the whole.
fn write(target: &mut DynTensor, region: &Region, values: &DynTensor) -> Result<Array> {
    let view = |layout: &Layout| region.within(layout).expect("the region fits these sizes");
    target.array.write(view, Input::Array(&values.array))?;
    Ok(target.array.clone())
}

/// Writes input 1 to a region of input 0, which is donated.
struct SetRegion {
    region: Region,
    grad_fn: &'static str,
}

impl Op for SetRegion {
    fn grad_fn_name(&self) -> &'static str {
        self.grad_fn
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [target, value] = inputs else { unreachable!("there are two inputs") };
        write(target.donated(), &self.region, value.tensor().expect("the value is a tensor"))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        let [target, value] = expect_tensors(inputs);
        let value = value.expand_to(*self.region.within(target.array.layout())?.sizes())?;
        let op = &mut Self { region: self.region.after(batch.rank()), ..*self };
        batch.leading(op, &mut [Arg::Donated(inputs[0].donated()), Arg::Borrowed(&value)])
    }

    fn backward(&self, mut g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // A copy, not a view, so that `g` stays unshared and a chain of n small writes does not cost n².
        sink.accumulate_with(1, || {
            let part = Slice::new(&self.region).apply([&g])?;
            let copy = Array::filled(
                Input::Array(&part.array),
                Layout::contiguous(part.sizes()),
                part.dtype(),
                part.device(),
            )?;
            Ok(DynTensor { array: copy, ..part })
        })?;
        sink.accumulate_with(0, || {
            g.write_region("CopySlices", self.region.clone(), &Arg::Number(0.into()))?;
            Ok(g)
        })
    }
}

/// Adds input 1 to a region of input 0, which is donated and has as many dims there. It is a slice's gradient.
struct AddToRegion(Region);

impl Op for AddToRegion {
    fn grad_fn_name(&self) -> &'static str {
        "SliceBackwardBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [total, values] = expect_tensors(inputs);
        let sum = Slice::new(&self.0).apply([total])?.add(values)?;
        write(inputs[0].donated(), &self.0, &sum)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.leading(&mut Self(self.0.after(batch.rank())), inputs)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate_with(1, || Slice::new(&self.0).apply([&g]))?;
        sink.accumulate(0, g)
    }
}
