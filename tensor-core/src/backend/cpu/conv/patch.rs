//! The part of an image that one tile of a convolution's output reads, laid out for the cache.
//!
//! A patch has its padding written out, and a strided axis is dealt into phases. What one tap reads for the whole tile
//! is then a single run, in which the tile's rows lie [`pitch`](Tiling::pitch) apart.

use crate::{
    backend::{
        Sliding,
        cpu::{
            Shared,
            vector::{Kernel, Packed, Vector},
            workspace,
        },
        windows::steps_inside,
    },
    error::Result,
    storage::Array,
};

/// A patch of this size stays in the second-level cache, beside the weights that pass by.
const PATCH_BYTES: usize = 384 << 10;
/// The fewest and the most outputs of a tile, where the image has as many.
const TILE_OUTPUTS: [usize; 2] = [192, 4096];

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

impl Axis {
    /// With at most `extent` outputs to a tile.
    fn new(sliding: Sliding, extent: usize) -> Self {
        let extent = sliding.outputs.div_ceil(sliding.outputs.div_ceil(extent));
        let (period, shift) = sliding.period();
        // Taps that hardly overlap get a phase each, so that a wide dilation costs no memory.
        let phases = if shift * 2 > extent { sliding.taps } else { period.min(sliding.taps) };
        Self { sliding, extent, phases, shift, length: extent + (sliding.taps - 1) / phases * shift }
    }

    fn tiles(&self) -> usize {
        self.sliding.outputs.div_ceil(self.extent)
    }

    /// The input at the start of a phase, for the tile that starts at output `origin`.
    fn start(&self, origin: usize, phase: usize) -> isize {
        self.sliding.start + (origin * self.sliding.stride + phase * self.sliding.dilation) as isize
    }
}

/// How a convolution's output plane is cut into tiles. It depends on the shapes alone.
pub(super) struct Tiling([Axis; 2]);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Tile {
    pub(super) origin: [usize; 2],
    pub(super) extent: [usize; 2],
}

impl Tiling {
    /// For a patch that takes `bytes` for each position of all its channels.
    pub(super) fn new([down, across]: [Sliding; 2], bytes: usize) -> Self {
        let phases: usize = [down, across].iter().map(|axis| axis.period().0.min(axis.taps)).product();
        let outputs = (PATCH_BYTES / bytes.saturating_mul(phases)).clamp(TILE_OUTPUTS[0], TILE_OUTPUTS[1]);
        // A few rows at least, since neighbours share most of what they read.
        let across = Axis::new(across, outputs / down.outputs.min(4));
        Self([Axis::new(down, outputs / across.extent), across])
    }

    pub(super) fn count(&self) -> usize {
        self.0[0].tiles() * self.0[1].tiles()
    }

    pub(super) fn tile(&self, number: usize) -> Tile {
        let [down, across] = self.0;
        let origin = [number / across.tiles() * down.extent, number % across.tiles() * across.extent];
        Tile { origin, extent: [0, 1].map(|axis| self.0[axis].extent.min(self.0[axis].sliding.outputs - origin[axis])) }
    }

    pub(super) fn pitch(&self) -> usize {
        self.0[1].length
    }

    /// The elements of one phase of one channel.
    pub(super) fn plane(&self) -> usize {
        self.0[0].length * self.0[1].length
    }

    fn channel(&self) -> usize {
        self.0[0].phases * self.0[1].phases * self.plane()
    }

    /// Where the run of a tap starts in the patch. Taps are numbered as in a filter: by channel, row and column.
    pub(super) fn run(&self, tap: usize) -> usize {
        let [down, across] = self.0;
        let (line, column) = (tap / across.sliding.taps, tap % across.sliding.taps);
        let (channel, row) = (line / down.sliding.taps, line % down.sliding.taps);
        channel * self.channel()
            + (row % down.phases * across.phases + column % across.phases) * self.plane()
            + row / down.phases * down.shift * self.pitch()
            + column / across.phases * across.shift
    }
}

