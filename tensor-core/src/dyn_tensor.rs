//! The untyped tensor: what it is made of, and what it can tell about itself.

use std::panic::Location;

use crate::{
    autograd::Tracking,
    call_graph::indirectly,
    device::{Array, Device},
    dtype::{DType, Element},
    error::{Error, Result, ensure, try_with_capacity},
    layout::{Sizes, scalar_axis},
    profiler::{Entered, Kind, is_profiling},
};

/// A tensor whose shape and dtype are known only at run time: for files, plug-ins and sizes from a config.
///
/// It has the ops of `Tensor`, which wraps it at no cost. Here they take their dims as arguments and return a
/// [`Result`]. Clones and views share memory, and a write copies first if it has to, so it changes one tensor only.
///
/// ```
/// use tenshape::prelude::*;
///
/// let x = DynTensor::from_vec(vec![1.0_f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// assert_eq!(x.mul(10.0)?.sum_dim(0)?.to_vec::<f32>()?, [40.0, 60.0]);
/// assert!(x.view(&[3, -1]).is_err());
/// # Ok::<(), tenshape::Error>(())
/// ```
#[must_use = "an op leaves its tensor as it is, unless its name ends in `_`"]
pub struct DynTensor {
    pub(crate) array: Array,
    /// The tensor's place in the graph, unless it is plain: neither tracked nor frozen.
    pub(crate) tracking: Option<Tracking>,
}

impl DynTensor {
    /// The same tensor, for an op that has nothing to do. Unlike a clone, it records nothing and never copies.
    #[inline]
    pub(crate) fn alias(&self) -> Self {
        Self { array: self.array.clone(), tracking: self.tracking.as_ref().map(Tracking::alias) }
    }

    /// An [`alias`](Self::alias) that keeps its values: memory that Python can write is copied.
    #[inline]
    pub(crate) fn snapshot(&self) -> Self {
        Self { array: self.array.snapshot_or_panic(), tracking: self.tracking.as_ref().map(Tracking::alias) }
    }

    /// This tensor, as a view that the caller has asked for. A write to it is refused if it would be lost.
    #[inline]
    #[track_caller]
    pub(crate) fn into_view(mut self) -> Self {
        self.array.mark_as_view(Location::caller());
        self
    }

    /// Runs the caller's in-place op. If this is a temporary view, the result must then be read.
    #[inline]
    #[track_caller]
    pub(crate) fn in_place(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<&mut Self> {
        let viewed_at = self.array.unread_view();
        write(self)?;
        self.array.mark_as_written(viewed_at, Location::caller());
        Ok(self)
    }

    /// As [`in_place`](Self::in_place), for an op that writes about `written` of the elements.
    #[track_caller]
    pub(crate) fn in_part(&mut self, written: usize, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<&mut Self> {
        let copy_limit = self.array.copy_limit_after(written);
        self.in_place(|x| write(x).map(|()| x.array.set_copy_limit(copy_limit)))
    }

    #[inline]
    pub(crate) fn untracked(array: Array) -> Self {
        Self { array, tracking: None }
    }

    #[inline]
    pub(crate) fn sizes(&self) -> Sizes {
        *self.array.sizes()
    }

    /// The size of each dim.
    #[inline]
    pub fn size(&self) -> &[usize] {
        self.array.sizes()
    }

    /// The size of `dim`. A tensor of rank 0 counts as a vector of one element.
    pub(crate) fn dim_size(&self, dim: isize) -> Result<usize> {
        Ok(self.size().get(scalar_axis(dim, self.ndim())?).copied().unwrap_or(1))
    }

    /// How many elements apart neighbours lie in memory, for each dim. A flipped dim has a negative stride.
    #[inline]
    pub fn stride(&self) -> &[isize] {
        self.array.layout().strides()
    }

    /// The number of dims.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.size().len()
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> usize {
        self.array.numel()
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.array.dtype()
    }

    /// Where the elements are kept.
    #[inline]
    pub fn device(&self) -> Device {
        self.array.device()
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.array.layout().is_contiguous()
    }

    /// The address of the first element, which tells whether two tensors or arrays share memory. For a tensor on
    /// a GPU it is an address there.
    ///
    /// ```
    /// # use tenshape::prelude::*;
    /// let x = ones![2, 3].into_dyn();
    /// assert_eq!(x.t()?.data_ptr(), x.data_ptr());
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn data_ptr(&self) -> *const u8 {
        self.array.start()
    }

    /// The value of a tensor of one element, whose dtype is `T`.
    pub fn item<T: Element>(&self) -> Result<T> {
        in_op("item", &[self], || {
            ensure!(self.numel() == 1, Shape, "needs one element, not {}", self.numel());
            self.check_holds(T::DTYPE)?;
            Ok(self.array.readable()?.as_slice()[0])
        })
    }

    /// The elements in row-major order, of a tensor whose dtype is `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        in_op("to_vec", &[self], || {
            self.check_holds(T::DTYPE)?;
            let array = self.array.readable()?;
            let mut values = try_with_capacity(self.numel())?;
            values.extend_from_slice(array.as_slice());
            Ok(values)
        })
    }

    pub(crate) fn check_holds(&self, dtype: DType) -> Result<()> {
        ensure!(self.dtype() == dtype, DType, "the elements are not {dtype}; convert with `to_dtype`");
        Ok(())
    }

    /// Checks that two operands of one op have the same dtype and device.
    #[inline]
    pub(crate) fn check_compatible(&self, other: &Self) -> Result<()> {
        let (left, right) = (self.dtype(), other.dtype());
        ensure!(left == right, DType, "the dtypes {left} and {right} differ; convert one with `to_dtype`");
        self.check_same_device(other)
    }

    #[inline]
    pub(crate) fn check_same_device(&self, other: &Self) -> Result<()> {
        let (left, right) = (self.device(), other.device());
        ensure!(left == right, Device, "the devices {left} and {right} differ; move one with `to`");
        Ok(())
    }
}

/// Runs the body of the op `name`, and adds that name and the operands to any error and to any profile.
#[inline]
pub(crate) fn in_op<T>(name: &'static str, operands: &[&DynTensor], body: impl FnOnce() -> Result<T>) -> Result<T> {
    /// Not generic, so that it is compiled once and not for every op.
    #[cold]
    fn named(error: Error, name: &'static str, operands: &[&DynTensor]) -> Error {
        indirectly(|| error.in_op(name, operands.iter().map(|operand| operand.array.to_string())))
    }
    #[cold]
    fn entered(name: &'static str, operands: &[&DynTensor]) -> Entered {
        indirectly(|| Entered::new(Kind::Op, name.into(), &mut operands.iter().map(|operand| &operand.array)))
    }
    let _profiled = if is_profiling() { Some(entered(name, operands)) } else { None };
    indirectly(body).map_err(|error| named(error, name, operands))
}

/// As [`in_op`], for an op that gives a view of `operand`.
#[inline]
#[track_caller]
pub(crate) fn in_view_op(
    name: &'static str,
    operand: &DynTensor,
    body: impl FnOnce() -> Result<DynTensor>,
) -> Result<DynTensor> {
    Ok(in_op(name, &[operand], body)?.into_view())
}
