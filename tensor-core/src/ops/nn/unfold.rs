//! im2col and col2im over one to three spatial axes, from which the defaults of convolution and pooling are built.

use crate::{
    device::{Device, Sliding, Windows},
    dtype::{DType, Scalar},
    dyn_tensor::DynTensor,
    error::{Result, try_with_capacity},
    layout::Sizes,
};
use tenshape_macros::on_demand;

/// The position of each element of each window, in an input whose spatial axes are flattened into one.
pub(super) struct Unfold {
    /// `[windows, taps]`. Padding has the position `size`.
    pub(super) positions: DynTensor,
    /// The product of the spatial sizes.
    size: usize,
}

#[on_demand]
impl Unfold {
    /// For an input of `sizes`, whose last axes are those of `windows`. No size may be 0.
    pub(super) fn new(windows: &[Windows], sizes: &[usize], device: Device) -> Result<Self> {
        let spatial = &sizes[sizes.len() - windows.len()..];
        let size = spatial.iter().product::<usize>();
        // Padding is marked as -1 until the axes have been joined.
        let mut positions = DynTensor::zeros(&[1, 1], DType::I64, device)?;
        for (windows, &length) in windows.iter().zip(spatial) {
            let (outer, inner) = (positions.unsqueeze(1)?.unsqueeze(3)?, along_axis(windows, length, device)?);
            let joined = outer.mul(length)?.add(&inner)?.masked_fill(&outer.lt(0)?.logical_or(inner.lt(0)?)?, -1)?;
            positions = joined.flatten(2, 3)?.flatten(0, 1)?;
        }
        Ok(Self { positions: positions.masked_fill(&positions.lt(0)?, size)?, size })
    }

    /// im2col: copies the windows of `x` to `[leading sizes flattened, windows, taps]`, with `padding` outside it.
    pub(super) fn columns(&self, x: &DynTensor, padding: Scalar) -> Result<DynTensor> {
        let padded = x.reshape(&[-1, self.size as isize])?.constant_pad_nd(&[0, 1], padding)?;
        let columns = padded.index_select(1, &self.positions.flatten(0, 1)?)?;
        columns.reshape_to(Sizes::from_iter([padded.size()[0], self.positions.size()[0], self.positions.size()[1]]))
    }

    /// col2im: adds each element of `columns` to the place that it was copied from, in zeros of `sizes`.
    pub(super) fn summed(&self, columns: &DynTensor, sizes: Sizes) -> Result<DynTensor> {
        let columns = columns.reshape(&[-1, self.positions.numel() as isize])?;
        let mut padded = columns.new_zeros(&[columns.size()[0], self.size + 1])?;
        padded.index_add_(1, &self.positions.flatten(0, 1)?, &columns)?;
        padded.narrow(1, 0, self.size)?.contiguous()?.reshape_to(sizes)
    }
}

/// The positions along one axis of `length`, as `[windows, 1, taps]`, with -1 for padding.
#[on_demand]
fn along_axis(windows: &Windows, length: usize, device: Device) -> Result<DynTensor> {
    let taps = windows.taps(length);
    let position = |window: usize, tap: usize| match *windows {
        Windows::Sliding(Sliding { start, stride, dilation, .. }) => {
            (window * stride + tap * dilation).checked_add_signed(start).filter(|&position| position < length)
        }
        Windows::Adaptive(_) => {
            let (first, count) = windows.covered(window, length);
            (tap < count).then_some(first + tap)
        }
    };
    let mut positions = try_with_capacity(windows.outputs().saturating_mul(taps))?;
    for window in 0..windows.outputs() {
        positions.extend((0..taps).map(|tap| position(window, tap).map_or(-1, |position| position as i64)));
    }
    DynTensor::from_vec(positions, &[windows.outputs(), 1, taps])?.to(device)
}
