//! L-BFGS: its options, and the iterations of one step.

mod history;
mod line_search;
mod objective;
mod state_dict;

use std::collections::BTreeMap;

use self::{
    history::History,
    objective::{Closure, Evaluation, Objective, Parameters, Problem, largest, number},
};
use super::{
    Optimizer,
    base::{Hyperparameter, builders, check_hyperparameters},
};
use crate::{
    DynTensor, Error, Float, Result, Tensor,
    autograd::enable_grad,
    catch::{OrPanic, require},
    error::ensure,
    nn::{Module, Part},
};
use tenshape_macros::on_demand;

const NAME: &str = "lbfgs";

/// Limited-memory BFGS, with PyTorch's options and iterates. It suits a smooth loss that has no noise, and parameters
/// on one device, in any dtype but the halves. Setting an option out of range panics.
///
/// One step evaluates the loss many times, so [`step`](Self::step) takes a closure, and [`Optimizer::step`] panics. The
/// rest of that trait works, and so do checkpoints. The history takes `2 * history_size` times the parameters' memory.
///
/// ```
/// use tenshape::{optim::Lbfgs, prelude::*};
///
/// let mut w = tensor![-1.2, 1.0, dtype = f64, requires_grad = true];
/// let mut lbfgs = Lbfgs::new(1.0).max_iter(100).strong_wolfe(true);
/// lbfgs.step(&mut w, |w| {
///     let (x, y) = (slice!(w[0]), slice!(w[1]));
///     let loss = 100.0 * (y - x.square()).square() + (1.0 - x).square();
///     loss.backward();
///     loss
/// });
/// assert!((w - 1.0).abs().max().item() < 1e-4);
/// ```
#[derive(Clone, Debug)]
pub struct Lbfgs {
    options: Options,
    steps: usize,
    history: History,
    /// Those that the history is about. There are none before the first step.
    parameters: Option<Parameters>,
}

#[derive(Clone, Copy, Debug)]
struct Options {
    lr: f64,
    max_iter: usize,
    max_eval: Option<usize>,
    tolerance_grad: f64,
    tolerance_change: f64,
    history_size: usize,
    strong_wolfe: bool,
}

#[on_demand]
impl Options {
    fn max_eval(&self) -> usize {
        self.max_eval.unwrap_or(self.max_iter.saturating_add(self.max_iter / 4))
    }

    fn hyperparameters(&mut self) -> Vec<(&'static str, Hyperparameter<'_>)> {
        let max_eval = self.max_eval();
        vec![
            ("lr", Hyperparameter::NonNegative(&mut self.lr)),
            ("max_iter", Hyperparameter::Count(&mut self.max_iter)),
            ("max_eval", Hyperparameter::Count(self.max_eval.insert(max_eval))),
            ("tolerance_grad", Hyperparameter::NonNegative(&mut self.tolerance_grad)),
            ("tolerance_change", Hyperparameter::NonNegative(&mut self.tolerance_change)),
            ("history_size", Hyperparameter::Count(&mut self.history_size)),
            ("strong_wolfe", Hyperparameter::Flag(&mut self.strong_wolfe)),
        ]
    }
}

#[on_demand]
impl Lbfgs {
    /// L-BFGS whose steps have `lr` times the quasi-Newton length. PyTorch's default is 1.
    #[track_caller]
    pub fn new(lr: f64) -> Self {
        let options = Options {
            lr,
            max_iter: 20,
            max_eval: None,
            tolerance_grad: 1e-7,
            tolerance_change: 1e-9,
            history_size: 100,
            strong_wolfe: false,
        };
        let mut lbfgs = Self { options, steps: 0, history: History::default(), parameters: None };
        lbfgs.configure(|_| {});
        lbfgs
    }

    builders! {
        /// Sets the most iterations in one step. The default is 20.
        max_iter(max_iter: usize);
        /// Sets the count of evaluations at which a step ends. The default is 1.25 times `max_iter`, which for one or
        /// two iterations leaves a line search no room to shorten its step.
        max_eval(max_eval: usize);
        /// A step ends when no element of the gradient is larger than this. The default is 1e-7.
        tolerance_grad(tolerance_grad: f64);
        /// A step ends when the loss or the parameters change by less than this. The default is 1e-9.
        tolerance_change(tolerance_change: f64);
        /// Sets how many past iterations shape the next direction. The default is 100.
        history_size(history_size: usize);
        /// Sets whether to search each direction for a point that meets the strong Wolfe conditions, as PyTorch's
        /// `line_search_fn="strong_wolfe"` does. It is off by default, and then the loss may rise.
        strong_wolfe(strong_wolfe: bool);
    }

    /// Runs up to `max_iter` iterations, and returns the loss from before the first.
    ///
    /// `closure` computes the loss, calls `backward` on it, and returns it. The gradients are cleared before each call,
    /// and the line search takes a loss that is not finite to mean that it went too far.
    ///
    /// It panics, and restores the parameters, in the cases of [`Optimizer::step`], if the closure gives no gradient,
    /// and if an iteration would start from a loss or a gradient that is not finite.
    #[track_caller]
    pub fn step<M: Part, T: Float>(&mut self, model: &mut M, mut closure: impl FnMut(&M) -> Tensor<(), T>) -> f64 {
        self.try_step(model, |model| Ok::<_, Error>(closure(model))).or_panic()
    }

