//! Runs the entries of the op table: checks the operands, finds memory for the result, and records the gradient.

mod entries;
mod gradient;
mod operators;
mod rules;

use super::operand::{Arg, blame};
use crate::{
    autograd::Recording,
    backend::{Formula, Input},
    dtype::{Class, DType, Scalar},
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::{Layout, Sizes, broadcast_into},
    storage::{Array, Device},
};
pub(crate) use entries::table;
use gradient::{Gradient, Tape};
use tinyvec::ArrayVec;

/// The most operands of a table entry.
const MOST_OPERANDS: usize = 3;

/// One entry of the op table.
pub(crate) struct Op {
    name: &'static str,
    grad_fn: &'static str,
    class: Class,
    yields_bool: bool,
    arity: usize,
    formula: Formula,
    /// For the first operands, in order. Empty if the op is not differentiable.
    gradients: &'static [Gradient],
    refine: Option<rules::Rule>,
}

/// `left + right`, in the memory of either if it can be had.
pub(crate) fn sum_of(left: &mut DynTensor, right: &mut DynTensor) -> Result<DynTensor> {
    table::Add.apply(&mut [Arg::Donated(left), Arg::Donated(right)])
}

impl Op {
    #[inline]
    pub(crate) fn apply(&'static self, args: &mut [Arg<'_>]) -> Result<DynTensor> {
        self.run(args, None).map_err(|error| blame(error, self.name, args))
    }

    /// Replaces the first operand, which is donated, with the result.
    fn apply_in_place(&'static self, name: &'static str, args: &mut [Arg<'_>]) -> Result<()> {
        let run = |args: &mut [Arg<'_>]| {
            let target = args[0].tensor().expect("the target is a tensor");
            target.check_writable()?;
            args[1..].iter().try_for_each(|arg| arg.check_fits(target.size()))?;
            // Foreign memory is never donated, so it takes the result as `out` does.
            let mut shared = target.array.writer().filter(|_| !self.yields_bool).map(DynTensor::untracked);
            let result = self.run(args, shared.as_mut())?;
            let Arg::Donated(target) = &mut args[0] else { unreachable!("the target is donated") };
            if self.yields_bool {
                return target.copy_(result.to_dtype(target.dtype())?).map(drop);
            }
            target.become_result(result);
            Ok(())
        };
        run(args).map_err(|error| blame(error, name, args))
    }

    /// Replaces `out`, which has the result's shape and dtype, with the result.
    fn apply_into(&'static self, name: &'static str, args: &mut [Arg<'_>], out: &mut DynTensor) -> Result<()> {
        let result =
            out.check_writable().and_then(|()| self.run(args, Some(out))).map_err(|error| blame(error, name, args))?;
        // Nothing of the old values is left, so neither is their history.
        if !result.requires_grad() && crate::autograd::is_grad_enabled() {
            out.tracking = None;
        }
        out.become_result(result);
        Ok(())
    }

    fn run(&'static self, args: &mut [Arg<'_>], out: Option<&mut DynTensor>) -> Result<DynTensor> {
        let (dtype, device) = self.check_dtypes(args)?;
        let op = self.refine.map_or(Ok(None), |rule| rule(args, dtype))?.unwrap_or(self);
        self.class.check(dtype)?;
        let args = &mut args[..op.arity];
        let layout = result_layout(args)?;
        if let Some(out) = &out {
            let fits = out.size() == layout.sizes().as_slice() && out.dtype() == dtype && out.device() == device;
            ensure!(fits, Shape, "the result is {dtype} {:?}, but `out` is {}", layout.sizes().as_slice(), out.array);
        }

        let recording = if op.gradients.is_empty() { None } else { Recording::start(args.iter().map(Arg::tensor)) };
        let tape = recording.map(|recording| Tape::new(op, recording, args));
        let result_dtype = if op.yields_bool { DType::Bool } else { dtype };
        let mut result = evaluate(&op.formula, dtype.compute(), args, out, (layout, result_dtype, device))?;
        if let Some(tape) = tape {
            tape.finish(self.grad_fn, &mut result);
        }
        Ok(result)
    }

    /// Finds the operands' one dtype and device, and checks that the numbers among them suit it.
    #[inline]
    fn check_dtypes(&'static self, args: &mut [Arg<'_>]) -> Result<(DType, Device)> {
        let is_where = std::ptr::eq(self, &table::Where);
        let (condition, values) = args.split_at_mut(usize::from(is_where));
        let mut tensors = values.iter().filter_map(Arg::tensor);
        let (dtype, device) = match (tensors.next(), condition.first().and_then(Arg::tensor)) {
            (Some(first), condition) => {
                tensors.try_for_each(|other| first.check_compatible(other))?;
                condition.map_or(Ok(()), |condition| first.check_same_device(condition))?;
                (first.dtype(), first.device())
            }
            (None, condition) => {
                let dtypes = values.iter().filter_map(Arg::number).map(Scalar::default_dtype);
                let widest = dtypes.max_by_key(|dtype| (dtype.is_floating_point(), dtype.itemsize()));
                (widest.expect("an op has operands"), condition.expect("an op has a tensor").device())
            }
        };
        for arg in values {
            let Arg::Number(number) = arg else { continue };
            match (*number, dtype) {
                (Scalar::Float(_), _) if !dtype.is_floating_point() => {
                    bail!(DType, "the float {number} does not mix with {dtype}; convert the tensor with `to_dtype`");
                }
                (Scalar::Int(0 | 1), DType::Bool) if is_where || self.yields_bool => {}
                (Scalar::Int(_), DType::Bool) => {
                    bail!(DType, "the integer {number} does not mix with bool; convert the tensor with `to_dtype`");
                }
                _ if is_where => *number = number.stored_as(dtype)?,
                // So that an f16 tensor made from 0.1 equals 0.1.
                _ if self.yields_bool => *number = number.cast(dtype),
                _ => {}
            }
        }
        Ok((dtype, device))
    }
}

