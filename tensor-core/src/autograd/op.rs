//! What an op is, and [`apply`], which every op goes through.

use super::{
    Arg, Batch, Outputs, Saver, Sink,
    batch::run_batched,
    graph::{Backward, Gradients},
    no_grad,
    recording::Recording,
};
use crate::{
    call_graph::indirectly,
    device::{Array, Offer},
    dyn_tensor::DynTensor,
    error::Result,
};
use std::marker::PhantomData;

/// An op and its parameters, such as `Sum { axes, keepdim }`. When it is recorded, it moves into its node of
/// the graph.
///
/// `Out` is one array, an array with an auxiliary output, or a list: see [`Outputs`].
pub(crate) trait Op<Out: Outputs = Array>: Sized + Send + Sync + 'static {
    /// Whether `forward` only takes views, makes copies and calls other ops. Under `vmap` it then runs as it is.
    const IS_COMPOSED: bool = false;

    /// PyTorch's name for the op's node, such as `SumBackward0`.
    fn grad_fn_name(&self) -> &'static str;

    /// Checks the shapes, dtypes and devices of the inputs. An op whose parameters cannot be worked out before the
    /// check, such as the windows of a pool, is checked by the method in its file that builds it.
    fn check(&self, _inputs: &[Arg<'_>]) -> Result<()> {
        Ok(())
    }

    /// Runs the device's own kernel for this op, with [`fast_path!`](crate::device::fast_path). `None` falls back to
    /// `forward`.
    fn fast_path(&self, _inputs: &[Arg<'_>]) -> Offer<Out> {
        Ok(None)
    }

    /// The default forward pass, which works on every device: simpler ops, or one of the device's primitive kernels.
    /// The ops that it calls are not recorded.
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Out>;

    /// The op's rule for inputs that `vmap` has batched, which is usually one of [`Batch`]'s. `None` falls back to a
    /// call of `fast_path` or `forward` for each example, so those must not use up anything in `self`.
    fn batched(&mut self, _batch: &Batch, _inputs: &mut [Arg<'_>]) -> Offer<Out> {
        Ok(None)
    }

    /// False for an input that never gets a gradient.
    fn is_differentiable(&self, _input: usize) -> bool {
        true
    }

    /// Saves what `backward` needs, like `save_for_backward`. It runs before `forward`, and only when recording.
    fn save(&mut self, _saver: &mut Saver<'_>) {}

    /// Adds the inputs' gradients to `sink`, given the gradient `g` of the result. It is written with ops, so that it can
    /// be differentiated again. `saved` holds the saved inputs in order, then the results, then the auxiliary output.
    fn backward(&self, g: Out::Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()>;

    /// What the backward pass calls. An op overrides it to overwrite a saved tensor that nothing else holds.
    #[inline]
    fn backward_in_place(&self, g: Out::Gradients, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        self.backward(g, saved, sink)
    }

    /// Calls [`apply`] with borrowed tensors.
    #[inline]
    fn apply<const N: usize>(self, inputs: [&DynTensor; N]) -> Result<Out::Tensors> {
        apply(self, &mut inputs.map(Arg::Borrowed))
    }
}

/// The gradient methods of an [`Op`] that has no gradient.
macro_rules! no_gradient {
    () => {
        $crate::autograd::no_gradient!(DynTensor);
    };
    ($Gradients:ty) => {
        #[inline]
        fn grad_fn_name(&self) -> &'static str {
            unreachable!("the op is never recorded")
        }

        fn is_differentiable(&self, _: usize) -> bool {
            false
        }

        #[inline]
        fn backward(&self, _: $Gradients, _: &[DynTensor], _: &mut $crate::autograd::Sink<'_>) -> Result<()> {
            unreachable!("the op is never recorded")
        }
    };
}
pub(crate) use no_gradient;

/// Checks `op`, runs its fast path or else its default, and records it if an input tracks gradients.
#[inline]
pub(crate) fn apply<Out: Outputs>(mut op: impl Op<Out>, inputs: &mut [Arg<'_>]) -> Result<Out::Tensors> {
    indirectly(move || {
        op.check(inputs)?;
        // Saving comes first: it adds a reference to each buffer, which stops `forward` from reusing that memory.
        let mut recording = Recording::start(inputs, &|input| op.is_differentiable(input));
        if let Some(recording) = &mut recording {
            op.save(&mut Saver { inputs, recording });
        }
        let arrays = if inputs.iter().any(Arg::is_batched) {
            run_batched(&mut op, inputs)?
        } else if let Some(arrays) = op.fast_path(inputs)? {
            arrays
        } else {
            no_grad(|| op.forward(inputs))?
        };
        let mut outputs = arrays.into_tensors();
        if let Some(recording) = recording {
            recording.finish(op.grad_fn_name(), Out::results_and_aux(&mut outputs), Recorded(op, PhantomData));
        }
        Ok(outputs)
    })
}

/// An op as its node holds it.
struct Recorded<O, Out>(O, PhantomData<fn() -> Out>);

impl<O: Op<Out>, Out: Outputs> Backward for Recorded<O, Out> {
    fn backward(&self, gradients: Gradients, saved: &mut [DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        Out::unpack_gradients(gradients).map_or(Ok(()), |g| self.0.backward_in_place(g, saved, sink))
    }
}
