//! Assigns scratch buffers to a kernel's values, as a compiler assigns machine registers.

use super::{
    PerValue,
    bindings::{Access, Binding},
    chain::BLOCK,
};
use crate::device::{
    Action, FusedKernel, FusedValue, Input,
    cpu::{
        kernels::{Scratch, tiles::Tiles, transfer::Tile},
        runtime::cache::{BURST, LINE},
    },
};
use smallvec::smallvec;

/// Stack space for the buffers of all but the longest formulas.
pub(super) type Stack = [Scratch; 2];

pub(super) struct Buffers {
    /// The buffer of each value that needs one.
    indices: PerValue<Option<u32>>,
    /// For each value, whether its buffer holds only one burst of each row, which the loops reread.
    repeated: PerValue<bool>,
    count: usize,
    /// The element size of the widest value.
    itemsize: usize,
    /// The size of each buffer.
    bytes: usize,
}

impl Buffers {
    /// A value's buffer is reused after the last step that reads it. An input keeps its own, since a broadcast input
    /// is loaded once for many strips. So does a result, which is read after all the steps.
    pub(super) fn assign(kernel: &FusedKernel<'_>, tiles: &Tiles, bindings: &[Binding]) -> Self {
        const NEVER: usize = usize::MAX;
        let steps = kernel.steps;
        let mut last_use: PerValue<usize> = smallvec![NEVER; steps.len()];
        for (position, step) in steps.iter().enumerate() {
            let computed = step.operands().iter().filter(|&&value| !matches!(steps[value].action, Action::Read(_)));
            computed.for_each(|&value| last_use[value] = position);
        }
        kernel.results().for_each(|value| last_use[value] = NEVER);

        let repeated = find_repeated(kernel, tiles, bindings);
        let mut buffers = Self { indices: PerValue::new(), repeated, count: 0, itemsize: 1, bytes: 0 };
        let mut free = PerValue::new();
        for (position, step) in steps.iter().enumerate() {
            let is_direct =
                bindings.iter().any(|binding| binding.value == position && binding.access == Access::Direct);
            let number = (!is_direct).then(|| {
                buffers.itemsize = buffers.itemsize.max(step.dtype.itemsize());
                let reused = if last_use[position] == NEVER { None } else { free.pop() };
                reused.unwrap_or_else(|| {
                    buffers.count += 1;
                    buffers.count as u32 - 1
                })
            });
            buffers.indices.push(number);
            for &value in step.operands() {
                if last_use[value] == position {
                    last_use[value] = NEVER;
                    free.extend(buffers.indices[value]);
                }
            }
        }
        buffers
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(super) fn is_repeated(&self, value: usize) -> bool {
        self.repeated[value]
    }

    pub(super) fn are_all_repeated(&self) -> bool {
        self.indices.iter().zip(&self.repeated).all(|(number, &repeated)| number.is_none() || repeated)
    }

    pub(super) fn itemsize(&self) -> usize {
        self.itemsize
    }

    /// The most elements that a strip should have.
    pub(super) fn capacity(&self) -> usize {
        let Some(bytes) = size_of::<Stack>().checked_div(self.count) else { return usize::MAX };
        // With more buffers than fit, the second-level cache costs less than shorter strips would.
        (bytes / self.itemsize / BLOCK).max(1) * BLOCK
    }

    /// Sizes the buffers for a strip, and gives the layout of each value. A worker adds the addresses.
    pub(super) fn lay_out(
        &mut self,
        kernel: &FusedKernel<'_>,
        bindings: &[Binding],
        [rows, columns]: [usize; 2],
    ) -> PerValue<Tile> {
        let row_bytes = (columns * self.itemsize).min(if self.are_all_repeated() { BURST } else { usize::MAX });
        self.bytes = (rows * row_bytes).next_multiple_of(LINE);
        let lay_out = |(value, step): (usize, &FusedValue<'_>)| {
            let mut bindings = bindings.iter().filter(|binding| binding.value == value);
            if let Some(binding) = bindings.clone().find(|binding| binding.access == Access::Direct) {
                return binding.tile;
            }
            let width = match self.repeated[value] {
                false => columns,
                true if rows > 1 && bindings.any(|binding| binding.tile.strides[0] != 0) => {
                    BURST / step.dtype.itemsize()
                }
                true => 0,
            };
            Tile::contiguous(std::ptr::null_mut(), step.dtype, width)
        };
        kernel.steps.iter().enumerate().map(lay_out).collect()
    }

    pub(super) fn total_bytes(&self) -> usize {
        self.count * self.bytes
    }

    /// Where the buffer of `value` starts, if it has one.
    pub(super) fn offset(&self, value: usize) -> Option<usize> {
        self.indices[value].map(|number| number as usize * self.bytes)
    }
}

/// Which values are *repeated*: constant along each row, and read only by formulas. One burst of such a row is enough.
fn find_repeated(kernel: &FusedKernel<'_>, tiles: &Tiles, bindings: &[Binding]) -> PerValue<bool> {
    /// For shorter rows it is faster to expand the column in full, and run one loop over all the rows.
    const SHORT_ROW_BYTES: usize = 384;
    let is_number = |step: &FusedValue<'_>| matches!(step.action, Action::Read(Input::Scalar(_)));
    let mut repeated: PerValue<bool> = kernel.steps.iter().map(is_number).collect();
    let [rows, columns] = tiles.plane();
    for binding in bindings.iter().filter(|binding| binding.access == Access::Load && binding.tile.strides[1] == 0) {
        let is_long = columns * kernel.steps[binding.value].dtype.itemsize() >= SHORT_ROW_BYTES && !tiles.is_transposed;
        repeated[binding.value] = rows == 1 || binding.tile.strides[0] == 0 || is_long;
    }
    let converted =
        kernel.steps.iter().filter(|step| matches!(step.action, Action::Convert(_))).flat_map(FusedValue::operands);
    converted.copied().chain(kernel.results()).for_each(|value| repeated[value] = false);
    repeated
}
