//! Reads at the positions that a tensor of indices gives, and the checks of such indices.

use super::{indexed_view::IndexedView, scatter::Scatter};
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Device, Offer, ScatterMode},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{Layout, Sizes, broadcast_into, checked_sizes, scalar_axis},
};
use std::sync::Arc;
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Picks along `dim`: for dim 0, `out[i][j] = self[index[i][j]][j]`. The result has the shape of `index`.
    pub fn gather(&self, dim: isize, index: &Self) -> Result<Self> {
        in_op("gather", &[self, index], || {
            let axis = scalar_axis(dim, self.ndim())?;
            self.check_index_shape(index, Some(axis), "tensor")?;
            Ok(self.take_along(dim, &self.checked_index(axis, index)?)?.with_grad_fn("GatherBackward0"))
        })
    }

    /// The slices of `dim` at the positions in `index`, which has one dim.
    pub fn index_select(&self, dim: isize, index: &Self) -> Result<Self> {
        in_op("index_select", &[self, index], || {
            let axis = scalar_axis(dim, self.ndim())?;
            let picked = self.at_least_1d()?.gather_unchecked(axis, &self.checked_list(axis, index)?)?;
            Ok(if self.ndim() == 0 { picked.squeeze(0)? } else { picked }.with_grad_fn("IndexSelectBackward0"))
        })
    }

    /// As [`gather`](Self::gather), but the tensor and `indices` broadcast in the other dims, and a negative index counts
    /// from the end. Without a `dim`, both are flattened.
    pub fn take_along_dim(&self, indices: &Self, dim: Option<isize>) -> Result<Self> {
        in_op("take_along_dim", &[self, indices], || {
            let Some(dim) = dim else { return self.flatten(0, -1)?.take_along_dim(&indices.flatten(0, -1)?, Some(0)) };
            ensure!(indices.ndim() == self.ndim(), Shape, "the indices must have as many dims as the tensor");
            let axis = scalar_axis(dim, self.ndim())?;
            if self.ndim() == 0 {
                return self.take_along(dim, &self.wrapped_index(axis, indices)?);
            }
            let with_axis = |mut sizes: Sizes, size| {
                sizes[axis] = size;
                checked_sizes(&sizes)
            };
            let mut sizes = with_axis(self.sizes(), 1)?;
            broadcast_into(&mut sizes, indices.size())?;
            let index = self.wrapped_index(axis, indices)?.expand_to(sizes)?;
            self.expand_to(with_axis(sizes, self.size()[axis])?)?.gather_unchecked(axis, &index)
        })
    }

    /// Checks that `index` has this rank and is no larger, except along `axis`. An empty index always passes.
    pub(super) fn check_index_shape(&self, index: &Self, axis: Option<usize>, role: &str) -> Result<()> {
        if index.numel() == 0 {
            return Ok(());
        }
        ensure!(index.ndim().max(1) == self.ndim().max(1), Shape, "the index must have as many dims as the {role}");
        for (dim, &wanted) in index.size().iter().enumerate().filter(|&(dim, _)| Some(dim) != axis) {
            let size = self.size().get(dim).copied().unwrap_or(1);
            ensure!(wanted <= size, Shape, "along dim {dim}, the index has size {wanted} but the {role} only {size}");
        }
        let has_first = index.ndim() > 0 || axis.is_some() || self.numel() > 0;
        ensure!(has_first, Shape, "the index has an element but the {role} has none");
        Ok(())
    }

    /// `index` as `i64`, if all of it lies inside `axis`.
    pub(super) fn checked_index(&self, axis: usize, index: &Self) -> Result<Self> {
        let (index, size) = (self.index_as_i64(index)?, self.size().get(axis).copied().unwrap_or(1));
        if let Some(position) = index.find_out_of_range(size)? {
            bail!(Index, "index {position} is out of range for dim {axis}, of size {size}");
        }
        Ok(index)
    }

    /// As [`checked_index`](Self::checked_index), where a negative index counts from the end.
    pub(super) fn wrapped_index(&self, axis: usize, index: &Self) -> Result<Self> {
        let (index, size) = (self.index_as_i64(index)?, self.size().get(axis).copied().unwrap_or(1));
        if index.is_in_range_without_sync(size)? {
            return Ok(index);
        }
        let (shifted, length) = (index.add(size)?, size as i64);
        let is_known = index.array.bounds().is_some_and(|bounds| -length <= bounds.min && bounds.max < length);
        if !is_known && let Some(position) = shifted.find_out_of_range(2 * size)? {
            bail!(Index, "index {} is out of range for dim {axis}, of size {size}", position.wrapping_sub(length));
        }
        index.lt(0)?.where_cond(shifted, &index)
    }

    /// Checks the device and dtype of an index into this tensor. A broadcast index stays broadcast.
    pub(super) fn index_as_i64(&self, index: &Self) -> Result<Self> {
        self.check_same_device(index)?;
        index.check_is_no_mask()?;
        match index.dtype() {
            DType::I64 => Ok(index.snapshot()),
            DType::I32 => {
                Self::untracked(index.array.view(Layout::unexpanded).cast(DType::I64)?).expand_to(index.sizes())
            }
            other => bail!(DType, "an index must be i64 or i32, not {other}"),
        }
    }

    /// One of these `i64`s that is not in `0..size`, if there is one.
    pub(super) fn find_out_of_range(&self, size: usize) -> Result<Option<i64>> {
        if self.numel() == 0 || self.array.is_known_below(size) {
            return Ok(None);
        }
        let all = self.all_examples()?;
        if all.numel() == 0 { Ok(None) } else { self.device().backend().find_out_of_range(&all.array, size) }
    }

    /// Whether these are `i64`s in `0..size`, as far as that can be told without waiting for a GPU.
    pub(super) fn is_in_range_without_sync(&self, size: usize) -> Result<bool> {
        let is_at_hand = self.device() == Device::Cpu || self.array.is_known_below(size);
        Ok(self.dtype() == DType::I64 && is_at_hand && self.find_out_of_range(size)?.is_none())
    }

    /// Repeats a list of positions along `axis` over the other dims.
    pub(super) fn broadcast_index(&self, axis: usize, index: &Self) -> Result<Self> {
        let mut sizes = self.at_least_1d()?.sizes();
        sizes[axis] = index.numel();
        index.view_along_axis(axis, sizes.len())?.expand_to(checked_sizes(&sizes)?)
    }

    /// As [`broadcast_index`](Self::broadcast_index), for a list that has yet to be checked.
    pub(super) fn checked_list(&self, axis: usize, index: &Self) -> Result<Self> {
        ensure!(index.ndim() <= 1, Shape, "the index must have one dim, not {}", index.ndim());
        ensure!(self.ndim() > 0 || index.numel() == 1, Shape, "a tensor of rank 0 takes exactly one index");
        self.broadcast_index(axis, &self.checked_index(axis, index)?)
    }

    /// As [`gather`](Self::gather), for an `index` of `i64`s that are known to be in range.
    pub(super) fn take_along(&self, dim: isize, index: &Self) -> Result<Self> {
        let axis = scalar_axis(dim, self.ndim())?;
        self.at_least_1d()?.gather_unchecked(axis, &index.at_least_1d()?)?.reshape_to(index.sizes())
    }

    /// As [`index_select`](Self::index_select), for a vector of `i64`s that are known to be in range.
    pub(super) fn select_unchecked(&self, axis: usize, index: &Self) -> Result<Self> {
        let mut sizes = self.sizes();
        sizes[axis] = index.numel();
        self.gather_unchecked(axis, &index.view_along_axis(axis, sizes.len())?.expand_to(checked_sizes(&sizes)?)?)
    }

    /// As [`take_along`](Self::take_along), for tensors of at least one dim.
    pub(super) fn gather_unchecked(&self, axis: usize, index: &Self) -> Result<Self> {
        Gather { axis, view: None }.apply([self, index])
    }
}

