//! The operands in Winograd's domain, and the regions of images that go into and come out of it.

use super::transform::{LANES, Output, Squares, Transform};
use crate::{
    device::{
        Array,
        cpu::kernels::{
            conv::{Images, Problem, pieces, runs},
            matmul::macro_kernel::balanced_size,
            transfer::{Tile, repack},
            workspace,
        },
        windows::steps_inside,
    },
    dtype::DType,
    error::Result,
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// The points of a square in the domain. Each has a matrix product of its own.
pub(super) const POINTS: usize = 16;

/// A matrix for each point. Each is stored in row-major panels, as the macro-kernel's right operand is.
pub(super) struct Domain {
    buffer: Array,
    /// The rows and columns of a panel.
    pub(super) panel: [usize; 2],
}

#[on_demand(unoptimized)]
impl Domain {
    pub(super) fn new([rows, columns]: [usize; 2], panel_width: usize) -> Result<Self> {
        // The matrices are an odd number of lines apart, so that a square's points do not compete for cache sets.
        let lines = ((rows * columns.next_multiple_of(panel_width)) / LANES) | 1;
        Ok(Self { buffer: workspace(&[POINTS, lines * LANES], DType::F32)?, panel: [rows, panel_width] })
    }

    pub(super) fn at(&self, point: usize, [row, column]: [usize; 2]) -> *mut f32 {
        let [rows, width] = self.panel;
        let offset = point * self.buffer.sizes()[1] + (column / width * rows + row) * width + column % width;
        self.buffer.start().cast::<f32>().wrapping_add(offset)
    }

    /// A square for each row from `corner` on, in a grid that is `across` squares wide.
    pub(super) fn squares(&self, corner: [usize; 2], across: usize) -> Squares {
        let (matrix, width) = (self.buffer.sizes()[1] as isize, self.panel[1]);
        Squares { start: self.at(0, corner), strides: [4 * matrix, matrix], steps: [across * width, width] }
    }

    /// Lists so many `columns` of a point's matrix, from the panel that starts at `column`, for prefetching.
    pub(super) fn list_bursts(&self, point: usize, column: usize, columns: usize, list: &mut Vec<*const u8>) {
        let length = self.panel[0] * columns;
        Tile::contiguous(self.at(point, [0, column]).cast(), DType::F32, length).list_bursts([1, length], [0, 1], list);
    }
}

/// A rectangle of one image's tiles. A tile is 2 by 2 outputs, of which some may lie past the edge.
#[derive(Clone, Copy)]
pub(super) struct Region {
    image: usize,
    /// Its first output.
    origin: [usize; 2],
    tiles: [usize; 2],
    /// The row of its first tile, in the matrices of its block.
    first_row: usize,
}

/// How the outputs are cut into regions, and how many of those make a block, whose tiles are multiplied together.
pub(super) struct Regions {
    /// The tiles of a plane, and of a whole region.
    plane: [usize; 2],
    extent: [usize; 2],
    images: usize,
    per_block: usize,
}

#[on_demand(unoptimized)]
impl Regions {
    pub(super) fn new(problem: &Problem<'_>, max_tiles: usize) -> Self {
        let plane = problem.outputs.map(|outputs| outputs.div_ceil(2));
        let across = balanced_size(plane[1], max_tiles / 2, 1);
        let extent = [balanced_size(plane[0], max_tiles / across, 1), across];
        Self { plane, extent, images: problem.images, per_block: max_tiles / (extent[0] * extent[1]) }
    }

    fn per_image(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.plane[axis].div_ceil(self.extent[axis]))
    }

    pub(super) fn count(&self) -> usize {
        self.images * self.per_image()[0] * self.per_image()[1]
    }

    /// The most tiles of a region.
    pub(super) fn area(&self) -> usize {
        self.extent[0] * self.extent[1]
    }

    /// The most tiles of a block.
    pub(super) fn block_area(&self) -> usize {
        self.per_block.min(self.count()) * self.area()
    }

    pub(super) fn blocks(&self, regions: Range<usize>) -> impl Iterator<Item = Block> {
        let ([down, across], per_block) = (self.per_image(), balanced_size(regions.len().max(1), self.per_block, 1));
        pieces(regions, per_block).map(move |numbers| {
            let mut block = Block { regions: Vec::with_capacity(numbers.len()), tiles: 0 };
            for number in numbers {
                let first = [number / across % down * self.extent[0], number % across * self.extent[1]];
                let tiles = [0, 1].map(|axis| self.extent[axis].min(self.plane[axis] - first[axis]));
                let (image, origin) = (number / across / down, first.map(|tile| 2 * tile));
                block.regions.push(Region { image, origin, tiles, first_row: block.tiles });
                block.tiles += tiles[0] * tiles[1];
            }
            block
        })
    }

    /// Room for [`LANES`] channels of a region and its border.
    pub(super) fn stage(&self) -> Result<Array> {
        workspace(&[2 * self.extent[0] + 2, 2 * self.extent[1] + 2, LANES], DType::F32)
    }
}

