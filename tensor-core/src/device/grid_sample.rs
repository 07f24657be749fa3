//! The options of `grid_sample`, and the geometry that its default and its kernels share.

use tenshape_macros::on_demand;

/// How [`grid_sample`](crate::Tensor::grid_sample) reads between pixels.
///
/// ```
/// use tenshape::{nn::GridSampleMode, prelude::*};
///
/// let (image, point) = (tensor![[[[1.0, 3.0]]]], tensor![[[[0.25, 0.0]]]]);
/// assert_eq!(image.grid_sample(&point, GridSampleMode::Bilinear).item(), 2.5);
/// assert_eq!(image.grid_sample(&point, GridSampleMode::Nearest).item(), 3.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GridSampleMode {
    /// Linearly along each axis, so it is trilinear in a volume.
    #[default]
    Bilinear,
    /// The nearest pixel. The grid gets a gradient of zeros.
    Nearest,
    /// By cubic convolution with `a = -0.75` along each axis, which can overshoot.
    Bicubic,
}

/// What [`grid_sample`](crate::Tensor::grid_sample) finds outside the image.
///
/// ```
/// use tenshape::{nn::{GridPadding, GridSampleOptions}, prelude::*};
///
/// let (image, outside) = (tensor![[[[1.0, 3.0]]]], tensor![[[[2.5, 0.0]]]]);
/// let read = |padding| image.grid_sample(&outside, GridSampleOptions::new().padding_mode(padding)).item();
/// assert_eq!([GridPadding::Zeros, GridPadding::Border, GridPadding::Reflection].map(read), [0.0, 3.0, 1.0]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GridPadding {
    /// Zeros.
    #[default]
    Zeros,
    /// The nearest pixel of the border.
    Border,
    /// The image, mirrored at -1 and 1 as often as it takes.
    Reflection,
}

/// The options of [`grid_sample`](crate::Tensor::grid_sample), which start as PyTorch's defaults. A
/// [`GridSampleMode`] converts into them.
///
/// ```
/// use tenshape::{nn::GridSampleOptions, prelude::*};
///
/// let (image, edge) = (tensor![[[[1.0, 3.0]]]], tensor![[[[1.0, 0.0]]]]);
/// assert_eq!(image.grid_sample(&edge, GridSampleOptions::new()).item(), 1.5);
/// assert_eq!(image.grid_sample(&edge, GridSampleOptions::new().align_corners(true)).item(), 3.0);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct GridSampleOptions {
    pub(crate) mode: GridSampleMode,
    pub(crate) padding: GridPadding,
    align_corners: bool,
}

#[on_demand]
impl GridSampleOptions {
    /// Bilinear, with zeros outside, and with -1 and 1 at the outer edges of the corner pixels.
    pub fn new() -> Self {
        Self::default()
    }

    /// How to read between pixels.
    pub fn mode(self, mode: GridSampleMode) -> Self {
        Self { mode, ..self }
    }

    /// What lies outside the image.
    pub fn padding_mode(self, padding: GridPadding) -> Self {
        Self { padding, ..self }
    }

    /// Puts -1 and 1 at the centres of the corner pixels.
    pub fn align_corners(self, align_corners: bool) -> Self {
        Self { align_corners, ..self }
    }

    /// The geometry of an axis of `size`, which is not 0.
    pub(crate) fn axis(self, size: usize) -> GridAxis {
        let (extent, low) = if self.align_corners { (size - 1, 0.0) } else { (size, -0.5) };
        // Any period serves an axis of no extent, since positions are then clamped to its one pixel.
        GridAxis { scale: extent as f64 / 2.0, low, period: 2.0 * extent.max(1) as f64, last: (size - 1) as f64 }
    }
}

#[on_demand]
impl From<GridSampleMode> for GridSampleOptions {
    fn from(mode: GridSampleMode) -> Self {
        Self::new().mode(mode)
    }
}

/// A coordinate `x` of the grid is at the position `(x + 1) * scale + low`, in pixels.
#[derive(Clone, Copy)]
pub(crate) struct GridAxis {
    pub(crate) scale: f64,
    pub(crate) low: f64,
    /// How often the mirrored image repeats.
    pub(crate) period: f64,
    /// The position of the last pixel.
    pub(crate) last: f64,
}

impl GridAxis {
    /// Positions are clamped to this distance, so that an infinite one is merely far outside.
    pub(crate) const FAR: f64 = 1e15;
}

/// A pixel that a point reads along one axis.
pub(crate) struct GridTap {
    /// How far it is from the point's position, once that is rounded down, or to the nearest for `Nearest`.
    pub(crate) shift: f64,
    /// Its weight as a cubic in what the rounding took off, highest power first.
    pub(crate) weight: [f64; 4],
}

#[on_demand]
impl GridTap {
    /// The derivative of the weight, in the same form.
    pub(crate) fn slope(&self) -> [f64; 4] {
        [0.0, 3.0 * self.weight[0], 2.0 * self.weight[1], self.weight[2]]
    }
}

#[on_demand]
impl GridSampleMode {
    pub(crate) fn taps(self) -> &'static [GridTap] {
        const A: f64 = -0.75;
        match self {
            Self::Nearest => &[GridTap { shift: 0.0, weight: [0.0, 0.0, 0.0, 1.0] }],
            Self::Bilinear => &[
                GridTap { shift: 0.0, weight: [0.0, 0.0, -1.0, 1.0] },
                GridTap { shift: 1.0, weight: [0.0, 0.0, 1.0, 0.0] },
            ],
            Self::Bicubic => &[
                GridTap { shift: -1.0, weight: [A, -2.0 * A, A, 0.0] },
                GridTap { shift: 0.0, weight: [A + 2.0, -A - 3.0, 0.0, 1.0] },
                GridTap { shift: 1.0, weight: [-A - 2.0, 2.0 * A + 3.0, -A, 0.0] },
                GridTap { shift: 2.0, weight: [-A, A, 0.0, 0.0] },
            ],
        }
    }

    /// Whether the padding moves each tap into the image. Otherwise it moves the point, as in PyTorch.
    pub(crate) fn pads_each_tap(self) -> bool {
        self == Self::Bicubic
    }
}
