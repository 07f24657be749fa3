//! The accumulators of a matrix product's micro-kernel: a small tile of the output, held in vector registers.

#![allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]

use crate::device::cpu::runtime::vector::Vector;

/// Each element is one chain of fused multiply-adds, and so has the same bits on every instruction set.
pub(crate) struct MicroTile<V, const ROWS: usize, const VECTORS: usize>(pub(crate) [[V; VECTORS]; ROWS]);

impl<V: Vector, const ROWS: usize, const VECTORS: usize> MicroTile<V, ROWS, VECTORS> {
    /// One step along `k`: adds `left[row][offset] * right[column]` to each element. A `mask` applies to the last
    /// vector of `right`.
    ///
    /// # Safety
    /// As for [`Vector`].
    #[inline(always)]
    pub(crate) unsafe fn add_outer_product(
        &mut self,
        left: &[*const V::Element; ROWS],
        offset: isize,
        right: *const V::Element,
        mask: Option<V::Mask>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let last = right.add((VECTORS - 1) * V::LANES);
            let mut values = [if let Some(mask) = mask { V::load_masked(last, mask) } else { V::load(last) }; VECTORS];
            for vector in 0..VECTORS - 1 {
                values[vector] = V::load(right.add(vector * V::LANES));
            }
            for row in 0..ROWS {
                let factor = V::splat(*left[row].offset(offset));
                for vector in 0..VECTORS {
                    self.0[row][vector] = values[vector].mul_add(factor, self.0[row][vector]);
                }
            }
        }
    }

    /// Writes the first `rows` to `out`, or adds them to it. A `mask` applies to the last vector of each row. It is
    /// optional because masked stores are slow on AMD.
    ///
    /// # Safety
    /// As for [`Vector`].
    #[inline(always)]
    pub(crate) unsafe fn store(
        self,
        out: *mut V::Element,
        row_stride: usize,
        rows: usize,
        mask: Option<V::Mask>,
        accumulates: bool,
    ) {
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let (sum, out) = (self.0[row][vector], out.wrapping_add(row * row_stride + vector * V::LANES));
                // SAFETY: the caller's promise.
                unsafe {
                    match mask {
                        _ if row >= rows => {}
                        Some(mask) if vector == VECTORS - 1 => {
                            (if accumulates { sum.add(V::load_masked(out, mask)) } else { sum })
                                .store_masked(out, mask);
                        }
                        _ => (if accumulates { sum.add(V::load(out)) } else { sum }).store(out),
                    }
                }
            }
        }
    }
}
