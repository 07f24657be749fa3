//! Runs neighbouring steps of plain arithmetic as one loop, with the running value in the processor's own registers.
//!
//! A step that adds or multiplies spends most of its time storing its results for the next. So any formula whose
//! program is a row of such primitives is cut into links, which a small interpreter applies to a few vectors at a time.
//! They round as the formula's own loop does.

use super::{ports::Hints, registers::Registers};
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

/// The vectors of the running value.
const VECTORS: usize = 8;
/// A chain takes runs whose length is a multiple of this, which is that many of the widest vectors.
pub(super) const BLOCK: usize = VECTORS * 16;

pub(super) struct Chain {
    /// From its first formula to its last.
    pub(super) steps: Range<usize>,
    pub(super) formulas: usize,
    dtype: DType,
    links: Vec<Link>,
    lookahead: Lookahead,
}

#[derive(Clone, Copy)]
struct Link {
    op: Op,
    /// The value in memory that it uses, if it uses one.
    value: usize,
    /// 0 if that value is repeated, and otherwise all ones.
    step_mask: usize,
    prefetches: bool,
}

/// What a link does to the running value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Op {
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

impl Op {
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
            ops.extend(more.into_iter().chain([(Op::Store, value)]));
            (held, formulas) = (Some(value), formulas + 1);
        }
        let end = held.filter(|_| formulas > 1)? + 1;

        let read_by_links = ops.iter().filter(|(op, _)| op.reads()).map(|&(_, value)| value);
        let read_later = steps[end..].iter().flat_map(FusedValue::operands).copied().chain(kernel.results());
        let mut is_read = vec![false; steps.len()];
        read_by_links.chain(read_later).for_each(|value| is_read[value] = true);
        let link = |(op, value)| Link { op, value, step_mask: usize::MAX, prefetches: false };
        let links = ops.into_iter().filter(|&(op, value)| op != Op::Store || is_read[value]).map(link).collect();
        Some(Self { steps: first..end, formulas, dtype, links, lookahead: Lookahead::best() })
    }

    pub(super) fn reads(&self, value: usize) -> bool {
        self.links.iter().any(|link| link.op.reads() && link.value == value)
    }

    /// Suits the links to where their values turn out to be.
    pub(super) fn bind(mut self, registers: &Registers, hints: &mut Hints) -> Self {
        for link in self.links.iter_mut().filter(|link| link.op.reads() || link.op == Op::Store) {
            link.prefetches = hints.take_prefetch(link.value);
            if registers.is_repeated(link.value) {
                link.step_mask = 0;
            } else if link.op == Op::Store && hints.streams(link.value) {
                link.op = Op::Stream;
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
        let run = Run { links: &self.links, values, row, length, lookahead: self.lookahead };
        // SAFETY: the caller's promise.
        with_lane!(self.dtype, float T => unsafe { T::run(&run) });
    }
}

pub(super) fn is_plain_arithmetic(step: &FusedValue<'_>) -> bool {
    matches!(step.dtype, DType::F32 | DType::F64) && translate(step, None).is_some()
}

/// The ops that leave a step's result as the running value, which starts as `held`. `None` if its formula needs
/// other primitives, or two running values.
fn translate(step: &FusedValue<'_>, held: Option<usize>) -> Option<Vec<(Op, usize)>> {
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
            ops.push((Op::Load, in_memory(left)?));
            held = Some(left);
        }
        let (is_left_held, other) = if held == Some(left) { (true, right) } else { (false, left) };
        ops.push(match primitive {
            Primitive::Neg => (Op::Negate, 0),
            Primitive::Add if left == right => (Op::Double, 0),
            Primitive::Mul if left == right => (Op::Square, 0),
            Primitive::Add => (Op::Add, in_memory(other)?),
            Primitive::Mul => (Op::Multiply, in_memory(other)?),
            Primitive::Sub => (if is_left_held { Op::Subtract } else { Op::SubtractFrom }, in_memory(other)?),
            _ => return None,
        });
        held = Some(Term::Instruction(position));
    }
    (held == Some(term(program.result))).then_some(ops)
}

struct Run<'a> {
    links: &'a [Link],
    values: &'a [Tile],
    row: usize,
    length: usize,
    lookahead: Lookahead,
}

impl<T: Lane> vector::VectorKernel<T> for Run<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops must unroll completely")]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let Self { links, values, row, length, lookahead } = *self;
        // SAFETY: the caller's promise, and a link names only values of its kernel.
        unsafe {
            let mut running = [V::splat(T::of(0.0)); VECTORS];
            for offset in (0..length * size_of::<T>()).step_by(size_of_val(&running)) {
                for &Link { op, value, step_mask, prefetches } in links {
                    let tile = values.get_unchecked(value);
                    let line = tile.start.cast::<T>().wrapping_offset(row as isize * tile.strides[0]);
                    let start = line.wrapping_byte_add(offset & step_mask);
                    if prefetches {
                        for burst in 0..size_of_val(&running).div_ceil(BURST) {
                            lookahead.prefetch(start.wrapping_byte_add(burst * BURST).cast());
                        }
                    }
                    // A repeated value has only one burst.
                    let at =
                        |bytes: usize| start.wrapping_byte_add(bytes % BURST + ((bytes - bytes % BURST) & step_mask));
                    macro_rules! each {
                        (|$vector:ident, $address:pat_param| $result:expr) => {
                            for position in 0..VECTORS {
                                let ($vector, $address) = (running[position], at(position * size_of::<V>()));
                                running[position] = $result;
                            }
                        };
                    }
                    match op {
                        Op::Load => each!(|_x, from| V::load(from)),
                        Op::Add => each!(|x, from| x.add(V::load(from))),
                        Op::Subtract => each!(|x, from| x.sub(V::load(from))),
                        Op::SubtractFrom => each!(|x, from| V::load(from).sub(x)),
                        Op::Multiply => each!(|x, from| x.mul(V::load(from))),
                        Op::Double => each!(|x, _| x.add(x)),
                        Op::Square => each!(|x, _| x.mul(x)),
                        Op::Negate => each!(|x, _| x.mul(V::splat(T::of(-1.0)))),
                        Op::Stream if start.addr().is_multiple_of(size_of::<V>()) => each!(|x, to| {
                            x.stream(to);
                            x
                        }),
                        Op::Store | Op::Stream => each!(|x, to| {
                            x.store(to);
                            x
                        }),
                    }
                }
            }
        }
    }
}
