//! The norms of vectors and matrices, and condition numbers.

use super::failure::has_non_finite;
use crate::{
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::AxisSet,
};

/// Which norm of a matrix to take. A number converts to [`Order`](Self::Order).
///
/// ```
/// use tenshape::{linalg::{self, MatrixNorm}, prelude::*};
///
/// let a = tensor![[3.0, 0.0], [0.0, -4.0]];
/// assert_eq!(linalg::matrix_norm_using(&a, MatrixNorm::Nuclear).item(), 7.0);
/// assert_eq!(linalg::matrix_norm_using(&a, 2).item(), 4.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum MatrixNorm {
    /// PyTorch's `"fro"`: the root of the sum of squares.
    Frobenius,
    /// PyTorch's `"nuc"`: the sum of the singular values.
    Nuclear,
    /// 2 is the largest singular value. 1 is the largest sum of magnitudes in a column, and infinity that in a row. The
    /// negative of each is the smallest.
    Order(f64),
}

impl From<f64> for MatrixNorm {
    fn from(order: f64) -> Self {
        Self::Order(order)
    }
}

impl From<i32> for MatrixNorm {
    fn from(order: i32) -> Self {
        Self::Order(order.into())
    }
}

impl DynTensor {
    /// [`norm_dims`](Self::norm_dims), with the arguments of `torch.linalg.vector_norm`. No `dims` means all of them.
    pub fn vector_norm(&self, ord: f64, dims: Option<&[isize]>, keepdim: bool) -> Result<Self> {
        let all = Vec::from_iter(0..self.ndim() as isize);
        in_op("vector_norm", &[self], || self.norm_dims(dims.unwrap_or(&all), ord, keepdim))
    }

    /// The norm of the matrices whose rows and columns are along `dims`, which are -2 and -1 in PyTorch unless given. A
    /// norm from singular values is NaN for a matrix with NaN or infinity.
    pub fn matrix_norm(&self, ord: impl Into<MatrixNorm>, dims: [isize; 2], keepdim: bool) -> Result<Self> {
        self.matrix_norm_along(ord.into(), dims, keepdim)
    }

    /// The condition number: the largest singular value over the smallest.
    pub fn cond(&self) -> Result<Self> {
        self.cond_using(2)
    }

    /// The condition number in another norm: that of the matrix times that of its inverse, or infinity if it has none.
    pub fn cond_using(&self, ord: impl Into<MatrixNorm>) -> Result<Self> {
        self.condition_number(ord.into())
    }

    fn matrix_norm_along(&self, ord: MatrixNorm, dims: [isize; 2], keepdim: bool) -> Result<Self> {
        in_op("matrix_norm", &[self], || {
            Class::Float.check(self.dtype())?;
            ensure!(self.ndim() >= 2, Shape, "needs a matrix or a batch of matrices");
            let sizes = AxisSet::parse(&dims, self.ndim())?.reduce(self.size(), keepdim);
            let norms = self.widened()?.movedim(&dims, &[-2, -1])?.norm_of_last(ord)?;
            norms.into_dtype(self.dtype())?.reshape_to(sizes)
        })
    }

    fn norm_of_last(&self, ord: MatrixNorm) -> Result<Self> {
        let of_values = |reduce: &dyn Fn(Self) -> Result<Self>| {
            let is_spoiled = has_non_finite(self)?;
            reduce(self.masked_fill(&is_spoiled.per_matrix()?, 0)?.svdvals()?)?.masked_fill(&is_spoiled, f64::NAN)
        };
        match ord {
            MatrixNorm::Frobenius => self.norm_dims(&[-2, -1], 2.0, false),
            MatrixNorm::Nuclear => of_values(&|values| values.sum_dim(-1)),
            MatrixNorm::Order(order) => match order.abs() {
                1.0 => self.abs()?.sum_dim(-2)?.extreme_of_last(order),
                2.0 => of_values(&|values| values.extreme_of_last(order)),
                f64::INFINITY => self.abs()?.sum_dim(-1)?.extreme_of_last(order),
                _ => bail!(Value, "the order must be 1, 2, infinity or the negative of one of them, not {order}"),
            },
        }
    }

    /// The largest of these magnitudes, which is 0 if there are none, or the smallest for a negative `order`.
    fn extreme_of_last(&self, order: f64) -> Result<Self> {
        match order > 0.0 {
            true if self.dim_size(-1)? == 0 => self.sum_dim(-1),
            true => self.amax_dim(-1),
            false => self.amin_dim(-1),
        }
    }

    fn condition_number(&self, ord: MatrixNorm) -> Result<Self> {
        in_op("cond", &[self], || match ord {
            MatrixNorm::Order(order @ (2.0 | -2.0)) => {
                let values = self.svdvals()?;
                if values.dim_size(-1)? == 0 {
                    return values.sum_dim(-1);
                }
                let (largest, smallest) = (values.select(-1, 0)?, values.select(-1, -1)?);
                if order > 0.0 { largest / smallest } else { smallest / largest }
            }
            _ => {
                let (inverse, info) = self.inv_ex()?;
                (self.norm_of_last(ord)? * inverse.norm_of_last(ord)?)?.masked_fill(&info.ne(0)?, f64::INFINITY)
            }
        })
    }
}
