//! Ops that users define, with gradients of their own.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    mem::ManuallyDrop,
};

use super::{
    Arg, Gradients, Op, Outputs, Saver, Sink, Tensors, apply,
    gradcheck::values_of,
    levels::add_levels,
    tensors::{list, replace},
    with_flag,
};
use crate::{
    device::Array,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::Sizes,
};
use tenshape_macros::on_demand;

/// An op with its own gradient: PyTorch's `autograd.Function`. Call it with [`apply`](Self::apply).
///
/// The inputs and outputs are saved for `backward`, and `forward` can leave anything else in `self`. If `backward`
/// is written with ordinary ops, it can be differentiated in turn, as [`func::jvp`](crate::func::jvp) needs. Under
/// [`func::vmap`](crate::func::vmap) both methods get batched tensors, so they cannot read the values.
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
    fn apply(self, inputs: impl Tensors<Owned = Inputs>) -> Result<Self::Outputs> {
        let listed = list(&inputs);
        let detached = replace(&inputs, listed.iter().map(|input| input.detach()));
        let op = Custom { function: Some(self), inputs: detached, outputs: None, is_recorded: false };
        let (outputs, results) = apply(op, &mut Vec::from_iter(listed.into_iter().map(Arg::Borrowed)))?;
        Ok(replace(&outputs, results))
    }
}

/// The same structure and shapes over one element each, so that it does not keep the values alive.
fn shapes_only<T: Tensors>(tensors: &T) -> Result<T::Owned> {
    let repeated = |like: &DynTensor| {
        let zero = Array::full(0, Sizes::new(), like.dtype(), like.device())?;
        Ok(DynTensor::untracked(zero.view(|layout| layout.expand(like.sizes()))))
    };
    Ok(replace(tensors, list(tensors).into_iter().map(repeated).collect::<Result<Vec<_>>>()?))
}

thread_local! {
    static IS_FOR_FORWARD_MODE: Cell<bool> = const { Cell::new(false) };
}

/// Runs a backward pass whose own derivative is to give that of the forward pass.
#[inline]
pub(crate) fn for_forward_mode<R>(pass: impl FnOnce() -> R) -> R {
    with_flag(&IS_FOR_FORWARD_MODE, true, pass)
}

/// In such a pass, a `gradient` that is not recorded would give a derivative of 0 in silence.
#[on_demand]
fn check_is_recorded(name: &str, gradient: &DynTensor) -> Result<()> {
    let is_lost = IS_FOR_FORWARD_MODE.get() && !gradient.requires_grad();
    ensure!(
        !(is_lost && values_of(&gradient.all_examples()?)?.iter().any(|&value| value != 0.0)),
        Autograd,
        "forward mode differentiates the `backward` of {name}, so that must compute its results from the gradients \
         with ops that are recorded"
    );
    Ok(())
}

/// A type's name without its path or parameters.
fn short_name<T>() -> &'static str {
    let name = std::any::type_name::<T>();
    let path = name.split_once('<').map_or(name, |(path, _)| path);
    path.rsplit_once("::").map_or(path, |(_, name)| name)
}

/// A [`Function`] as an op.
struct Custom<F: 'static, I, O> {
    function: Option<F>,
    /// Once the op has run, this and `outputs` are [`shapes_only`].
    inputs: I,
    outputs: Option<O>,
    is_recorded: bool,
}

/// What [`Function::forward`] returned.
struct Returned<O>(O);

impl<O: Tensors + 'static> Outputs for Returned<O> {
    /// The structure, and the tensors to put in it.
    type Tensors = (O, Vec<DynTensor>);
    type Gradients = Gradients;

    fn into_tensors(self) -> Self::Tensors {
        let results = list(&self.0).into_iter().map(DynTensor::detach).collect();
        (self.0, results)
    }

    fn into_arrays(self) -> Vec<Array> {
        unreachable!("the op is composed, so no rule of `vmap` takes its results apart")
    }

    fn from_arrays(_: Vec<Array>) -> Self {
        unreachable!("as for `into_arrays`")
    }

    fn results_and_aux((_, results): &mut Self::Tensors) -> (&mut [DynTensor], Option<&DynTensor>) {
        (results, None)
    }

    fn unpack_gradients(of_results: Gradients) -> Option<Gradients> {
        Some(of_results)
    }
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
#[on_demand]
pub(super) fn drop_without_recursion(value: Box<dyn Any>) {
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

impl<F: Function<I>, I: Tensors<Owned = I> + Send + Sync + 'static> Op<Returned<F::Outputs>>
    for Custom<F, I, F::Outputs>
{
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        short_name::<F>()
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Returned<F::Outputs>> {
        let mut outputs = self.function.as_mut().expect("only `drop` takes it").forward(&self.inputs)?;
        if inputs.iter().any(Arg::is_batched) {
            // An output need not depend on every input, but `backward` may.
            let mut levels = Vec::new();
            inputs.iter().filter_map(Arg::tensor).for_each(|input| add_levels(&mut levels, input.array.levels()));
            let batched = |output: &DynTensor| DynTensor::untracked(output.array.batched_along(&levels));
            outputs = replace(&outputs, list(&outputs).into_iter().map(batched));
        }
        if self.is_recorded {
            (self.inputs, self.outputs) = (shapes_only(&self.inputs)?, Some(shapes_only(&outputs)?));
        }
        Ok(Returned(outputs))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        self.is_recorded = true;
        (0..saver.inputs.len()).for_each(|input| saver.save_input(input));
        saver.save_results();
    }

    fn backward(&self, gradients: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (inputs, outputs) = saved.split_at(saved.len() - gradients.len());
        let output_shapes = self.outputs.as_ref().expect("the op was recorded");
        let gradients = gradients
            .into_iter()
            .zip(list(output_shapes))
            .map(|(gradient, zeros)| gradient.unwrap_or_else(|| zeros.alias()));
        let results = self.function.as_ref().expect("only `drop` takes it").backward(
            &replace(&self.inputs, inputs.iter().map(DynTensor::alias)),
            &replace(output_shapes, outputs.iter().map(DynTensor::alias)),
            replace(output_shapes, gradients),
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
            // A gradient that is the same for all examples still counts once for each.
            let levels = sink.ended_levels();
            sink.accumulate_with(position, || {
                let fits = result.size() == input.size() && result.check_compatible(input).is_ok();
                ensure!(
                    fits,
                    Autograd,
                    "{name} gave a gradient of {} for input {position}, which is {}",
                    result.array,
                    input.array
                );
                check_is_recorded(name, result)?;
                let mut result = if super::is_grad_enabled() { result.snapshot() } else { result.detach() };
                result.array = result.array.batched_along(&levels);
                Ok(result)
            })?;
        }
        Ok(())
    }
}
