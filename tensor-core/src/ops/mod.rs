//! The ops of [`DynTensor`](crate::DynTensor), one file to a family, each beside its gradient.
//!
//! An op checks its arguments, calls kernels, and records a rule. Rules are written with ops, so they serve every
//! device and can be differentiated again.

mod along;
mod compare;
mod convert;
mod create;
mod einsum;
pub(crate) mod elementwise;
mod gather;
mod generator;
mod join;
mod masks;
mod matmul;
pub(crate) mod nn;
mod norms;
pub(crate) mod operand;
mod print;
mod random;
mod rearrange;
mod reduce;
mod reshape;
mod sampling;
mod slice;
mod statistics;
mod write;

pub use generator::{Generator, manual_seed};
pub(crate) use operand::Arg;
pub use operand::DynOperand;
pub use slice::Index;

/// The parsers that the macros use, compiled here too so that both accept the same patterns.
pub(crate) mod pattern {
    tenshape_macros::pattern_parsers!();
}
