//! Elementwise formulas.
//!
//! A formula is compiled to one loop for each type, over contiguous runs. An operand that is not such a run
//! (strided, broadcast, or of another dtype) is first copied to the stack, a tile at a time.

use super::{
    Scratch,
    simd::vectorized,
    threads,
    tiles::{SHORT_ROW, Tiles},
    transfer::{Cell, MOST_CONVERTED, Tile, strides_of, transfer},
};
use crate::{
    backend::Input,
    dtype::DType,
    layout::Strides,
    scalar::{Lane, NumberFormula, RealFormula},
    storage::Array,
};
use smallvec::{SmallVec, smallvec};
use std::{mem::MaybeUninit, num::Wrapping, ops::Range};

/// Reads `length` elements from each operand, and writes as many to `out`, which overlaps none of them.
type Loop = unsafe fn(operands: &[*mut u8], out: *mut u8, length: usize);
type PerOperand<T> = SmallVec<[T; 4]>;

/// A formula's loops, for each type that it can be computed in.
pub(in crate::backend) struct Loops {
    f32: Loop,
    f64: Loop,
    /// For `i64`, `i32` and `u8`.
    integers: Option<[Loop; 3]>,
}

macro_rules! compile {
    ($Formula:ident, $type:ty) => {
        // SAFETY: the contract of `Loop`.
        |operands, out, length| unsafe {
            run::<$type, N>(
                operands,
                out,
                length,
                #[inline(always)]
                |values| <F as $Formula<N>>::apply(values),
            )
        }
    };
}

impl Loops {
    pub(in crate::backend) const fn of_reals<F: RealFormula<N>, const N: usize>() -> Self {
        Self { f32: compile!(RealFormula, f32), f64: compile!(RealFormula, f64), integers: None }
    }

    pub(in crate::backend) const fn of_numbers<F: NumberFormula<N>, const N: usize>() -> Self {
        let integers: [Loop; 3] = [
            compile!(NumberFormula, Wrapping<i64>),
            compile!(NumberFormula, Wrapping<i32>),
            compile!(NumberFormula, Wrapping<u8>),
        ];
        Self { integers: Some(integers), ..Self::of_reals::<F, N>() }
    }

    #[inline]
    fn computing_in(&self, dtype: DType) -> Loop {
        match (dtype, &self.integers) {
            (DType::F32, _) => self.f32,
            (DType::F64, _) => self.f64,
            (DType::I64, Some(loops)) => loops[0],
            (DType::I32, Some(loops)) => loops[1],
            (DType::U8, Some(loops)) => loops[2],
            _ => unreachable!("this formula does not compute in {dtype}"),
        }
    }
}

#[inline(always)]
unsafe fn run<T: Lane, const N: usize>(
    operands: &[*mut u8],
    out: *mut u8,
    length: usize,
    formula: impl Fn([T; N]) -> T,
) {
    let operands = *<&[*mut u8; N]>::try_from(operands).expect("one pointer for each operand");
    // Plain `while` loops, since iterators would make unoptimised builds many times slower, and slower to compile.
    vectorized!({
        let mut position = 0;
        while position < length {
            let (mut values, mut operand) = ([T::of(0.0); N], 0);
            while operand < N {
                // SAFETY: the contract of `Loop`.
                values[operand] = unsafe { *operands[operand].cast::<T>().add(position) };
                operand += 1;
            }
            // SAFETY: the contract of `Loop`.
            unsafe { *out.cast::<T>().add(position) = formula(values) };
            position += 1;
        }
    });
}

