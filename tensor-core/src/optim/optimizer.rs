//! The `Optimizer` trait.

use std::collections::BTreeMap;

use crate::{
    DynTensor, Result,
    nn::{Module, Part},
};

/// Updates a model's parameters from their gradients.
///
/// Tensors are values, so an optimiser does not hold the parameters. Each step borrows the model, and the optimiser's
/// state is keyed by parameter name. So use one optimiser for each model, or step a tuple of several models.
///
/// For an `f16` or `bf16` parameter, this crate's optimisers keep an `f32` master weight and `f32` state. They update
/// the master weight and round it into the parameter. If you change an element between steps, its master is reset to
/// the new value.
///
/// To write your own optimiser, implement this trait using [`Module::named_parameters_mut`], which `dyn Part` provides.
///
/// ```
/// use tenshape::{nn::{Linear, Module}, optim::{Adam, Optimizer, Sgd}, prelude::*};
///
/// let mut model = Linear::new(dim![3], dim![1]);
/// let choices: [Box<dyn Optimizer>; 2] = [Box::new(Sgd::new(0.1)), Box::new(Adam::new(0.1))];
/// for mut optimizer in choices {
///     let before = model.forward(&ones![3]);
///     model.zero_grad();
///     before.backward();
///     optimizer.step(&mut model);
///     assert!(model.forward(&ones![3]).item() < before.item());
/// }
/// ```
pub trait Optimizer {
    /// Updates each parameter that has a gradient. Gradients are kept until `zero_grad`, but a frozen parameter is not
    /// updated twice with the same gradient.
    ///
    /// Panics, and changes nothing, if memory runs out or in these cases, where training would silently go wrong:
    ///
    /// - A parameter is a clone or the result of an op, or two parameters are copies of one leaf.
    /// - A layer's weight, or a parameter that was stepped before, does not require a gradient and was not frozen.
    /// - No parameter requires a gradient or is frozen.
    /// - The state under a parameter's name belongs to a different tensor.
    /// - A parameter has no state, and some loaded state matches no parameter.
    #[track_caller]
    fn step(&mut self, model: &mut dyn Part) {
        self.step_where(model, &|_, _| true);
    }

    /// Like [`step`](Self::step), for only the parameters that `selects` accepts, given their name and value. For
    /// PyTorch's parameter groups, use one optimiser for each group. Panics if `selects` accepts no parameter.
    ///
    /// ```
    /// use tenshape::{nn::Linear, optim::{AdamW, Optimizer}, prelude::*};
    ///
    /// let mut model = Linear::new(dim![3], dim![1]);
    /// let (mut matrices, mut others) = (AdamW::new(1e-3).weight_decay(0.1), AdamW::new(1e-3).weight_decay(0.0));
    /// model.forward(&ones![3]).backward();
    /// matrices.step_where(&mut model, &|_, parameter| parameter.ndim() >= 2);
    /// others.step_where(&mut model, &|_, parameter| parameter.ndim() < 2);
    /// assert!(!others.state_dict().contains_key("state.weight.step"));
    /// ```
    #[track_caller]
    fn step_where(&mut self, model: &mut dyn Part, selects: &dyn Fn(&str, &DynTensor) -> bool);

    /// The same as [`Module::zero_grad`]. The optimiser holds no parameters, so this too takes the model.
    fn zero_grad(&self, model: &dyn Part) {
        model.zero_grad();
    }

    /// The number of steps taken so far. Pass it to a [`Schedule`](super::Schedule).
    ///
    /// Calls for different parameters with no backward pass between them count as one step. The count rises at the
    /// first call.
    fn steps(&self) -> usize;

    /// The learning rate of the next step.
    fn learning_rate(&self) -> f64;

    /// Sets the learning rate. It panics if that is negative or not finite.
    #[track_caller]
    fn set_learning_rate(&mut self, learning_rate: f64);

    /// The hyperparameters and all the optimiser's state. Nothing is copied, and later steps do not change the result.
    ///
    /// This crate's optimisers write the following. The version is 2 if there is a master weight, and otherwise 1.
    ///
    /// | Name | Holds |
    /// |---|---|
    /// | `version`, `steps` | an `i64` each |
    /// | `sgd.lr`, `adam.beta1`, `adamw.amsgrad` and so on | each hyperparameter, as an `f64` or a `bool` |
    /// | `state.<parameter>.step` | how often that parameter was updated, as an `i64` |
    /// | `state.<parameter>.exp_avg` and so on | its running averages, under PyTorch's names |
    /// | `state.<parameter>.master_weight` | for a parameter of `f16` or `bf16`, its value in `f32` |
    fn state_dict(&self) -> BTreeMap<String, DynTensor>;

    /// Loads a [`state_dict`](Self::state_dict), including its hyperparameters. After an error, nothing has changed.
    fn load_state_dict(&mut self, tensors: BTreeMap<String, DynTensor>) -> Result<()>;

    /// The bits in which this rank's seed differs from the one in a checkpoint, which is rank 0's.
    #[doc(hidden)]
    fn seed_mask(&self) -> u64 {
        0
    }
}
