//! What all the optimisers share: everything but the update rule.

use std::collections::BTreeMap;

use super::{state::State, step::LatestStep};
use crate::{
    Result,
    catch::OrPanic,
    device::UpdateRule,
    error::ensure,
    scalar::{COEFFICIENTS, Real},
};
use tenshape_macros::on_demand;

/// An optimiser's hyperparameters and its update rule.
pub(super) trait Algorithm: Copy {
    /// The name in errors and in saved state.
    fn name(&self) -> &'static str;

    /// The hyperparameters, under their names in the state dict. The learning rate is `lr`.
    fn hyperparameters(&mut self) -> Vec<(&'static str, Hyperparameter<'_>)>;

    /// The names of the state tensors that it keeps for each parameter. They start as zeros.
    fn moments(&self) -> &'static [&'static str];

    /// Rejects incompatible hyperparameters. It runs at each step, so that builders can be called in any order.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The rule for these hyperparameters. Its state is the weight and then the [`moments`](Self::moments).
    fn rule(&self) -> &'static UpdateRule;

    /// The rule's coefficients for a parameter's update number `step`, counting from 1.
    fn coefficients(&self, step: i64) -> [f64; COEFFICIENTS];
}

/// The gradient with an L2 penalty. Without one, a weight that is not finite leaves its gradient alone.
#[inline(always)]
pub(super) fn penalized<V: Real>(gradient: V, weight: V, weight_decay: V) -> V {
    V::select(weight_decay.is_zero(), gradient, gradient + weight_decay * weight)
}

pub(super) enum Hyperparameter<'a> {
    /// Finite, and not negative.
    NonNegative(&'a mut f64),
    /// From 0 up to but not including 1.
    Decay(&'a mut f64),
    /// At least 1.
    Count(&'a mut usize),
    Flag(&'a mut bool),
}

#[on_demand(unoptimized)]
pub(super) fn check_hyperparameters(hyperparameters: Vec<(&str, Hyperparameter<'_>)>) -> Result<()> {
    for (name, hyperparameter) in hyperparameters {
        match hyperparameter {
            Hyperparameter::NonNegative(&mut value) => {
                ensure!(
                    value.is_finite() && value >= 0.0,
                    Value,
                    "`{name}` must be finite and at least 0, not {value}"
                );
            }
            Hyperparameter::Decay(&mut value) => {
                ensure!((0.0..1.0).contains(&value), Value, "`{name}` must be at least 0 and below 1, not {value}");
            }
            Hyperparameter::Count(&mut value) => {
                ensure!(value > 0, Value, "`{name}` must be at least 1");
            }
            Hyperparameter::Flag(_) => {}
        }
    }
    Ok(())
}

#[derive(Clone, Debug)]
pub(super) struct OptimizerBase<A> {
    pub(super) algorithm: A,
    pub(super) steps: usize,
    /// Each parameter's state, by name.
    pub(super) states: BTreeMap<String, State>,
    pub(super) latest: LatestStep,
}

impl<A: Algorithm> OptimizerBase<A> {
    #[track_caller]
    pub(super) fn new(algorithm: A) -> Self {
        let mut base = Self { algorithm, steps: 0, states: BTreeMap::new(), latest: LatestStep::default() };
        base.configure(|_| {});
        base
    }

    /// Changes the hyperparameters. If the algorithm now needs different moments, all state is reset.
    #[track_caller]
    pub(super) fn configure(&mut self, change: impl FnOnce(&mut A)) {
        let mut algorithm = self.algorithm;
        change(&mut algorithm);
        check_hyperparameters(algorithm.hyperparameters())
            .map_err(|error| error.in_op(algorithm.name(), []))
            .or_panic();
        if algorithm.moments() != self.algorithm.moments() {
            self.states.clear();
        }
        self.algorithm = algorithm;
    }
}

/// Implements `Optimizer` for wrappers of an `OptimizerBase` whose algorithm has a field `lr`.
macro_rules! optimizers {
    (#[$on_demand:meta] $($name:ident),*: $algorithm:ty) => {$(
        impl $name {
            #[track_caller]
            fn configure(&mut self, change: impl FnOnce(&mut $algorithm)) {
                self.0.configure(change);
            }
        }

        #[$on_demand]
        impl $crate::optim::Optimizer for $name {
            fn step_where(&mut self, model: &mut dyn $crate::nn::Part, selects: &dyn Fn(&str, &DynTensor) -> bool) {
                let outcome = self.0.step(model, selects).map_err(|error| error.in_op(self.0.algorithm.name(), []));
                $crate::catch::OrPanic::or_panic(outcome);
            }

            fn steps(&self) -> usize {
                self.0.steps
            }

            fn learning_rate(&self) -> f64 {
                self.0.algorithm.lr
            }

            fn set_learning_rate(&mut self, learning_rate: f64) {
                self.configure(|algorithm| algorithm.lr = learning_rate);
            }

            fn state_dict(&self) -> std::collections::BTreeMap<String, DynTensor> {
                self.0.saved()
            }

            fn load_state_dict(&mut self, tensors: std::collections::BTreeMap<String, DynTensor>) -> Result<()> {
                let restored = OptimizerBase::restored(self.0.algorithm, tensors);
                self.0 = restored.map_err(|error| error.in_op("load_state_dict", []))?;
                Ok(())
            }
        }
    )*};
}
pub(super) use optimizers;

/// Declares builder methods, which call `configure`. Each sets the fields that its arguments are named after.
macro_rules! builders {
    ($($(#[$doc:meta])* $name:ident($($field:ident: $type:ty),+);)*) => {$(
        $(#[$doc])*
        #[inline]
        #[must_use]
        #[track_caller]
        pub fn $name(mut self, $($field: $type),+) -> Self {
            self.configure(|options| { $(options.$field = $field.into();)+ });
            self
        }
    )*};
}
pub(super) use builders;