/// See [`Backend::map`](crate::backend::Backend::map).
#[inline]
pub(super) unsafe fn map(loops: &Loops, compute: DType, operands: &[Input<'_>], out: &Array) {
    let body = loops.computing_in(compute);
    // SAFETY: the contracts are the same.
    unsafe {
        if out.numel() > 0 && !map_small(body, compute, operands, out) {
            map_tiles(body, compute, operands, out);
        }
    }
}

/// Serves small contiguous operands and single numbers, for which planning would cost more than the loop.
/// Returns false, having written nothing, for any others.
#[inline]
unsafe fn map_small(body: Loop, compute: DType, operands: &[Input<'_>], out: &Array) -> bool {
    const MOST_OPERANDS: usize = 4;
    const STAGE_BYTES: usize = 768;
    let length = out.numel();
    if operands.len() > MOST_OPERANDS
        || length > threads::GRAIN
        || out.dtype() != compute
        || !out.layout().is_contiguous()
    {
        return false;
    }
    let mut stages = MaybeUninit::<[[u64; STAGE_BYTES / 8]; MOST_OPERANDS]>::uninit();
    let mut starts = [std::ptr::null_mut(); MOST_OPERANDS];
    for (position, &operand) in operands.iter().enumerate() {
        let step = match operand {
            Input::Scalar(_) => 0,
            Input::Array(array) if array.dtype() != compute => return false,
            Input::Array(array) if array.numel() == length && array.layout().is_contiguous() => {
                if array.start() != out.start() {
                    starts[position] = array.start();
                    continue;
                }
                1
            }
            Input::Array(array) if array.numel() == 1 => 0,
            Input::Array(_) => return false,
        };
        if length * compute.itemsize() > STAGE_BYTES {
            return false;
        }
        let mut cell = Cell::default();
        let from = Tile { start: cell.locate(operand, compute).0, dtype: compute, strides: [0, step] };
        starts[position] = stages.as_mut_ptr().cast::<u8>().wrapping_add(position * STAGE_BYTES);
        // SAFETY: the operand has `length` elements or is one repeated, and the stage has room for them.
        unsafe { transfer(from, Tile::packed(starts[position], compute, length), [1, length]) };
    }
    // SAFETY: each start is now a run of `length` elements, and none is `out`'s.
    unsafe { body(&starts[..operands.len()], out.start(), length) };
    true
}

#[inline(never)]
unsafe fn map_tiles(body: Loop, compute: DType, operands: &[Input<'_>], out: &Array) {
    let everything = || [Input::Array(out)].into_iter().chain(operands.iter().copied());
    let strides: PerOperand<Strides> = everything().map(|input| strides_of(input, out.sizes())).collect();
    let mut tiles = Tiles::new(out.sizes(), &strides);
    let [rows, columns] = tiles.plane();

    let mut cells: PerOperand<Cell> = everything().map(|_| Cell::default()).collect();
    let mut places = PerOperand::new();
    for (position, (input, cell)) in everything().zip(&mut cells).enumerate() {
        let (start, mut dtype) = cell.locate(input, compute);
        if position > 0 && dtype == DType::Bool {
            dtype = DType::U8;
        }
        let strides = tiles.strides(position);
        let is_run = strides[1] == 1 && (columns >= SHORT_ROW || rows == 1 || strides[0] == columns as isize);
        places.push(Place { tile: Tile { start, dtype, strides }, is_staged: !is_run || dtype != compute });
    }
    // The compiler vectorises a loop only if its output overlaps no input.
    places[0].is_staged |= places[1..].iter().any(|place| place.tile.start == out.start());

    let staged = places.iter().filter(|place| place.is_staged).count();
    let stage_bytes = Scratch::BYTES / staged.max(1) / 64 * 64;
    if staged > 0 {
        let converts = places.iter().any(|place| place.tile.dtype != compute);
        tiles.limit_to((stage_bytes / compute.itemsize()).min(if converts { MOST_CONVERTED } else { usize::MAX }));
    }
    let (count, cost) = tiles.workload();
    let job = Job { body, compute, places: &places, tiles: &tiles, stage_bytes };
    // SAFETY: the caller's promise, and tiles of `out` do not overlap.
    threads::split(count, cost, &|range| unsafe { job.run(range) });
}

/// The first tile of the output or of an operand, and whether its tiles pass through the stack.
struct Place {
    tile: Tile,
    is_staged: bool,
}

struct Job<'a> {
    body: Loop,
    compute: DType,
    /// The output, then the operands.
    places: &'a [Place],
    tiles: &'a Tiles,
    stage_bytes: usize,
}

impl Job<'_> {
    unsafe fn run(&self, range: Range<usize>) {
        let mut scratch = Scratch::new();
        let scratch = scratch.start();
        // What each stage holds. A broadcast operand gives the same tile again and again.
        let mut loaded: PerOperand<Option<(isize, [usize; 2])>> = smallvec![None; self.places.len()];
        let mut runs: PerOperand<Tile> = self.places.iter().map(|place| place.tile).collect();
        let mut starts: PerOperand<*mut u8> = runs.iter().map(|run| run.start).collect();

        self.tiles.visit(range, |offsets, extent @ [rows, columns]| {
            let mut stage = scratch;
            for (position, place) in self.places.iter().enumerate() {
                let tile = place.tile.offset(offsets[position]);
                runs[position] = if place.is_staged { Tile::packed(stage, self.compute, columns) } else { tile };
                stage = stage.wrapping_add(if place.is_staged { self.stage_bytes } else { 0 });
                let wanted = Some((offsets[position], extent));
                if place.is_staged && position > 0 && std::mem::replace(&mut loaded[position], wanted) != wanted {
                    // SAFETY: the plan keeps the tile inside its array, and the tile's size suits the stage.
                    unsafe { transfer(tile, runs[position], extent) };
                }
            }
            let is_one_run = runs.iter().all(|run| run.strides[0] == columns as isize);
            let [calls, length] = if is_one_run { [1, rows * columns] } else { extent };
            for row in 0..calls {
                starts.iter_mut().zip(&runs).for_each(|(start, run)| *start = run.row(row).start);
                // SAFETY: each start is a run of `length` elements, and the output is staged if it is an operand.
                unsafe { (self.body)(&starts[1..], starts[0], length) };
            }
            if self.places[0].is_staged {
                // SAFETY: as for the operands.
                unsafe { transfer(runs[0], self.places[0].tile.offset(offsets[0]), extent) };
            }
        });
    }
}
