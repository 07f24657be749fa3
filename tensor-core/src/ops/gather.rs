//! Reads at the positions that a tensor of indices gives, and the checks of such indices.

use super::scatter::Scatter;
use crate::{
    autograd::{Arg, Op, Saver, Sink, expect_tensors},
    device::{Array, Device},
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{checked_sizes, scalar_axis},
};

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
            let picked = self.at_least_1d()?.gather_unchecked(axis, &self.broadcast_index(axis, index)?)?;
            Ok(if self.ndim() == 0 { picked.squeeze(0)? } else { picked }.with_grad_fn("IndexSelectBackward0"))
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
        self.check_same_device(index)?;
        index.check_is_no_mask()?;
        ensure!(
            matches!(index.dtype(), DType::I64 | DType::I32),
            DType,
            "an index must be i64 or i32, not {}",
            index.dtype()
        );
        let (index, size) = (index.to_dtype(DType::I64)?, self.size().get(axis).copied().unwrap_or(1));
        if let Some(position) = index.find_out_of_range(size)? {
            bail!(Index, "index {position} is out of range for dim {axis}, of size {size}");
        }
        Ok(index)
    }

    /// One of these `i64`s that is not in `0..size`, if there is one.
    pub(super) fn find_out_of_range(&self, size: usize) -> Result<Option<i64>> {
        if self.numel() == 0 || self.array.is_known_below(size) {
            return Ok(None);
        }
        self.device().backend().find_out_of_range(&self.array, size)
    }

    /// Whether these are `i64`s in `0..size`, as far as that can be told without waiting for a GPU.
    pub(super) fn is_in_range_without_sync(&self, size: usize) -> Result<bool> {
        let is_at_hand = self.device() == Device::Cpu || self.array.is_known_below(size);
        Ok(self.dtype() == DType::I64 && is_at_hand && self.find_out_of_range(size)?.is_none())
    }

    /// Checks a list of positions along `axis`, and repeats it over the other dims.
    pub(super) fn broadcast_index(&self, axis: usize, index: &Self) -> Result<Self> {
        ensure!(index.ndim() <= 1, Shape, "the index must have one dim, not {}", index.ndim());
        ensure!(self.ndim() > 0 || index.numel() == 1, Shape, "a tensor of rank 0 takes exactly one index");
        let mut sizes = self.at_least_1d()?.sizes();
        sizes[axis] = index.numel();
        self.checked_index(axis, index)?.view_along_axis(axis, sizes.len())?.expand_to(checked_sizes(&sizes)?)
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
        Gather { axis }.apply([self, index])
    }
}

struct Gather {
    axis: usize,
}

impl Op for Gather {
    fn grad_fn_name(&self) -> &'static str {
        "GatherBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x, index] = expect_tensors(inputs);
        if index.numel() == 0 {
            return Array::full(0, index.sizes(), x.dtype(), x.device());
        }
        x.device().backend().gather(&x.array, self.axis, &index.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(1);
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        // Adding to the gradient so far spares a tied embedding a second table.
        let total = sink.grad_buffer(0)?;
        *total = Scatter::adding(self.axis).onto(total, &saved[0], &g)?;
        Ok(())
    }
}
