//! The part of an image that one tile of a convolution's output reads, laid out for the cache.
//!
//! A patch includes the zero padding. A strided axis is split into phases, as in a polyphase filter: with a stride of
//! 2, the even inputs and the odd ones. So one tap reads one contiguous range for the whole tile, in which the tile's
//! rows are [`row_stride`](Tiling::row_stride) apart.

use super::{Images, Problem};
use crate::{
    device::{
        Array, Sliding,
        cpu::kernels::{
            Shared,
            transfer::{Tile, repack},
            workspace,
        },
        windows::steps_inside,
    },
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// A patch of this size stays in L2, with room left for the weights.
const PATCH_BYTES: usize = 384 << 10;
/// The fewest and the most outputs of a tile, where the image has as many.
const TILE_OUTPUTS: [usize; 2] = [192, 4096];

/// In a tile this narrow each tap gets its own copy of the input, since a shared one would be mostly gaps.
const NARROW: usize = 5;

/// One axis of a patch.
#[derive(Clone, Copy)]
struct Axis {
    sliding: Sliding,
    /// The outputs of a whole tile.
    extent: usize,
    /// Tap `t` reads phase `t % phases`, from position `t / phases * shift` on.
    phases: usize,
    shift: usize,
    /// The positions of each phase.
    length: usize,
}

#[on_demand(unoptimized)]
impl Axis {
    /// With at most `extent` outputs to a tile. If there are at most `narrow`, each tap has its own phase.
    fn new(sliding: Sliding, extent: usize, narrow: usize) -> Self {
        let extent = sliding.outputs.div_ceil(sliding.outputs.div_ceil(extent));
        let (period, shift) = sliding.period();
        // Taps that hardly overlap get a phase each, so that a wide dilation costs no memory.
        let phases = if shift * 2 > extent || extent <= narrow { sliding.taps } else { period.min(sliding.taps) };
        Self { sliding, extent, phases, shift, length: extent + (sliding.taps - 1) / phases * shift }
    }

    fn tiles(&self) -> usize {
        self.sliding.outputs.div_ceil(self.extent)
    }
}

/// How a convolution's output plane is cut into tiles. It depends on the shapes alone.
pub(super) struct Tiling([Axis; 2]);

/// A rectangle of the output plane.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OutputTile {
    pub(super) origin: [usize; 2],
    pub(super) extent: [usize; 2],
}

#[on_demand(unoptimized)]
impl OutputTile {
    /// The number and length of the contiguous ranges that it covers in an output plane of this `width`.
    pub(super) fn lines(self, width: usize) -> [usize; 2] {
        if self.extent[1] == width { [1, self.extent[0] * width] } else { self.extent }
    }
}

#[on_demand(unoptimized)]
impl Tiling {
    /// For a patch that takes `bytes` for each position of all its channels and slices.
    pub(super) fn new([down, across]: [Sliding; 2], bytes: usize) -> Self {
        let phases: usize = [down, across].iter().map(|axis| axis.period().0.min(axis.taps)).product();
        let outputs = (PATCH_BYTES / bytes.saturating_mul(phases)).clamp(TILE_OUTPUTS[0], TILE_OUTPUTS[1]);
        // A few rows at least, since neighbours share most of what they read.
        let across = Axis::new(across, outputs / down.outputs.min(4), NARROW);
        Self([Axis::new(down, outputs / across.extent, 0), across])
    }

    pub(super) fn count(&self) -> usize {
        self.0[0].tiles() * self.0[1].tiles()
    }

    pub(super) fn tile(&self, number: usize) -> OutputTile {
        let [down, across] = self.0;
        let origin = [number / across.tiles() * down.extent, number % across.tiles() * across.extent];
        OutputTile {
            origin,
            extent: [0, 1].map(|axis| self.0[axis].extent.min(self.0[axis].sliding.outputs - origin[axis])),
        }
    }

    pub(super) fn row_stride(&self) -> usize {
        self.0[1].length
    }

    /// The offset of each output's window from the start of the patch, row by row.
    pub(super) fn window_offsets(
        &self,
        OutputTile { extent: [rows, columns], .. }: OutputTile,
    ) -> impl Iterator<Item = usize> {
        (0..rows).flat_map(move |row| row * self.row_stride()..row * self.row_stride() + columns)
    }

    /// The elements of one phase of one slice.
    pub(super) fn plane(&self) -> usize {
        self.0[0].length * self.0[1].length
    }

    /// The elements of one slice of one channel.
    fn slice(&self) -> usize {
        self.0[0].phases * self.0[1].phases * self.plane()
    }

