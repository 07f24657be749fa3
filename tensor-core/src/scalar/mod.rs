//! What happens to one element: the maths that formulas are written in, the op table, and random bits.

mod approximations;
pub(crate) mod complex;
mod lanes;
mod maths;
pub(crate) mod philox;
mod program;
mod rescaling;
pub(crate) mod special_functions;
pub(crate) mod table;
mod update;

pub(crate) use approximations::single::exp_of_negative;
pub(crate) use lanes::{FloatLane, Lane, with_lane};
pub(crate) use maths::{Bits, BitsFormula, Number, NumberFormula, Real, RealFormula};
pub(crate) use program::{Instruction, Primitive, Program, Symbol};
pub(crate) use rescaling::Rescaling;
pub(crate) use update::{COEFFICIENTS, MAX_STATE, UpdateFormula};
