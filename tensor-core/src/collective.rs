//! A collective, as both MPI and NCCL take it.

use crate::dtype::DType;

/// How a collective combines the elements of the ranks.
///
/// Integers wrap around. For `bool`, `Sum` and `Max` are "any", and `Product` and `Min` are "all". A NaN on any rank
/// gives NaN.
///
/// ```
/// use tenshape::{distributed::{ReduceOp, World}, prelude::*};
///
/// let world = World::init()?;
/// let last = world.all_reduce(&tensor![world.rank() as i64], ReduceOp::Max)?;
/// assert_eq!(last.item(), world.size() as i64 - 1);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReduceOp {
    /// The sum.
    Sum,
    /// The mean, of floats only.
    Avg,
    /// The product.
    Product,
    /// The smallest.
    Min,
    /// The largest.
    Max,
}

#[derive(Clone, Copy)]
pub(crate) enum Collective {
    AllReduce(ReduceOp),
    Broadcast { root: usize },
    AllGather,
    ReduceScatter(ReduceOp),
}

/// A collective on raw memory.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub(crate) collective: Collective,
    /// An all-reduce and a broadcast work in place, so for them it is `receive`.
    pub(crate) send: *const u8,
    /// The root of a broadcast only reads it.
    pub(crate) receive: *mut u8,
    /// The elements in the smaller of the two buffers. The larger has as many for each rank.
    pub(crate) count: usize,
    pub(crate) dtype: DType,
}
