//! The ops of [`DynTensor`](crate::DynTensor), with one file for each op or small family.
//!
//! An op that has a gradient or a kernel of its own is a value that implements [`Op`](crate::autograd::Op). One that is
//! only a composition of others is a plain method.

mod accumulate;
mod cat;
mod cdist;
mod compare;
mod complex;
mod convert;
mod covariance;
mod create;
mod diagonal;
mod einsum;
pub(crate) mod elementwise;
mod extremes;
#[cfg(feature = "fft")]
pub(crate) mod fft;
mod gather;
mod generator;
mod getitem;
mod histogram;
mod indexed_view;
#[cfg(feature = "linalg")]
mod linalg;
mod masks;
mod matmul;
mod meshgrid;
mod minkowski;
mod neighbours;
pub(crate) mod nn;
mod non_finite;
mod norms;
pub(crate) mod operand;
mod order_statistics;
mod pad;
mod permute;
mod print;
mod products;
mod random;
mod rearrange;
mod reduce;
mod region;
mod repeat_interleave;
mod reshape;
mod running_extremes;
mod sampling;
mod scan;
mod scatter;
mod search;
mod selection;
mod slice;
mod softmax;
mod sort;
mod sparse;
mod split;
mod statistics;
mod tile;
mod unique;
mod write;

pub(crate) use crate::autograd::Arg;
pub use generator::{Generator, manual_seed};
pub(crate) use getitem::Put;
#[cfg(feature = "linalg")]
pub use linalg::MatrixNorm;
pub use operand::DynOperand;
pub use order_statistics::QuantileMethod;
pub use pad::PadMode;
pub use region::Index;
pub use scatter::ScatterReduction;
pub(crate) use selection::Selection;
pub use selection::Subscript;

/// The parsers that the macros use, compiled here too so that both accept the same patterns.
pub(crate) mod pattern {
    tenshape_macros::pattern_parsers!();
}
