//! Runs the entries of the op table: checks the operands, finds memory for the result, and records the gradient.

mod comparison;
pub(super) mod complex;
mod entries;
pub(crate) mod fusion;
mod gradient;
mod operators;
mod primitives;
mod rules;

use super::operand::{broadcast_sizes, name_op, profile_op, sealed::Sealed};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply},
    call_graph::indirectly,
    device::{Array, Device, Formula, Input, Offer},
    dtype::{Class, DType, Scalar},
    dyn_tensor::DynTensor,
    error::{Result, bail, ensure},
    layout::Layout,
    profiler::is_profiling,
};
pub(crate) use entries::table;
use gradient::{Gradient, Precomputed, Saved};
use smallvec::SmallVec;

/// The most operands of a table entry.
const MAX_ARITY: usize = 3;

/// One entry of the op table.
pub(crate) struct TableEntry {
    name: &'static str,
    grad_fn: &'static str,
    class: Class,
    yields_bool: bool,
    /// Whether complex operands give a real result.
    yields_real: bool,
    arity: usize,
    formula: Formula,
    /// For the first operands, in order. Empty if the op is not differentiable.
    gradients: &'static [Gradient],
    refine: Option<rules::Refinement>,
}

impl TableEntry {
    #[inline]
    pub(crate) fn apply(&'static self, args: &mut [Arg<'_>]) -> Result<DynTensor> {
        indirectly(|| {
            let result = match self.direct_operand(args) {
                Some(first) if !is_profiling() => self.run_direct(first, args),
                _ => {
                    let _profiled = profile_op(self.name, args);
                    self.run(args, None)
                }
            };
            result.map_err(|error| name_op(error, self.name, args))
        })
    }

    pub(crate) fn grad_fn(&self) -> &'static str {
        self.grad_fn
    }

    pub(crate) fn formula(&self) -> &Formula {
        &self.formula
    }

    /// Whether the gradient of this op of one operand reads that operand, and not only the result.
    pub(crate) fn gradient_reads_operand(&self) -> bool {
        matches!(self.gradients, [Gradient::Formula { reads, .. }] if reads.contains(&gradient::OPERANDS))
    }

    /// Records this op of one operand, whose `result` another op's kernel has already computed.
    pub(crate) fn record(&'static self, x: &DynTensor, result: Array) -> Result<DynTensor> {
        Precomputed { entry: self, result: Some(result), saved: Saved::NOTHING }.apply([x])
    }

    /// Returns the first operand if there is nothing to refine, broadcast, reuse or record, as in most small ops. Such a
    /// call goes straight to the kernel, since [`apply`] would be a large part of its cost.
    #[inline]
    fn direct_operand<'a>(&self, args: &[Arg<'a>]) -> Option<&'a Array> {
        let untracked = |arg: &Arg<'a>| match *arg {
            Arg::Borrowed(tensor) if !tensor.requires_grad() && !tensor.array.is_batched() => Some(&tensor.array),
            _ => None,
        };
        let first = untracked(&args[0]).filter(|first| first.dtype().is_floating_point())?;
        let is_alike = |other: &Array| {
            let same_sizes =
                other.sizes().len() == first.sizes().len() && other.sizes().iter().eq(first.sizes().iter());
            other.dtype() == first.dtype() && other.device() == first.device() && same_sizes
        };
        let takes_floats = !matches!(self.class, Class::Integer | Class::Bitwise);
        let is_direct = takes_floats && self.refine.is_none() && !self.yields_bool && first.layout().is_contiguous();
        (is_direct && args[1..].iter().all(|arg| untracked(arg).is_some_and(is_alike))).then_some(first)
    }

    #[inline]
    fn run_direct(&self, first: &Array, args: &[Arg<'_>]) -> Result<DynTensor> {
        let mut inputs = [Input::Array(first); MAX_ARITY];
        inputs.iter_mut().zip(args).for_each(|(input, arg)| *input = arg.input());
        // SAFETY: the array is new, and `map` writes every element.
        unsafe {
            let result = Array::uninit(first.layout().packed(), first.dtype(), first.device())?;
            first.device().backend().map(&self.formula, first.dtype().compute(), &inputs[..args.len()], &result)?;
            Ok(DynTensor::untracked(result))
        }
    }

    /// Replaces the first operand, which is donated, with the result.
    fn apply_in_place(&'static self, name: &'static str, args: &mut [Arg<'_>]) -> Result<()> {
        let _profiled = profile_op(name, args);
        let run = |args: &mut [Arg<'_>]| {
            let target = args[0].tensor().expect("the target is a tensor");
            target.check_writable()?;
            args[1..].iter().try_for_each(|arg| arg.check_fits(target.size()))?;
            // Foreign memory is never donated, so it takes the result as `out` does.
            let mut shared = target.array.writer().filter(|_| !self.yields_bool).map(DynTensor::untracked);
            if self.yields_real {
                Class::Ordered.check(target.dtype())?;
            }
            let result = self.run(args, shared.as_mut())?;
            let target = args[0].donated();
            if self.yields_bool {
                return target.copy_(result.to_dtype(target.dtype())?).map(drop);
            }
            target.become_result(result);
            Ok(())
        };
        indirectly(|| run(args)).map_err(|error| name_op(error, name, args))
    }

    /// Replaces `out`, which has the result's shape and dtype, with the result.
    fn apply_into(&'static self, name: &'static str, args: &mut [Arg<'_>], out: &mut DynTensor) -> Result<()> {
        let _profiled = profile_op(name, args);
        let result = out
            .check_writable()
            .and_then(|()| indirectly(|| self.run(args, Some(out))))
            .map_err(|error| name_op(error, name, args))?;
        out.overwrite_with(result);
        Ok(())
    }

    fn run(&'static self, args: &mut [Arg<'_>], out: Option<&mut DynTensor>) -> Result<DynTensor> {
        let (entry, dtype, device) = self.resolve(args)?;
        let args = &mut args[..entry.arity];
        let op = Elementwise { entry, grad_fn: self.grad_fn, dtype, device, saved: Saved::NOTHING };
        if dtype.is_complex() {
            out.map_or(Ok(()), |out| op.check_out(args, out))?;
            return complex::run(self, args, dtype, device);
        }
        let Some(out) = out else { return apply(op, args) };
        let mut inputs: SmallVec<[_; MAX_ARITY + 1]> = args.iter_mut().map(Sealed::arg).collect();
        inputs.push(Arg::Donated(out));
        apply(op, &mut inputs)
    }

    /// Checks all but the shapes. Returns the op to run in this one's place, and the operands' dtype and device.
    #[inline(always)]
    fn resolve(&'static self, args: &mut [Arg<'_>]) -> Result<(&'static Self, DType, Device)> {
        let (dtype, device) = self.check_dtypes(args)?;
        let op = match self.refine {
            _ if dtype.is_complex() => self,
            Some(rule) => rule(args, dtype)?.unwrap_or(self),
            None if self.yields_bool => comparison::fit_number(self, args, dtype),
            None => self,
        };
        self.class.check(dtype)?;
        Ok((op, dtype, device))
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
                let widest = dtypes.max_by_key(|dtype| (dtype.is_differentiable(), dtype.itemsize()));
                (widest.expect("an op has operands"), condition.expect("an op has a tensor").device())
            }
        };
        for arg in values {
            let Arg::Number(number) = arg else { continue };
            match (*number, dtype) {
                // Such a float may be a `u64` or a `usize`.
                (Scalar::Float(value), _) if self.yields_bool && value >= i64::MAX as f64 && value.is_finite() => {}
                (Scalar::Complex(_), _) if !dtype.is_complex() => {
                    bail!(DType, "the complex number {number} does not mix with {dtype}; convert with `to_complex`");
                }
                (Scalar::Float(_), _) if !dtype.is_differentiable() => {
                    bail!(DType, "the float {number} does not mix with {dtype}; convert the tensor with `to_dtype`");
                }
                (Scalar::Bool(_), _) if dtype != DType::Bool && !is_where => bail!(
                    DType,
                    "the bool {number} does not mix with {dtype}; `==` and `!=` compare whole tensors, so for a mask \
                     use `eq` or `ne`, and then `to_dtype`"
                ),
                _ if self.yields_bool => {}
                (Scalar::Int(0 | 1), DType::Bool) if is_where => {}
                (Scalar::Int(_), DType::Bool) => {
                    bail!(DType, "the integer {number} does not mix with bool; convert the tensor with `to_dtype`");
                }
                // As in PyTorch, a number that only a half cannot hold becomes an infinity.
                _ if is_where => *number = number.stored_as(dtype.compute())?.cast(dtype),
                _ => {}
            }
        }
        Ok((dtype, device))
    }
}