    /// The offset of a tap from the start of a window. Taps are numbered as in a filter: by channel, slice, row and
    /// column.
    pub(super) fn tap_offset(&self, tap: usize) -> usize {
        let [down, across] = self.0;
        let (line, column) = (tap / across.sliding.taps, tap % across.sliding.taps);
        let (slice, row) = (line / down.sliding.taps, line % down.sliding.taps);
        slice * self.slice()
            + (row % down.phases * across.phases + column % across.phases) * self.plane()
            + row / down.phases * down.shift * self.row_stride()
            + column / across.phases * across.shift
    }
}

pub(super) struct Patch<'a> {
    tiling: &'a Tiling,
    x: Images,
    /// The windows along the depth, and its size.
    slices: (Sliding, usize),
    buffer: Array,
    /// The tile whose padding the buffer holds, and the taps along the depth that read no padding.
    padded_for: Option<(OutputTile, Range<usize>)>,
}

#[on_demand(unoptimized)]
impl<'a> Patch<'a> {
    pub(super) fn new(tiling: &'a Tiling, channels: usize, problem: &Problem<'_>) -> Result<Self> {
        let buffer = workspace(&[channels, problem.slices.taps, tiling.slice()], problem.x.dtype().compute())?;
        let slices = (problem.slices, problem.x.sizes()[2]);
        Ok(Self { tiling, x: problem.input(), slices, buffer, padded_for: None })
    }

    /// Fills the patch from these `channels` of an `image`, and returns its start. Channels are numbered through all
    /// groups.
    ///
    /// # Safety
    /// The input is computed in `T` and has those channels, and the patch was made for at least as many.
    pub(super) unsafe fn load<T>(&mut self, image: usize, channels: Range<usize>, tile: OutputTile) -> *const T {
        let (tiling, [down, across], [height, width]) = (self.tiling, self.tiling.0, self.x.size);
        let (patch, (slices, depth)) = (Shared::<T>::start_of(&self.buffer), self.slices);
        let taps = steps_inside(slices.input(image % slices.outputs, 0), slices.dilation, slices.taps, depth);
        if self.padded_for.replace((tile, taps.clone())) != Some((tile, taps.clone())) {
            // SAFETY: the buffer is this patch's own, and zero bits are the number 0.
            unsafe { patch.at(0).write_bytes(0, self.buffer.numel()) };
        }
        for phase in 0..down.phases * across.phases {
            let top = down.sliding.input(tile.origin[0], phase / across.phases);
            let left = across.sliding.input(tile.origin[1], phase % across.phases);
            let (row_step, step) = (down.sliding.stride, across.sliding.stride);
            let rows = steps_inside(top, row_step, down.length, height);
            let columns = steps_inside(left, step, across.length, width);
            if rows.is_empty() || columns.is_empty() {
                continue;
            }
            let corner =
                ((rows.start * row_step) as isize + top) * width as isize + left + (columns.start * step) as isize;
            let strides = [row_step.saturating_mul(width), step].map(usize::cast_signed);
            let to = Tile::contiguous(self.buffer.start(), self.buffer.dtype(), tiling.row_stride());
            for tap in taps.clone() {
                let slice = self.x.slice(image, tap).expect("the tap reads no padding");
                let from = (Tile { strides, ..slice.row(channels.start).offset(corner) }, self.x.channel_stride());
                let to = to.at([rows.start, tap * tiling.slice() + phase * tiling.plane() + columns.start]);
                let counts = [channels.len(), rows.len(), columns.len()];
                // SAFETY: these rows and columns are inside both the image and the phase.
                unsafe { copy_planes(from, (to, slices.taps * tiling.slice()), counts) };
            }
        }
        patch.at(0)
    }
}

/// Copies planes of rows of elements between two places, each given by its first plane and the stride to the next.
///
/// # Safety
/// As for [`repack`].
#[on_demand(unoptimized)]
pub(super) unsafe fn copy_planes(from: (Tile, usize), to: (Tile, usize), [planes, rows, columns]: [usize; 3]) {
    // Each call takes a whole plane, or one row of every plane if planes are tiny.
    let by_rows = rows < planes.min(8);
    for position in 0..if by_rows { rows } else { planes } {
        let [from, to] = [from, to].map(|(plane, stride)| match by_rows {
            true => Tile { strides: [stride as isize, plane.strides[1]], ..plane.row(position) },
            false => plane.offset((position * stride) as isize),
        });
        // SAFETY: the caller's promise.
        unsafe { repack(from, to, [if by_rows { planes } else { rows }, columns]) };
    }
}
