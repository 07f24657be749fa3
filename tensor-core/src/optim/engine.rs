//! All of an optimiser but its formula.

use std::collections::BTreeMap;

use crate::{
    DynTensor, Result,
    error::ensure,
    nn::{
        Part,
        part::{Found, FoundMut, walk, walk_mut},
    },
    tensor::OrPanic,
};

/// An optimiser's settings, and the formula that they go into.
pub(super) trait Method: Copy {
    /// The name in errors and in saved state.
    fn name(&self) -> &'static str;

    /// The settings under their saved names. The learning rate is `lr`.
    fn settings(&mut self) -> Vec<(&'static str, Setting<'_>)>;

    /// The names of the tensors that it keeps for each parameter. They start as zeros.
    fn moments(&self) -> &'static [&'static str];

    /// Makes a parameter's update number `step`, counting from 1.
    fn update(
        &self,
        parameter: &mut DynTensor,
        gradient: &DynTensor,
        moments: &mut [DynTensor],
        step: i64,
    ) -> Result<()>;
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
    pub(super) memories: BTreeMap<String, Memory>,
}

/// What is remembered of one parameter.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub(super) step: i64,
    /// In the order of [`Method::moments`].
    pub(super) moments: Vec<DynTensor>,
}

impl<M: Method> Engine<M> {
    #[track_caller]
    pub(super) fn new(method: M) -> Self {
        let mut engine = Self { method, steps: 0, memories: BTreeMap::new() };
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
            self.memories.clear();
        }
        self.method = method;
    }

    #[track_caller]
    pub(super) fn step(&mut self, model: &mut dyn Part, selects: &dyn Fn(&str, &DynTensor) -> bool) {
        let mut outcome = Ok(());
        walk(model, |name, found| {
            if let (Ok(()), Found::Parameter(parameter)) = (&outcome, found)
                && selects(name, parameter)
            {
                outcome = self.check_fits(name, parameter);
            }
        });
        walk_mut(model, |name, found| {
            if let (Ok(()), FoundMut::Parameter(parameter)) = (&outcome, found)
                && let Some(gradient) = parameter.grad()
                && selects(name, parameter)
            {
                outcome = self.update(name, &mut parameter.data_mut(), &gradient.detach());
            }
        });
        outcome.map_err(|error| error.in_op(self.method.name(), [])).or_panic();
        self.steps += 1;
    }

    fn check_fits(&self, name: &str, parameter: &DynTensor) -> Result<()> {
        // It would never get a gradient, and so would silently not learn.
        ensure!(
            parameter.is_leaf(),
            Autograd,
            "the parameter {name:?} is the result of a recorded op; `detach` it, then call `requires_grad_(true)`"
        );
        let now = parameter.size();
        for before in self.memories.get(name).iter().flat_map(|memory| &memory.moments).map(DynTensor::size) {
            ensure!(
                now == before,
                Shape,
                "the parameter {name:?} is {now:?} but was {before:?}; each model needs an optimiser of its own"
            );
        }
        Ok(())
    }

    fn update(&mut self, name: &str, parameter: &mut DynTensor, gradient: &DynTensor) -> Result<()> {
        if !self.memories.contains_key(name) {
            let moments = self.method.moments().iter().map(|_| parameter.filled_like(0)).collect::<Result<_>>()?;
            self.memories.insert(name.into(), Memory { step: 0, moments });
        }
        let Memory { step, moments } = self.memories.get_mut(name).expect("it was just put there");
        // Loaded moments, and those of a model that has moved, follow their parameter.
        for moment in moments.iter_mut() {
            *moment = moment.to(parameter.device())?.to_dtype(parameter.dtype())?;
        }
        self.method.update(parameter, gradient, moments, *step + 1)?;
        *step += 1;
        Ok(())
    }
}

/// Implements `Optimizer` for wrappers of an `Engine` whose method has an `lr`.
macro_rules! optimizers {
    ($($name:ident),*) => {$(
        impl $crate::optim::Optimizer for $name {
            fn step_where(&mut self, model: &mut dyn $crate::nn::Part, selects: &dyn Fn(&str, &DynTensor) -> bool) {
                self.0.step(model, selects);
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