pub(super) struct Patch<'a> {
    tiling: &'a Tiling,
    buffer: Array,
    /// The tile whose padding the buffer holds.
    padded_for: Option<Tile>,
}

impl<'a> Patch<'a> {
    pub(super) fn new(tiling: &'a Tiling, channels: usize, x: &Array) -> Result<Self> {
        Ok(Self { tiling, buffer: workspace(&[channels, tiling.channel()], x.dtype())?, padded_for: None })
    }

    /// Fills the patch from `channels` planes of `x`, the first being `first_plane`, and returns its start.
    ///
    /// # Safety
    /// `x` is contiguous, holds `T`s and has those planes, and the patch was made for as many channels or more.
    pub(super) unsafe fn load<T: Packed>(
        &mut self,
        x: &Array,
        first_plane: usize,
        channels: usize,
        tile: Tile,
    ) -> *const T {
        let (tiling, [down, across]) = (self.tiling, self.tiling.0);
        let (height, width) = (x.sizes()[2], x.sizes()[3]);
        let (source, patch) = (Shared::<T>::start_of(x), Shared::<T>::start_of(&self.buffer));
        if self.padded_for.replace(tile) != Some(tile) {
            // SAFETY: the buffer is this patch's own, and zero bits are the number 0.
            unsafe { patch.at(0).write_bytes(0, self.buffer.numel()) };
        }
        for phase in 0..down.phases * across.phases {
            let top = down.start(tile.origin[0], phase / across.phases);
            let left = across.start(tile.origin[1], phase % across.phases);
            let (row_step, step) = (down.sliding.stride, across.sliding.stride);
            let rows = steps_inside(top, row_step, down.length, height);
            let columns = steps_inside(left, step, across.length, width);
            if rows.is_empty() || columns.is_empty() {
                continue;
            }
            let line = (first_plane * height + rows.start * row_step) as isize + top;
            let from = source.at(line * width as isize + left + (columns.start * step) as isize);
            let to = patch.at((phase * tiling.plane() + rows.start * tiling.pitch() + columns.start) as isize);
            let lines = Lines {
                counts: [channels, rows.len(), columns.len()],
                from: (from, [height * width, row_step.saturating_mul(width), step]),
                to: (to, [tiling.channel(), tiling.pitch()]),
            };
            // SAFETY: these rows and columns are inside both the image and the phase.
            unsafe { T::run(&lines) };
        }
        patch.at(0)
    }
}

/// A copy of many lines, which are often too short to be worth a call each.
pub(super) struct Lines<T> {
    /// Of planes, of lines in each, and of elements in each of those.
    pub(super) counts: [usize; 3],
    /// The first element and the strides.
    pub(super) from: (*const T, [usize; 3]),
    pub(super) to: (*mut T, [usize; 2]),
}

impl<T: Copy> Kernel<T> for Lines<T> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = T>>(&self) {
        let Self {
            counts: [planes, lines, length],
            from: (source, [from_plane, from_line, step]),
            to: (target, [to_plane, to_line]),
        } = *self;
        let whole = (length - 1) / V::LANES * V::LANES;
        // SAFETY: the caller promises that both ends are valid and do not overlap.
        unsafe {
            let mask = V::first(length - whole);
            for plane in 0..planes {
                for line in 0..lines {
                    let (from, to) = (
                        source.add(plane * from_plane + line * from_line),
                        target.add(plane * to_plane + line * to_line),
                    );
                    if step > 1 {
                        (0..length).for_each(|position| *to.add(position) = *from.add(step * position));
                        continue;
                    }
                    if whole > 4 * V::LANES {
                        to.copy_from_nonoverlapping(from, length);
                        continue;
                    }
                    for start in [0, V::LANES, 2 * V::LANES, 3 * V::LANES] {
                        if start < whole {
                            V::load(from.add(start)).store(to.add(start));
                        }
                    }
                    V::load_masked(from.add(whole), mask).store_masked(to.add(whole), mask);
                }
            }
        }
    }
}
