//! Dropout in one pass, which draws its mask a piece at a time.

use super::{
    lanes::{inlined, write_each},
    staging::{PIECE, Reader, Writer},
};
use crate::{
    device::{
        Array, Dropout,
        cpu::runtime::{simd::vectorized, threads},
    },
    error::Result,
    scalar::{FloatLane, philox, with_lane},
};
use std::mem::MaybeUninit;
use tenshape_macros::on_demand;

/// The draws in a Philox block.
const DRAWS: usize = 4;

/// `x` must be contiguous.
#[on_demand(unoptimized)]
pub(crate) fn dropout(dropout: Dropout, x: &Array) -> Result<Array> {
    assert!(x.layout().is_contiguous());
    // SAFETY: `run` writes every element.
    let out = unsafe { x.uninit_like()? };
    with_lane!(x.dtype().compute(), float T => run::<T>(dropout, x, &out));
    Ok(out)
}

fn run<T: FloatLane>(dropout: Dropout, x: &Array, out: &Array) {
    let (numel, threshold, scale) = (x.numel(), dropout.threshold() as i32, T::of(dropout.scale()));
    threads::split(numel.div_ceil(PIECE), 8 * PIECE, &|pieces| {
        let (mut input, mut output) = (Reader::<T>::of(x), Writer::<T>::of(out));
        let mut words = MaybeUninit::<[u32; PIECE]>::uninit();
        for start in pieces.map(|piece| piece * PIECE) {
            let (length, words) = (PIECE.min(numel - start), words.as_mut_ptr().cast::<u32>());
            // SAFETY: the piece is inside both arrays and is this thread's, and its words are drawn first.
            unsafe {
                draw(dropout, start / DRAWS, length.div_ceil(DRAWS), words.cast());
                let (x, slots) = (input.read(start, length), output.slots(start));
                vectorized!(inlined!(write_each(slots, length; |i| {
                    *x.add(i) * scale.only_if((*words.add(i) >> (u32::BITS - Dropout::BITS)) as i32 >= threshold)
                })));
                output.flush(start, length);
            }
        }
    });
}

/// Draws `count` blocks, from the dropout's block `first` on.
///
/// # Safety
/// `to` has room for them.
#[on_demand(unoptimized)]
unsafe fn draw(Dropout { seed, counter, .. }: Dropout, first: usize, count: usize, to: *mut [u32; DRAWS]) {
    vectorized!(for block in 0..count {
        // SAFETY: the caller's promise.
        unsafe { to.add(block).write(philox::block(seed, counter.wrapping_add((first + block) as u64))) };
    });
}
