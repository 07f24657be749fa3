//! Runs consecutive steps that only add, subtract and multiply as one loop, with the accumulator in vector registers.
//!
//! On its own, such a step spends most of its time storing its result for the next. So these formulas are translated
//! to micro-ops, which a small interpreter applies to a few vectors at a time. They give the same bits as the steps.

use super::{bindings::CacheHints, buffers::Buffers};
use crate::{
    device::{
        Action, FusedKernel, FusedValue,
        cpu::{
            kernels::transfer::Tile,
            runtime::{
                cache::{BURST, Lookahead},
                vector::{self, Vector, Vectorizable},
            },
        },
    },
    dtype::DType,
    scalar::{Instruction, Lane, Primitive, with_lane},
};
use std::ops::Range;

/// How many vectors the accumulator has.
const VECTORS: usize = 8;
/// A chain takes runs whose length is a multiple of this, which fills the accumulator at the widest vectors.
pub(super) const BLOCK: usize = VECTORS * 16;

pub(super) struct Chain {
    /// The kernel's steps that it replaces, from its first formula to its last.
    pub(super) steps: Range<usize>,
    pub(super) formulas: usize,
    dtype: DType,
    micro_ops: Vec<MicroOp>,
    lookahead: Lookahead,
}

#[derive(Clone, Copy)]
struct MicroOp {
    op: Opcode,
    /// The value in memory that it uses, if it uses one.
    value: usize,
    /// 0 if that value is repeated, and otherwise all ones.
    step_mask: usize,
    prefetches: bool,
}

/// What a micro-op does to the accumulator.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opcode {
    Load,
    Add,
    Subtract,
    SubtractFrom,
    Multiply,
    Double,
    Square,
    Negate,
    Store,
    Stream,
}

impl Opcode {
    fn reads(self) -> bool {
        matches!(self, Self::Load | Self::Add | Self::Subtract | Self::SubtractFrom | Self::Multiply)
    }
}

impl Chain {
    /// The longest chains of two or more formulas in a kernel, in order.
    pub(super) fn find(kernel: &FusedKernel<'_>) -> Vec<Self> {
        let (mut chains, mut next) = (Vec::new(), 0);
        while next < kernel.steps.len() {
            let chain = Self::starting_at(next, kernel);
            next = chain.as_ref().map_or(next + 1, |chain| chain.steps.end);
            chains.extend(chain);
        }
        chains
    }

    fn starting_at(first: usize, kernel: &FusedKernel<'_>) -> Option<Self> {
        let (steps, dtype) = (kernel.steps, kernel.steps[first].dtype);
        if !dtype.is_floating_point() || !matches!(steps[first].action, Action::Apply(..)) {
            return None;
        }
        let (mut ops, mut held, mut formulas) = (Vec::new(), None, 0);
        for (value, step) in steps.iter().enumerate().skip(first).filter(|(_, step)| !step.operands().is_empty()) {
            let Some(more) = translate(step, held).filter(|_| step.dtype == dtype) else { break };
            ops.extend(more.into_iter().chain([(Opcode::Store, value)]));
            (held, formulas) = (Some(value), formulas + 1);
        }
        let end = held.filter(|_| formulas > 1)? + 1;

        let read_by_chain = ops.iter().filter(|(op, _)| op.reads()).map(|&(_, value)| value);
        let read_later = steps[end..].iter().flat_map(FusedValue::operands).copied().chain(kernel.results());
        let mut is_read = vec![false; steps.len()];
        read_by_chain.chain(read_later).for_each(|value| is_read[value] = true);
        let micro_op = |(op, value)| MicroOp { op, value, step_mask: usize::MAX, prefetches: false };
        let micro_ops =
            ops.into_iter().filter(|&(op, value)| op != Opcode::Store || is_read[value]).map(micro_op).collect();
        Some(Self { steps: first..end, formulas, dtype, micro_ops, lookahead: Lookahead::best() })
    }

    pub(super) fn reads(&self, value: usize) -> bool {
        self.micro_ops.iter().any(|micro_op| micro_op.op.reads() && micro_op.value == value)
    }

    /// Sets each micro-op's prefetching, streaming and step, once its value's place in memory is known.
    pub(super) fn bind(mut self, buffers: &Buffers, hints: &mut CacheHints) -> Self {
        for micro_op in self.micro_ops.iter_mut().filter(|micro_op| micro_op.op.reads() || micro_op.op == Opcode::Store)
        {
            micro_op.prefetches = hints.take_prefetch(micro_op.value);
            if buffers.is_repeated(micro_op.value) {
                micro_op.step_mask = 0;
            } else if micro_op.op == Opcode::Store && hints.streams(micro_op.value) {
                micro_op.op = Opcode::Stream;
            }
        }
        self
    }

