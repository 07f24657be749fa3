//! One recorded call of a function, from which every derivative is taken.

use super::{Argument, Gradient, Inputs, Output, Randomness, mapping::Mapping};
use crate::{
    DynTensor, Result,
    autograd::{
        GradOptions, depends_on_others, enable_grad, for_forward_mode, gradients, is_grad_enabled,
        tensors::{list, replace},
    },
    dyn_tensor::in_op,
    error::ensure,
    layout::checked_sizes,
    seal::Seal,
};
use tenshape_macros::on_demand;

/// The part of the graph between a transform's `variables` and its closure's `results`.
pub(super) struct Tape {
    name: &'static str,
    variables: Vec<DynTensor>,
    results: Vec<DynTensor>,
    /// Whether something outside may differentiate what the transform gives, which must then be recorded.
    is_tracked: bool,
}

/// Calls `f` on new variables with the values of `inputs`. Returns the tape, the variables and the value.
pub(super) fn record<I: Inputs, R: Output>(
    name: &'static str,
    f: impl FnOnce(&I::Argument) -> R,
    inputs: I,
) -> Result<(Tape, Gradient<I>, R::Value)> {
    let mut argument = inputs.to_argument(Seal);
    in_op(name, &[], || argument.visit(&mut |x| x.to_variable().map(|variable| *x = variable), Seal))?;
    let variables = argument.tensors(Seal);
    let value = enable_grad(|| f(&argument)).into_result(Seal)?;
    let tape = Tape::new(name, &list(&variables), &list(&value));
    let value = replace(&value, tape.values());
    Ok((tape, variables, value))
}

#[on_demand]
impl Tape {
    fn new(name: &'static str, variables: &[&DynTensor], results: &[&DynTensor]) -> Self {
        let is_tracked = is_grad_enabled() && depends_on_others(results, variables);
        let aliases = |tensors: &[&DynTensor]| tensors.iter().map(|x| x.alias()).collect();
        Self { name, variables: aliases(variables), results: aliases(results), is_tracked }
    }

    fn values(&self) -> Vec<DynTensor> {
        let value = |x: &DynTensor| if self.is_tracked { x.alias() } else { DynTensor::untracked(x.array.clone()) };
        self.results.iter().map(value).collect()
    }

    /// The gradient of the first result.
    pub(super) fn gradient(self) -> Result<Vec<DynTensor>> {
        let loss = &self.results[0];
        in_op(self.name, &[loss], || {
            ensure!(loss.ndim() == 0, Shape, "needs a result of rank 0: reduce it, or use `jacobian`");
            ensure!(loss.dtype().is_floating_point(), DType, "needs a result that is a real float");
            self.pull(&[loss], None, false)
        })
    }

    /// The product of a vector, which has a part like each result, with the Jacobian. Only if the tape `is_kept` can
    /// another follow.
    pub(super) fn multiply(&self, vector: &[&DynTensor], is_kept: bool) -> Result<Vec<DynTensor>> {
        in_op(self.name, vector, || {
            let (given, count) = (vector.len(), self.results.len());
            ensure!(given == count, Shape, "the vector has {given} tensors, and not {count}");
            for (position, (part, like)) in vector.iter().zip(&self.results).enumerate() {
                ensure!(part.size() == like.size(), Shape, "tensor {position} must have the shape {:?}", like.size());
                like.check_compatible(part)?;
            }
            self.pull(&list(&self.results), Some(vector), is_kept)
        })
    }

    fn pull(&self, results: &[&DynTensor], vector: Option<&[&DynTensor]>, is_kept: bool) -> Result<Vec<DynTensor>> {
        let is_tracked = self.is_tracked || vector.unwrap_or_default().iter().any(|part| part.requires_grad());
        let options = GradOptions::new().allow_unused(true).create_graph(is_tracked && is_grad_enabled());
        gradients(results, &list(&self.variables), vector, options.retain_graph(is_kept || is_tracked))
    }

    /// The tape whose Jacobian is the transpose of this one's. It records a backward pass, which is linear in its vector.
    pub(super) fn transposed(&self) -> Result<Self> {
        in_op(self.name, &list(&self.results), || {
            // Any values would do, but a gradient may treat a factor of 0 apart.
            let ones = |like: &DynTensor| like.new_ones(&[])?.expand_to(like.sizes())?.to_variable();
            let variables = self.results.iter().map(ones).collect::<Result<Vec<_>>>()?;
            let options = GradOptions::new().allow_unused(true).create_graph(true);
            let pass = || gradients(&list(&self.results), &list(&self.variables), Some(&list(&variables)), options);
            Ok(Self { results: for_forward_mode(pass)?, variables, ..*self })
        })
    }

    /// The derivatives of each result by each variable, from one batched backward pass for each result.
    pub(super) fn jacobian(&self) -> Result<Vec<DynTensor>> {
        let mut blocks = Vec::new();
        for result in &self.results {
            let rows = self.rows(result)?;
            for (rows, variable) in rows.iter().zip(&self.variables) {
                blocks.push(self.block(rows, result, variable)?);
            }
        }
        Ok(blocks)
    }

    /// As [`jacobian`](Self::jacobian), with a pass for each variable.
    pub(super) fn jacobian_by_columns(&self) -> Result<Vec<DynTensor>> {
        let transposed = self.transposed()?;
        let columns = transposed.results.iter().map(|result| transposed.rows(result)).collect::<Result<Vec<_>>>()?;
        let mut blocks = Vec::new();
        for (position, result) in self.results.iter().enumerate() {
            for (columns, variable) in columns.iter().zip(&self.variables) {
                blocks.push(self.block(&columns[position].movedim(&[0], &[-1])?, result, variable)?);
            }
        }
        Ok(blocks)
    }

    /// For each variable, the gradients of all the elements of `result`, along a first axis.
    fn rows(&self, result: &DynTensor) -> Result<Vec<DynTensor>> {
        in_op(self.name, &[result], || {
            let are_floats = self.variables.iter().chain([result]).all(|x| x.dtype().is_floating_point());
            ensure!(are_floats, DType, "needs inputs and results that are real floats");
            let count = result.numel();
            let basis = DynTensor::eye(count, count, result.dtype(), result.device())?;
            let (mapping, units) = Mapping::begin(&[&basis], Randomness::Error)?;
            let gradients = self.pull(&[result], Some(&[&units[0].reshape_to(result.sizes())?]), true)?;
            mapping.end(&list(&gradients))
        })
    }

    fn block(&self, derivatives: &DynTensor, result: &DynTensor, variable: &DynTensor) -> Result<DynTensor> {
        let sizes = [result.size(), variable.size()].concat();
        in_op(self.name, &[result, variable], || derivatives.reshape_to(checked_sizes(&sizes)?))
    }
}
