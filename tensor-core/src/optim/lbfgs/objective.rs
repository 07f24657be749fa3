//! A model and its loss, seen as a function of one vector.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    DType, DynTensor, Result,
    autograd::Identity,
    error::{ensure, error},
    nn::Part,
    no_grad,
    optim::step::{Selected, check_parameters, select},
};
use tenshape_macros::on_demand;

/// A model and the closure that computes its loss, with their types erased.
pub(super) trait Problem {
    fn model(&mut self) -> &mut dyn Part;

    /// `None` if the closure failed. The caller holds its error.
    fn loss(&mut self) -> Option<DynTensor>;
}

pub(super) struct Closure<'a, M, F> {
    pub(super) model: &'a mut M,
    pub(super) loss: F,
}

impl<M: Part, F: FnMut(&M) -> Option<DynTensor>> Problem for Closure<'_, M, F> {
    fn model(&mut self) -> &mut dyn Part {
        self.model
    }

    fn loss(&mut self) -> Option<DynTensor> {
        (self.loss)(self.model)
    }
}

#[derive(Clone)]
pub(super) struct Evaluation {
    pub(super) loss: f64,
    pub(super) gradient: DynTensor,
}

/// The parameters that make up the vector.
#[derive(Debug)]
pub(super) struct Parameters {
    pub(super) spans: BTreeMap<String, Range<usize>>,
    /// `None` for loaded state, which is matched by name alone.
    pub(super) identities: Option<Vec<Identity>>,
}

/// Like loaded state, a clone is matched by name alone, so a cloned optimiser can train a `deep_clone` of the model.
#[on_demand]
impl Clone for Parameters {
    fn clone(&self) -> Self {
        Self { spans: self.spans.clone(), identities: None }
    }
}

/// Moves the model's parameters to each point that it evaluates. Unless it is finished, it moves them back.
pub(super) struct Objective<'a> {
    problem: &'a mut dyn Problem,
    parameters: Option<Parameters>,
    start: DynTensor,
    evaluations: usize,
}

#[on_demand]
impl<'a> Objective<'a> {
    /// Checks that the model can be stepped, and has the parameters that were `known` before.
    pub(super) fn new(problem: &'a mut dyn Problem, known: Option<&Parameters>) -> Result<Self> {
        let mut selected = select(problem.model(), &|_, _| true)?;
        check_parameters(&selected, &|name| known.is_some_and(|known| known.spans.contains_key(name)))?;
        selected.retain(|selected| selected.parameter.requires_grad());
        ensure!(!selected.is_empty(), Autograd, "every parameter is frozen");

        let (mut spans, mut values, mut length) = (BTreeMap::new(), Vec::<DynTensor>::new(), 0);
        for Selected { name, parameter, .. } in &selected {
            let (dtype, device) = (parameter.dtype(), parameter.device());
            ensure!(
                matches!(dtype.to_real(), DType::F32 | DType::F64),
                DType,
                "the parameter {name:?} is {dtype}, and the differences of gradients need f32 or f64"
            );
            ensure!(
                values.first().is_none_or(|first| first.device() == device),
                Device,
                "the parameter {name:?} is on {device}, but {:?} is not; all must be on one device",
                selected[0].name
            );
            spans.insert(name.clone(), length..length + real_count(parameter));
            length += real_count(parameter);
            values.push(parameter.detach());
        }
        let start = joined(&values)?;
        let identity = |selected: &Selected<'_>| Some(selected.parameter.leaf()?.lineage.identity);
        let identities = Vec::from_iter(selected.iter().filter_map(identity));
        ensure!(
            known.is_none_or(
                |known| known.spans == spans && known.identities.as_ref().is_none_or(|it| *it == identities)
            ),
            Value,
            "the model's trainable parameters are not those of the history; start a new optimiser, or to hand this \
             history to a copy of the model, clone it"
        );
        selected.iter_mut().for_each(|selected| selected.parameter.begin_step());
        let identities = Some(Vec::from_iter(selected.iter().filter_map(identity)));
        Ok(Self { problem, parameters: Some(Parameters { spans, identities }), start, evaluations: 0 })
    }

