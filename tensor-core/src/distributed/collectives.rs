//! The collectives that users call.

use super::{
    World,
    agreement::Proposal,
    transfer::{Transfer, describe_tensor, reduced_as},
};
use crate::{
    Dim, DynTensor, Element, Shape, Tensor,
    collective::{Collective, ReduceOp},
    device::{Array, Input},
    dyn_tensor::in_op,
    error::{Result, ensure},
    layout::{Layout, checked_sizes},
    shape::{CutAxis, NewAxis},
};

impl World {
    /// Returns once every rank has called it. It does not wait for a GPU.
    ///
    /// ```
    /// # let world = tenshape::distributed::World::init()?;
    /// if world.rank() == 0 {
    ///     // Download the data set.
    /// }
    /// world.barrier()?;
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn barrier(&self) -> Result<()> {
        in_op("barrier", &[], || self.agree(Proposal::new("barrier")).map(drop))
    }

    /// Combines the ranks' tensors, element by element. Every rank gets the same bits.
    ///
    /// On the CPU, halves travel and are added as `f32`. NCCL adds them as they are.
    ///
    /// ```
    /// # use tenshape::{distributed::{ReduceOp, World}, prelude::*};
    /// # let world = World::init()?;
    /// let loss = tensor![0.5];
    /// assert_eq!(world.all_reduce(&loss, ReduceOp::Avg)?, loss);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn all_reduce<S: Shape, T: Element>(&self, x: &Tensor<S, T>, op: ReduceOp) -> Result<Tensor<S, T>> {
        self.all_reduce_dyn(x.as_dyn(), op).map(Tensor::trusted)
    }

    /// The tensor of the rank `root`. The others pass one of the same shape, whose values do not matter.
    ///
    /// ```
    /// # use tenshape::{distributed::World, prelude::*};
    /// # let world = World::init()?;
    /// assert_eq!(world.broadcast(&tensor![world.rank() as i64], 0)?, tensor![0]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn broadcast<S: Shape, T: Element>(&self, x: &Tensor<S, T>, root: usize) -> Result<Tensor<S, T>> {
        self.broadcast_dyn(x.as_dyn(), root).map(Tensor::trusted)
    }

    /// Stacks the ranks' tensors along a new first axis. `ranks` gives that axis its type, and must be the world's size.
    ///
    /// ```
    /// # use tenshape::{distributed::World, prelude::*};
    /// # let world = World::init()?;
    /// dims!(Ranks);
    /// let all: Tensor<shape![Ranks, 3]> = world.all_gather(&ones![3], Ranks(world.size()))?;
    /// assert_eq!(all.size(), [world.size(), 3]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn all_gather<S: NewAxis<0>, R: Dim, T: Element>(
        &self,
        x: &Tensor<S, T>,
        ranks: R,
    ) -> Result<Tensor<S::Inserted<R>, T>> {
        Tensor::checked("all_gather", self.gather(x.as_dyn(), ranks.size())?)
    }

    /// Combines the ranks' tensors as [`all_reduce`](Self::all_reduce) does, and gives rank `r` only slice `r` of the
    /// first axis, whose size must be the world's.
    ///
    /// ```
    /// # use tenshape::{distributed::{ReduceOp, World}, prelude::*};
    /// # let world = World::init()?;
    /// let part: Tensor<shape![3]> = world.reduce_scatter(&ones![world.size(), 3], ReduceOp::Sum)?;
    /// assert_eq!(part, full!([3], world.size() as f32));
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn reduce_scatter<S: CutAxis<0>, T: Element>(
        &self,
        x: &Tensor<S, T>,
        op: ReduceOp,
    ) -> Result<Tensor<S::Slice, T>> {
        self.reduce_scatter_dyn(x.as_dyn(), op).map(Tensor::trusted)
    }

    /// [`all_reduce`](Self::all_reduce) of a [`DynTensor`].
    pub fn all_reduce_dyn(&self, x: &DynTensor, op: ReduceOp) -> Result<DynTensor> {
        in_op("all_reduce", &[x], || keeping_nan(x, op, &|x, op| self.reduce_to_all(x, op)))
    }

    /// [`broadcast`](Self::broadcast) of a [`DynTensor`].
    pub fn broadcast_dyn(&self, x: &DynTensor, root: usize) -> Result<DynTensor> {
        let prepare = || {
            ensure!(root < self.size(), Value, "the root is {root}, but the last rank is {}", self.size() - 1);
            // SAFETY: the broadcast fills a new buffer, and only reads that of the root.
            unsafe {
                let buffer =
                    if self.rank() == root { x.array.snapshot()?.contiguous()? } else { uninit(x.size(), &x.array)? };
                Ok(Transfer::new(Collective::Broadcast { root }, None, buffer))
            }
        };
        let description = format!("broadcast of {} from rank {root}", describe_tensor(x));
        in_op("broadcast", &[x], || self.run(description, prepare()).map(DynTensor::untracked))
    }

    /// [`all_gather`](Self::all_gather) of a [`DynTensor`].
    pub fn all_gather_dyn(&self, x: &DynTensor) -> Result<DynTensor> {
        self.gather(x, self.size())
    }

    /// [`reduce_scatter`](Self::reduce_scatter) of a [`DynTensor`].
    pub fn reduce_scatter_dyn(&self, x: &DynTensor, op: ReduceOp) -> Result<DynTensor> {
        in_op("reduce_scatter", &[x], || keeping_nan(x, op, &|x, op| self.reduce_to_each(x, op)))
    }

    fn gather(&self, x: &DynTensor, ranks: usize) -> Result<DynTensor> {
        let prepare = || {
            ensure!(ranks == self.size(), Shape, "the new axis is {ranks} long, but there are {} ranks", self.size());
            let (sizes, part) = (checked_sizes(&[&[ranks], x.size()].concat())?, x.array.snapshot()?.contiguous()?);
            // SAFETY: the buffer is new and is filled, or else nothing travels.
            unsafe {
                let all = if self.communicates(x.device()) { uninit(&sizes, &part)? } else { part.reshape(sizes)? };
                Ok(Transfer::new(Collective::AllGather, Some(part), all))
            }
        };
        let description = format!("all_gather of {}", describe_tensor(x));
        in_op("all_gather", &[x], || self.run(description, prepare()).map(DynTensor::untracked))
    }

    fn reduce_to_all(&self, x: &DynTensor, op: ReduceOp) -> Result<DynTensor> {
        let prepare = || {
            check_op(x, op)?;
            let (layout, dtype) = (Layout::contiguous(x.sizes()), reduced_as(x.dtype(), x.device()));
            let copy = Array::filled(Input::Array(&x.array), layout, dtype, x.device())?;
            // SAFETY: the copy is new.
            Ok(unsafe { Transfer::new(Collective::AllReduce(op), None, copy) })
        };
        let reduced = self.run(format!("all_reduce of {} by {op:?}", describe_tensor(x)), prepare())?;
        self.finish_reduction(reduced, op, x.dtype()).map(DynTensor::untracked)
    }

    fn reduce_to_each(&self, x: &DynTensor, op: ReduceOp) -> Result<DynTensor> {
        let prepare = || {
            let ranks = self.size();
            check_op(x, op)?;
            ensure!(
                x.size().first() == Some(&ranks),
                Shape,
                "the first axis must have a slice for each of {ranks} ranks"
            );
            let all = x.array.snapshot()?.contiguous_as(reduced_as(x.dtype(), x.device()))?;
            let sizes = checked_sizes(&x.size()[1..])?;
            // SAFETY: the buffer is new and is filled, or else nothing travels.
            unsafe {
                let part = if self.communicates(x.device()) { uninit(&sizes, &all)? } else { all.reshape(sizes)? };
                Ok(Transfer::new(Collective::ReduceScatter(op), Some(all), part))
            }
        };
        let reduced = self.run(format!("reduce_scatter of {} by {op:?}", describe_tensor(x)), prepare())?;
        self.finish_reduction(reduced, op, x.dtype()).map(DynTensor::untracked)
    }
}