/// A table entry whose operands have been resolved. A donated input after those is the `out` to write to.
struct Elementwise {
    entry: &'static TableEntry,
    /// The name of the entry that the user called, where a refinement has picked another.
    grad_fn: &'static str,
    /// That of the operands.
    dtype: DType,
    device: Device,
    saved: Saved,
}

impl Elementwise {
    fn check_out(&self, args: &[Arg<'_>], out: &DynTensor) -> Result<()> {
        let (sizes, dtype) = (broadcast_sizes(args)?, self.dtype);
        let fits = out.size() == sizes.as_slice() && out.dtype() == dtype && out.device() == self.device;
        ensure!(fits, Shape, "the result is {dtype} {:?}, but `out` is {}", sizes.as_slice(), out.array);
        Ok(())
    }
}

impl Op for Elementwise {
    fn grad_fn_name(&self) -> &'static str {
        self.grad_fn
    }

    #[inline]
    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let (args, [out]) = inputs.split_at(self.entry.arity) else { return Ok(()) };
        self.check_out(args, out.tensor().expect("`out` is a tensor"))
    }

    #[inline]
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let (args, out) = inputs.split_at_mut(self.entry.arity);
        let result = (if self.entry.yields_bool { DType::Bool } else { self.dtype }, self.device);
        evaluate(&self.entry.formula, self.dtype.compute(), args, out.first_mut().map(Arg::donated), result)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.broadcast(self, inputs)
    }

    fn is_differentiable(&self, input: usize) -> bool {
        input < self.entry.arity && !self.entry.gradients.is_empty()
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        self.saved.record(self.entry, saver);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        self.saved.backward(self.entry, g, saved, sink)
    }
}