    pub(super) fn start(&self) -> &DynTensor {
        &self.start
    }

    pub(super) fn evaluations(&self) -> usize {
        self.evaluations
    }

    pub(super) fn evaluate(&mut self, position: &DynTensor) -> Result<Evaluation> {
        self.move_to(position)?;
        self.evaluations += 1;
        let loss = number(&self.problem.loss().ok_or_else(|| error!(Value, "the closure failed"))?)?;
        let selected = trainable(self.problem)?;
        ensure!(
            !loss.is_finite() || selected.iter().any(|selected| selected.gradient.is_some()),
            Autograd,
            "the closure left no gradient; it must compute the loss from the model, and call `backward` on it"
        );
        let mut gradients = Vec::new();
        for Selected { parameter, gradient, .. } in selected {
            let zeros = || DynTensor::zeros(parameter.size(), parameter.dtype(), parameter.device());
            gradients.push(gradient.map_or_else(zeros, Ok)?);
        }
        Ok(Evaluation { loss, gradient: joined(&gradients)? })
    }

    /// Leaves the parameters at `position`.
    pub(super) fn finish(mut self, position: &DynTensor) -> Result<Parameters> {
        self.move_to(position)?;
        Ok(self.parameters.take().expect("it is finished once"))
    }

    fn move_to(&mut self, position: &DynTensor) -> Result<()> {
        let mut offset = 0;
        for Selected { parameter, .. } in trainable(self.problem)? {
            let sizes = Vec::from_iter(parameter.size().iter().map(|size| size.cast_signed()));
            let (count, dtype) = (real_count(parameter), parameter.dtype());
            let mut values = position.narrow(0, offset, count)?.to_dtype(dtype.to_real())?;
            if dtype.is_complex() {
                values = values.reshape(&[-1, 2])?.view_as_complex()?;
            }
            let values = values.reshape(&sizes)?;
            no_grad(|| parameter.copy_(values).map(drop))?;
            offset += count.cast_signed();
        }
        Ok(())
    }
}

#[on_demand]
impl Drop for Objective<'_> {
    fn drop(&mut self) {
        if self.parameters.is_some() {
            // The step is failing already, and its first error is the one to report.
            let _ = self.move_to(&self.start.clone());
        }
    }
}

#[on_demand]
fn trainable(problem: &mut dyn Problem) -> Result<Vec<Selected<'_>>> {
    select(problem.model(), &|_, parameter| parameter.requires_grad())
}

/// A complex number counts as its two parts.
#[on_demand]
fn real_count(tensor: &DynTensor) -> usize {
    tensor.numel() << u8::from(tensor.dtype().is_complex())
}

/// The tensors' real numbers end to end, in `f64` if any of them is.
#[on_demand]
fn joined(tensors: &[DynTensor]) -> Result<DynTensor> {
    let dtype =
        if tensors.iter().any(|tensor| tensor.dtype().to_real() == DType::F64) { DType::F64 } else { DType::F32 };
    let mut vectors = Vec::new();
    for tensor in tensors {
        let flat = tensor.flatten(0, -1)?;
        let flat = if flat.dtype().is_complex() { flat.view_as_real()?.flatten(0, -1)? } else { flat };
        vectors.push(flat.to_dtype(dtype)?);
    }
    DynTensor::cat(&vectors, 0)
}

#[on_demand]
pub(super) fn number(scalar: &DynTensor) -> Result<f64> {
    scalar.to_dtype(DType::F64)?.item()
}

/// The largest magnitude in `vector`, or NaN if it holds one.
#[on_demand]
pub(super) fn largest(vector: &DynTensor) -> Result<f64> {
    if vector.numel() == 0 { Ok(0.0) } else { number(&vector.abs()?.max()?) }
}
