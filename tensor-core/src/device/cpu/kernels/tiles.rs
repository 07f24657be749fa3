//! Cuts a plan into tiles: blocks of rows and columns that suit the cache.

use crate::{
    device::cpu::runtime::threads,
    layout::{Plan, Strides},
};
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Rows shorter than this are not worth a call each.
pub(crate) const SHORT_ROW: usize = 32;
/// The rows of a transposed tile in a copy, which reads far down each column and writes whole cache lines.
const COPY_ROWS: usize = 256;
/// The rows of a transposed tile in an elementwise op: just enough to read whole cache lines of the transposed operand.
const MAP_ROWS: usize = 32;

pub(crate) struct Tiles {
    plan: Plan,
    /// The rows and columns of a whole tile.
    pub(crate) extent: [usize; 2],
    /// Whether some operand is contiguous down the columns, and not along the rows.
    pub(crate) is_transposed: bool,
    is_joined: bool,
}

impl Tiles {
    /// Tiles a shape, which must not be empty. The first operand is the output.
    pub(crate) fn new(sizes: &[usize], operands: &[Strides]) -> Self {
        let mut plan = Plan::new(sizes, operands);
        let last = plan.sizes.len() - 1;
        // An operand that jumps from column to column should have its own contiguous axis as the rows.
        let mut jumping = plan.strides.iter().filter(|strides| strides[last].unsigned_abs() > 1);
        let transposed = jumping.find_map(|strides| (0..last).find(|&axis| strides[axis].unsigned_abs() == 1));
        plan.make_rows(transposed.unwrap_or(last - 1));
        if plan.sizes[last - 1] * plan.sizes[last] < SHORT_ROW {
            plan.make_rows((0..last).max_by_key(|&axis| plan.sizes[axis]).unwrap_or(0));
        }
        let mut tiles = Self { plan, extent: [0; 2], is_transposed: transposed.is_some(), is_joined: false };
        tiles.limit_to(threads::GRAIN / 2);
        tiles
    }

    /// Makes tiles as large as they can be with at most `elements` elements.
    pub(crate) fn limit_to(&mut self, elements: usize) {
        self.extent = self.cut(self.plane(), elements, COPY_ROWS);
    }

    /// Makes transposed tiles short and wide, which suits the operands that are contiguous along the rows.
    pub(crate) fn widen(&mut self) {
        if self.is_transposed {
            self.extent = self.cut(self.plane(), threads::GRAIN / 2, MAP_ROWS);
        }
    }

    /// Makes [`visit`](Self::visit) merge neighbouring tiles, unless they are transposed. Each tile evicts the plan
    /// from the L1 cache, so moving to the next tile costs 5% of an add.
    pub(crate) fn join(&mut self) {
        self.is_joined = !self.is_transposed;
    }

    /// The most rows and columns that [`visit`](Self::visit) takes at once.
    pub(crate) fn reach(&self) -> [usize; 2] {
        let [rows, columns] = self.plane();
        match self.is_joined {
            true if self.extent[1] == columns => [rows, columns],
            true => [self.extent[0], columns],
            false => self.extent,
        }
    }

    /// The largest piece of the [`reach`](Self::reach) with at most `elements` elements.
    pub(crate) fn strip(&self, elements: usize) -> [usize; 2] {
        self.cut(self.reach(), elements, MAP_ROWS)
    }

    fn cut(&self, [rows, columns]: [usize; 2], elements: usize, transposed_rows: usize) -> [usize; 2] {
        if rows * columns <= elements {
            return [rows, columns];
        }
        if !self.is_transposed {
            let columns = columns.min(elements);
            // A multiple of 16 rows is a whole number of cache lines, so the next piece is aligned as this one is.
            let most = elements / columns;
            return [rows.min(if most > 16 { most - most % 16 } else { most }), columns];
        }
        // Sides that are powers of two keep the alignment of the rows. A small piece is nearly a square.
        let side = transposed_rows.min(1 << (elements.ilog2() / 2 + u32::from(elements > 4096)));
        let columns = columns.min(1 << (elements / rows.min(side)).ilog2());
        [rows.min(1 << (elements / columns).ilog2()), columns]
    }

