//! A kernel's steps as calls of compiled loops, with all that can be chosen before the first strip.

use super::{
    bindings::CacheHints,
    buffers::Buffers,
    chain::{Chain, is_plain_arithmetic},
};
use crate::device::{
    Action, FusedKernel, Input, MAX_FORMULA_OPERANDS,
    cpu::{
        kernels::{
            Shared,
            elementwise::{
                access::{AccessPattern, RESULT},
                loops::Loop,
            },
            transfer::{RunCopy, Tile, run_copy},
        },
        runtime::cache,
    },
};
use smallvec::SmallVec;

pub(super) type Calls = SmallVec<[Call; 4]>;

pub(super) enum Call {
    Apply {
        body: Loop,
        operands: [usize; MAX_FORMULA_OPERANDS],
        result: usize,
        itemsize: usize,
        pattern: AccessPattern,
        /// Whether `pattern` asks for prefetching that `body` does not do itself.
        needs_prefetching: bool,
    },
    Convert {
        body: RunCopy,
        operand: usize,
        result: usize,
    },
    Chain(Chain),
}

impl Call {
    /// The calls for a kernel, with each of `chains` in place of the steps that it covers.
    pub(super) fn list(
        kernel: &FusedKernel<'_>,
        chains: Vec<Chain>,
        values: &[Tile],
        buffers: &Buffers,
        mut hints: CacheHints,
    ) -> Calls {
        let (mut calls, mut chains) = (Calls::new(), chains.into_iter().peekable());
        for (result, step) in kernel.steps.iter().enumerate() {
            if chains.peek().is_some_and(|chain| chain.steps.contains(&result)) {
                let finished = chains.next_if(|chain| chain.steps.end == result + 1);
                calls.extend(finished.map(|chain| Self::Chain(chain.bind(buffers, &mut hints))));
                continue;
            }
            match step.action {
                Action::Read(_) => {}
                Action::Apply(formula, given) => {
                    // A column that is read in place needs the broadcasting loop. A repeated value may use it too.
                    let column = given.iter().position(|&value| values[value].strides[1] == 0);
                    let broadcast = column.or_else(|| given.iter().position(|&value| buffers.is_repeated(value)));
                    let broadcasting = broadcast.and_then(|operand| formula.cpu.broadcasting(step.dtype, operand));
                    let (mut operands, mut pattern) = ([0; _], AccessPattern::PLAIN);
                    for (operand, value) in given.into_iter().enumerate() {
                        operands[operand] = value;
                        pattern.numbers[operand] = matches!(kernel.steps[value].action, Action::Read(Input::Scalar(_)));
                        pattern.row_steps[operand] = values[value].strides[0] * step.dtype.itemsize() as isize;
                        if buffers.is_repeated(value) && !(broadcasting.is_some() && broadcast == Some(operand)) {
                            pattern.repeat(operand);
                        }
                    }
                    for (operand, value) in given.into_iter().enumerate().chain([(RESULT, result)]) {
                        if hints.take_prefetch(value) {
                            pattern.look_ahead(operand);
                        }
                    }
                    let widest =
                        cache::widest_for_arithmetic(kernel.order.numel().saturating_mul(step.dtype.itemsize()));
                    let body = broadcasting.unwrap_or_else(|| match widest.filter(|_| is_plain_arithmetic(step)) {
                        Some(widest) => formula.cpu.no_wider_than(widest, step.dtype),
                        None => formula.cpu.computing_in(step.dtype),
                    });
                    let needs_prefetching = pattern.prefetches() && !formula.cpu.can_prefetch(step.dtype);
                    let itemsize = step.dtype.itemsize();
                    calls.push(Self::Apply { body, operands, result, itemsize, pattern, needs_prefetching });
                }
                Action::Convert(operand) => {
                    calls.push(Self::Convert {
                        body: run_copy(values[operand].dtype, step.dtype, false),
                        operand,
                        result,
                    });
                }
            }
        }
        calls
    }

    /// Runs over `rows` rows, starting at `first`. Only `Apply` takes more than one, and its result must be packed.
    ///
    /// # Safety
    /// `values` are the kernel's, each has these rows, and a result overlaps no operand.
    #[inline(always)]
    pub(super) unsafe fn run(&self, values: &[Tile], first: usize, rows: usize, columns: usize) {
        // SAFETY: the caller's promise, and a call names only values of its kernel.
        unsafe {
            let start = |value: usize| values.get_unchecked(value).row(first).start;
            match *self {
                Self::Apply { body, operands: [a, b, c, d], result, itemsize, ref pattern, needs_prefetching } => {
                    let out = Shared(start(result)).write(0, rows * columns * itemsize);
                    let operands = &[start(a), start(b), start(c), start(d)];
                    if needs_prefetching {
                        pattern.run_prefetching(body, out, operands, columns, itemsize);
                    } else {
                        body(out, operands, columns, pattern);
                    }
                }
                Self::Convert { body, operand, result } => body(start(operand), start(result), columns),
                Self::Chain(ref chain) => chain.run(values, first, columns),
            }
        }
    }

    /// As [`run`](Self::run), for a whole strip in which any value may have gaps between its rows.
    #[inline(never)]
    pub(super) unsafe fn run_rows(&self, values: &[Tile], rows: usize, columns: usize) {
        let is_one_call = matches!(*self, Self::Apply { result, .. } if values[result].is_contiguous([rows, columns]));
        let at_once = if is_one_call { rows } else { 1 };
        // SAFETY: the caller's promise.
        (0..rows).step_by(at_once).for_each(|first| unsafe { self.run(values, first, at_once, columns) });
    }
}