    /// Runs over one `row` of a strip, whose `length` is whole [`BLOCK`]s.
    ///
    /// # Safety
    /// `values` are the kernel's, and each has this row. The caller finishes any streaming.
    #[inline(always)]
    pub(super) unsafe fn run(&self, values: &[Tile], row: usize, length: usize) {
        let run = ChainKernel { micro_ops: &self.micro_ops, values, row, length, lookahead: self.lookahead };
        // SAFETY: the caller's promise.
        with_lane!(self.dtype, float T => unsafe { T::run(&run) });
    }
}

pub(super) fn is_plain_arithmetic(step: &FusedValue<'_>) -> bool {
    matches!(step.dtype, DType::F32 | DType::F64) && translate(step, None).is_some()
}

/// The ops that leave a step's result in the accumulator, which starts with the value `held`. `None` if its formula
/// needs other primitives, or a second accumulator.
fn translate(step: &FusedValue<'_>, held: Option<usize>) -> Option<Vec<(Opcode, usize)>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Term {
        Value(usize),
        Instruction(usize),
    }
    let Action::Apply(formula, operands) = step.action else { return None };
    let program = (formula.record)();
    let term = |position: usize| match program.instructions[position] {
        Instruction::Operand(operand) => Term::Value(operands[operand]),
        _ => Term::Instruction(position),
    };
    let in_memory = |term: Term| if let Term::Value(value) = term { Some(value) } else { None };
    let (mut ops, mut held) = (Vec::new(), held.map(Term::Value));
    for (position, instruction) in program.instructions.iter().enumerate() {
        let Instruction::Apply(primitive, arguments) = instruction else { continue };
        let [left, right] = [arguments.first()?, arguments.last()?].map(|&argument| term(argument));
        if held != Some(left) && held != Some(right) {
            ops.push((Opcode::Load, in_memory(left)?));
            held = Some(left);
        }
        let (is_left_held, other) = if held == Some(left) { (true, right) } else { (false, left) };
        ops.push(match primitive {
            Primitive::Neg => (Opcode::Negate, 0),
            Primitive::Add if left == right => (Opcode::Double, 0),
            Primitive::Mul if left == right => (Opcode::Square, 0),
            Primitive::Add => (Opcode::Add, in_memory(other)?),
            Primitive::Mul => (Opcode::Multiply, in_memory(other)?),
            Primitive::Sub => (if is_left_held { Opcode::Subtract } else { Opcode::SubtractFrom }, in_memory(other)?),
            _ => return None,
        });
        held = Some(Term::Instruction(position));
    }
    (held == Some(term(program.result))).then_some(ops)
}

struct ChainKernel<'a> {
    micro_ops: &'a [MicroOp],
    values: &'a [Tile],
    row: usize,
    length: usize,
    lookahead: Lookahead,
}

impl<T: Lane> vector::VectorKernel<T> for ChainKernel<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let Self { micro_ops, values, row, length, lookahead } = *self;
        // SAFETY: the caller's promise, and a micro-op names only values of its kernel.
        unsafe {
            let mut accumulator = [V::splat(T::of(0.0)); VECTORS];
            for offset in (0..length * size_of::<T>()).step_by(size_of_val(&accumulator)) {
                for &MicroOp { op, value, step_mask, prefetches } in micro_ops {
                    let tile = values.get_unchecked(value);
                    let line = tile.start.cast::<T>().wrapping_offset(row as isize * tile.strides[0]);
                    let start = line.wrapping_byte_add(offset & step_mask);
                    if prefetches {
                        for burst in 0..size_of_val(&accumulator).div_ceil(BURST) {
                            lookahead.prefetch(start.wrapping_byte_add(burst * BURST).cast());
                        }
                    }
                    // A repeated value has only one burst.
                    let at =
                        |bytes: usize| start.wrapping_byte_add(bytes % BURST + ((bytes - bytes % BURST) & step_mask));
                    macro_rules! each {
                        (|$vector:ident, $address:pat_param| $result:expr) => {
                            for position in 0..VECTORS {
                                let ($vector, $address) = (accumulator[position], at(position * size_of::<V>()));
                                accumulator[position] = $result;
                            }
                        };
                    }
                    match op {
                        Opcode::Load => each!(|_x, from| V::load(from)),
                        Opcode::Add => each!(|x, from| x.add(V::load(from))),
                        Opcode::Subtract => each!(|x, from| x.sub(V::load(from))),
                        Opcode::SubtractFrom => each!(|x, from| V::load(from).sub(x)),
                        Opcode::Multiply => each!(|x, from| x.mul(V::load(from))),
                        Opcode::Double => each!(|x, _| x.add(x)),
                        Opcode::Square => each!(|x, _| x.mul(x)),
                        Opcode::Negate => each!(|x, _| x.mul(V::splat(T::of(-1.0)))),
                        Opcode::Stream if start.addr().is_multiple_of(size_of::<V>()) => each!(|x, to| {
                            x.stream(to);
                            x
                        }),
                        Opcode::Store | Opcode::Stream => each!(|x, to| {
                            x.store(to);
                            x
                        }),
                    }
                }
            }
        }
    }
}
