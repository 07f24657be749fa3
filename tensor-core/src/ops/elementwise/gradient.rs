//! The gradients of table entries.
//!
//! A gradient is a formula too, and normally runs as one kernel. When the backward pass is itself being recorded,
//! the formula's steps are replayed as separate ops instead, each of which has a gradient of its own.

use super::{MAX_ARITY, TableEntry, evaluate, primitives::entry_of};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, apply, no_gradient, would_record},
    device::{Array, Device, Formula, Offer},
    dtype::{DType, Scalar},
    dyn_tensor::DynTensor,
    error::Result,
    ops::operand::broadcast_sizes,
    scalar::Instruction,
};
use smallvec::SmallVec;

/// How one operand's gradient follows from the result's.
pub(super) enum Gradient {
    Pass,
    /// `reads` numbers the formula's operands: [`INCOMING`], [`RESULT`], and the op's operands from [`OPERANDS`] on.
    Formula {
        reads: &'static [usize],
        formula: &'static Formula,
    },
}

pub(super) const INCOMING: usize = 0;
pub(super) const RESULT: usize = 1;
pub(super) const OPERANDS: usize = 2;

#[derive(Clone, Copy)]
enum Kept {
    Nothing,
    Number(Scalar),
    /// Its position among the node's saved tensors.
    Tensor(usize),
}

/// Where each value that a gradient formula can read is kept, numbered as in [`Gradient::Formula`].
pub(super) struct Saved([Kept; OPERANDS + MAX_ARITY]);

impl Saved {
    pub(super) const NOTHING: Self = Self([Kept::Nothing; OPERANDS + MAX_ARITY]);

    /// Saves only what the needed gradients read.
    pub(super) fn record(&mut self, entry: &'static TableEntry, saver: &mut Saver<'_>) {
        let mut is_read = [false; OPERANDS + MAX_ARITY];
        for (operand, gradient) in entry.gradients.iter().enumerate() {
            if let Gradient::Formula { reads, .. } = gradient
                && saver.wants(operand)
            {
                reads.iter().for_each(|&value| is_read[value] = true);
            }
        }
        for operand in (0..entry.arity).filter(|operand| is_read[OPERANDS + operand]) {
            let number = saver.inputs[operand].number();
            self.0[OPERANDS + operand] = number.map_or(Kept::Tensor(saver.next_position()), Kept::Number);
            // A result that is saved too takes no more memory for being shared.
            if entry.arity == 1 && !is_read[RESULT] {
                saver.save_argument(&entry.formula)
            } else {
                saver.save_input(operand)
            }
        }
        if is_read[RESULT] {
            self.0[RESULT] = Kept::Tensor(saver.next_position());
            saver.save_results();
        }
    }

    pub(super) fn backward(
        &self,
        op: &TableEntry,
        incoming: DynTensor,
        saved: &[DynTensor],
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let gradient_of = |operand: usize, mut incoming: DynTensor| {
            let Gradient::Formula { reads, formula } = &op.gradients[operand] else { return Ok(incoming) };
            let (dtype, device) = (incoming.dtype(), incoming.device());
            debug_assert_eq!(reads[0], INCOMING);
            let mut args: SmallVec<[Arg<'_>; MAX_ARITY + 1]> = SmallVec::new();
            args.push(Arg::Donated(&mut incoming));
            args.extend(reads[1..].iter().map(|&value| match self.0[value] {
                Kept::Number(number) => Arg::Number(number),
                Kept::Tensor(position) => Arg::Borrowed(&saved[position]),
                Kept::Nothing => unreachable!("what a wanted gradient reads is kept"),
            }));
            if would_record(args.iter().filter_map(Arg::tensor)) {
                return replay(formula, &args, dtype.compute(), device)?
                    .expand_to(broadcast_sizes(&args)?)?
                    .to_dtype(dtype);
            }
            if args.iter().any(Arg::is_batched) {
                return apply(GradientFormula { formula, dtype, device }, &mut args);
            }
            evaluate(formula, dtype.compute(), &mut args, None, (dtype, device)).map(DynTensor::untracked)
        };
        // The last one to be computed may have the incoming gradient's memory.
        let Some(last) = (0..op.gradients.len()).rfind(|&operand| sink.wants(operand)) else { return Ok(()) };
        for operand in 0..last {
            sink.accumulate_with(operand, || gradient_of(operand, incoming.alias()))?;
        }
        sink.accumulate(last, gradient_of(last, incoming)?)
    }
}

/// A gradient's kernel as an op, which is how `vmap` can batch it.
struct GradientFormula {
    formula: &'static Formula,
    dtype: DType,
    device: Device,
}

impl Op for GradientFormula {
    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        evaluate(self.formula, self.dtype.compute(), inputs, None, (self.dtype, self.device))
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.broadcast(self, inputs)
    }

    no_gradient!();
}

/// The node of a table entry whose result another op's kernel has computed.
pub(super) struct Precomputed {
    pub(super) entry: &'static TableEntry,
    pub(super) result: Option<Array>,
    pub(super) saved: Saved,
}

impl Op for Precomputed {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        self.entry.grad_fn
    }

    fn forward(&mut self, _: &mut [Arg<'_>]) -> Result<Array> {
        Ok(self.result.take().expect("an op runs once"))
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        self.saved.record(self.entry, saver);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        self.saved.backward(self.entry, g, saved, sink)
    }
}

/// Computes `formula` in `dtype`, with an op for each of its steps.
pub(super) fn replay(formula: &Formula, args: &[Arg<'_>], dtype: DType, device: Device) -> Result<DynTensor> {
    let program = (formula.record)();
    // Rounded as a kernel rounds it, where `full` would refuse a number that overflows.
    let constant = |number: Scalar| DynTensor::full(&[], number.cast(dtype), dtype, device);
    let mut values: Vec<DynTensor> = Vec::with_capacity(program.instructions.len());
    for instruction in program.instructions {
        values.push(match instruction {
            Instruction::Constant(value) => constant(value.into())?,
            Instruction::Operand(operand) => match (args[operand].tensor(), args[operand].number()) {
                (Some(tensor), _) => tensor.to_dtype(dtype)?,
                (_, number) => constant(number.expect("not a tensor"))?,
            },
            Instruction::Apply(primitive, mut arguments) => {
                let entry = entry_of(primitive, &mut arguments);
                let mut args: Vec<Arg<'_>> =
                    arguments.iter().map(|&argument| Arg::Borrowed(&values[argument])).collect();
                entry.apply(&mut args)?
            }
        });
    }
    Ok(values.swap_remove(program.result))
}
