//! One thread's part of a kernel: its registers, and the walk over its tiles.

use super::{Interpreter, PerArray, PerValue, chain::BLOCK, ports::Route, registers::Stack, sums};
use crate::device::{
    Action, Input,
    cpu::{
        kernels::{
            Scratch,
            transfer::{RunCopy, Tile, fill, run_copy, stream, transfer},
        },
        runtime::cache::{self, BURST, LINE},
    },
};
use std::ops::Range;

/// Runs the kernel over some of its tiles.
///
/// # Safety
/// As for [`super::run`], and no other call has these tiles.
pub(super) unsafe fn run_tiles(interpreter: &Interpreter<'_>, range: Range<usize>) {
    let Interpreter { kernel, ports, sums, tiles, strip, registers, .. } = *interpreter;
    let (mut stack, mut heap): (Stack, Vec<u8>) = ([const { Scratch::new() }; _], Vec::new());
    let memory = if registers.total_bytes() <= size_of_val(&stack) {
        stack.as_mut_ptr().cast()
    } else {
        heap.reserve(registers.total_bytes() + LINE);
        heap.as_mut_ptr().map_addr(|address| address.next_multiple_of(LINE))
    };
    let mut values = PerValue::from_slice(interpreter.values);
    for (value, (tile, step)) in values.iter_mut().zip(kernel.steps).enumerate() {
        tile.start = memory.wrapping_add(registers.offset(value).unwrap_or(0));
        if let Action::Read(number @ Input::Scalar(_)) = step.action {
            let most = if registers.is_repeated(value) { BURST / step.dtype.itemsize() } else { usize::MAX };
            // SAFETY: a number has a register, with room for a strip or else for the part of it that is repeated.
            unsafe { fill(number, tile.start, step.dtype, most.min(strip[0] * strip[1])) };
        }
    }

    // Strips follow each other along a tile's rows, or down the tile if each has whole rows.
    let axis = usize::from(strip[1] < tiles.reach()[1]);
    let (mut cursors, mut stagings) = (PerArray::new(), PerArray::new());
    for (number, port) in ports.iter().enumerate() {
        let step = strip[axis] as isize * port.tile.strides[axis] * port.tile.dtype.itemsize() as isize;
        let value = (port.route == Route::Direct).then_some(port.value);
        cursors.push(Cursor { at: port.tile.start, step, value });
        let prefetches = port.is_distant && tiles.is_transposed;
        if port.route != Route::Direct || prefetches {
            let (array, register) = (port.tile.dtype, values[port.value].dtype);
            let [from, to] = if port.route == Route::Load { [array, register] } else { [register, array] };
            let copy = run_copy(from, to, port.streams);
            stagings.push(Staging { port: number, copy, prefetches, loaded: None });
        }
    }
    let follows_on = |(value, tile): (_, &Tile)| {
        tile.strides == [if registers.is_repeated(value) { 0 } else { strip[1] as isize }, 1]
    };
    let is_contiguous = values.iter().enumerate().all(follows_on) || strip[0] == 1;
    let mut worker =
        Worker { interpreter, values: &mut values, cursors: &mut cursors, stagings: &mut stagings, is_contiguous };

    let (mut number, mut totals) = (range.start, PerArray::new());
    tiles.visit(range, |offsets, extent @ [rows, columns]| {
        totals.clear();
        totals.extend(sums.iter().map(|sum| sum.copy_for(tiles, number).offset(offsets[sum.operand])));
        let lines = if axis == 1 { rows } else { 1 };
        for row in (0..lines).step_by(strip[0]) {
            for ((cursor, port), &offset) in worker.cursors.iter_mut().zip(ports).zip(&offsets[1..]) {
                cursor.at = port.tile.offset(offset).row(row).start.wrapping_offset(-cursor.step);
            }
            let mut position = [row, 0];
            while position[axis] < extent[axis] {
                let extent = [strip[0].min(rows - position[0]), strip[1].min(columns - position[1])];
                // SAFETY: the caller's promise, and the strip is inside the tile.
                unsafe { worker.run_strip(&totals, position, extent) };
                position[axis] += strip[axis];
            }
        }
        number += 1;
    });
    if ports.iter().any(|port| port.streams) {
        cache::finish_streaming();
    }
}

/// Where a port's strip is. Strips are short, so moving on must take only a few instructions.
struct Cursor {
    at: *mut u8,
    /// The bytes from one strip to the next.
    step: isize,
    /// The value that is in the array itself, if the port is direct.
    value: Option<usize>,
}

