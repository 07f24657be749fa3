//! Checks gradients against finite differences.

use super::{
    GradOptions, Tensors, enable_grad, grad_using,
    tensors::{list, replace},
};
use crate::{
    device::Array,
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

/// The step and tolerances of [`gradcheck_using`]. The defaults are PyTorch's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct GradcheckOptions {
    eps: f64,
    atol: f64,
    rtol: f64,
}

#[on_demand]
impl Default for GradcheckOptions {
    fn default() -> Self {
        Self { eps: 1e-6, atol: 1e-5, rtol: 1e-3 }
    }
}

#[on_demand]
impl GradcheckOptions {
    /// A step of 1e-6, an absolute tolerance of 1e-5 and a relative one of 1e-3.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far each element is moved, either way.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self }
    }

    /// The absolute tolerance.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// The tolerance relative to the finite difference.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }
}

/// Compares every derivative of `function` at `inputs` with a central finite difference.
///
/// It checks the inputs that require a gradient, which must be `f64` or `Complex<f64>`. The error names the first
/// derivative that is wrong, and counts a complex number as two elements. The cost grows with the product of the element
/// counts, so keep the tensors small.
///
/// ```
/// use tenshape::{autograd::gradcheck, prelude::*};
///
/// let x = randn![2, 3, dtype = f64, requires_grad = true];
/// assert!(gradcheck(|x| Ok(x.tanh() * x), &x).is_ok());
/// assert!(gradcheck(|x| Ok(x.detach() * x), &x).is_err());
/// ```
pub fn gradcheck<I: Tensors, O: Tensors>(function: impl FnMut(&I::Owned) -> Result<O>, inputs: I) -> Result<()> {
    gradcheck_using(function, inputs, GradcheckOptions::new())
}

/// As [`gradcheck`], with a step and tolerances of the caller's.
///
/// ```
/// use tenshape::autograd::{GradcheckOptions, gradcheck_using};
/// use tenshape::prelude::*;
///
/// let x = tensor![0.5, 1.5, dtype = f64, requires_grad = true];
/// assert!(gradcheck_using(|x| Ok(x.sin()), &x, GradcheckOptions::new().atol(1e-8).rtol(0.0)).is_ok());
/// ```
pub fn gradcheck_using<I: Tensors, O: Tensors>(
    mut function: impl FnMut(&I::Owned) -> Result<O>,
    inputs: I,
    options: GradcheckOptions,
) -> Result<()> {
    let mut floats_out = |values: &[DynTensor]| {
        let outputs = function(&replace(&inputs, values.iter().map(DynTensor::snapshot)))?;
        Ok(list(&outputs)
            .into_iter()
            .filter(|output| output.dtype().is_differentiable())
            .map(DynTensor::snapshot)
            .collect())
    };
    enable_grad(|| check(&mut floats_out, &list(&inputs), options))
}

type Untyped<'a> = dyn FnMut(&[DynTensor]) -> Result<Vec<DynTensor>> + 'a;

#[on_demand]
fn check(
    function: &mut Untyped<'_>,
    given: &[&DynTensor],
    GradcheckOptions { eps, atol, rtol }: GradcheckOptions,
) -> Result<()> {
    let checked: Vec<usize> = (0..given.len()).filter(|&input| given[input].requires_grad()).collect();
    in_op("gradcheck", given, || {
        ensure!(!checked.is_empty(), Autograd, "no input requires a gradient");
        let is_precise = checked.iter().all(|&input| given[input].dtype().to_real() == DType::F64);
        ensure!(is_precise, DType, "finite differences need f64 inputs; convert with `to_dtype`");
        Ok(())
    })?;
    // A leaf of its own for each, in case one tensor is passed twice.
    let mut inputs: Vec<DynTensor> = given.iter().map(|input| input.detach()).collect();
    for &input in &checked {
        inputs[input].requires_grad_(true)?;
    }
    let outputs = function(&inputs)?;

    for &input in &checked {
        let analytic = jacobian(&outputs, &inputs[input])?;
        let values = values_of(&inputs[input])?;
        for element in 0..values.len() {
            let mut moved_by = |step: f64| {
                let (mut values, mut inputs) = (values.clone(), Vec::from_iter(inputs.iter().map(DynTensor::alias)));
                values[element] += step;
                inputs[input] = with_values(given[input], values)?;
                inputs[input].requires_grad_(true)?;
                function(&inputs)?.iter().map(values_of).collect::<Result<Vec<_>>>()
            };
            let (above, below) = (moved_by(eps)?, moved_by(-eps)?);
            in_op("gradcheck", given, || {
                let lengths = |outputs: &[Vec<f64>]| outputs.iter().map(Vec::len).collect::<Vec<_>>();
                let expected: Vec<usize> = outputs.iter().map(count_values).collect();
                ensure!(
                    lengths(&above) == expected && lengths(&below) == expected,
                    Shape,
                    "the outputs change shape near the inputs"
                );
                for (output, rows) in analytic.iter().enumerate() {
                    for (position, row) in rows.iter().enumerate() {
                        let (found, estimate) =
                            (row[element], (above[output][position] - below[output][position]) / (2.0 * eps));
                        ensure!(
                            estimate.is_finite() && (found - estimate).abs() <= atol + rtol * estimate.abs(),
                            Autograd,
                            "the derivative of element {position} of output {output} by element {element} of input \
                             {input} is {found}, but finite differences give {estimate}"
                        );
                    }
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// For each element of each output, its gradient with respect to `input`.
#[on_demand]
fn jacobian(outputs: &[DynTensor], input: &DynTensor) -> Result<Vec<Vec<Vec<f64>>>> {
    let options = GradOptions::new().retain_graph(true).allow_unused(true);
    let row = |output: &DynTensor, position: usize| {
        let one_hot =
            with_values(output, (0..count_values(output)).map(|other| f64::from(other == position)).collect())?;
        values_of(&grad_using(output, input, Some(&one_hot), options)?)
    };
    outputs.iter().map(|output| (0..count_values(output)).map(|position| row(output, position)).collect()).collect()
}

/// The elements, or the parts of complex ones, in row-major order.
#[on_demand]
pub(super) fn values_of(x: &DynTensor) -> Result<Vec<f64>> {
    DynTensor::untracked(x.array.contiguous()?.as_reals().cast(DType::F64)?).to_vec()
}

#[on_demand]
fn count_values(x: &DynTensor) -> usize {
    x.numel() * if x.dtype().is_complex() { 2 } else { 1 }
}

/// An untracked tensor of these `values`, with the shape, dtype and device of `like`.
#[on_demand]
fn with_values(like: &DynTensor, values: Vec<f64>) -> Result<DynTensor> {
    let array = match like.dtype().is_complex() {
        true => Array::from_vec(values, [like.numel(), 2].into_iter().collect()).as_complex()?.reshape(like.sizes())?,
        false => Array::from_vec(values, like.sizes()),
    };
    Ok(DynTensor::untracked(array.cast(like.dtype())?.to(like.device())?))
}
