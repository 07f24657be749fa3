//! What an op is, and [`apply`], which every op goes through.

use super::{
    Arg, Outputs, Saver, Sink,
    graph::{Backward, Gradients},
    no_grad,
    recording::Recording,
};
use crate::{device::Array, dyn_tensor::DynTensor, error::Result};
use std::marker::PhantomData;

/// An op and its parameters, such as `Sum { axes, keepdim }`. Its node in the graph holds this value.
pub(crate) trait Op<Out: Outputs = Array>: Sized + Send + Sync + 'static {
    /// PyTorch's name for the op's node, such as `SumBackward0`.
    fn grad_fn(&self) -> &'static str;

    /// Checks the shapes, dtypes and devices of the inputs. The other methods, and all kernels, rely on that.
    fn check(&self, _inputs: &[Arg<'_>]) -> Result<()> {
        Ok(())
    }

    /// Offers the op to the device, with [`fast_path!`](crate::device::fast_path). `None` means that it declined.
    fn fast_path(&self, _inputs: &[Arg<'_>]) -> Result<Option<Out>> {
        Ok(None)
    }

    /// The default forward pass, which works on every device: simpler ops, or one of the device's primitive kernels.
    /// The ops that it calls are not recorded.
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Out>;

    /// Whether a gradient flows to this input, if it is tracked.
    fn is_differentiable(&self, _input: usize) -> bool {
        true
    }

    /// Names the tensors that `backward` needs. It is called before the forward pass, and only if the op is recorded.
    fn save(&mut self, _saver: &mut Saver<'_>) {}

    /// Gives `sink` the inputs' gradients, from the gradient `g` of the output. It is written with ops, so that it can
    /// be differentiated again. `saved` holds the saved inputs in the order of saving, and then the saved outputs.
    fn backward(&self, g: Out::Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()>;

    /// Calls [`apply`] with borrowed tensors.
    #[inline]
    fn of<const N: usize>(self, inputs: [&DynTensor; N]) -> Result<Out::Tensors> {
        apply(self, &mut inputs.map(Arg::Borrowed))
    }
}

/// The gradient methods of an [`Op`] that has no gradient.
macro_rules! no_gradient {
    () => {
        $crate::autograd::no_gradient!(DynTensor);
    };
    ($Gradients:ty) => {
        fn grad_fn(&self) -> &'static str {
            unreachable!("the op is never recorded")
        }

        fn is_differentiable(&self, _: usize) -> bool {
            false
        }

        fn backward(&self, _: $Gradients, _: &[DynTensor], _: &mut $crate::autograd::Sink<'_>) -> Result<()> {
            unreachable!("the op is never recorded")
        }
    };
}
pub(crate) use no_gradient;

/// Checks `op`, runs its fast path or else its default, and records it if an input tracks gradients.
#[inline]
pub(crate) fn apply<Out: Outputs>(mut op: impl Op<Out>, inputs: &mut [Arg<'_>]) -> Result<Out::Tensors> {
    op.check(inputs)?;
    // Inputs are saved first. That shares their buffers, so the forward pass will not overwrite a donated one.
    let mut recording = Recording::start(inputs, |input| op.is_differentiable(input));
    if let Some(recording) = &mut recording {
        op.save(&mut Saver { inputs, recording });
    }
    let mut outputs = match op.fast_path(inputs)? {
        Some(arrays) => arrays,
        None => no_grad(|| op.forward(inputs))?,
    }
    .into_tensors();
    if let Some(recording) = recording {
        recording.finish(op.grad_fn(), Out::split(&mut outputs), Recorded(op, PhantomData));
    }
    Ok(outputs)
}

/// An op as its node holds it.
struct Recorded<O, Out>(O, PhantomData<fn() -> Out>);

impl<O: Op<Out>, Out: Outputs> Backward for Recorded<O, Out> {
    fn backward(&self, gradients: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        Out::gradients(gradients).map_or(Ok(()), |g| self.0.backward(g, saved, sink))
    }
}
