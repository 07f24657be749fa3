//! Views of a part of a tensor.

use super::region::{Index, Region, bound, position};
use crate::{
    autograd::{Arg, Op, Sink, expect_tensors},
    device::Array,
    dyn_tensor::{DynTensor, in_view_op},
    error::{Result, ensure, error},
    layout::axis,
};
use smallvec::SmallVec;

impl DynTensor {
    /// The part that `indices` pick, as a view. Dims that they do not reach are kept whole.
    ///
    /// A slice of a large tensor is a copy if it is no larger than an earlier write to a part of that tensor. Keeping it
    /// then does not make the next write copy the whole tensor.
    #[track_caller]
    pub fn slice(&self, indices: &[Index]) -> Result<Self> {
        in_view_op("slice", self, || {
            self.part_or_copy("SliceBackward0", Region::Indexed(SmallVec::from_slice(indices)))
        })
    }

    /// Position `index` of `dim`, without that dim.
    #[track_caller]
    pub fn select(&self, dim: isize, index: isize) -> Result<Self> {
        in_view_op("select", self, || {
            let axis = axis(dim, self.ndim())?;
            let position = position(index, axis, self.size()[axis])?;
            self.part_or_copy("SelectBackward0", Region::Select { axis, position })
        })
    }

    /// `length` positions of `dim`, from `start` on.
    #[track_caller]
    pub fn narrow(&self, dim: isize, start: isize, length: usize) -> Result<Self> {
        in_view_op("narrow", self, || {
            let axis = axis(dim, self.ndim())?;
            let size = self.size()[axis];
            let first = bound(start, size).filter(|&first| length <= size - first);
            let first = first.ok_or_else(|| {
                error!(Index, "{length} positions from {start} on do not fit in dim {dim}, of size {size}")
            })?;
            self.part_or_copy("SliceBackward0", Region::Narrow { axis, start: first, length })
        })
    }

    /// The diagonal of `dim1` and `dim2`, as the last dim. A positive `offset` picks one above the main diagonal.
    #[track_caller]
    pub fn diagonal(&self, offset: isize, dim1: isize, dim2: isize) -> Result<Self> {
        in_view_op("diagonal", self, || {
            let (rows, columns) = (axis(dim1, self.ndim())?, axis(dim2, self.ndim())?);
            ensure!(rows != columns, Index, "dims {dim1} and {dim2} are the same dim");
            self.part_or_copy("DiagonalBackward0", Region::Diagonal { offset, rows, columns })
        })
    }

    /// A [`Slice`], which is copied if a view would make the next write copy the whole tensor.
    pub(super) fn part_or_copy(&self, grad_fn: &'static str, region: Region) -> Result<Self> {
        let mut part = Slice { region, grad_fn }.apply([self])?;
        if part.array.is_better_copied() {
            part.array = part.array.copy_distinct()?;
        }
        Ok(part)
    }
}

/// A view of a region. Slicing, splitting and `diagonal` all record this op, each under its own name.
pub(super) struct Slice {
    pub(super) region: Region,
    pub(super) grad_fn: &'static str,
}

impl Slice {
    pub(super) fn new(region: &Region) -> Self {
        Self { region: region.clone(), grad_fn: "SliceBackward0" }
    }
}

impl Op for Slice {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        self.grad_fn
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = expect_tensors(inputs);
        let view = self.region.within(x.array.layout())?;
        Ok(x.array.view(|_| view))
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.grad_buffer(0)?.add_to_region(&self.region, &g)
    }
}
