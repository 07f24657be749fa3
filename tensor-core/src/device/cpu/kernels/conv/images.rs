//! Addresses the slices of a convolution's input or output.

use crate::device::{Array, Sliding, cpu::kernels::transfer::Tile};
use tenshape_macros::on_demand;

/// A contiguous `[batch, channels, depth, height, width]`, which may not be written yet. Each window along the depth of
/// each sample is an image, and has a slice for each of its taps.
#[derive(Clone, Copy)]
pub(super) struct Images {
    /// The channels of all samples, as rows.
    volumes: Tile,
    pub(super) channels: usize,
    depth: usize,
    windows: Sliding,
    pub(super) size: [usize; 2],
}

#[on_demand(unoptimized)]
impl Images {
    /// Each slice is an image.
    pub(super) fn new(start: *mut u8, like: &Array, sizes: &[usize]) -> Self {
        let &[_, channels, depth, height, width] = sizes else { unreachable!("there are five axes") };
        let volumes = Tile::contiguous(start, like.dtype(), depth * height * width);
        Self { volumes, channels, depth, windows: Sliding::identity(depth), size: [height, width] }
    }

    pub(super) fn of(x: &Array) -> Self {
        Self::new(x.start(), x, x.sizes())
    }

    pub(super) fn under(self, windows: Sliding) -> Self {
        Self { windows, ..self }
    }

    /// The channels by the pixels of the slice that `tap` reads for `image`, or `None` if it reads padding.
    pub(super) fn slice(self, image: usize, tap: usize) -> Option<Tile> {
        let (sample, slice) = (image / self.windows.outputs, self.windows.input(image % self.windows.outputs, tap));
        let slice = usize::try_from(slice).ok().filter(|&slice| slice < self.depth)?;
        Some(self.volumes.at([sample * self.channels, slice * self.size[0] * self.size[1]]))
    }

    /// The channels by the pixels of an image that is one slice, from this `channel`, `row` and `column` on.
    pub(super) fn at(self, image: usize, channel: usize, [row, column]: [usize; 2]) -> Tile {
        self.slice(image, 0).expect("the image is no padding").at([channel, row * self.size[1] + column])
    }

    /// How far apart the channels are.
    pub(super) fn channel_stride(self) -> usize {
        self.volumes.strides[0] as usize
    }
}