    /// Gives tiles at least 32 rows, so that a sum over rows has few partial results.
    pub(crate) fn deepen(&mut self) {
        const ROWS: usize = 32;
        const COLUMNS: usize = 2048;
        if self.extent[0] < ROWS {
            self.extent = [self.plane()[0].min(ROWS), self.extent[1].min(COLUMNS)];
        }
    }

    /// The rows and columns that are tiled: the sizes of the plan's two innermost axes.
    pub(crate) fn plane(&self) -> [usize; 2] {
        *self.plan.sizes.last_chunk().expect("a plan has two axes")
    }

    /// An operand's strides from row to row and from column to column.
    pub(crate) fn strides(&self, operand: usize) -> [isize; 2] {
        *self.plan.strides[operand].last_chunk().expect("a plan has two axes")
    }

    fn grid(&self) -> [usize; 2] {
        let [rows, columns] = self.plane();
        [rows.div_ceil(self.extent[0]), columns.div_ceil(self.extent[1])]
    }

    /// The number of tiles, and the elements of each.
    pub(crate) fn workload(&self) -> (usize, usize) {
        let planes: usize = self.plan.sizes[..self.plan.sizes.len() - 2].iter().product();
        (planes * self.grid()[0] * self.grid()[1], self.extent[0] * self.extent[1])
    }

    /// The number of tiles along each axis, innermost first, and whether `operand` is the same all along it.
    fn axes(&self, operand: usize) -> impl Iterator<Item = (usize, bool)> {
        let counts = self.plan.sizes[..self.plan.sizes.len() - 2].iter().copied().chain(self.grid());
        counts.rev().zip(self.plan.strides[operand].iter().rev().map(|&stride| stride == 0))
    }

    /// How many tiles reach each element of a broadcast operand.
    pub(crate) fn repeats(&self, operand: usize) -> usize {
        self.axes(operand).filter(|&(_, is_repeated)| is_repeated).map(|(count, _)| count).product()
    }

    /// Which of those [`repeats`](Self::repeats) a tile is.
    pub(crate) fn repeat(&self, operand: usize, mut tile: usize) -> usize {
        let (mut repeat, mut weight) = (0, 1);
        for (count, is_repeated) in self.axes(operand) {
            if is_repeated {
                repeat += tile % count * weight;
                weight *= count;
            }
            tile /= count;
        }
        repeat
    }

    /// Calls `visit` with each operand's offset to a tile, and the tile's rows and columns.
    pub(crate) fn visit(&self, tiles: Range<usize>, mut visit: impl FnMut(&[isize], [usize; 2])) {
        let ([rows, columns], [down, across]) = (self.plane(), self.grid());
        let mut offsets: SmallVec<[isize; 4]> = smallvec![0; self.plan.strides.len()];
        let mut tile = tiles.start;
        while tile < tiles.end {
            let (above, before, remaining) = (tile / across % down, tile % across, tiles.end - tile);
            let [tall, wide] = match self.is_joined {
                true if across == 1 => [remaining.min(down - above), 1],
                true => [1, remaining.min(across - before)],
                false => [1, 1],
            };
            let (row, column) = (above * self.extent[0], before * self.extent[1]);
            self.plan.locate(self.plan.sizes.len() - 2, tile / across / down, &mut offsets);
            for (operand, offset) in offsets.iter_mut().enumerate() {
                let [row_stride, column_stride] = self.strides(operand);
                *offset += row as isize * row_stride + column as isize * column_stride;
            }
            visit(&offsets, [(tall * self.extent[0]).min(rows - row), (wide * self.extent[1]).min(columns - column)]);
            tile += tall * wide;
        }
    }
}
