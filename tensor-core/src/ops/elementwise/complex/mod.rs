//! Elementwise ops on complex numbers: the entries of the op table that take them, and a few ops of their own.
//!
//! As in PyTorch, the gradient of a real loss `L` by `z` is `∂L/∂re + i ∂L/∂im`.

pub(in crate::ops) mod functions;
mod kernel;

use super::{MAX_ARITY, TableEntry};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply},
    device::{Array, ComplexMap, Device, Offer},
    dtype::{DType, Scalar},
    dyn_tensor::DynTensor,
    error::{Result, bail},
    ops::operand::sealed::Sealed,
    scalar::complex::Parts,
};
use functions::*;

pub(in crate::ops) struct Function {
    /// It ignores the values beyond its operands. A real operand or result is in `re`.
    formula: fn([Parts; MAX_ARITY]) -> Parts,
    /// The real op that gives the same when it is run on each part, if there is one.
    on_each_part: Option<&'static TableEntry>,
    fast_path: Option<ComplexMap>,
    yields: Yields,
    saves: Saves,
    gradient: Gradient,
}

#[derive(Clone, Copy, PartialEq)]
enum Yields {
    Complex,
    Real,
    Bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Saves {
    Nothing,
    Inputs,
    Output,
    /// The inputs, and then the output.
    Both,
}

/// Each function gets the saved tensors.
enum Gradient {
    /// The derivative of a holomorphic function of one operand, whose conjugate multiplies the result's gradient.
    Derivative(fn(&DynTensor) -> Result<DynTensor>),
    /// Takes the result's gradient, and gives that of the operand with this position.
    General(fn(&DynTensor, &[DynTensor], usize) -> Result<DynTensor>),
}

impl Function {
    /// `args` are tensors of one precision on one device, of which the last is not a mask.
    fn apply_to(&'static self, grad_fn: &'static str, args: &mut [Arg<'_>]) -> Result<DynTensor> {
        let last = args[args.len() - 1].tensor().expect("numbers have become tensors");
        apply(Call { function: self, grad_fn, parts: last.dtype().to_real(), device: last.device() }, args)
    }

    pub(in crate::ops) fn call(&'static self, grad_fn: &'static str, operands: &[&DynTensor]) -> Result<DynTensor> {
        self.apply_to(grad_fn, &mut Vec::from_iter(operands.iter().copied().map(Arg::Borrowed)))
    }
}

struct Call {
    function: &'static Function,
    grad_fn: &'static str,
    parts: DType,
    device: Device,
}

impl Op for Call {
    fn grad_fn_name(&self) -> &'static str {
        self.grad_fn
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let dtype = match self.function.yields {
            Yields::Complex => self.parts.to_complex().expect("the parts are f32 or f64"),
            Yields::Real => self.parts,
            Yields::Bool => DType::Bool,
        };
        kernel::evaluate(self.function, inputs, [self.parts, dtype], self.device)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.broadcast(self, inputs)
    }

    fn is_differentiable(&self, _: usize) -> bool {
        self.function.yields != Yields::Bool
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        if matches!(self.function.saves, Saves::Inputs | Saves::Both) {
            (0..saver.inputs.len()).for_each(|input| saver.save_input(input));
        }
        if matches!(self.function.saves, Saves::Output | Saves::Both) {
            saver.save_results();
        }
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        (0..sink.inputs()).try_for_each(|input| {
            sink.accumulate_with(input, || match self.function.gradient {
                Gradient::Derivative(derivative) => mul_conj(&g, &derivative(&saved[0])?),
                Gradient::General(gradient) => gradient(&g, saved, input),
            })
        })
    }
}

/// Runs `entry` on operands of the complex `dtype`, which have been checked, apart from their shapes.
#[cold]
pub(super) fn run(entry: &TableEntry, args: &mut [Arg<'_>], dtype: DType, device: Device) -> Result<DynTensor> {
    let real = |arg: &Arg<'_>| arg.number().and_then(|number| number.into_real().ok()).map(Scalar::to::<f64>);
    if entry.name == "mul" && args[0].number().is_some() {
        let [number, tensor] = args else { unreachable!("`mul` has two operands") };
        return run(entry, &mut [tensor.arg(), number.arg()], dtype, device);
    }
    // The common powers are products and roots, as in PyTorch.
    let (function, arity) = match (entry.name, args.get(1).and_then(real)) {
        ("mul", Some(_)) => (&SCALE, 2),
        ("div", Some(_)) => (&UNSCALE, 2),
        ("pow", Some(1.0)) => (&SCALE, 2),
        ("pow", Some(2.0)) => (&SQUARE, 1),
        ("pow", Some(3.0)) => (&CUBE, 1),
        ("pow", Some(0.5)) => (&SQRT, 1),
        ("pow", Some(-0.5)) => (&RSQRT, 1),
        ("pow", Some(-1.0)) => (&RECIPROCAL, 1),
        (name, _) => match by_name(name) {
            Some(function) => (function, args.len()),
            None => bail!(DType, "is not defined for {dtype}"),
        },
    };
    let mut numbers = [const { None }; MAX_ARITY];
    let mut tensors = Vec::new();
    for (position, (arg, slot)) in args.iter_mut().zip(&mut numbers).take(arity).enumerate() {
        let Some(number) = arg.number() else {
            tensors.push(arg.arg());
            continue;
        };
        let dtype = match position {
            0 if entry.name == "where_cond" => DType::Bool,
            1 if std::ptr::eq(function, &SCALE) || std::ptr::eq(function, &UNSCALE) => dtype.to_real(),
            _ => dtype,
        };
        let number = Array::full(number.cast(dtype), Default::default(), dtype, device)?;
        tensors.push(Arg::Borrowed(slot.insert(DynTensor::untracked(number))));
    }
    function.apply_to(entry.grad_fn, &mut tensors)
}

/// `x * other.conj()`.
pub(in crate::ops) fn mul_conj(x: &DynTensor, other: &DynTensor) -> Result<DynTensor> {
    MUL_CONJ.call("MulBackward0", &[x, other])
}

/// `i * x`, which keeps an infinite part apart from the other.
pub(in crate::ops) fn times_i(x: &DynTensor) -> Result<DynTensor> {
    TIMES_I.call("MulBackward0", &[x])
}
