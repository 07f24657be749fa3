//! Products that are composed of `mul` and `matmul`.

use crate::{
    autograd::Arg,
    dtype::{Class, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::{AxisSet, MAX_RANK, Sizes, axis, checked_sizes},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// `self + mat1.mm(mat2)`. This tensor broadcasts to the product.
    pub fn addmm(&self, mat1: &Self, mat2: &Self) -> Result<Self> {
        self.add_product("addmm", [mat1, mat2], 2, [1.into(); 2])
    }

    /// `beta * self + alpha * mat1.mm(mat2)`. A `beta` of 0 cancels even an infinity or NaN.
    pub fn addmm_scaled(
        &self,
        mat1: &Self,
        mat2: &Self,
        beta: impl Into<Scalar>,
        alpha: impl Into<Scalar>,
    ) -> Result<Self> {
        self.add_product("addmm_scaled", [mat1, mat2], 2, [beta.into(), alpha.into()])
    }

    /// `self + batch1.bmm(batch2)`. This tensor broadcasts to the product.
    pub fn baddbmm(&self, batch1: &Self, batch2: &Self) -> Result<Self> {
        self.add_product("baddbmm", [batch1, batch2], 3, [1.into(); 2])
    }

    /// `beta * self + alpha * batch1.bmm(batch2)`. A `beta` of 0 cancels even an infinity or NaN.
    pub fn baddbmm_scaled(
        &self,
        batch1: &Self,
        batch2: &Self,
        beta: impl Into<Scalar>,
        alpha: impl Into<Scalar>,
    ) -> Result<Self> {
        self.add_product("baddbmm_scaled", [batch1, batch2], 3, [beta.into(), alpha.into()])
    }

    /// The cross products of the vectors of 3 along `dim`. The operands have the same rank, and their other dims
    /// broadcast.
    pub fn cross(&self, other: &Self, dim: isize) -> Result<Self> {
        in_op("cross", &[self, other], || {
            Class::NumericOrComplex.check(self.dtype())?;
            self.check_compatible(other)?;
            ensure!(self.ndim() == other.ndim(), Shape, "the operands must have the same rank");
            let axis = axis(dim, self.ndim())?;
            ensure!(self.size()[axis] == 3 && other.size()[axis] == 3, Shape, "dim {dim} must have the size 3 in both");
            let (x, y) = (self.widened()?.unbind(dim)?, other.widened()?.unbind(dim)?);
            let component = |i: usize, j: usize| x[i].mul(&y[j])? - x[j].mul(&y[i])?;
            let product = Self::stack(&[component(1, 2)?, component(2, 0)?, component(0, 1)?], axis as isize)?;
            Ok(product.into_dtype(self.dtype())?.with_grad_fn("LinalgCrossBackward0"))
        })
    }

    /// The Kronecker product: a block for each element of this tensor, which is that element times `other`. The operand of
    /// lower rank gets leading sizes of 1.
    pub fn kron(&self, other: &Self) -> Result<Self> {
        in_op("kron", &[self, other], || {
            let rank = self.ndim().max(other.ndim());
            let (mut blocks, mut block) = (self.with_rank(rank)?, other.with_rank(rank)?);
            let sizes: Sizes = (0..rank).map(|axis| blocks.size()[axis].saturating_mul(block.size()[axis])).collect();
            let (sizes, mut outer, mut inner) = (checked_sizes(&sizes)?, Sizes::new(), Sizes::new());
            for axis in 0..rank {
                let (count, size) = (blocks.size()[axis], block.size()[axis]);
                // Broadcasting needs two dims for each. Where the rank leaves no room for that, the operands are repeated.
                if axis + MAX_RANK < 2 * rank {
                    let mut repeats = vec![1; rank];
                    repeats[axis] = count;
                    (blocks, block) = (blocks.repeat_each(size, axis)?, block.repeat(&repeats)?);
                    outer.push(sizes[axis]);
                    inner.push(sizes[axis]);
                } else {
                    outer.extend_from_slice(&[count, 1]);
                    inner.extend_from_slice(&[1, size]);
                }
            }
            blocks.reshape_to(outer)?.mul(block.reshape_to(inner)?)?.reshape_to(sizes)
        })
    }

    /// Multiplies, and sums over `dims` of this tensor paired with `other_dims` of `other`. The result has this tensor's
    /// remaining dims and then those of `other`. A size of 1 broadcasts to the size that it is paired with.
    pub fn tensordot(&self, other: &Self, dims: &[isize], other_dims: &[isize]) -> Result<Self> {
        in_op("tensordot", &[self, other], || {
            ensure!(dims.len() == other_dims.len(), Shape, "{dims:?} and {other_dims:?} differ in length");
            let (mut left, mut right) = (self.contracting(dims)?, other.contracting(other_dims)?);
            let (rows, columns) = (self.ndim() - dims.len(), other.ndim() - dims.len());
            for (pair, (dim, other_dim)) in dims.iter().zip(other_dims).enumerate() {
                let sum = |x: &Self, axis| x.sum_axes(AxisSet::from_iter([axis]), true)?.into_dtype(x.dtype());
                match (left.size()[rows + pair], right.size()[columns + pair]) {
                    (size, other) if size == other => {}
                    (_, 1) => left = sum(&left, rows + pair)?,
                    (1, _) => right = sum(&right, columns + pair)?,
                    (size, other) => {
                        bail!(Shape, "the sizes {size} of dim {dim} and {other} of dim {other_dim} differ")
                    }
                }
            }
            let sizes = checked_sizes(&[&left.size()[..rows], &right.size()[..columns]].concat())?;
            let as_matrix = |x: &Self, kept: usize| {
                let (kept, summed) = x.size().split_at(kept);
                x.reshape_to(Sizes::from_iter([kept.iter().product(), summed.iter().product()]))
            };
            as_matrix(&left, rows)?.mm(&as_matrix(&right, columns)?.t()?)?.reshape_to(sizes)
        })
    }

    /// This tensor with leading sizes of 1, up to `rank`.
    pub(super) fn with_rank(&self, rank: usize) -> Result<Self> {
        self.reshape_to(std::iter::repeat_n(1, rank - self.ndim()).chain(self.sizes()).collect())
    }

    /// This tensor with `dims` moved to the end, in that order.
    fn contracting(&self, dims: &[isize]) -> Result<Self> {
        self.movedim(dims, &Vec::from_iter(-(dims.len() as isize)..0))
    }

    fn add_product(
        &self,
        name: &'static str,
        [left, right]: [&Self; 2],
        rank: usize,
        [beta, alpha]: [Scalar; 2],
    ) -> Result<Self> {
        in_op(name, &[self, left, right], || {
            self.check_compatible(left)?;
            ensure!(left.ndim() == rank && right.ndim() == rank, Shape, "both factors must have {rank} dims");
            ensure!(rank == 2 || left.size()[0] == right.size()[0], Shape, "the batch sizes differ");
            let product = left.matmul_widened(right)?;
            Arg::Borrowed(self).check_fits(product.size())?;
            let scaled = |x: Self, factor: Scalar| match factor.to::<f64>() {
                1.0 => Ok(x),
                0.0 if x.dtype().is_floating_point() => x.mul_or_zero(factor),
                0.0 if x.dtype().is_complex() => Self::complex(&x.real()?.mul_or_zero(0)?, &x.imag()?.mul_or_zero(0)?),
                _ => x * factor,
            };
            let sum = (scaled(product, alpha)? + scaled(self.widened()?, beta)?)?;
            Ok(sum.into_dtype(self.dtype())?.with_grad_fn(if rank == 2 {
                "AddmmBackward0"
            } else {
                "BaddbmmBackward0"
            }))
        })
    }
}
