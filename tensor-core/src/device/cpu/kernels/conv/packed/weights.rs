//! Packs the weights, and lists where the input for each of their rows lies in a patch.

use super::Plan;
use crate::{
    device::{
        Array,
        cpu::kernels::{
            conv::pieces,
            transfer::{Tile, repack},
            try_build, workspace,
        },
    },
    error::{Result, try_with_capacity},
    layout::checked_sizes,
};
use tenshape_macros::on_demand;

/// About how many rows are transposed at once. They stay in L1.
const STAGED_ROWS: usize = 64;

/// The right operands of the products. A panel has a row for each channel of each tap. The taps of one phase lie
/// together, slice by slice, and the phases are in row-major order.
pub(super) struct Weights {
    /// `[groups * panels, rows, panel width]`.
    pub(super) panels: Array,
    /// For each row, how far its input is from the start of a window.
    pub(super) offsets: Vec<isize>,
    /// The first row of each phase.
    pub(super) first_rows: Vec<usize>,
}

#[on_demand(unoptimized)]
impl Weights {
    pub(super) fn new(plan: &Plan, weight: &Array) -> Result<Self> {
        let (&Plan { channels, axes: [ref slices, ref down, ref across], .. }, kernel) = (plan, &weight.sizes()[2..]);
        let (taps, [slice_stride, row_stride, pixel_stride]) = (kernel.iter().product(), plan.patch_strides());
        let (mut order, mut offsets) = (try_with_capacity(taps)?, try_with_capacity(taps * channels)?);
        let mut first_rows = Vec::new();
        for phase in 0..slices.phases.len() * down.phases.len() * across.phases.len() {
            first_rows.push(offsets.len());
            let line = phase / across.phases.len();
            for slice in &slices.phases[line / down.phases.len()] {
                for row in &down.phases[line % down.phases.len()] {
                    for column in &across.phases[phase % across.phases.len()] {
                        order.push((slice.number * kernel[1] + row.number) * kernel[2] + column.number);
                        let pixel =
                            slice.offset * slice_stride + row.offset * row_stride + column.offset * pixel_stride;
                        offsets.extend(pixel as isize..(pixel + channels) as isize);
                    }
                }
            }
        }
        Ok(Self { panels: pack(plan, weight, &order)?, offsets, first_rows })
    }
}

/// Packs the taps of `weight` in this `order`.
#[on_demand(unoptimized)]
fn pack(plan: &Plan, weight: &Array, order: &[usize]) -> Result<Array> {
    let &Plan { groups, channels, filters, panel_width, is_transposed, .. } = plan;
    let (taps, panels, compute) = (order.len(), filters.div_ceil(panel_width), weight.dtype().compute());
    let sizes = checked_sizes(&[groups * panels, taps * channels, panel_width])?;
    let (all, staged_channels) =
        (Tile::contiguous(weight.start(), weight.dtype(), taps), STAGED_ROWS.div_ceil(taps).max(4));
    // SAFETY: each unit writes one whole panel, from filters of its group, and the stage has room for its channels.
    unsafe {
        try_build::<u8>(sizes, compute, (sizes[0], sizes[1] * panel_width), |units, out| {
            let stage = workspace(&[staged_channels * taps, panel_width], compute)?;
            let [staged, out] = [stage.start(), out.at(0)].map(|start| Tile::contiguous(start, compute, panel_width));
            for unit in units {
                let (group, filter) = (all.row(unit / panels * filters * channels), unit % panels * panel_width);
                let columns = panel_width.min(filters - filter);
                if columns < panel_width {
                    stage.start().write_bytes(0, stage.numel() * compute.itemsize());
                }
                for own in pieces(0..channels, staged_channels) {
                    if is_transposed {
                        for channel in own.clone() {
                            let from = group.row(channel * filters + filter).transposed();
                            repack(from, staged.row((channel - own.start) * taps), [taps, columns]);
                        }
                    } else {
                        let strides = [1, (channels * taps) as isize];
                        let from = Tile { strides, ..group.row(filter * channels + own.start) };
                        repack(from, staged, [own.len() * taps, columns]);
                    }
                    for (place, &tap) in order.iter().enumerate() {
                        let from = Tile { strides: [(taps * panel_width) as isize, 1], ..staged.row(tap) };
                        repack(from, out.row((unit * taps + place) * channels + own.start), [own.len(), panel_width]);
                    }
                }
            }
            Ok(())
        })
    }
}
