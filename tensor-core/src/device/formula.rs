//! An elementwise formula, compiled for every device.

use super::cpu;
use crate::scalar::{NumberFormula, Program, RealFormula};

/// An elementwise formula, in the forms that its users need.
pub(crate) struct Formula {
    pub(super) cpu: cpu::Loops,
    pub(crate) record: fn() -> Program,
}

impl Formula {
    pub(crate) const fn of_numbers<F: NumberFormula<N>, const N: usize>() -> Self {
        Self { cpu: cpu::Loops::of_numbers::<F, N>(), record: Program::record::<F, N> }
    }

    pub(crate) const fn of_reals<F: RealFormula<N>, const N: usize>() -> Self {
        Self { cpu: cpu::Loops::of_reals::<F, N>(), record: Program::record::<F, N> }
    }

    /// Adds quicker forms for halves, and for an operand that is a number or a column, at a price in compile time.
    pub(crate) const fn with_extra_loops<F: RealFormula<N>, const N: usize>(self) -> Self {
        Self { cpu: self.cpu.with_extra_loops::<F, N>(), ..self }
    }

    /// Adds a form of the formula `Exact` that vectorises, and that gives NaN for operands which it cannot serve.
    pub(crate) const fn with_shortcut<Quick: RealFormula<N>, Exact: RealFormula<N>, const N: usize>(self) -> Self {
        Self { cpu: self.cpu.with_shortcut::<Quick, Exact, N>(), ..self }
    }
}
