//! The matrix products of a tile, which skip what the causal mask hides.

use super::matrix::STRIP;
use crate::device::cpu::{
    kernels::{
        matmul::{macro_kernel::MR, micro_tile::MicroTile},
        transfer::Tile,
    },
    runtime::{
        cache::prefetch_burst,
        vector::{Vector, VectorKernel, Vectorizable},
    },
};
use std::slice::Chunks;
use tenshape_macros::on_demand;

/// The causal mask within a tile: key `k` is hidden from the rows before `k * step + offset`.
#[derive(Clone, Copy)]
pub(super) struct Staircase {
    pub(super) step: usize,
    pub(super) offset: isize,
}

impl Staircase {
    pub(super) const NONE: Self = Self { step: 0, offset: 0 };

    /// The first row that sees `key`.
    #[inline(always)]
    pub(super) fn first_row(self, key: usize) -> usize {
        (key * self.step).saturating_add_signed(self.offset)
    }

    /// How many of the `keys` the first `rows` rows see.
    #[inline(always)]
    pub(super) fn keys_seen(self, rows: usize, keys: usize) -> usize {
        if self.step == 0 { keys } else { rows.saturating_add_signed(-self.offset).div_ceil(self.step).min(keys) }
    }
}

/// Which matrix of a product is the tile of `[keys, rows]`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It is overwritten, except where it is hidden. In the other roles, the product is added to `out`.
    Out,
    /// It must be 0 where it is hidden.
    Left,
    /// It must be 0 where it is hidden.
    Right,
}

/// `left @ right`, of `f32`. The rows of `right` and of `out` are contiguous, and padded to whole strips.
pub(super) struct Product<'a> {
    pub(super) left: Tile,
    pub(super) right: Tile,
    pub(super) out: Tile,
    /// `[m, k, n]`, where `left` is `m` by `k`.
    pub(super) sizes: [usize; 3],
    pub(super) role: Role,
    pub(super) staircase: Staircase,
    /// Addresses for [`prefetch_burst`], which are spread over the work.
    pub(super) to_prefetch: &'a [*const u8],
}

#[on_demand(unoptimized)]
impl Product<'_> {
    /// # Safety
    /// The matrices have these sizes, and nothing else uses `out`.
    pub(super) unsafe fn multiply(&self) {
        // SAFETY: the caller's promise.
        unsafe { f32::run(self) }
    }

    /// Computes `VECTORS` vectors of each row, from `column` on. Returns how many columns that is.
    #[inline(always)]
    unsafe fn panel<V: Vector<Element = f32>, const VECTORS: usize>(
        &self,
        column: usize,
        bursts: &mut Chunks<'_, *const u8>,
    ) -> usize {
        let ([mut m, mut k, _], width) = (self.sizes, VECTORS * V::LANES);
        match self.role {
            Role::Out => m = self.staircase.keys_seen(column + width, m),
            Role::Right => k = self.staircase.keys_seen(column + width, k),
            Role::Left => {}
        }
        for top in (0..m).step_by(MR) {
            let first = if self.role == Role::Left { self.staircase.first_row(top).min(k) } else { 0 };
            let (origin, rows) = ([top, column], m - top);
            for _ in 0..width / STRIP {
                bursts.next().unwrap_or_default().iter().for_each(|&address| prefetch_burst::<false>(address));
            }
            // SAFETY: the caller's promise, and the tile starts inside the product.
            unsafe {
                match rows {
                    ..=2 => self.micro_tile::<V, 2, VECTORS>(origin, rows, [first, k]),
                    3..=4 => self.micro_tile::<V, 4, VECTORS>(origin, rows, [first, k]),
                    _ => self.micro_tile::<V, MR, VECTORS>(origin, rows, [first, k]),
                }
            }
        }
        width
    }

    /// Sums the terms `first..end` of up to `ROWS` of the `rows` that are left.
    #[cfg_attr(not(unoptimized), inline(always))]
    unsafe fn micro_tile<V: Vector<Element = f32>, const ROWS: usize, const VECTORS: usize>(
        &self,
        [top, column]: [usize; 2],
        rows: usize,
        [first, end]: [usize; 2],
    ) {
        let Self { left, right, out, .. } = *self;
        let at = |tile: Tile, row: usize, column: usize| {
            tile.start.cast::<f32>().wrapping_offset(row as isize * tile.strides[0] + column as isize)
        };
        // SAFETY: the caller's promise. A spare row repeats the last, and is not stored.
        unsafe {
            let starts: [_; ROWS] = std::array::from_fn(|row| at(left, top + row.min(rows - 1), 0).cast_const());
            let mut tile = MicroTile([[V::splat(0.0); VECTORS]; ROWS]);
            let mut step = first;
            while step + 2 <= end {
                tile.add_outer_product(&starts, step as isize * left.strides[1], at(right, step, column), None);
                tile.add_outer_product(
                    &starts,
                    (step + 1) as isize * left.strides[1],
                    at(right, step + 1, column),
                    None,
                );
                step += 2;
            }
            if step < end {
                tile.add_outer_product(&starts, step as isize * left.strides[1], at(right, step, column), None);
            }
            tile.store(at(out, top, column), out.strides[0] as usize, rows, None, self.role != Role::Out);
        }
    }
}

impl VectorKernel<f32> for Product<'_> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        let (columns, mut column) = (self.sizes[2].next_multiple_of(STRIP), 0);
        let strips = (self.sizes[0].div_ceil(MR) * columns / STRIP).max(1);
        let mut bursts = self.to_prefetch.chunks(self.to_prefetch.len().div_ceil(strips).max(1));
        // Narrower panels follow the staircase more closely.
        let is_wide = self.staircase.step == 0 || self.role == Role::Left;
        while column < columns {
            // SAFETY: the caller's promise, and the panel ends within the padded rows.
            column += unsafe {
                if const { V::LANES == 4 } {
                    self.panel::<V, 4>(column, &mut bursts)
                } else if const { V::LANES == 8 } {
                    self.panel::<V, 2>(column, &mut bursts)
                } else {
                    match (columns - column) / V::LANES {
                        4.. if is_wide => self.panel::<V, 4>(column, &mut bursts),
                        2.. => self.panel::<V, 2>(column, &mut bursts),
                        _ => self.panel::<V, 1>(column, &mut bursts),
                    }
                }
            };
        }
        bursts.flatten().for_each(|&address| prefetch_burst::<false>(address));
    }
}
