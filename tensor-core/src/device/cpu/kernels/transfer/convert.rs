//! Copies that change the dtype.

use super::{MAX_CONVERTED, RunCopy, Tile, transfer};
use crate::{
    device::cpu::{
        kernels::{Scratch, Shared, tiles::SHORT_ROW},
        runtime::{
            half::Half,
            simd::vectorized,
            vector::{Vector, VectorKernel, Vectorizable},
        },
    },
    dtype::{DType, Element, Scalar, with_element},
};
use half::{bf16, f16};
use std::mem::MaybeUninit;

/// # Safety
/// As for [`transfer`].
#[inline(never)]
pub(super) unsafe fn convert_tile(from: Tile, to: Tile, extent @ [rows, columns]: [usize; 2]) {
    let convert = converter(from.dtype, to.dtype);
    // SAFETY: the caller's promise. Each half of the scratch holds `MAX_CONVERTED` elements of the widest dtype.
    unsafe {
        if from.is_contiguous(extent) && to.is_contiguous(extent) {
            return convert(from.start, to.start, rows * columns);
        }
        if from.strides[1] == 1 && to.strides[1] == 1 && columns >= SHORT_ROW {
            return (0..rows).for_each(|row| convert(from.row(row).start, to.row(row).start, columns));
        }
        assert!(rows * columns <= MAX_CONVERTED);
        let mut scratch = Scratch::new();
        let gathered = Tile::contiguous(scratch.start(), from.dtype, columns);
        let converted = Tile::contiguous(gathered.start.add(Scratch::BYTES / 2), to.dtype, columns);
        transfer(from, gathered, extent);
        convert(gathered.start, converted.start, rows * columns);
        transfer(converted, to, extent);
    }
}

/// The copy between two different dtypes.
pub(super) fn converter(from: DType, to: DType) -> RunCopy {
    // SAFETY: the contract of `RunCopy`, and each function takes and gives the types of its dtypes.
    unsafe {
        match (from, to) {
            (DType::F16, DType::F32) => convert_f16::<true>,
            (DType::F32, DType::F16) => convert_f16::<false>,
            (DType::BF16, DType::F32) => |from, to, length| each(from, to, length, bf16::widened),
            (DType::F32, DType::BF16) => |from, to, length| each(from, to, length, bf16::rounded),
            _ => with_element!(from, S => with_element!(to, D => convert::<S, D>)),
        }
    }
}

/// The [`RunCopy`] from `S` to `D`. The conditions are constants, so a pair compiles a loop only if it needs its own.
unsafe fn convert<S: Element, D: Element>(from: *mut u8, to: *mut u8, length: usize) {
    // SAFETY: the contract of `RunCopy`.
    unsafe {
        if const { S::DTYPE as u8 == D::DTYPE as u8 } {
            unreachable!("the dtypes differ");
        } else if const { matches!(S::DTYPE, DType::F16 | DType::BF16) || matches!(D::DTYPE, DType::F16 | DType::BF16) }
        {
            convert_through_f32((from, S::DTYPE), (to, D::DTYPE), length);
        } else {
            each(from, to, length, cast::<S, D>);
        }
    }
}

/// Converts to or from a half type in two steps. That is how such a cast is defined, so the result is the same.
#[inline(never)]
unsafe fn convert_through_f32((from, source): (*mut u8, DType), (to, target): (*mut u8, DType), length: usize) {
    const CHUNK: usize = 1024;
    let (to_f32, from_f32) = (converter(source, DType::F32), converter(DType::F32, target));
    let mut floats = MaybeUninit::<[f32; CHUNK]>::uninit();
    for start in (0..length).step_by(CHUNK) {
        let (floats, count) = (floats.as_mut_ptr().cast(), CHUNK.min(length - start));
        // SAFETY: the contract of `RunCopy`, and the buffer holds a chunk.
        unsafe {
            to_f32(from.add(start * source.itemsize()), floats, count);
            from_f32(floats, to.add(start * target.itemsize()), count);
        }
    }
}

#[inline(always)]
fn cast<S: Element, D: Element>(value: S) -> D {
    Into::<Scalar>::into(value).to()
}

/// A plain `while` loop, since iterators would be compiled again for each pair of types.
unsafe fn each<S: Copy, D>(from: *mut u8, to: *mut u8, length: usize, convert: impl Fn(S) -> D) {
    // SAFETY: the contract of `RunCopy`.
    let to = unsafe { Shared(to.cast::<D>()).write(0, length) };
    vectorized!(writing to, {
        let mut position = 0;
        while position < to.len() {
            // SAFETY: as above.
            to[position].write(convert(unsafe { *from.cast::<S>().add(position) }));
            position += 1;
        }
    });
}

/// A [`RunCopy`] from `f16` to `f32` if it `WIDENS`, and otherwise back. The compiler would not vectorise this itself.
unsafe fn convert_f16<const WIDENS: bool>(from: *mut u8, to: *mut u8, length: usize) {
    let (halves, floats) = if WIDENS { (from.cast(), to.cast()) } else { (to.cast(), from.cast()) };
    // SAFETY: the contract of `RunCopy`.
    unsafe { f32::run(&F16Run::<WIDENS> { halves, floats, length }) }
}

struct F16Run<const WIDENS: bool> {
    halves: *mut f16,
    floats: *mut f32,
    length: usize,
}

impl<const WIDENS: bool> VectorKernel<f32> for F16Run<WIDENS> {
    #[inline(always)]
    unsafe fn run<V: Vector<Element = f32>>(&self) {
        let Self { halves, floats, length } = *self;
        // SAFETY: the contract of `RunCopy`.
        unsafe {
            for vector in 0..length / V::LANES {
                let (halves, floats) = (halves.add(vector * V::LANES), floats.add(vector * V::LANES));
                if WIDENS { f16::widen::<V>(halves).store(floats) } else { f16::round(V::load(floats), halves) }
            }
            for position in length - length % V::LANES..length {
                let (half, float) = (halves.add(position), floats.add(position));
                if WIDENS { *float = (*half).widened() } else { *half = f16::rounded(*float) }
            }
        }
    }
}
