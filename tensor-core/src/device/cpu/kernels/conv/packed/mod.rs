//! Convolution and transposed convolution with packed weights, vectorised over filters.
//!
//! It is a matrix product by the macro-kernel: each window of the input is a row of the left operand, and each filter is
//! a column of the right. The part of the input that a tile of windows reads is copied to a patch with channels last, in
//! which a window is a few contiguous runs. The results have channels last too, and are transposed as they are stored.

mod axis;
mod tile;
mod weights;

use super::split_range;
use crate::{
    device::{
        Array, Conv3d, Offer,
        cpu::{
            kernels::{
                matmul::{
                    Engine,
                    macro_kernel::{MR, Packing, balanced_size},
                },
                reduce::has_finite_sum,
                try_build,
            },
            runtime::cache::LINE,
        },
    },
    error::Result,
    layout::Sizes,
    scalar::with_lane,
};
use axis::Axis;
use tenshape_macros::on_demand;
use tile::{Place, Worker};
use weights::Weights;

/// A patch of this size stays in L2, with room left for the weights.
const PATCH_BYTES: usize = 256 << 10;
/// The fewest and the most windows of a tile. The weights are read again for each tile.
const TILE_WINDOWS: [usize; 2] = [8 * MR, 64 * MR];
/// The largest stride of a transposed convolution, whose phases along a row are summed side by side.
const MAX_PHASES: usize = 32;

/// The result has `sizes`. `None` if another algorithm suits the problem better.
#[on_demand(unoptimized)]
pub(super) fn convolve(
    convolution: Conv3d,
    is_transposed: bool,
    [x, weight]: [&Array; 2],
    bias: Option<&Array>,
    sizes: Sizes,
) -> Offer {
    let Some(plan) = Plan::new(convolution, x, sizes, is_transposed) else { return Ok(None) };
    // A transposed convolution multiplies weights by zeros that are not there, and padded slices are left out. Neither
    // shows if the weights are finite.
    let slices = &plan.axes[0];
    let has_padded_slices = slices.inside(&(0..slices.windows())).1.len() < slices.span(slices.windows());
    if (is_transposed || has_padded_slices) && !has_finite_sum(weight)? {
        return Ok(None);
    }
    plan.run(x, weight, bias).map(Some)
}

/// How a convolution is cut up. It depends on the shapes alone. Channels and filters are those of one group.
struct Plan {
    packing: Packing,
    panel_width: usize,
    is_transposed: bool,
    axes: [Axis; 3],
    groups: usize,
    channels: usize,
    filters: usize,
    /// How far apart the pixels of a patch are.
    pixel_stride: usize,
    /// The most rows and columns of windows in a tile.
    extent: [usize; 2],
    sizes: Sizes,
}

#[on_demand(unoptimized)]
impl Plan {
    /// For an input `x` and a result of `sizes`, if the filters fill a panel, and there is enough work to repay packing
    /// the weights and transposing the operands.
    fn new(Conv3d { groups, axes }: Conv3d, x: &Array, sizes: Sizes, is_transposed: bool) -> Option<Self> {
        let (dtype, channels, filters) = (x.dtype(), x.sizes()[1] / groups, sizes[1] / groups);
        let (taps, area) = (axes[0].taps * axes[1].taps * axes[2].taps, axes[1].outputs * axes[2].outputs);
        let product @ [_, depth, pixels] = [filters, channels * taps, sizes[0] * axes[0].outputs * area];
        let is_large = filters >= 16 && depth >= 32 && pixels >= 256 && area >= TILE_WINDOWS[0];
        if !is_large || !dtype.is_floating_point() || is_transposed && axes.iter().any(|axis| axis.stride > MAX_PHASES)
        {
            return None;
        }
        let Engine::Vectors(packing, compute) = Engine::choose(dtype, product) else { return None };
        let axes = [0, 1, 2].map(|axis| match is_transposed {
            true => Axis::transposed(axes[axis], sizes[2 + axis]),
            false => Axis::forward(axes[axis], x.sizes()[2 + axis]),
        });
        let [slices, down, across] = &axes;
        // Pixels are an odd number of lines apart, so that they do not compete for cache sets.
        let per_line = LINE / compute.itemsize();
        let pixel_stride = if channels < per_line { channels } else { (channels.div_ceil(per_line) | 1) * per_line };
        let window_bytes = [slices.span(1), down.stride, across.stride, compute.itemsize()];
        let most = PATCH_BYTES / window_bytes.into_iter().fold(pixel_stride, usize::saturating_mul);
        let most = most.clamp(TILE_WINDOWS[0], TILE_WINDOWS[1]);
        let min_rows = if down.span(1) > down.stride { down.windows().min(2) } else { 1 };
        let columns = balanced_size(across.windows(), most / min_rows, 1);
        let extent = [balanced_size(down.windows(), most / columns, 1), columns];

        let panel_width = with_lane!(compute, float T => packing.width::<T>());
        let patch = slices.span(1).saturating_mul(down.span(extent[0])).saturating_mul(across.span(extent[1]));
        let beats_im2col = patch <= (taps + 1) * extent[0] * extent[1];
        let wastes_little = 3 * down.windows() * across.windows() <= 4 * area && 2 * filters >= panel_width;
        let plan =
            Self { packing, panel_width, is_transposed, axes, groups, channels, filters, pixel_stride, extent, sizes };
        (beats_im2col && wastes_little).then_some(plan)
    }

    /// How far apart the slices, the rows and the pixels of a patch are.
    fn patch_strides(&self) -> [usize; 3] {
        let row = self.axes[2].span(self.extent[1]) * self.pixel_stride;
        [self.axes[1].span(self.extent[0]) * row, row, self.pixel_stride]
    }

    /// The tiles along each axis.
    fn counts(&self) -> [usize; 3] {
        let [slices, down, across] = &self.axes;
        [slices.windows(), down.windows().div_ceil(self.extent[0]), across.windows().div_ceil(self.extent[1])]
    }

    fn place(&self, mut tile: usize) -> Place {
        let (mut windows, counts) = ([0..0, 0..0, 0..0], self.counts());
        for (axis, extent) in [(2, self.extent[1]), (1, self.extent[0]), (0, 1)] {
            let first = tile % counts[axis] * extent;
            (windows[axis], tile) = (first..self.axes[axis].windows().min(first + extent), tile / counts[axis]);
        }
        Place { sample: tile / self.groups, group: tile % self.groups, windows }
    }

    fn run(&self, x: &Array, weight: &Array, bias: Option<&Array>) -> Result<Array> {
        let (weights, panels) = (Weights::new(self, weight)?, self.filters.div_ceil(self.panel_width));
        let tiles = self.sizes[0] * self.groups * self.counts().iter().product::<usize>();
        let cost = self.extent[0] * self.extent[1] * (weight.numel() / self.groups / 32 + self.filters + self.channels);
        let splits = super::splits(tiles, cost, panels);
        // SAFETY: each unit writes one tile of its own filters, and together they cover the output.
        unsafe {
            try_build::<u8>(self.sizes, x.dtype(), (tiles * splits, cost / splits), |units, out| {
                let mut worker = Worker::new(self, &weights, x, bias, out.at(0))?;
                for unit in units.clone() {
                    let next = (unit + splits < units.end).then(|| self.place(unit / splits + 1));
                    worker.run(&self.place(unit / splits), split_range(panels, unit % splits, splits), next);
                }
                Ok(())
            })
        }
    }
}