fn check_op(x: &DynTensor, op: ReduceOp) -> Result<()> {
    ensure!(op != ReduceOp::Avg || x.dtype().is_differentiable(), DType, "only floats can be averaged");
    let is_linear = matches!(op, ReduceOp::Sum | ReduceOp::Avg);
    ensure!(is_linear || !x.dtype().is_complex(), DType, "complex numbers can only be summed or averaged");
    Ok(())
}

/// Whether the libraries' minimum or maximum keeps a NaN depends on the order of the ranks, so NaNs are reduced apart.
fn keeping_nan(
    x: &DynTensor,
    op: ReduceOp,
    reduce: &dyn Fn(&DynTensor, ReduceOp) -> Result<DynTensor>,
) -> Result<DynTensor> {
    let reduced = reduce(x, op)?;
    if !(x.dtype().is_floating_point() && matches!(op, ReduceOp::Min | ReduceOp::Max)) {
        return Ok(reduced);
    }
    reduced.masked_fill(&reduce(&x.isnan()?, ReduceOp::Max)?, f64::NAN)
}

/// A contiguous array with the dtype and device of `like`.
///
/// # Safety
/// As for [`Array::uninit`].
unsafe fn uninit(sizes: &[usize], like: &Array) -> Result<Array> {
    // SAFETY: the caller's promise.
    unsafe { Array::uninit(Layout::contiguous(checked_sizes(sizes)?), like.dtype(), like.device()) }
}
