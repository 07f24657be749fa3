//! The ops of [`DynTensor`](crate::DynTensor), with one file for each op or small family.
//!
//! An op that has a gradient or a kernel of its own is a value that implements [`Op`](crate::autograd::Op). One that is
//! only a composition of others is a plain method.

mod accumulate;
mod cat;
mod cdist;
mod compare;
mod convert;
mod create;
mod einsum;
pub(crate) mod elementwise;
mod extremes;
mod gather;
mod generator;
mod masks;
mod matmul;
pub(crate) mod nn;
mod norms;
pub(crate) mod operand;
mod pad;
mod permute;
mod print;
mod random;
mod rearrange;
mod reduce;
mod region;
mod reshape;
mod sampling;
mod scan;
mod scatter;
mod slice;
mod softmax;
mod sort;
mod split;
mod statistics;
mod tile;
mod write;

pub(crate) use crate::autograd::Arg;
pub use generator::{Generator, manual_seed};
pub use operand::DynOperand;
pub use pad::PadMode;
pub use region::Index;

/// The parsers that the macros use, compiled here too so that both accept the same patterns.
pub(crate) mod pattern {
    tenshape_macros::pattern_parsers!();
}
