//! All of an optimiser but its formula.

use std::collections::BTreeMap;

use super::{state::State, step::LatestStep};
use crate::{DynTensor, Result, catch::OrPanic, error::ensure, tensor::support::fuse::Widened};

/// An optimiser's settings, and the formula that they go into.
pub(super) trait Method: Copy {
    /// The name in errors and in saved state.
    fn name(&self) -> &'static str;

    /// The settings under their saved names. The learning rate is `lr`.
    fn settings(&mut self) -> Vec<(&'static str, Setting<'_>)>;

    /// The names of the tensors that it keeps for each parameter. They start as zeros.
    fn moments(&self) -> &'static [&'static str];

    /// Refuses settings that do not go together. It waits for a step, so that builders may be called in any order.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Makes a parameter's update number `step`, counting from 1. It must write in place, and allocate no tensor.
    fn update(&self, parameter: &mut DynTensor, gradient: &Widened, moments: &mut [DynTensor], step: i64)
    -> Result<()>;
}

pub(super) enum Setting<'a> {
    /// Finite, and not negative.
    Amount(&'a mut f64),
    /// From 0 up to but not including 1.
    Decay(&'a mut f64),
    Flag(&'a mut bool),
}

pub(super) fn check_settings(mut method: impl Method) -> Result<()> {
    for (name, setting) in method.settings() {
        match setting {
            Setting::Amount(&mut value) => {
                ensure!(
                    value.is_finite() && value >= 0.0,
                    Value,
                    "`{name}` must be finite and at least 0, not {value}"
                );
            }
            Setting::Decay(&mut value) => {
                ensure!((0.0..1.0).contains(&value), Value, "`{name}` must be at least 0 and below 1, not {value}");
            }
            Setting::Flag(_) => {}
        }
    }
    Ok(())
}

#[derive(Clone, Debug)]
pub(super) struct Engine<M> {
    pub(super) method: M,
    pub(super) steps: usize,
    /// By parameter name.
    pub(super) states: BTreeMap<String, State>,
    pub(super) latest: LatestStep,
}

impl<M: Method> Engine<M> {
    #[track_caller]
    pub(super) fn new(method: M) -> Self {
        let mut engine = Self { method, steps: 0, states: BTreeMap::new(), latest: LatestStep::default() };
        engine.configure(|_| {});
        engine
    }

    /// Changes the settings. If they need other moments from now on, all start again.
    #[track_caller]
    pub(super) fn configure(&mut self, change: impl FnOnce(&mut M)) {
        let mut method = self.method;
        change(&mut method);
        check_settings(method).map_err(|error| error.in_op(method.name(), [])).or_panic();
        if method.moments() != self.method.moments() {
            self.states.clear();
        }
        self.method = method;
    }
}

/// Implements `Optimizer` for wrappers of an `Engine` whose method has an `lr`.
macro_rules! optimizers {
    ($($name:ident),*) => {$(
        impl $crate::optim::Optimizer for $name {
            fn step_where(&mut self, model: &mut dyn $crate::nn::Part, selects: &dyn Fn(&str, &DynTensor) -> bool) {
                let outcome = self.0.step(model, selects).map_err(|error| error.in_op(self.0.method.name(), []));
                $crate::catch::OrPanic::or_panic(outcome);
            }

            fn steps(&self) -> usize {
                self.0.steps
            }

            fn learning_rate(&self) -> f64 {
                self.0.method.lr
            }

            fn set_learning_rate(&mut self, learning_rate: f64) {
                self.0.configure(|method| method.lr = learning_rate);
            }

            fn state_dict(&self) -> std::collections::BTreeMap<String, DynTensor> {
                self.0.saved()
            }

            fn load_state_dict(&mut self, tensors: std::collections::BTreeMap<String, DynTensor>) -> Result<()> {
                self.0 = Engine::restored(self.0.method, tensors).map_err(|error| error.in_op("load_state_dict", []))?;
                Ok(())
            }
        }
    )*};
}
pub(super) use optimizers;

/// Declares the builder methods of such a wrapper. Each sets the fields that its arguments are named after.
macro_rules! builders {
    ($($(#[$doc:meta])* $name:ident($($field:ident: $type:ty),+);)*) => {$(
        $(#[$doc])*
        #[must_use]
        #[track_caller]
        pub fn $name(mut self, $($field: $type),+) -> Self {
            self.0.configure(|method| { $(method.$field = $field;)+ });
            self
        }
    )*};
}
pub(super) use builders;
