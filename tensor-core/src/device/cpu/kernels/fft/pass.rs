//! Transforms lines of any strides, a tile at a time. Lines that are not contiguous go through a buffer.

use super::{
    super::{
        transfer::{Tile, transfer_complex},
        workspace,
    },
    Part,
    line::{LinePlan, zeroed},
};
use crate::{
    Complex,
    device::cpu::runtime::{cache::LINE, simd::vectorized, threads},
    error::Result,
};
use std::{ops::Range, slice, sync::OnceLock};

/// Short lines are taken this much at a time, which leaves room in L1.
const SMALL_TILE_BYTES: usize = 8 << 10;
/// Strided lines are taken side by side, so that whole cache lines are read, but only as many as fit in L2.
const STRIDED_LINES: usize = 16;
const LARGE_TILE_BYTES: usize = 256 << 10;
/// The time for one element, in the units of [`threads::split`].
const COST_PER_ELEMENT: usize = 4;

/// `count` blocks of evenly spaced `lines`.
pub(super) struct Blocks<'a> {
    pub(super) count: usize,
    pub(super) lines: usize,
    /// The input and the output of a block, with a line in each row.
    pub(super) locate: &'a (dyn Fn(usize) -> [Tile; 2] + Sync),
}

/// Changes the parts of a complex result while they are in the cache. It is told the line's number in its block.
type LineEpilogue<'a, T> = &'a (dyn Fn(usize, &mut [T]) + Sync);

/// What is done to each line.
pub(super) struct Pass<'a, T> {
    pub(super) plan: &'a LinePlan<T>,
    pub(super) scale: T,
    /// What a real signal is first multiplied by.
    pub(super) window: Option<&'a [T]>,
    pub(super) epilogue: Option<LineEpilogue<'a, T>>,
}

impl<'a, T: Part> Pass<'a, T> {
    pub(super) fn new(plan: &'a LinePlan<T>, scale: T) -> Self {
        Self { plan, scale, window: None, epilogue: None }
    }

    /// The tiles depend on the sizes and strides alone, so the result does not depend on the thread count.
    ///
    /// # Safety
    /// The blocks have the dtypes and line lengths of the plan. No two outputs overlap, and nothing else uses one, except as
    /// the input of the same line.
    pub(super) unsafe fn run(&self, blocks: &Blocks<'_>) -> Result<()> {
        let Self { plan, scale, window, epilogue } = *self;
        let plan = plan.for_lines(blocks.lines);
        let (first, sizes) = ((blocks.locate)(0), plan.kind.sizes(plan.length));
        let line_bytes = sizes[1] * first[1].dtype.itemsize();
        let is_strided = first.iter().any(|tile| tile.strides[1] != 1);
        let wanted = match is_strided {
            true => {
                (SMALL_TILE_BYTES / line_bytes + 1).next_multiple_of(STRIDED_LINES).min(LARGE_TILE_BYTES / line_bytes)
            }
            false => SMALL_TILE_BYTES / line_bytes,
        };
        let tile_lines = wanted.max(1).next_multiple_of(plan.lines_at_once).min(blocks.lines);
        let tiles_per_block = blocks.lines.div_ceil(tile_lines);

        let [gathers, scatters] = [0, 1].map(|side| !first[side].is_contiguous([tile_lines, sizes[side]]));
        let gathers = gathers || window.is_some();
        let buffer_parts = |side: usize, is_used: bool| {
            let bytes = if is_used { tile_lines * sizes[side] * first[side].dtype.itemsize() } else { 0 };
            bytes.next_multiple_of(LINE) / size_of::<T>()
        };
        let (input_parts, output_parts) =
            (buffer_parts(0, gathers && !plan.works_in_place()), buffer_parts(1, scatters));
        let scratch_length = plan.scratch_length(tile_lines);

        let work = |tiles: Range<usize>| -> Result<()> {
            let buffers = workspace(&[input_parts + output_parts + 2 * scratch_length], first[0].dtype.to_real())?;
            // SAFETY: the caller's promise, and the three buffers lie one after another in this call's own memory.
            unsafe {
                let input = buffers.start().cast::<T>();
                let output = input.add(input_parts);
                let scratch = zeroed(output.add(output_parts).cast::<Complex<T>>(), scratch_length);
                for tile in tiles {
                    let first_line = tile % tiles_per_block * tile_lines;
                    let lines = tile_lines.min(blocks.lines - first_line);
                    let [from, to] = (blocks.locate)(tile / tiles_per_block).map(|block| block.row(first_line));
                    let target = if scatters { output } else { to.start.cast() };
                    let mut source = from.start.cast();
                    if gathers {
                        source = if plan.works_in_place() { target } else { input };
                        copy(from, Tile::contiguous(source.cast(), from.dtype, sizes[0]), [lines, sizes[0]]);
                    }
                    if let Some(window) = window {
                        apply_window(slice::from_raw_parts_mut(source, lines * sizes[0]), window);
                    }
                    plan.run(source, target, lines, scale, scratch);
                    if let Some(epilogue) = epilogue {
                        let results = slice::from_raw_parts_mut(target, 2 * lines * sizes[1]).chunks_mut(2 * sizes[1]);
                        (first_line..).zip(results).for_each(|(line, parts)| epilogue(line, parts));
                    }
                    if scatters {
                        copy(Tile::contiguous(output.cast(), to.dtype, sizes[1]), to, [lines, sizes[1]]);
                    }
                }
            }
            Ok(())
        };
        let (failure, cost) = (OnceLock::new(), COST_PER_ELEMENT * tile_lines * plan.length);
        threads::split(blocks.count * tiles_per_block, cost, &|tiles| {
            _ = work(tiles).map_err(|error| failure.set(error))
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

fn apply_window<T: Part>(frames: &mut [T], window: &[T]) {
    vectorized!(writing frames, for frame in frames.chunks_mut(window.len()) {
        frame.iter_mut().zip(window).for_each(|(sample, &weight)| *sample = *sample * weight);
    });
}

/// Copies a tile, turned so that the target's rows are contiguous if they can be.
unsafe fn copy(from: Tile, to: Tile, [rows, columns]: [usize; 2]) {
    // SAFETY: the caller's promise.
    unsafe {
        match to.strides {
            [_, 1] => transfer_complex(from, to, [rows, columns]),
            _ => transfer_complex(from.transposed(), to.transposed(), [columns, rows]),
        }
    }
}