/// The broadcast shape, in the order in memory of the first operand that has it.
#[inline]
fn result_layout(args: &[Arg<'_>]) -> Result<Layout> {
    let mut layouts = args.iter().filter_map(Arg::tensor).map(|tensor| tensor.array.layout());
    let mut widest = layouts.next().expect("an op has a tensor");
    for layout in layouts {
        if layout.stretches_to(widest.sizes()) {
            continue;
        }
        if !widest.stretches_to(layout.sizes()) {
            let mut sizes = Sizes::new();
            args.iter().filter_map(Arg::tensor).try_for_each(|tensor| broadcast_into(&mut sizes, tensor.size()))?;
            return Ok(Layout::contiguous(sizes));
        }
        widest = layout;
    }
    Ok(widest.packed())
}

/// Computes a formula, with no checks and no recording, into `out` or a donated operand if one can be overwritten.
#[inline]
fn evaluate(
    formula: &Formula,
    compute: DType,
    args: &mut [Arg<'_>],
    out: Option<&mut DynTensor>,
    (layout, dtype, device): (Layout, DType, Device),
) -> Result<DynTensor> {
    let shared =
        out.as_ref().filter(|out| out.array.can_take_result_of(args.iter().filter_map(Arg::tensor).map(|x| &x.array)));
    let shared = shared.map(|out| out.array.clone());
    let donated =
        args.iter_mut().filter_map(|arg| if let Arg::Donated(tensor) = arg { Some(&mut **tensor) } else { None });
    let reused = out.into_iter().chain(donated).find_map(|DynTensor { array, .. }| {
        (array.dtype() == dtype && array.sizes() == layout.sizes() && array.is_writable()).then(|| array.clone())
    });
    // SAFETY: `map` writes every element. A reused array is dense, and was unshared while borrowed mutably, so only
    // its own operand reads it. The same has been checked of a shared one.
    unsafe {
        let result = shared.or(reused).map_or_else(|| Array::uninit(layout, dtype, device), Ok)?;
        let inputs: ArrayVec<[Input<'_>; MOST_OPERANDS + 1]> = args.iter().map(Arg::input).collect();
        device.backend().map(formula, compute, &inputs, &result);
        Ok(DynTensor::untracked(result))
    }
}
