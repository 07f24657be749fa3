//! The frequency of each bin, and the shifts that put the bins in order of it.

use crate::{
    device::Device,
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{axis, checked_sizes},
};

impl DynTensor {
    /// Moves the bin of frequency 0 to the middle of each of `dim`, or of every dim.
    pub fn fftshift(&self, dim: Option<&[isize]>) -> Result<Self> {
        in_op("fftshift", &[self], || self.rolled_by_half(dim, 1))
    }

    /// The inverse of [`fftshift`](Self::fftshift), from which it differs for an odd size.
    pub fn ifftshift(&self, dim: Option<&[isize]>) -> Result<Self> {
        in_op("ifftshift", &[self], || self.rolled_by_half(dim, -1))
    }

    fn rolled_by_half(&self, dims: Option<&[isize]>, direction: isize) -> Result<Self> {
        let all = Vec::from_iter(0..self.ndim() as isize);
        let dims = dims.unwrap_or(&all);
        ensure!(!dims.is_empty(), Value, "needs at least one dim to shift");
        let shift = |&dim: &isize| Ok(direction * (self.size()[axis(dim, self.ndim())?] / 2) as isize);
        self.roll(&dims.iter().map(shift).collect::<Result<Vec<_>>>()?, dims)
    }

    /// The frequency of each bin of the [`fft`](Self::fft) of `n` samples that are `d` apart.
    pub fn fftfreq(n: usize, d: f64, dtype: DType, device: Device) -> Result<Self> {
        in_op("fftfreq", &[], || {
            let lowest = -((n / 2) as i64);
            frequencies(lowest, n, n as f64 * d, dtype, device)?.roll(&[lowest as isize], &[0])
        })
    }

    /// The frequency of each bin of the [`rfft`](Self::rfft) of `n` samples that are `d` apart.
    pub fn rfftfreq(n: usize, d: f64, dtype: DType, device: Device) -> Result<Self> {
        in_op("rfftfreq", &[], || frequencies(0, n / 2 + 1, n as f64 * d, dtype, device))
    }
}

/// `count` whole numbers of cycles, from `lowest` up, in a signal of this `duration`.
fn frequencies(lowest: i64, count: usize, duration: f64, dtype: DType, device: Device) -> Result<DynTensor> {
    Class::Float.check(dtype)?;
    checked_sizes(&[count])?;
    (DynTensor::arange(lowest, lowest + count as i64, 1, DType::F64, device)? / duration)?.into_dtype(dtype)
}
