//! A block of a matrix product, held in vector registers while its terms are added.

#![allow(clippy::needless_range_loop, reason = "the loops index several arrays, and must unroll completely")]

use crate::device::cpu::runtime::vector::Vector;

/// Each element is one chain of fused multiply-adds, and so has the same bits on every instruction set.
pub(crate) struct Block<V, const HEIGHT: usize, const WIDTH: usize>(pub(crate) [[V; WIDTH]; HEIGHT]);

impl<V: Vector, const HEIGHT: usize, const WIDTH: usize> Block<V, HEIGHT, WIDTH> {
    /// Adds to each row the vectors at `right`, times the element at `offset` in its row of `left`. A `mask` limits
    /// the last vector.
    ///
    /// # Safety
    /// As for [`Vector`].
    #[inline(always)]
    pub(crate) unsafe fn add_terms(
        &mut self,
        left: &[*const V::Element; HEIGHT],
        offset: isize,
        right: *const V::Element,
        mask: Option<V::Mask>,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let last = right.add((WIDTH - 1) * V::LANES);
            let mut values = [if let Some(mask) = mask { V::load_masked(last, mask) } else { V::load(last) }; WIDTH];
            for vector in 0..WIDTH - 1 {
                values[vector] = V::load(right.add(vector * V::LANES));
            }
            for row in 0..HEIGHT {
                let factor = V::splat(*left[row].offset(offset));
                for vector in 0..WIDTH {
                    self.0[row][vector] = values[vector].mul_add(factor, self.0[row][vector]);
                }
            }
        }
    }

    /// Writes the first `rows` to `out`, or adds them to it. A `mask` limits the last vector of each, and is slow on AMD.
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
        for row in 0..HEIGHT {
            for vector in 0..WIDTH {
                let (sum, out) = (self.0[row][vector], out.wrapping_add(row * row_stride + vector * V::LANES));
                // SAFETY: the caller's promise.
                unsafe {
                    match mask {
                        _ if row >= rows => {}
                        Some(mask) if vector == WIDTH - 1 => {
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