/// Reads input 0, or a view of it, at the positions in input 1.
pub(super) struct Gather {
    pub(super) axis: usize,
    pub(super) view: Option<Arc<IndexedView>>,
}

#[on_demand(unoptimized)]
impl Op for Gather {
    fn grad_fn_name(&self) -> &'static str {
        "GatherBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x, index] = expect_tensors(inputs);
        if index.numel() == 0 {
            return Array::full(0, index.sizes(), x.dtype(), x.device());
        }
        let [x, index] = IndexedView::locate(self.view.as_deref(), &x.array, &index.array)?;
        let gather = |x: &Array| x.device().backend().gather(x, self.axis, &index);
        if x.dtype().is_complex() { x.move_parts(&gather) } else { gather(&x) }
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        if !batch.fits(inputs) {
            return Ok(None);
        }
        let view = self.view.as_ref().map(|view| view.after(batch.rank()));
        batch.leading(&mut Self { axis: self.axis + batch.rank(), view }, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let merged = sink.merge_examples(0, [(&saved[0], self.axis), (&g, self.axis)])?;
        let [index, g] = merged.as_ref().map_or([&saved[0], &g], <[_; 2]>::each_ref);
        // Adding to the gradient so far spares a tied embedding a second table.
        let total = sink.grad_buffer(0)?;
        *total = Scatter::new(ScatterMode::Add, self.axis).through(self.view.clone()).onto(total, index, g)?;
        Ok(())
    }
}
