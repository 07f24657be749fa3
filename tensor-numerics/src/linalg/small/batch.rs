//! Moves matrices between memory and the lanes of vectors.

use super::{Column, MAX_SIZE};
use crate::linalg::{Real, lanes::Lanes};

/// A batch of matrices in memory. A batch of vectors has one row, and a batch of numbers one column too.
#[derive(Clone, Copy)]
pub struct Batch<T> {
    /// The first element of the first matrix.
    pub start: *mut T,
    /// The rows and columns of each.
    pub sizes: [usize; 2],
    /// Between matrices, rows and columns, in elements.
    pub strides: [isize; 3],
}

// SAFETY: it is only an address. The caller of a kernel promises that threads write to different matrices.
unsafe impl<T> Sync for Batch<T> {}

/// The matrices that are in the lanes. Past the end of a batch, lanes repeat its last matrix.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub first: usize,
    pub last: usize,
}

macro_rules! for_elements {
    (|$i:ident, $j:ident| in $sizes:expr, $body:block) => {
        let [m, n] = $sizes;
        for $i in 0..m {
            #[allow(clippy::needless_range_loop, reason = "the index also gives the address")]
            for $j in 0..n $body
        }
    };
}

impl<T: Copy> Batch<T> {
    /// The sizes, in a form from which the compiler sees that indices are in range.
    #[inline(always)]
    pub(super) fn extent(&self) -> [usize; 2] {
        [self.sizes[0].min(MAX_SIZE), self.sizes[1].min(MAX_SIZE)]
    }

    /// The address of an element of the matrix in `lane`.
    #[inline(always)]
    fn at(&self, group: Group, lane: usize, [row, column]: [usize; 2]) -> *mut T {
        let matrix = self.start.wrapping_offset((group.first + lane).min(group.last) as isize * self.strides[0]);
        matrix.wrapping_offset(row as isize * self.strides[1] + column as isize * self.strides[2])
    }

    /// Whether the lanes lie side by side in memory.
    #[inline(always)]
    fn is_packed<V: Lanes>(&self, group: Group) -> bool {
        self.strides[0] == 1 && group.last - group.first + 1 == V::COUNT
    }

    /// # Safety
    /// The batch has these matrices, and they have this element. So it is for the other methods that move data.
    #[inline(always)]
    pub(super) unsafe fn gather<V: Lanes>(
        &self,
        group: Group,
        place: [usize; 2],
        mut lanes: V,
        convert: impl Fn(T) -> V::Element,
    ) -> V {
        for (lane, element) in lanes.elements().iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *element = convert(unsafe { *self.at(group, lane, place) });
        }
        lanes
    }

    #[inline(always)]
    pub(super) unsafe fn scatter<V: Lanes>(
        &self,
        group: Group,
        place: [usize; 2],
        mut lanes: V,
        convert: impl Fn(V::Element) -> T,
    ) {
        for (lane, &element) in lanes.elements().iter().enumerate() {
            // SAFETY: the caller's promise. Lanes that repeat a matrix write the same value again.
            unsafe { self.at(group, lane, place).write(convert(element)) };
        }
    }

    #[inline(always)]
    pub(super) unsafe fn load<V: Lanes<Element = T>>(self, group: Group, rows: &mut [Column<V>]) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_packed::<V>(group) {
                for_elements!(|i, j| in self.extent(), {
                    rows[i][j] = rows[i][j].load(self.at(group, 0, [i, j]).cast::<V::Raw>().read_unaligned());
                });
            } else {
                for_elements!(|i, j| in self.extent(), {
                    rows[i][j] = self.gather(group, [i, j], rows[i][j], |element| element);
                });
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store<V: Lanes<Element = T>>(self, group: Group, rows: &[Column<V>]) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_packed::<V>(group) {
                for_elements!(|i, j| in self.extent(), {
                    self.at(group, 0, [i, j]).cast::<V::Raw>().write_unaligned(rows[i][j].raw());
                });
            } else {
                for_elements!(|i, j| in self.extent(), {
                    self.scatter(group, [i, j], rows[i][j], |element| element);
                });
            }
        }
    }

    /// Column `j` of each matrix, as a batch of vectors.
    #[inline(always)]
    pub(super) fn column(&self, j: usize, rows: usize) -> Self {
        let [batch, row, column] = self.strides;
        Self { start: self.start.wrapping_offset(j as isize * column), sizes: [1, rows], strides: [batch, 0, row] }
    }
}

impl Batch<i32> {
    #[inline(always)]
    pub(super) unsafe fn store_positions<V: Lanes>(self, group: Group, positions: &[V]) {
        for (j, &lanes) in positions.iter().enumerate() {
            // SAFETY: the caller's promise, and the lanes hold whole numbers of at most `MAX_SIZE`.
            unsafe { self.scatter(group, [0, j], lanes, |position| position.wide().to_int_unchecked()) };
        }
    }
}
