//! Between matrices and their diagonals.

use super::region::Region;
use crate::{
    autograd::Arg,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, bail, ensure},
    layout::axis,
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// For a vector, the square matrix that has it on a diagonal. For a matrix, a copy of that diagonal. The main one is
    /// 0, and those above it are positive.
    pub fn diag(&self, diagonal: isize) -> Result<Self> {
        in_op("diag", &[self], || match self.ndim() {
            1 => self.diag_embed(diagonal, 0, 1),
            2 => Ok(self.diagonal(diagonal, 0, 1)?.snapshot()),
            _ => bail!(Shape, "needs a vector or a matrix"),
        })
    }

    /// The reverse of [`diagonal`](Self::diagonal): zeros, with the last dim on a diagonal of the result's `dim1` and
    /// `dim2`. In PyTorch those are -2 and -1 unless given.
    pub fn diag_embed(&self, offset: isize, dim1: isize, dim2: isize) -> Result<Self> {
        in_op("diag_embed", &[self], || {
            let (rows, columns) = (axis(dim1, self.ndim() + 1)?, axis(dim2, self.ndim() + 1)?);
            ensure!(rows != columns, Index, "dims {dim1} and {dim2} are the same dim");
            let mut sizes = self.size().to_vec();
            let side = sizes.pop().expect("two distinct dims").saturating_add(offset.unsigned_abs());
            sizes.insert(rows.min(columns), side);
            sizes.insert(rows.max(columns), side);
            let mut out = self.new_zeros(&sizes)?;
            out.write_region("DiagEmbedBackward0", Region::Diagonal { offset, rows, columns }, &Arg::Borrowed(self))?;
            Ok(out)
        })
    }

    /// The sum of a matrix's main diagonal. Integers and bools give `i64`.
    pub fn trace(&self) -> Result<Self> {
        in_op("trace", &[self], || {
            ensure!(self.ndim() == 2, Shape, "needs a matrix");
            Ok(self.diagonal(0, 0, 1)?.sum()?.with_grad_fn("TraceBackward0"))
        })
    }
}
