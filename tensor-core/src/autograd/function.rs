//! Ops that users define, with gradients of their own.

use std::{any::Any, cell::RefCell, mem::ManuallyDrop};

use super::{
    Recording, Sink, Tensors,
    graph::{Gradients, Rule},
    no_grad,
    tensors::{list, replace},
};
use crate::{
    dyn_tensor::DynTensor,
    error::{Result, ensure},
};

/// An op with its own gradient: PyTorch's `autograd.Function`. Call it with [`apply`](Self::apply).
///
/// The inputs and outputs are saved for `backward`, and `forward` can leave anything else in `self`. If `backward`
/// is written with ordinary ops, it can be differentiated in turn.
///
/// ```
/// use tenshape::{Result, autograd::Function, prelude::*};
///
/// /// Rounds, but lets the gradient through.
/// struct StraightThrough;
///
/// impl<S: Shape> Function<Tensor<S>> for StraightThrough {
///     type Outputs = Tensor<S>;
///
///     fn forward(&mut self, x: &Tensor<S>) -> Result<Tensor<S>> {
///         Ok(x.round())
///     }
///
///     fn backward(&self, _x: &Tensor<S>, _y: &Tensor<S>, gradient: Tensor<S>) -> Result<Tensor<S>> {
///         Ok(gradient)
///     }
/// }
///
/// let x = tensor![0.4, 1.6, requires_grad = true];
/// StraightThrough.apply(&x)?.square().sum().backward();
/// assert_eq!(x.grad().unwrap(), tensor![0.0, 4.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
pub trait Function<Inputs: Tensors<Owned = Inputs> + Send + Sync + 'static>: Sized + Send + Sync + 'static {
    /// One tensor, or a tuple or list of them.
    type Outputs: Tensors<Owned = Self::Outputs> + Send + Sync + 'static;

    /// Computes the outputs. Nothing is recorded meanwhile.
    fn forward(&mut self, inputs: &Inputs) -> Result<Self::Outputs>;

    /// Turns a gradient for each output into one for each input, of that input's shape.
    ///
    /// An output that nothing used has a gradient of zeros. The result for an input that needs none is ignored.
    fn backward(&self, inputs: &Inputs, outputs: &Self::Outputs, gradients: Self::Outputs) -> Result<Inputs>;

    /// Runs `forward`, and records it as one op.
    fn apply(mut self, inputs: impl Tensors<Owned = Inputs>) -> Result<Self::Outputs> {
        let listed = list(&inputs);
        let outputs = no_grad(|| self.forward(&replace(&inputs, listed.iter().map(|input| input.detach()))))?;
        let mut results: Vec<DynTensor> = list(&outputs).into_iter().map(DynTensor::detach).collect();
        if let Some(mut recording) = Recording::start(listed.iter().copied().map(Some)) {
            listed.iter().for_each(|input| recording.save(input));
            results.iter().enumerate().for_each(|(output, result)| recording.save_output(output, result));
            let rule = Custom { function: Some(self), inputs: hollow(&inputs)?, outputs: hollow(&outputs)? };
            recording.finish_many(short_name::<Self>(), &mut results, rule);
        }
        Ok(replace(&outputs, results))
    }
}

/// The same structure and shapes over one element each, so that it does not keep the values alive.
fn hollow<T: Tensors>(tensors: &T) -> Result<T::Owned> {
    let repeated = |like: &DynTensor| DynTensor::zeros(&[], like.dtype(), like.device())?.expand_to(like.sizes());
    Ok(replace(tensors, list(tensors).into_iter().map(repeated).collect::<Result<Vec<_>>>()?))
}

/// A type's name without its path or parameters.
fn short_name<T>() -> &'static str {
    let name = std::any::type_name::<T>();
    let path = name.split_once('<').map_or(name, |(path, _)| path);
    path.rsplit_once("::").map_or(path, |(_, name)| name)
}

struct Custom<F: 'static, I, O> {
    function: Option<F>,
    inputs: I,
    outputs: O,
}

/// A function may hold a tracked tensor, whose graph holds another function, and so on without end.
impl<F: 'static, I, O> Drop for Custom<F, I, O> {
    fn drop(&mut self) {
        if std::mem::needs_drop::<F>() {
            drop_without_recursion(Box::new(self.function.take()));
        }
    }
}

/// Drops `value`. If that comes to this function again, the inner value waits until the outer one is gone.
fn drop_without_recursion(value: Box<dyn Any>) {
    type Waiting = Option<Vec<Box<dyn Any>>>;
    thread_local! {
        /// `None` unless a drop is under way. It has no destructor, so it still works while the thread exits.
        static WAITING: RefCell<ManuallyDrop<Waiting>> = const { RefCell::new(ManuallyDrop::new(None)) };
    }
    /// Ends the loop after a panic too.
    struct Outermost;
    impl Drop for Outermost {
        fn drop(&mut self) {
            drop(WAITING.with_borrow_mut(|waiting| waiting.take()));
        }
    }

    let is_outermost = WAITING.with_borrow_mut(|waiting| {
        let is_outermost = waiting.is_none();
        waiting.get_or_insert_default().push(value);
        is_outermost
    });
    if is_outermost {
        let _outermost = Outermost;
        while let Some(value) = WAITING.with_borrow_mut(|waiting| waiting.as_mut()?.pop()) {
            drop(value);
        }
    }
}

impl<F: Function<I>, I: Tensors<Owned = I> + Send + Sync + 'static> Rule for Custom<F, I, F::Outputs> {
    fn backward(&self, gradients: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (inputs, outputs) = saved.split_at(saved.len() - gradients.len());
        let gradients = gradients
            .into_iter()
            .zip(list(&self.outputs))
            .map(|(gradient, zeros)| gradient.unwrap_or_else(|| zeros.alias()));
        let results = self.function.as_ref().expect("only `drop` takes it").backward(
            &replace(&self.inputs, inputs.iter().map(DynTensor::alias)),
            &replace(&self.outputs, outputs.iter().map(DynTensor::alias)),
            replace(&self.outputs, gradients),
        )?;

        let (name, results) = (short_name::<F>(), list(&results));
        ensure!(
            results.len() == inputs.len(),
            Autograd,
            "{name} gave {} gradients for {} inputs",
            results.len(),
            inputs.len()
        );
        for (position, (result, input)) in results.into_iter().zip(inputs).enumerate() {
            sink.give_with(position, || {
                let fits = result.size() == input.size() && result.check_compatible(input).is_ok();
                ensure!(
                    fits,
                    Autograd,
                    "{name} gave a gradient of {} for input {position}, which is {}",
                    result.array,
                    input.array
                );
                Ok(if super::is_grad_enabled() { result.snapshot() } else { result.detach() })
            })?;
        }
        Ok(())
    }
}
