//! Products of complex numbers, which mix the parts, and so are composed of other ops.

use crate::{
    dyn_tensor::DynTensor,
    error::Result,
    layout::{AxisSet, Sizes, checked_sizes, scalar_axis},
    ops::elementwise::complex::times_i,
};

impl DynTensor {
    /// `[.., m, k]` by `[.., k, n]`, as one real product of four times the work. The larger operand is read as it lies.
    pub(in crate::ops) fn complex_matmul(&self, other: &Self) -> Result<Self> {
        let [m, k] = [2, 1].map(|from_end| self.size()[self.ndim() - from_end]);
        let n = other.size()[other.ndim() - 1];
        let reals = |x: &Self| x.view_as_real()?.flatten(-2, -1);
        let complex = |x: Self| x.unflatten(-1, &[n as isize, 2])?.view_as_complex();
        // The two forms write these numbers of complex elements besides the result, for each pair of matrices.
        if m.saturating_mul(k.saturating_add(n.saturating_mul(2))) < k.saturating_mul(n).saturating_mul(2) {
            let both = complex(Self::cat(&[self.real()?, self.imag()?], -2)?.matmul(&reals(other)?)?)?;
            return both.narrow(-2, 0, m)? + times_i(&both.narrow(-2, m as isize, m)?)?;
        }
        let rows = Self::stack(&[other, &times_i(other)?], -2)?.flatten(-3, -2)?;
        complex(reals(self)?.matmul(&reals(&rows)?)?)
    }

    /// The product over `axes`, which are one axis or all. It multiplies one half by the other until one is left.
    pub(in crate::ops) fn complex_prod(&self, axes: AxisSet, keepdim: bool) -> Result<Self> {
        let sizes = axes.reduce(self.size(), keepdim);
        if self.numel() == 0 {
            return self.new_ones(&sizes);
        }
        // The axes are adjacent. There is none if the examples of `vmap` are scalars.
        let Some(dim) = (0..self.ndim()).position(|axis| axes.contains(axis)) else { return Ok(self.snapshot()) };
        let last = (0..self.ndim()).rposition(|axis| axes.contains(axis)).unwrap_or(dim);
        let (mut x, dim) = (self.snapshot().flatten(dim as isize, last as isize)?, dim as isize);
        while let length @ 2.. = x.dim_size(dim)? {
            let half = length / 2;
            let pairs = x.narrow(dim, 0, half)?.mul(x.narrow(dim, half as isize, half)?)?;
            x = if length % 2 == 0 { pairs } else { Self::cat(&[pairs, x.narrow(dim, -1, 1)?], dim)? };
        }
        x.reshape_to(sizes)
    }

    /// The running products of neighbouring pairs are every other result, and give the rest. So the work is linear.
    pub(in crate::ops) fn complex_cumprod(&self, dim: isize) -> Result<Self> {
        scalar_axis(dim, self.ndim())?;
        let length = self.dim_size(dim)?;
        if length == 1 || self.numel() == 0 {
            return self.mul(1);
        }
        let rows = self.transpose(dim, -1)?;
        let sizes: Sizes = checked_sizes(&[self.numel() / length, length.div_ceil(2), 2])?;
        let pairs = rows.constant_pad_nd(&[0, length as isize % 2], 1)?.reshape_to(sizes)?;
        let first = pairs.select(2, 0)?;
        let odd = first.mul(pairs.select(2, 1)?)?.complex_cumprod(1)?;
        let even = (odd.constant_pad_nd(&[1, -1], 1)? * first)?;
        Self::stack(&[even, odd], 2)?.flatten(1, 2)?.narrow(1, 0, length)?.reshape_to(rows.sizes())?.transpose(dim, -1)
    }
}
