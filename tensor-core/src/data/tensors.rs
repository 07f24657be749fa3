//! A data set of the rows of tensors.

use super::{BoxError, Dataset, dataset::check_index};
use crate::{
    DynTensor, Element, Tensor,
    error::{Result, ensure, error},
    seal::Seal,
    shape::CutAxis,
};
use tenshape_macros::on_demand;

/// Tensors whose first axis counts the samples. A sample is one row of each.
///
/// ```
/// use tenshape::data::{Dataset, TensorDataset};
/// use tenshape::prelude::*;
///
/// let pairs = TensorDataset::new((tensor![[1.0, 2.0], [3.0, 4.0]], tensor![7, 8]))?;
/// assert_eq!(pairs.get(1)?, (tensor![3.0, 4.0], Tensor::scalar(8)));
/// assert!(TensorDataset::new((zeros![3, 2], zeros![4])).is_err());
/// # Ok::<(), tenshape::data::BoxError>(())
/// ```
#[derive(Clone, Debug)]
pub struct TensorDataset<R> {
    tensors: R,
    len: usize,
}

impl<R: Rows> TensorDataset<R> {
    /// Takes a tensor, or a tuple of tensors with the same first size. Nothing is copied.
    pub fn new(tensors: R) -> Result<Self> {
        let len = tensors.count(Seal).map_err(|error| error.in_op("TensorDataset::new", []))?;
        Ok(Self { tensors, len })
    }
}

impl<R: Rows> Dataset for TensorDataset<R> {
    type Sample = R::Row;

    fn len(&self) -> usize {
        self.len
    }

    fn get(&self, index: usize) -> Result<R::Row, BoxError> {
        check_index(index, self.len)?;
        Ok(self.tensors.row(index, Seal)?)
    }
}

/// What a [`TensorDataset`] holds: a tensor with at least one axis, or a tuple of up to six. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no rows",
    label = "expected a tensor with at least one axis, or a tuple of such tensors, by value"
)]
pub trait Rows: Send + Sync + 'static {
    /// One row of each tensor.
    type Row;
    #[doc(hidden)]
    fn count(&self, _: Seal) -> Result<usize>;
    #[doc(hidden)]
    fn row(&self, index: usize, _: Seal) -> Result<Self::Row>;
}

#[diagnostic::do_not_recommend]
#[on_demand]
impl Rows for DynTensor {
    type Row = Self;

    fn count(&self, _: Seal) -> Result<usize> {
        self.size().first().copied().ok_or_else(|| error!(Shape, "a scalar has no rows"))
    }

    fn row(&self, index: usize, _: Seal) -> Result<Self> {
        self.select(0, index as isize)
    }
}

#[diagnostic::do_not_recommend]
impl<S: CutAxis<0>, T: Element> Rows for Tensor<S, T> {
    type Row = Tensor<S::Slice, T>;

    fn count(&self, seal: Seal) -> Result<usize> {
        self.as_dyn().count(seal)
    }

    fn row(&self, index: usize, seal: Seal) -> Result<Self::Row> {
        self.as_dyn().row(index, seal).map(Tensor::trusted)
    }
}

#[on_demand]
fn common_count(counts: &[usize]) -> Result<usize> {
    let is_common = counts.iter().all(|&count| count == counts[0]);
    ensure!(is_common, Shape, "the tensors must have the same first size, but have {counts:?}");
    Ok(counts[0])
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),+))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($part: Rows),+> Rows for ($($part,)+) {
            type Row = ($($part::Row,)+);

            fn count(&self, _: Seal) -> Result<usize> {
                common_count(&[$(self.$at.count(Seal)?),+])
            }

            fn row(&self, index: usize, _: Seal) -> Result<Self::Row> {
                Ok(($(self.$at.row(index, Seal)?,)+))
            }
        }
    )*};
}
super::for_tuples!(tuples);
