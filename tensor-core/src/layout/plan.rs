//! Reorders and coalesces the axes of several operands, so that kernels run the fewest and longest inner loops.

use super::{Sizes, Strides, sort_by_stride};
use smallvec::SmallVec;

/// A loop nest, outermost loop first, that visits each element of some operands once.
///
/// Axes of size 1 are dropped, and the rest are sorted by the first operand's strides. Adjacent axes are merged if
/// every operand's strides allow it. No axis is reversed.
#[derive(Debug)]
pub(crate) struct Plan {
    /// The loop lengths. There are at least two, so that kernels can always work in rows and columns.
    pub(crate) sizes: Sizes,
    /// The strides of each operand.
    pub(crate) strides: SmallVec<[Strides; 4]>,
}

impl Plan {
    pub(crate) fn new(sizes: &[usize], operands: &[Strides]) -> Self {
        let mut order: Sizes = (0..sizes.len()).filter(|&axis| sizes[axis] != 1).collect();
        sort_by_stride(&mut order, &operands[0]);

        let mut plan = Self { sizes: Sizes::new(), strides: operands.iter().map(|_| Strides::new()).collect() };
        for axis in order {
            let size = sizes[axis];
            let continues =
                |(planned, given): (&Strides, &Strides)| planned.last() == Some(&(given[axis] * size as isize));
            let outer = if plan.strides.iter().zip(operands).all(continues) { plan.pop() } else { 1 };
            plan.sizes.push(outer * size);
            plan.strides.iter_mut().zip(operands).for_each(|(planned, given)| planned.push(given[axis]));
        }
        while plan.sizes.len() < 2 {
            plan.sizes.insert(0, 1);
            plan.strides.iter_mut().for_each(|strides| strides.insert(0, 0));
        }
        plan
    }

    fn pop(&mut self) -> usize {
        self.strides.iter_mut().for_each(|strides| _ = strides.pop());
        self.sizes.pop().unwrap_or(1)
    }

    /// Makes `axis` the loop just outside the innermost one.
    pub(crate) fn make_rows(&mut self, axis: usize) {
        let columns = self.sizes.len() - 1;
        self.sizes[axis..columns].rotate_left(1);
        self.strides.iter_mut().for_each(|strides| strides[axis..columns].rotate_left(1));
    }

    /// Sets each operand's offset for step `index` of the outermost `depth` loops.
    #[inline]
    pub(crate) fn locate(&self, depth: usize, mut index: usize, offsets: &mut [isize]) {
        offsets.fill(0);
        for axis in (0..depth).rev() {
            let position = if axis == 0 { index } else { index % self.sizes[axis] };
            index = if axis == 0 { 0 } else { index / self.sizes[axis] };
            for (offset, strides) in offsets.iter_mut().zip(&self.strides) {
                *offset += position as isize * strides[axis];
            }
        }
    }
}
