//! Writes that replace elements: all of them, or a slice.

use super::{Arg, DynOperand, Index, operand::blame, slice::sliced};
use crate::{
    autograd::{Recording, Sink},
    device::{Array, Input},
    dtype::Scalar,
    dyn_tensor::{DynTensor, attempt},
    error::Result,
    layout::Layout,
};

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
            let result = attempt(name, &[x], || x.check_writable().and_then(|()| op(x)))?;
            x.become_result(result);
            Ok(())
        })
    }

    #[track_caller]
    fn assign(
        &mut self,
        name: &'static str,
        grad_fn: &'static str,
        indices: &[Index],
        value: Arg<'_>,
    ) -> Result<&mut Self> {
        let view = |layout: &Layout| sliced(layout, indices);
        self.in_part(view(self.array.layout()).map_or(0, |window| window.numel()), |x| {
            let outcome = x.check_writable().and_then(|()| x.write_part(grad_fn, &value, view));
            outcome.map_err(|error| blame(error, name, &[Arg::Borrowed(x), value]))
        })
    }

    /// Writes to a view that repeats no element, and records that. Whether `view` fails depends on the sizes alone.
    pub(super) fn write_part(
        &mut self,
        grad_fn: &'static str,
        value: &Arg<'_>,
        view: impl Fn(&Layout) -> Result<Layout>,
    ) -> Result<()> {
        let window = view(&Layout::contiguous(self.sizes()))?;
        let mut value = value.to_tensor_like(self)?;
        // As in PyTorch, a value may have more dims than the target if the extra ones are of size 1.
        while value.ndim() > window.rank() && value.size()[0] == 1 {
            value = value.squeeze(0)?;
        }
        Arg::Borrowed(&value).check_fits(window.sizes())?;

        let recording = Recording::start([Some(&*self), Some(&value)].into_iter());
        self.array.write(|layout| view(layout).expect("it accepted these sizes"), Input::Array(&value.array))?;
        let recorded = recording.map(|recording| {
            let mut result = Self::untracked(self.array.clone());
            recording.finish(grad_fn, &mut result, move |g, _, sink| write_backward(&window, g, sink));
            result.tracking.expect("just recorded")
        });
        self.track_write(recorded);
        Ok(())
    }
}

fn write_backward(window: &Layout, mut g: DynTensor, sink: &mut Sink<'_>) -> Result<()> {
    g = g.contiguous()?;
    // A copy, not a view, so that `g` stays unshared and a chain of n small writes does not cost n².
    sink.give_with(1, || {
        let part = g.window(window)?;
        let copy =
            Array::filled(Input::Array(&part.array), Layout::contiguous(part.sizes()), part.dtype(), part.device())?;
        Ok(DynTensor { array: copy, ..part })
    })?;
    sink.give_with(0, || {
        g.write_part("CopySlices", &Arg::Number(0.into()), |layout| Ok(window.shifted(layout.offset())))?;
        Ok(g)
    })
}
