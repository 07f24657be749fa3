//! The options of a pool, and the checks and geometry that all pools share.

use super::windows::Axis;
use crate::{
    device::{Array, Device, PerSpatialAxis, Sliding, Windows},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, ensure, try_with_capacity},
    layout::{Sizes, checked_sizes},
};
use tenshape_macros::on_demand;

/// The windows of a pool over `N` dims. The options start as PyTorch's defaults.
///
/// ```
/// use tenshape::{nn::PoolOptions, prelude::*};
///
/// let x = tensor![[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]].into_dyn();
/// assert_eq!(x.max_pool2d(PoolOptions::new([2, 2]).ceil_mode(true))?.to_vec::<f32>()?, [5.0, 6.0]);
/// assert_eq!(x.avg_pool2d(PoolOptions::new([2, 2]).stride([1, 1]))?.to_vec::<f32>()?, [3.0, 4.0]);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct PoolOptions<const N: usize = 2> {
    kernel: [usize; N],
    stride: [usize; N],
    padding: [usize; N],
    dilation: [usize; N],
    pub(super) ceil_mode: bool,
    pub(super) count_include_pad: bool,
}

impl<const N: usize> PoolOptions<N> {
    /// Windows of these sizes, side by side, with no padding.
    pub fn new(kernel: [usize; N]) -> Self {
        Self { kernel, stride: kernel, padding: [0; N], dilation: [1; N], ceil_mode: false, count_include_pad: true }
    }

    /// How far each window is from the one before.
    pub fn stride(self, stride: [usize; N]) -> Self {
        Self { stride, ..self }
    }

    /// The positions to add at both ends of each dim. It is at most half the kernel.
    pub fn padding(self, padding: [usize; N]) -> Self {
        Self { padding, ..self }
    }

    /// How far apart the inputs of a window are. Only a max pool takes it.
    pub fn dilation(self, dilation: [usize; N]) -> Self {
        Self { dilation, ..self }
    }

    /// Keeps a last window that hangs over the end.
    pub fn ceil_mode(self, ceil_mode: bool) -> Self {
        Self { ceil_mode, ..self }
    }

    /// Whether an average counts the padding as zeros, which it does unless told otherwise.
    pub fn count_include_pad(self, count_include_pad: bool) -> Self {
        Self { count_include_pad, ..self }
    }

    pub(super) fn axes(&self) -> [Axis; N] {
        std::array::from_fn(|dim| Axis {
            taps: self.kernel[dim],
            stride: self.stride[dim],
            dilation: self.dilation[dim],
            padding: [self.padding[dim]; 2],
        })
    }
}

/// Pools the last two dims of a tensor.
type PlanePool<'a> = &'a dyn Fn(&DynTensor, [Windows; 2]) -> Result<DynTensor>;

#[on_demand(unoptimized)]
impl DynTensor {
    /// Checks the input of a pool over so many `dims`, and returns their sizes.
    pub(super) fn check_pool_input(&self, class: Class, dims: usize) -> Result<&[usize]> {
        class.check(self.dtype())?;
        let lengths = self.spatial_sizes(dims)?;
        ensure!(!self.size()[self.ndim() - dims - 1..].contains(&0), Shape, "only the batch can be empty");
        Ok(lengths)
    }

    /// Checks the input of a pool that has these `axes`, and returns its windows.
    pub(super) fn pool_windows(&self, axes: &[Axis], ceil_mode: bool) -> Result<PerSpatialAxis<Windows>> {
        let mut windows = PerSpatialAxis::new();
        for (axis, &length) in axes.iter().zip(self.check_pool_input(Class::Numeric, axes.len())?) {
            let &Axis { taps, padding: [padding, _], .. } = axis;
            ensure!(padding <= taps / 2, Value, "the padding {padding} is more than half the kernel size {taps}");
            windows.push(Windows::Sliding(axis.over(length, ceil_mode)?));
        }
        Ok(windows)
    }

    /// Checks the input of a pool that gives its last dims these `sizes`, and returns its windows.
    pub(super) fn adaptive_windows(&self, sizes: &[usize]) -> Result<PerSpatialAxis<Windows>> {
        self.check_pool_input(Class::Float, sizes.len())?;
        Ok(sizes.iter().map(|&size| Windows::Adaptive(size)).collect())
    }

    /// Pools one to three dims with a pool of two. Maxima and sums are separable, so a volume is pooled slice by slice
    /// and then along its depth. In that order, ties go to the first position in row-major order.
    pub(super) fn pool_by_planes(&self, windows: &[Windows], pool: PlanePool<'_>) -> Result<Self> {
        let sizes = pooled_sizes(self.size(), windows)?;
        let identity = |size: usize| Windows::Sliding(Sliding::identity(size));
        match *windows {
            [across] => pool(&self.unsqueeze(-2)?, [identity(1), across])?.reshape_to(sizes),
            [down, across] => pool(self, [down, across]),
            [slices, down, across] => {
                // Before the first pass spends time and memory on a result that cannot exist.
                Array::check_room(&sizes, self.dtype(), self.device())?;
                let planes = pool(self, [down, across])?.flatten(-2, -1)?;
                pool(&planes, [slices, identity(planes.size()[planes.ndim() - 1])])?.reshape_to(sizes)
            }
            _ => unreachable!("there are one to three spatial axes"),
        }
    }
}

/// The sizes of the result of pooling an input of `sizes`.
#[on_demand(unoptimized)]
pub(super) fn pooled_sizes(sizes: &[usize], windows: &[Windows]) -> Result<Sizes> {
    let leading = sizes[..sizes.len() - windows.len()].iter().copied();
    checked_sizes(&leading.chain(windows.iter().map(Windows::outputs)).collect::<Sizes>())
}

/// For each window, the product of `counted(dim, position of the window along dim)` over all dims.
#[on_demand(unoptimized)]
pub(super) fn window_counts(
    windows: &[Windows],
    counted: &dyn Fn(usize, usize) -> usize,
    device: Device,
) -> Result<DynTensor> {
    let side = |dim: usize| {
        let mut counts = try_with_capacity(windows[dim].outputs())?;
        counts.extend((0..windows[dim].outputs()).map(|output| counted(dim, output) as i64));
        DynTensor::from_vec(counts, &[windows[dim].outputs()])?.to(device)
    };
    (1..windows.len()).try_fold(side(0)?, |counts, dim| counts.unsqueeze(-1)?.mul(side(dim)?))
}
