//! An elementwise formula, compiled for every device.

use super::{Composed, cpu};
use crate::scalar::{BitsFormula, NumberFormula, Program, RealFormula};

/// An elementwise formula: compiled loops for the CPU, and its list of steps for CUDA and for second derivatives.
pub(crate) struct Formula {
    pub(super) cpu: cpu::Loops,
    pub(crate) record: fn() -> Program,
}

impl Formula {
    /// `is_hot` is whether the op table marks the formula `#[hot]`.
    pub(crate) const fn of_numbers<F: NumberFormula<N>, const N: usize>(is_hot: bool) -> Self {
        Self { cpu: cpu::Loops::of_numbers::<F, N>(is_hot), record: Program::record::<F, N> }
    }

    pub(crate) const fn of_reals<F: RealFormula<N>, const N: usize>(is_hot: bool) -> Self {
        Self { cpu: cpu::Loops::of_reals::<F, N>(is_hot), record: Program::record::<F, N> }
    }

    pub(crate) const fn of_bits<F: BitsFormula<N>, const N: usize>(is_hot: bool) -> Self {
        Self { cpu: cpu::Loops::of_bits::<F, N>(is_hot), record: Program::record_bits::<F, N> }
    }

    /// A formula that compiles no loop of its own.
    pub(crate) const fn composed<F: RealFormula<N> + Composed, const N: usize>(takes_integers: bool) -> Self {
        Self { cpu: cpu::Loops::composed::<F>(takes_integers), record: Program::record::<F, N> }
    }

    /// Adds faster loops for halves and, if the formula is hot, for an operand that is a number or a column.
    pub(crate) const fn with_extra_loops<F: RealFormula<N>, const N: usize>(self, yields_bool: bool) -> Self {
        Self { cpu: self.cpu.with_extra_loops::<F, N>(yields_bool), ..self }
    }

    /// Adds a form of the formula `Exact` that vectorises, and that gives NaN for operands which it cannot handle.
    pub(crate) const fn with_shortcut<Quick: RealFormula<N>, Exact: RealFormula<N>, const N: usize>(self) -> Self {
        Self { cpu: self.cpu.with_shortcut::<Quick, Exact, N>(), ..self }
    }
}
