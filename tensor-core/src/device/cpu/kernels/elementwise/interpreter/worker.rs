//! One thread's part of a kernel: its buffers, and the walk over its tiles.

use super::{Interpreter, PerArray, PerValue, bindings::Access, buffers::Stack, chain::BLOCK, sums};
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
    let Interpreter { kernel, bindings, sums, tiles, strip, buffers, .. } = *interpreter;
    let (mut stack, mut heap): (Stack, Vec<u8>) = ([const { Scratch::new() }; _], Vec::new());
    let memory = if buffers.total_bytes() <= size_of_val(&stack) {
        stack.as_mut_ptr().cast()
    } else {
        heap.reserve(buffers.total_bytes() + LINE);
        heap.as_mut_ptr().map_addr(|address| address.next_multiple_of(LINE))
    };
    let mut values = PerValue::from_slice(interpreter.values);
    for (value, (tile, step)) in values.iter_mut().zip(kernel.steps).enumerate() {
        tile.start = memory.wrapping_add(buffers.offset(value).unwrap_or(0));
        if let Action::Read(number @ Input::Scalar(_)) = step.action {
            let most = if buffers.is_repeated(value) { BURST / step.dtype.itemsize() } else { usize::MAX };
            // SAFETY: a number has a buffer, with room for a strip or else for the part of it that is repeated.
            unsafe { fill(number, tile.start, step.dtype, most.min(strip[0] * strip[1])) };
        }
    }

    // Strips follow each other along a tile's rows, or down the tile if each has whole rows.
    let axis = usize::from(strip[1] < tiles.reach()[1]);
    let (mut cursors, mut stagings) = (PerArray::new(), PerArray::new());
    for (number, binding) in bindings.iter().enumerate() {
        let step = strip[axis] as isize * binding.tile.strides[axis] * binding.tile.dtype.itemsize() as isize;
        let value = (binding.access == Access::Direct).then_some(binding.value);
        cursors.push(StripCursor { at: binding.tile.start, step, value });
        let prefetches = binding.needs_prefetch && tiles.is_transposed;
        if binding.access != Access::Direct || prefetches {
            let (array, buffer) = (binding.tile.dtype, values[binding.value].dtype);
            let [from, to] = if binding.access == Access::Load { [array, buffer] } else { [buffer, array] };
            let copy = run_copy(from, to, binding.streams);
            stagings.push(Staging { binding: number, copy, prefetches, loaded: None });
        }
    }
    let is_packed_value =
        |(value, tile): (_, &Tile)| tile.strides == [if buffers.is_repeated(value) { 0 } else { strip[1] as isize }, 1];
    let is_contiguous = values.iter().enumerate().all(is_packed_value) || strip[0] == 1;
    let mut worker =
        Worker { interpreter, values: &mut values, cursors: &mut cursors, stagings: &mut stagings, is_contiguous };

    let (mut number, mut totals) = (range.start, PerArray::new());
    tiles.visit(range, |offsets, extent @ [rows, columns]| {
        totals.clear();
        totals.extend(sums.iter().map(|sum| sum.partial_for(tiles, number).offset(offsets[sum.operand])));
        let lines = if axis == 1 { rows } else { 1 };
        for row in (0..lines).step_by(strip[0]) {
            for ((cursor, binding), &offset) in worker.cursors.iter_mut().zip(bindings).zip(&offsets[1..]) {
                cursor.at = binding.tile.offset(offset).row(row).start.wrapping_offset(-cursor.step);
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
    if bindings.iter().any(|binding| binding.streams) {
        cache::finish_streaming();
    }
}

/// The address of a binding's current strip. Strips are short, so moving on must take only a few instructions.
struct StripCursor {
    at: *mut u8,
    /// The bytes from one strip to the next.
    step: isize,
    /// The value to point at the strip, if the loops use the array in place.
    value: Option<usize>,
}

/// A binding whose strips are copied through a buffer, or prefetched.
struct Staging {
    binding: usize,
    /// Copies a strip that has no gaps.
    copy: RunCopy,
    /// Whether to prefetch its next strip.
    prefetches: bool,
    /// What an input's buffer holds. A broadcast input gives the same strip again and again.
    loaded: Option<(*mut u8, [usize; 2])>,
}

struct Worker<'a> {
    interpreter: &'a Interpreter<'a>,
    /// Where the current strip of each value is.
    values: &'a mut [Tile],
    /// For each binding.
    cursors: &'a mut [StripCursor],
    stagings: &'a mut [Staging],
    /// Whether the rows of a whole strip follow each other in every value.
    is_contiguous: bool,
}

impl Worker<'_> {
    /// Advances the cursors and runs the next strip, which is at `position` in a tile whose sums go to `totals`.
    #[inline(always)]
    unsafe fn run_strip(&mut self, totals: &[Tile], position: [usize; 2], extent @ [rows, columns]: [usize; 2]) {
        for cursor in &mut *self.cursors {
            cursor.at = cursor.at.wrapping_offset(cursor.step);
            if let Some(value) = cursor.value {
                self.values[value].start = cursor.at;
            }
        }
        // SAFETY: the plan keeps each strip inside its array, and a buffer has room for one.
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
        let Interpreter { bindings, buffers, strip, .. } = *self.interpreter;
        for staging in &mut *self.stagings {
            let (binding, cursor) = (&bindings[staging.binding], &self.cursors[staging.binding]);
            let (buffer, tile) = (&self.values[binding.value], |start| Tile { start, ..binding.tile });
            if staging.prefetches {
                tile(cursor.at.wrapping_offset(cursor.step)).prefetch(extent);
            }
            let holds = |(start, held): (_, [usize; 2])| start == cursor.at && held[0] >= rows && held[1] >= columns;
            if binding.access != Access::Load || staging.loaded.is_some_and(holds) {
                continue;
            }
            staging.loaded = Some((cursor.at, [rows, columns]));
            // SAFETY: as for `run_strip`.
            unsafe {
                if buffers.is_repeated(binding.value) {
                    let burst = BURST / buffer.dtype.itemsize();
                    let is_column = buffer.strides[0] != 0;
                    let [rows, columns] = if is_column { [rows, columns] } else { [1, strip[0] * strip[1]] };
                    transfer(tile(cursor.at), *buffer, [rows, columns.min(burst)]);
                } else if binding.tile.is_contiguous(extent) && buffer.is_contiguous(extent) {
                    (staging.copy)(cursor.at, buffer.start, rows * columns);
                } else {
                    transfer(tile(cursor.at), *buffer, extent);
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn store(&self, extent @ [rows, columns]: [usize; 2]) {
        for staging in &*self.stagings {
            let (binding, start) = (&self.interpreter.bindings[staging.binding], self.cursors[staging.binding].at);
            let buffer = &self.values[binding.value];
            // SAFETY: as for `run_strip`, and `run_tiles` finishes the streaming.
            unsafe {
                match binding.access {
                    Access::Direct | Access::Load => {}
                    _ if binding.tile.is_contiguous(extent) && buffer.is_contiguous(extent) => {
                        (staging.copy)(buffer.start, start, rows * columns);
                    }
                    Access::Store if binding.streams => stream(*buffer, Tile { start, ..binding.tile }, extent),
                    Access::Store => transfer(*buffer, Tile { start, ..binding.tile }, extent),
                }
            }
        }
    }
}
