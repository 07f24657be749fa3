//! What every optimiser can do.

use std::collections::BTreeMap;

use crate::{
    DynTensor, Result,
    nn::{Module, Part},
};

/// Updates a model's parameters from their gradients.
///
/// Tensors are values, so an optimiser does not hold the parameters: each step borrows the model, and what it remembers
/// is kept by parameter name. One optimiser therefore serves one model; for several, step a tuple of them.
///
/// For a parameter of `f16` or `bf16`, the optimisers of this crate keep an `f32` master weight and `f32` state. They
/// update the master, and round it into the parameter. An element that you change between steps wins over its master.
///
/// To write an optimiser of your own, implement this with [`Module::named_parameters_mut`], which a `dyn Part` has.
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
    /// Updates each parameter that has a gradient. The gradients stay until `zero_grad`, but a frozen parameter is
    /// not updated by the same gradient twice.
    ///
    /// It panics, and changes nothing, if memory runs out or training would silently go wrong:
    ///
    /// - A parameter is a clone or the result of an op, or two are copies of one leaf.
    /// - A layer's weight, or a parameter that has been stepped before, is neither tracked nor frozen.
    /// - No parameter is tracked or frozen.
    /// - The state under a parameter's name is that of another tensor.
    /// - A parameter has no state, while loaded state fits no parameter.
    #[track_caller]
    fn step(&mut self, model: &mut dyn Part) {
        self.step_where(model, &|_, _| true);
    }

    /// As [`step`](Self::step), for the parameters that `selects` picks by name and value. Optimisers that pick
    /// different ones are PyTorch's parameter groups. It panics if `selects` picks none.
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

    /// How many steps have been taken, which is where a [`Schedule`](super::Schedule) stands.
    ///
    /// Calls for different parameters, with no backward pass between them, are one step. The count rises at the
    /// first of them.
    fn steps(&self) -> usize;

    /// The learning rate of the next step.
    fn learning_rate(&self) -> f64;

    /// Sets the learning rate. It panics if that is negative or not finite.
    #[track_caller]
    fn set_learning_rate(&mut self, learning_rate: f64);

    /// The settings and all that the optimiser remembers. Nothing is copied, and later steps do not change it.
    ///
    /// The optimisers of this crate write the following. Its version is 2 if it holds a master weight, and otherwise 1.
    ///
    /// | Name | Holds |
    /// |---|---|
    /// | `version`, `steps` | an `i64` each |
    /// | `sgd.lr`, `adam.beta1`, `adamw.amsgrad` and so on | each setting, as an `f64` or a `bool` |
    /// | `state.<parameter>.step` | how often that parameter was updated, as an `i64` |
    /// | `state.<parameter>.exp_avg` and so on | its running averages, under PyTorch's names |
    /// | `state.<parameter>.master_weight` | for a parameter of `f16` or `bf16`, its value in `f32` |
    fn state_dict(&self) -> BTreeMap<String, DynTensor>;

    /// Takes over a [`state_dict`](Self::state_dict), settings included. After an error, nothing has changed.
    fn load_state_dict(&mut self, tensors: BTreeMap<String, DynTensor>) -> Result<()>;
}
