//! The product of one or two rows with a packed weight, for which the macro-kernel's tiles are too tall and too narrow.

use crate::device::cpu::{
    kernels::{matmul::macro_kernel::Packing, transfer::Tile},
    runtime::{
        cache::prefetch,
        vector::{Vector, VectorKernel},
    },
};

/// The vectors of a row that are summed at once.
const VECTORS: usize = 4;
/// How many elements ahead the panels are prefetched.
const LOOKAHEAD: usize = 256;

/// Adds `left * right` to `sums`, with the macro-kernel's order of additions. `right` is whole panels, and a multiple of
/// [`VECTORS`] vectors wide.
pub(super) struct FewRows {
    /// `[rows, depth, columns]`.
    pub(super) sizes: [usize; 3],
    pub(super) left: Tile,
    pub(super) right: *const f32,
    pub(super) sums: Tile,
}

impl FewRows {
    pub(super) const MAX: usize = 2;

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]
    unsafe fn tile<V: Vector<Element = f32>, const ROWS: usize>(&self, first: usize) {
        let (depth, width) = (self.sizes[1], const { Packing(V::SET).width::<f32>() });
        let (left, right) = (self.left.start.cast::<f32>(), self.right.wrapping_add(first * depth));
        // SAFETY: the caller's promise, and the vectors lie inside the panels.
        unsafe {
            let mut tile = [[V::splat(0.0); VECTORS]; ROWS];
            for step in 0..depth {
                for vector in 0..VECTORS {
                    let (panel, column) = (vector * V::LANES / width, vector * V::LANES % width);
                    let from = right.add((panel * depth + step) * width + column);
                    if column.is_multiple_of(16) {
                        prefetch::<true>(from.wrapping_add(LOOKAHEAD).cast());
                    }
                    for row in 0..ROWS {
                        let factor = V::splat(*left.add(row * self.left.strides[0] as usize + step));
                        tile[row][vector] = V::load(from).mul_add(factor, tile[row][vector]);
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    let to = self.sums.at([row, first + vector * V::LANES]).start.cast();
                    tile[row][vector].add(V::load(to)).store(to);
                }
            }
        }
    }
}

impl VectorKernel<f32> for FewRows {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        let mut first = 0;
        while first < self.sizes[2] {
            // SAFETY: the caller's promise.
            unsafe { if self.sizes[0] == 1 { self.tile::<V, 1>(first) } else { self.tile::<V, 2>(first) } };
            first += VECTORS * V::LANES;
        }
    }
}