/// The layout of the first operand that has the result's shape, if one has.
#[inline]
fn widest<'a>(args: &'a [Arg<'_>]) -> Option<&'a Layout> {
    let mut layouts = args.iter().filter_map(Arg::tensor).map(|tensor| tensor.array.layout());
    let mut widest = layouts.next()?;
    for layout in layouts {
        if !layout.stretches_to(widest.sizes()) {
            widest = widest.stretches_to(layout.sizes()).then_some(layout)?;
        }
    }
    Some(widest)
}

/// Computes a formula, with no recording, into `out` or a donated operand if one can be overwritten.
///
/// It borrows layouts and never passes one on, since copying it would be much of a small op's cost.
fn evaluate(
    formula: &Formula,
    compute: DType,
    args: &mut [Arg<'_>],
    out: Option<&mut DynTensor>,
    (dtype, device): (DType, Device),
) -> Result<Array> {
    let reused = match out {
        Some(DynTensor { array, .. }) => (array.is_writable()
            || array.can_take_result_of(args.iter().filter_map(Arg::tensor).map(|x| &x.array)))
        .then(|| array.clone()),
        None => None,
    };
    let reused = reused.or_else(|| donation(args, dtype));
    // SAFETY: `map` writes every element. A reused array is dense, and nothing reads it but an operand of the very
    // same layout.
    unsafe {
        let result = match (reused, widest(args)) {
            (Some(array), _) => array,
            (None, Some(layout)) if layout.is_dense() => Array::uninit(layout.packed(), dtype, device)?,
            (None, _) => Array::uninit(Layout::contiguous(broadcast_sizes(args)?), dtype, device)?,
        };
        let mut inputs = [Input::Scalar(Scalar::Int(0)); MAX_ARITY + 1];
        inputs.iter_mut().zip(&*args).for_each(|(input, arg)| *input = arg.input());
        device.backend().map(formula, compute, &inputs[..args.len()], &result)?;
        Ok(result)
    }
}

/// The memory of a donated operand that nothing else shares, and that has the result's shape and `dtype`.
#[inline]
fn donation(args: &mut [Arg<'_>], dtype: DType) -> Option<Array> {
    for position in 0..args.len() {
        let Arg::Donated(DynTensor { array, .. }) = &mut args[position] else { continue };
        if array.dtype() == dtype && array.is_writable() {
            let array = &args[position].tensor()?.array;
            if args.iter().filter_map(Arg::tensor).all(|other| other.array.layout().stretches_to(array.sizes())) {
                return Some(array.clone());
            }
        }
    }
    None
}
