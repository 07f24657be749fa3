//! Shares a few buffers among the values of a kernel.

use super::{
    PerValue,
    chain::BLOCK,
    ports::{Port, Route},
};
use crate::device::{
    Action, FusedKernel, FusedValue, Input,
    cpu::{
        kernels::{Scratch, tiles::Tiles, transfer::Tile},
        runtime::cache::{BURST, LINE},
    },
};
use smallvec::smallvec;

/// Room for the registers of all but the longest formulas.
pub(super) type Stack = [Scratch; 2];

pub(super) struct Registers {
    /// The register of each value that needs one.
    numbers: PerValue<Option<u32>>,
    /// For each value, whether its register holds only a burst of each row, which the loops repeat.
    repeated: PerValue<bool>,
    count: usize,
    /// That of the widest value.
    itemsize: usize,
    /// The size of each register.
    bytes: usize,
}

impl Registers {
    /// A value gives up its register after the last step that reads it. Inputs share theirs with nothing, since the
    /// next strip may be the same. Nor do results, which outlast the steps.
    pub(super) fn assign(kernel: &FusedKernel<'_>, tiles: &Tiles, ports: &[Port]) -> Self {
        const NEVER: usize = usize::MAX;
        let steps = kernel.steps;
        let mut last_use: PerValue<usize> = smallvec![NEVER; steps.len()];
        for (position, step) in steps.iter().enumerate() {
            let computed = step.operands().iter().filter(|&&value| !matches!(steps[value].action, Action::Read(_)));
            computed.for_each(|&value| last_use[value] = position);
        }
        kernel.results().for_each(|value| last_use[value] = NEVER);

        let repeated = find_repeated(kernel, tiles, ports);
        let mut registers = Self { numbers: PerValue::new(), repeated, count: 0, itemsize: 1, bytes: 0 };
        let mut free = PerValue::new();
        for (position, step) in steps.iter().enumerate() {
            let is_direct = ports.iter().any(|port| port.value == position && port.route == Route::Direct);
            let number = (!is_direct).then(|| {
                registers.itemsize = registers.itemsize.max(step.dtype.itemsize());
                let reused = if last_use[position] == NEVER { None } else { free.pop() };
                reused.unwrap_or_else(|| {
                    registers.count += 1;
                    registers.count as u32 - 1
                })
            });
            registers.numbers.push(number);
            for &value in step.operands() {
                if last_use[value] == position {
                    last_use[value] = NEVER;
                    free.extend(registers.numbers[value]);
                }
            }
        }
        registers
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(super) fn is_repeated(&self, value: usize) -> bool {
        self.repeated[value]
    }

    pub(super) fn are_all_repeated(&self) -> bool {
        self.numbers.iter().zip(&self.repeated).all(|(number, &repeated)| number.is_none() || repeated)
    }

    pub(super) fn itemsize(&self) -> usize {
        self.itemsize
    }

    /// The most elements that a strip should have.
    pub(super) fn capacity(&self) -> usize {
        let Some(bytes) = size_of::<Stack>().checked_div(self.count) else { return usize::MAX };
        // With more registers than fit, the second-level cache costs less than shorter strips would.
        (bytes / self.itemsize / BLOCK).max(1) * BLOCK
    }

    /// Sizes the registers for a strip, and gives the layout of each value. A worker adds the addresses.
    pub(super) fn lay_out(
        &mut self,
        kernel: &FusedKernel<'_>,
        ports: &[Port],
        [rows, columns]: [usize; 2],
    ) -> PerValue<Tile> {
        let row_bytes = (columns * self.itemsize).min(if self.are_all_repeated() { BURST } else { usize::MAX });
        self.bytes = (rows * row_bytes).next_multiple_of(LINE);
        let lay_out = |(value, step): (usize, &FusedValue<'_>)| {
            let mut ports = ports.iter().filter(|port| port.value == value);
            if let Some(port) = ports.clone().find(|port| port.route == Route::Direct) {
                return port.tile;
            }
            let width = match self.repeated[value] {
                false => columns,
                true if rows > 1 && ports.any(|port| port.tile.strides[0] != 0) => BURST / step.dtype.itemsize(),
                true => 0,
            };
            Tile::contiguous(std::ptr::null_mut(), step.dtype, width)
        };
        kernel.steps.iter().enumerate().map(lay_out).collect()
    }

    pub(super) fn total_bytes(&self) -> usize {
        self.count * self.bytes
    }

    /// Where the register of `value` starts, if it has one.
    pub(super) fn offset(&self, value: usize) -> Option<usize> {
        self.numbers[value].map(|number| number as usize * self.bytes)
    }
}

/// Which values are the same all along a row, and are read by nothing but loops.
fn find_repeated(kernel: &FusedKernel<'_>, tiles: &Tiles, ports: &[Port]) -> PerValue<bool> {
    /// Loops take a shorter row faster as part of one long run, with the column laid out in full.
    const SHORT_ROW_BYTES: usize = 384;
    let is_number = |step: &FusedValue<'_>| matches!(step.action, Action::Read(Input::Scalar(_)));
    let mut repeated: PerValue<bool> = kernel.steps.iter().map(is_number).collect();
    let [rows, columns] = tiles.plane();
    for port in ports.iter().filter(|port| port.route == Route::Load && port.tile.strides[1] == 0) {
        let is_long = columns * kernel.steps[port.value].dtype.itemsize() >= SHORT_ROW_BYTES && !tiles.is_transposed;
        repeated[port.value] = rows == 1 || port.tile.strides[0] == 0 || is_long;
    }
    let converted =
        kernel.steps.iter().filter(|step| matches!(step.action, Action::Convert(_))).flat_map(FusedValue::operands);
    converted.copied().chain(kernel.results()).for_each(|value| repeated[value] = false);
    repeated
}
