//! One thread's part of a kernel: its registers, and the walk over its tiles.

use super::{Machine, PerArray, PerValue, registers::LINE, sums};
use crate::backend::{
    Action, Input, MOST_OPERANDS,
    cpu::{
        Scratch,
        transfer::{Cell, Tile, transfer},
    },
};
use smallvec::smallvec;
use std::ops::Range;

pub(super) struct Worker<'a> {
    machine: &'a Machine<'a>,
    /// Where the current strip of each value is.
    values: PerValue<Tile>,
    /// The strip that each input's register holds. A broadcast input gives the same one again and again.
    loaded: PerArray<(*mut u8, [usize; 2])>,
    /// Whether the rows of a whole strip follow each other in every value.
    is_packed: bool,
}

impl<'a> Worker<'a> {
    /// # Safety
    /// As for [`super::run`], and no other worker has these tiles.
    pub(super) unsafe fn run(machine: &'a Machine<'a>, tiles: Range<usize>) {
        let (mut stack, mut heap) = (Scratch::new(), Vec::<u8>::new());
        let memory = if machine.registers.total_bytes() <= Scratch::BYTES {
            stack.start()
        } else {
            heap.reserve(machine.registers.total_bytes() + LINE);
            heap.as_mut_ptr().map_addr(|address| address.next_multiple_of(LINE))
        };
        // SAFETY: the memory has room for the registers, and outlives the worker.
        let mut worker = unsafe { Self::new(machine, memory) };
        let mut number = tiles.start;
        machine.tiles.visit(tiles, |offsets, extent| {
            // SAFETY: the caller's promise.
            unsafe { worker.run_tile(number, offsets, extent) };
            number += 1;
        });
    }

    unsafe fn new(machine: &'a Machine<'a>, memory: *mut u8) -> Self {
        let [rows, columns] = machine.strip;
        let mut values = PerValue::new();
        for (value, step) in machine.kernel.steps.iter().enumerate() {
            let start = memory.wrapping_add(machine.registers.offset(value).unwrap_or(0));
            values.push(Tile::packed(start, step.dtype, columns));
            if let Action::Read(number @ Input::Scalar(_)) = step.action {
                let mut cell = Cell::default();
                let from = Tile { start: cell.locate(number, step.dtype).0, dtype: step.dtype, strides: [0, 0] };
                // SAFETY: a number has a register, with room for a strip.
                unsafe { transfer(from, values[value], [1, rows * columns]) };
            }
        }
        let is_packed = machine.ports.iter().all(|port| !port.is_direct || port.tile.strides[0] == columns as isize);
        Self { machine, values, loaded: smallvec![(std::ptr::null_mut(), [0; 2]); machine.reads], is_packed }
    }

    /// `offsets` has one for each operand of the tiles.
    unsafe fn run_tile(&mut self, number: usize, offsets: &[isize], [rows, columns]: [usize; 2]) {
        let Machine { ports, sums, tiles, strip, .. } = *self.machine;
        let ports = ports.iter().zip(&offsets[1..]).map(|(port, &offset)| port.tile.offset(offset));
        let sums = sums.iter().map(|sum| sum.copy_for(tiles, number).offset(offsets[sum.operand]));
        let corners: PerArray<Tile> = ports.chain(sums).collect();
        for row in (0..rows).step_by(strip[0]) {
            for column in (0..columns).step_by(strip[1]) {
                let extent = [strip[0].min(rows - row), strip[1].min(columns - column)];
                // SAFETY: the strip is inside the tile.
                unsafe { self.run_strip(&corners, [row, column], extent) };
            }
        }
    }

    /// `corners` has the tile of each port and then of each sum, in which the strip starts at `position`.
    #[inline]
    unsafe fn run_strip(&mut self, corners: &[Tile], position: [usize; 2], extent @ [rows, columns]: [usize; 2]) {
        let Machine { ports, reads, sums, strip, .. } = *self.machine;
        let values = &mut self.values[..];
        // SAFETY: the plan keeps each strip inside its array, and a register has room for one.
        unsafe {
            for (number, (port, corner)) in ports.iter().zip(corners).enumerate() {
                let tile = corner.at(position);
                if port.is_direct {
                    values[port.value] = tile;
                } else if number < reads && self.loaded[number] != (tile.start, extent) {
                    self.loaded[number] = (tile.start, extent);
                    transfer(tile, values[port.value], extent);
                }
            }
            if self.is_packed && columns == strip[1] {
                run_steps(self.machine, values, 0, rows * columns);
            } else {
                (0..rows).for_each(|row| run_steps(self.machine, values, row, columns));
            }
            for (port, corner) in ports.iter().zip(corners).skip(reads).filter(|(port, _)| !port.is_direct) {
                transfer(values[port.value], corner.at(position), extent);
            }
            for (sum, corner) in sums.iter().zip(&corners[ports.len()..]) {
                sums::accumulate(values[sum.value], corner.at(position), extent);
            }
        }
    }
}

/// # Safety
/// From `row` on, each value is a run of `length` elements, and no step's overlaps that of its operands.
#[inline]
unsafe fn run_steps(machine: &Machine<'_>, values: &[Tile], row: usize, length: usize) {
    let start = |value: usize| if row == 0 { values[value].start } else { values[value].row(row).start };
    for (value, step) in machine.kernel.steps.iter().enumerate() {
        match &step.action {
            Action::Read(_) => {}
            Action::Apply(formula, operands) => {
                let mut starts = [std::ptr::null_mut(); MOST_OPERANDS];
                for (slot, &operand) in starts.iter_mut().zip(operands) {
                    *slot = start(operand);
                }
                // SAFETY: the caller's promise.
                unsafe { formula.cpu.computing_in(step.dtype)(&starts[..operands.len()], start(value), length) };
            }
            // SAFETY: the caller's promise.
            &Action::Convert(source) => unsafe {
                transfer(values[source].row(row), values[value].row(row), [1, length]);
            },
        }
    }
}