pub(super) struct Block {
    regions: Vec<Region>,
    pub(super) tiles: usize,
}

/// A region's pixels with channels last, as `width` pixels to a row. The squares are 2 apart, so those of 4 overlap.
#[on_demand(unoptimized)]
fn staged_squares(stage: &Array, width: usize) -> Squares {
    let strides = [width * LANES, LANES];
    Squares {
        start: stage.start().cast(),
        strides: strides.map(usize::cast_signed),
        steps: strides.map(|stride| 2 * stride),
    }
}

#[on_demand(unoptimized)]
impl Block {
    /// Transforms squares of `channels` into the columns of `to`. A tile's square starts `shift` away from its first
    /// output. The channels are numbered through the slices of an image.
    ///
    /// # Safety
    /// `from` has those channels, whose count is a multiple of [`LANES`], and `to` has room for them and this block.
    pub(super) unsafe fn load<T: Transform<SIDE, 4>, const SIDE: usize>(
        &self,
        (from, channels, shift): (Images, Range<usize>, [isize; 2]),
        stage: &Array,
        to: &Domain,
    ) {
        let pixels = Tile::contiguous(stage.start(), DType::F32, LANES);
        for &Region { image, origin, tiles, first_row } in &self.regions {
            let [height, width] = tiles.map(|tiles| 2 * tiles + SIDE - 2);
            let [top, left] = [0, 1].map(|axis| origin[axis] as isize + shift[axis]);
            let (rows, columns) =
                (steps_inside(top, 1, height, from.size[0]), steps_inside(left, 1, width, from.size[1]));
            // SAFETY: the caller's promise. The stage holds the region, and the rows and columns are inside the image.
            unsafe {
                if [rows.len(), columns.len()] != [height, width] {
                    stage.start().cast::<f32>().write_bytes(0, height * width * LANES);
                }
                for channel in channels.clone().step_by(LANES) {
                    match from.slice(image, channel / from.channels) {
                        None => stage.start().cast::<f32>().write_bytes(0, height * width * LANES),
                        Some(slice) => {
                            let slice = slice.row(channel % from.channels).transposed();
                            for row in rows.clone().filter(|_| !columns.is_empty()) {
                                let corner = [row.wrapping_add_signed(top), columns.start.wrapping_add_signed(left)];
                                let source = slice.row(corner[0] * from.size[1] + corner[1]);
                                repack(source, pixels.row(row * width + columns.start), [columns.len(), LANES]);
                            }
                        }
                    }
                    let target = to.squares([first_row, channel - channels.start], tiles[1]);
                    T::apply(staged_squares(stage, width), target, tiles);
                }
            }
        }
    }

    /// Transforms the columns of `from` into the outputs of `filters`. Returns whether those are all finite.
    ///
    /// # Safety
    /// `from` holds this block's products, and nothing else uses those outputs.
    pub(super) unsafe fn store(&self, from: &Domain, stage: &Array, (to, filters): (Images, Range<usize>)) -> bool {
        let (pixels, mut is_finite) = (Tile::contiguous(stage.start(), DType::F32, LANES), true);
        for &Region { image, origin, tiles, first_row } in &self.regions {
            let [rows, columns] = [0, 1].map(|axis| (2 * tiles[axis]).min(to.size[axis] - origin[axis]));
            let [lines, length] = if 2 * tiles[1] == to.size[1] { [1, rows * columns] } else { [rows, columns] };
            let corner = to.at(image, 0, origin);
            for filter in filters.clone().step_by(LANES) {
                let source = from.squares([first_row, filter - filters.start], tiles[1]);
                // SAFETY: the caller's promise. The stage holds the region, and the lines are inside the image.
                unsafe {
                    is_finite &= Output::apply(source, staged_squares(stage, 2 * tiles[1]), tiles);
                    for line in 0..lines {
                        let target = corner.at([filter, line * to.size[1]]);
                        repack(pixels.row(line * 2 * tiles[1]).transposed(), target, [LANES, length]);
                    }
                }
            }
        }
        is_finite
    }

    /// Lists about the pixels of these `channels` that the block covers, for prefetching. The channels are
    /// numbered as in [`load`](Self::load).
    pub(super) fn list_bursts(&self, (images, channels): (Images, Range<usize>), list: &mut Vec<*const u8>) {
        for &Region { image, origin, tiles, .. } in &self.regions {
            let [rows, columns] =
                [0, 1].map(|axis| (2 * tiles[axis] + 1).min(images.size[axis].saturating_sub(origin[axis])));
            let [lines, length] = if columns == images.size[1] { [1, rows * columns] } else { [rows, columns] };
            for (tap, channels, _) in runs(channels.clone(), images.channels) {
                let Some(slice) = images.slice(image, tap) else { continue };
                for line in 0..lines {
                    let tile = slice.at([channels.start, (origin[0] + line) * images.size[1] + origin[1]]);
                    tile.list_bursts([channels.len(), length], [0, 1], list);
                }
            }
        }
    }
}
