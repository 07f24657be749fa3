//! The steps of a kernel that compute, made ready to run on strips.

use super::{PerArray, PerValue, registers::Registers};
use crate::backend::{
    Action, MOST_OPERANDS, Step,
    cpu::{
        Shared,
        loops::Loop,
        pace::{Pace, RESULT},
        transfer::{RunCopy, Tile, run_copy},
    },
};

pub(super) struct Call {
    body: Body,
    operands: [usize; MOST_OPERANDS],
    result: usize,
    itemsize: usize,
    pace: Pace,
}

#[derive(Clone, Copy)]
enum Body {
    Apply(Loop),
    Convert(RunCopy),
}

impl Call {
    /// The calls for `steps`. The first to reach each of the `distant` values prefetches it.
    pub(super) fn list(
        steps: &[Step<'_>],
        values: &[Tile],
        registers: &Registers,
        mut distant: PerArray<usize>,
    ) -> PerValue<Self> {
        let mut calls = PerValue::new();
        for (result, step) in steps.iter().enumerate() {
            let body = match step.action {
                Action::Read(_) => continue,
                Action::Apply(formula, _) => Body::Apply(formula.cpu.computing_in(step.dtype)),
                Action::Convert(value) => Body::Convert(run_copy(steps[value].dtype, step.dtype, false)),
            };
            let mut call = Self { body, operands: [0; _], result, itemsize: step.dtype.itemsize(), pace: Pace::PLAIN };
            for (operand, value) in step.operands().iter().copied().enumerate().chain([(RESULT, result)]) {
                if let Some(position) = distant.iter().position(|&other| other == value) {
                    distant.remove(position);
                    call.pace.look_ahead(operand);
                }
            }
            for (operand, &value) in step.operands().iter().enumerate() {
                call.operands[operand] = value;
                call.pace.row_steps[operand] = values[value].strides[0] * values[value].dtype.itemsize() as isize;
                if registers.is_repeated(value) {
                    call.pace.repeat(operand);
                }
            }
            calls.push(call);
        }
        calls
    }

    /// Runs over `rows` from `first` on, in which the result has no gaps. A conversion takes one row.
    ///
    /// # Safety
    /// `values` are the kernel's, each has these rows, and the result overlaps no operand.
    #[inline(always)]
    pub(super) unsafe fn run(&self, values: &[Tile], first: usize, rows: usize, columns: usize) {
        // SAFETY: the caller's promise, and a call names only values of its kernel.
        unsafe {
            let ([a, b, c, d], start) = (self.operands, |value: usize| values.get_unchecked(value).row(first).start);
            match self.body {
                Body::Apply(body) => {
                    let out = Shared(start(self.result)).write(0, rows * columns * self.itemsize);
                    body(out, &[start(a), start(b), start(c), start(d)], columns, &self.pace);
                }
                Body::Convert(convert) => convert(start(a), start(self.result), columns),
            }
        }
    }

    /// As [`run`](Self::run), for a whole strip in which any value may have gaps between its rows.
    #[inline(never)]
    pub(super) unsafe fn run_rows(&self, values: &[Tile], rows: usize, columns: usize) {
        let is_one_call = matches!(self.body, Body::Apply(_)) && values[self.result].is_packed([rows, columns]);
        let at_once = if is_one_call { rows } else { 1 };
        // SAFETY: the caller's promise.
        (0..rows).step_by(at_once).for_each(|first| unsafe { self.run(values, first, at_once, columns) });
    }
}
