//! Arithmetic on a few complex numbers as they lie in memory, in a form that compiles to one vector for them all.

use super::Part;
use std::{array, hint::black_box};

/// The parts that the loops take at a time. What is left over goes one number at a time.
pub(super) const PARTS: usize = 8;

/// 1 for each real part and -1 for each imaginary one, so that both go through the same operations.
#[derive(Clone, Copy)]
pub(super) struct Signs<T, const N: usize>(pub(super) [T; N]);

impl<T: Part, const N: usize> Signs<T, N> {
    /// If the compiler knew them, it would turn half of the additions into subtractions, and then not vectorise.
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self(black_box(array::from_fn(|part| T::of(if part % 2 == 0 { 1.0 } else { -1.0 }))))
    }

    #[inline(always)]
    pub(super) fn product(self, left: [T; N], right: [T; N]) -> [T; N] {
        let mut product = left;
        for part in 0..N {
            product[part] = left[part] * right[part & !1] - left[part ^ 1] * right[part | 1] * self.0[part];
        }
        product
    }

    /// The conjugates, in reverse order.
    #[inline(always)]
    pub(super) fn mirrored(self, numbers: [T; N]) -> [T; N] {
        let mut mirrored = numbers;
        for part in 0..N {
            mirrored[part] = numbers[(N - 1 - part) ^ 1] * self.0[part];
        }
        mirrored
    }
}