/// A port that needs more than its cursor.
struct Staging {
    port: usize,
    /// Serves a strip that has no gaps.
    copy: RunCopy,
    /// Whether to prefetch its next strip.
    prefetches: bool,
    /// What an input's register holds. A broadcast input gives the same strip again and again.
    loaded: Option<(*mut u8, [usize; 2])>,
}

struct Worker<'a> {
    interpreter: &'a Interpreter<'a>,
    /// Where the current strip of each value is.
    values: &'a mut [Tile],
    /// For each port.
    cursors: &'a mut [Cursor],
    stagings: &'a mut [Staging],
    /// Whether the rows of a whole strip follow each other in every value.
    is_contiguous: bool,
}

impl Worker<'_> {
    /// Runs the strip after the cursors, which is at `position` in a tile whose sums go to `totals`.
    #[inline(always)]
    unsafe fn run_strip(&mut self, totals: &[Tile], position: [usize; 2], extent @ [rows, columns]: [usize; 2]) {
        for cursor in &mut *self.cursors {
            cursor.at = cursor.at.wrapping_offset(cursor.step);
            if let Some(value) = cursor.value {
                self.values[value].start = cursor.at;
            }
        }
        // SAFETY: the plan keeps each strip inside its array, and a register has room for one.
        unsafe {
            if !self.stagings.is_empty() {
                self.load(extent);
            }
            let Interpreter { calls, chained, strip, .. } = *self.interpreter;
            let calls = |length: usize| if length.is_multiple_of(BLOCK) { chained } else { calls };
            if rows == 1 || (self.is_contiguous && columns == strip[1]) {
                calls(rows * columns).iter().for_each(|call| call.run(self.values, 0, 1, rows * columns));
            } else {
                calls(columns).iter().for_each(|call| call.run_rows(self.values, rows, columns));
            }
            if !self.stagings.is_empty() {
                self.store(extent);
            }
            for (sum, total) in self.interpreter.sums.iter().zip(totals) {
                sums::accumulate(self.values[sum.value], total.at(position), extent);
            }
        }
    }

    #[inline(never)]
    unsafe fn load(&mut self, extent @ [rows, columns]: [usize; 2]) {
        let Interpreter { ports, registers, strip, .. } = *self.interpreter;
        for staging in &mut *self.stagings {
            let (port, cursor) = (&ports[staging.port], &self.cursors[staging.port]);
            let (register, tile) = (&self.values[port.value], |start| Tile { start, ..port.tile });
            if staging.prefetches {
                tile(cursor.at.wrapping_offset(cursor.step)).prefetch(extent);
            }
            let holds = |(start, held): (_, [usize; 2])| start == cursor.at && held[0] >= rows && held[1] >= columns;
            if port.route != Route::Load || staging.loaded.is_some_and(holds) {
                continue;
            }
            staging.loaded = Some((cursor.at, [rows, columns]));
            // SAFETY: as for `run_strip`.
            unsafe {
                if registers.is_repeated(port.value) {
                    let burst = BURST / register.dtype.itemsize();
                    let is_column = register.strides[0] != 0;
                    let [rows, columns] = if is_column { [rows, columns] } else { [1, strip[0] * strip[1]] };
                    transfer(tile(cursor.at), *register, [rows, columns.min(burst)]);
                } else if port.tile.is_contiguous(extent) && register.is_contiguous(extent) {
                    (staging.copy)(cursor.at, register.start, rows * columns);
                } else {
                    transfer(tile(cursor.at), *register, extent);
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn store(&self, extent @ [rows, columns]: [usize; 2]) {
        for staging in &*self.stagings {
            let (port, start) = (&self.interpreter.ports[staging.port], self.cursors[staging.port].at);
            let register = &self.values[port.value];
            // SAFETY: as for `run_strip`, and `run_tiles` finishes the streaming.
            unsafe {
                match port.route {
                    Route::Direct | Route::Load => {}
                    _ if port.tile.is_contiguous(extent) && register.is_contiguous(extent) => {
                        (staging.copy)(register.start, start, rows * columns);
                    }
                    Route::Store if port.streams => stream(*register, Tile { start, ..port.tile }, extent),
                    Route::Store => transfer(*register, Tile { start, ..port.tile }, extent),
                }
            }
        }
    }
}