    /// Like [`step`](Self::step), for a closure that can fail. Its error, or the step's own, is returned, and the
    /// parameters and the optimiser are then as they were.
    ///
    /// ```
    /// use tenshape::{optim::Lbfgs, prelude::*};
    ///
    /// let mut w = tensor![3.0, -1.0, requires_grad = true];
    /// Lbfgs::new(1.0).try_step(&mut w, |w| -> tenshape::Result<_> {
    ///     let loss = w.mse_loss(&Tensor::from_vec(vec![1.0, 2.0], size![2])?);
    ///     loss.backward();
    ///     Ok(loss)
    /// })?;
    /// assert!((w - tensor![1.0, 2.0]).abs().max().item() < 1e-5);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn try_step<M: Part, T: Float, E: From<Error>>(
        &mut self,
        model: &mut M,
        mut closure: impl FnMut(&M) -> Result<Tensor<(), T>, E>,
    ) -> Result<f64, E> {
        let mut failure = None;
        let loss = |model: &M| {
            (model as &dyn Part).zero_grad();
            enable_grad(|| closure(model)).map(Tensor::into_dyn).map_err(|error| failure = Some(error)).ok()
        };
        let outcome = self.run(&mut Closure { model, loss });
        outcome.map_err(|error| failure.unwrap_or_else(|| error.in_op(NAME, []).into()))
    }

    #[track_caller]
    fn configure(&mut self, change: impl FnOnce(&mut Options)) {
        let mut options = self.options;
        change(&mut options);
        check_hyperparameters({ options }.hyperparameters()).map_err(|error| error.in_op(NAME, [])).or_panic();
        self.options = options;
    }

    fn run(&mut self, problem: &mut dyn Problem) -> Result<f64> {
        let mut objective = Objective::new(problem, self.parameters.as_ref())?;
        let mut history = self.history.like(objective.start())?;
        let first = objective.evaluate(&objective.start().clone())?;
        let loss = first.loss;
        let end = self.options.iterate(&mut objective, &mut history, first)?;
        self.parameters = Some(objective.finish(&end)?);
        (self.history, self.steps) = (history, self.steps + 1);
        Ok(loss)
    }
}

#[on_demand]
impl Options {
    /// Goes on from the objective's start, which evaluates to `here`. Returns the parameters' last values.
    fn iterate(&self, objective: &mut Objective<'_>, history: &mut History, mut here: Evaluation) -> Result<DynTensor> {
        let mut position = objective.start().clone();
        for iteration in 1..=self.max_iter {
            let steepest = largest(&here.gradient)?;
            ensure!(
                here.loss.is_finite() && steepest.is_finite(),
                Value,
                "at iteration {iteration} the loss is {} and the gradient reaches {steepest}{}",
                here.loss,
                if iteration == 1 { "" } else { "; lower the learning rate, or set `strong_wolfe(true)`" }
            );
            if steepest <= self.tolerance_grad {
                break;
            }
            // Until there is a curvature to go by, the gradient's size says nothing about how far to go.
            let scale = if history.is_new() { number(&here.gradient.abs()?.sum()?)?.recip().min(1.0) } else { 1.0 };
            let direction = history.direction(&here.gradient, self.history_size)?;
            if number(&here.gradient.dot(&direction)?)? > -self.tolerance_change {
                history.record_step(direction.mul(0.0)?, here.gradient);
                break;
            }

            let (mut length, mut next) = (scale * self.lr, None);
            if self.strong_wolfe {
                let found =
                    line_search::strong_wolfe(objective, &position, &here, &direction, length, self.max_eval())?;
                (length, next) = (found.length, Some(found.evaluation));
            }
            let step = direction.mul(length)?;
            position = position.add(&step)?;
            let has_stalled = largest(&step)? <= self.tolerance_change;
            history.record_step(step, here.gradient);
            if iteration == self.max_iter {
                break;
            }
            let last_loss = here.loss;
            here = next.map_or_else(|| objective.evaluate(&position), Ok)?;
            let has_stalled = has_stalled || (here.loss - last_loss).abs() < self.tolerance_change;
            if here.loss.is_finite() && (has_stalled || objective.evaluations() >= self.max_eval()) {
                break;
            }
        }
        Ok(position)
    }
}

#[on_demand]
impl Optimizer for Lbfgs {
    fn step_where(&mut self, _: &mut dyn Part, _: &dyn Fn(&str, &DynTensor) -> bool) {
        require!(false, Value, "{NAME}: a step evaluates the loss many times; call `Lbfgs::step` with a closure");
    }

    fn steps(&self) -> usize {
        self.steps
    }

    fn learning_rate(&self) -> f64 {
        self.options.lr
    }

    fn set_learning_rate(&mut self, lr: f64) {
        self.configure(|options| options.lr = lr);
    }

    /// Beside `version`, which is 1, `steps` and the options, it holds these. A vector is all parameters end to end.
    ///
    /// | Name | Holds |
    /// |---|---|
    /// | `state.<parameter>.span` | where that parameter starts and ends in a vector, as two `i64` |
    /// | `last.step`, `last.gradient` | the last iteration's step, and the gradient from before it |
    /// | `history.<n>.step`, `history.<n>.gradient_change` | the history, with the oldest at 0 |
    fn state_dict(&self) -> BTreeMap<String, DynTensor> {
        self.saved()
    }

    fn load_state_dict(&mut self, tensors: BTreeMap<String, DynTensor>) -> Result<()> {
        *self = Self::restored(self.options, tensors).map_err(|error| error.in_op("load_state_dict", []))?;
        Ok(())
    }
}
