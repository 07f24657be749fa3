//! Linear algebra on the last two dims. Any dims before them are a batch.
//!
//! A device supplies only the factorisations and triangular solves of [`Linalg`](crate::device::Linalg). All else, and
//! every gradient, is made of ops. An op with several inputs gets them with one and the same batch.

mod cholesky;
mod determinant;
mod eigh;
mod failure;
mod functions;
mod lu;
mod norms;
mod pseudoinverse;
mod qr;
mod solve;
mod svd;
mod triangular;

pub use norms::MatrixNorm;

use crate::{
    autograd::{Arg, Batch, Op, expect_tensors},
    device::{Array, Input, Offer},
    dtype::DType,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{Sizes, broadcast_into, checked_sizes},
};
use smallvec::SmallVec;

/// The results of an op that has several.
type Arrays = SmallVec<[Array; 4]>;

/// The sizes of the batch of some matrices, which the primitives take as one dim.
#[derive(Clone, Copy)]
struct BatchSizes(Sizes);

impl BatchSizes {
    fn of(matrices: &DynTensor) -> Self {
        Self(matrices.size()[..matrices.ndim() - 2].iter().copied().collect())
    }

    fn broadcast(a: &DynTensor, b: &DynTensor) -> Result<Self> {
        let (mut sizes, Self(other)) = (Self::of(a).0, Self::of(b));
        let outcome = broadcast_into(&mut sizes, &other);
        outcome.map(|()| Self(sizes)).map_err(|error| error.about("among the batch sizes"))
    }

    /// These sizes, and then those of an `item`.
    fn then(&self, item: &[usize]) -> Result<Sizes> {
        checked_sizes(&[&self.0[..], item].concat())
    }

    /// Broadcasts `x`, whose items have `rank` dims, to this batch.
    fn expand(&self, x: &DynTensor, rank: usize) -> Result<DynTensor> {
        let sizes = self.then(&x.size()[x.ndim() - rank..])?;
        if sizes == x.sizes() { Ok(x.alias()) } else { x.expand_to(sizes) }
    }

    fn flatten(&self, x: &DynTensor) -> Result<Array> {
        let count = self.0.iter().product();
        x.array.reshape([count].into_iter().chain(x.size()[self.0.len()..].iter().copied()).collect())
    }

    fn unflatten(&self, x: Array) -> Result<Array> {
        x.reshape(self.then(&x.sizes()[1..])?)
    }

    /// Items of zeros, on the device of `like`.
    fn zeros(&self, item: &[usize], dtype: DType, like: &DynTensor) -> Result<Array> {
        Array::full(0, self.then(item)?, dtype, like.device())
    }

    /// Matrices with ones on their diagonal, of the dtype and device of `like`.
    fn identities(&self, item: [usize; 2], like: &DynTensor) -> Result<Array> {
        let (mut matrices, rows) = (self.zeros(&item, like.dtype(), like)?, self.0.len());
        matrices.write(|layout| layout.diagonal(0, rows, rows + 1), Input::Scalar(1.into()))?;
        Ok(matrices)
    }
}

impl DynTensor {
    /// Checks that these are matrices that can be factored, and returns their rows and columns.
    fn check_matrices(&self) -> Result<[usize; 2]> {
        let dtype = self.dtype();
        ensure!(
            matches!(dtype, DType::F32 | DType::F64),
            DType,
            "needs f32 or f64, not {dtype}; convert with `to_dtype`"
        );
        ensure!(self.ndim() >= 2, Shape, "needs a matrix or a batch of matrices");
        Ok(self.matrix_sizes())
    }

    /// As [`check_matrices`](Self::check_matrices), for square ones.
    fn check_square(&self) -> Result<usize> {
        let [m, n] = self.check_matrices()?;
        ensure!(m == n, Shape, "needs a square matrix, not one of {m} rows and {n} columns");
        Ok(n)
    }

    /// Checks that `b` holds right-hand sides for these matrices, and returns the batch of the two.
    fn check_right_side(&self, b: &Self) -> Result<BatchSizes> {
        self.check_compatible(b)?;
        ensure!(b.ndim() >= 2, Shape, "the right-hand side must be a matrix; make a vector a column with `unsqueeze`");
        let ([rows, _], [given, _]) = (self.matrix_sizes(), b.matrix_sizes());
        ensure!(rows == given, Shape, "the matrix has {rows} equations, and the right-hand side {given}");
        BatchSizes::broadcast(self, b)
    }

    /// A vector as one column. Any other tensor stays as it is.
    fn as_columns(&self) -> Result<Self> {
        if self.ndim() == 1 { self.unsqueeze(1) } else { Ok(self.alias()) }
    }

    fn matrix_sizes(&self) -> [usize; 2] {
        *self.size().last_chunk().expect("these are matrices")
    }

    /// Each matrix transposed.
    fn transposed(&self) -> Result<Self> {
        self.transpose(-2, -1)
    }

    fn main_diagonal(&self) -> Result<Self> {
        self.diagonal(0, -2, -1)
    }

    /// From a number for each matrix, to a shape that broadcasts with the matrices.
    fn per_matrix(&self) -> Result<Self> {
        self.unsqueeze(-1)?.unsqueeze(-1)
    }

    /// One identity matrix, of this dtype and device.
    fn new_eye(&self, n: usize) -> Result<Self> {
        Self::eye(n, n, self.dtype(), self.device())
    }

    /// `self - selfᵀ`
    fn skew(&self) -> Result<Self> {
        self - self.transposed()?
    }
}

/// The rule under `vmap` of an op that treats each column of input `sides` alike. If the examples share the other inputs,
/// they are so many more columns.
fn batch_right_sides(op: &mut impl Op, batch: &Batch, inputs: &mut [Arg<'_>], sides: usize) -> Offer {
    let columns = expect_tensors::<1>(&inputs[sides..])[0].ndim() - 1;
    let axes = Vec::from_iter((0..inputs.len()).map(|input| (input == sides).then_some(columns)));
    match batch.merged(op, inputs, &axes, columns)? {
        None => batch.leading(op, inputs),
        result => Ok(result),
    }
}

/// The results of an op that has `N`.
fn unpack<const N: usize>(results: SmallVec<[DynTensor; 4]>) -> [DynTensor; N] {
    let mut results = results.into_iter();
    std::array::from_fn(|_| results.next().expect("the op has this many results"))
}

/// The gradient of a result, which is zeros if nothing used that result.
fn or_zeros(gradient: Option<DynTensor>, result: &DynTensor) -> Result<DynTensor> {
    gradient.map_or_else(|| result.new_zeros(result.size()), Ok)
}
