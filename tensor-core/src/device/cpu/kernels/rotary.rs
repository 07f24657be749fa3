//! The rotary embedding, a row at a time.

use super::{Shared, transfer::run_copy};
use crate::{
    device::{
        Rotation,
        cpu::runtime::{simd::vectorized, threads},
        rotary::RotaryOperands,
    },
    layout::Plan,
    scalar::{FloatLane, with_lane},
};
use std::mem::MaybeUninit;
use tenshape_macros::on_demand;

/// # Safety
/// Nothing else uses `operands.out`.
#[on_demand]
pub(in crate::device) unsafe fn rotate(rotation: Rotation, operands: &RotaryOperands) {
    // SAFETY: the caller's promise.
    with_lane!(operands.cos.dtype(), float T => unsafe { rotate_as::<T>(rotation, operands) });
}

unsafe fn rotate_as<T: FloatLane>(rotation: Rotation, RotaryOperands { x, cos, sin, out }: &RotaryOperands) {
    let ((&pairs, leading), dtype, compute) = (cos.sizes().split_last().expect("an axis"), x.dtype(), cos.dtype());
    let plan = Plan::new(leading, &[out, x, cos].map(|array| *array.layout().strides()));
    let (depth, width) = (plan.sizes.len(), 2 * pairs);
    let conversions = (dtype != compute).then(|| [run_copy(dtype, compute, false), run_copy(compute, dtype, false)]);
    let ([x, out], [cos, sin]) = ([x, out].map(Shared::<u8>::start_of), [cos, sin].map(Shared::<T>::start_of));
    threads::split(plan.sizes.iter().product(), 2 * width, &|rows| {
        let mut staged = vec![T::of(0.0); if conversions.is_some() { 2 * width } else { 0 }];
        let mut offsets = [0; 3];
        for row in rows {
            plan.locate(depth, row, &mut offsets);
            let [to, from] =
                [out.at(offsets[0] * dtype.itemsize() as isize), x.at(offsets[1] * dtype.itemsize() as isize)];
            // SAFETY: the plan keeps each row inside its array, this row of `out` is this call's, and `staged` has room
            // for two rows.
            unsafe {
                let tables = [&cos, &sin].map(|table| Shared(table.at(offsets[2])).read(0, pairs));
                let turn = |from: *mut T, to: *mut T| {
                    rotate_row(rotation, Shared(from).read(0, width), tables, Shared(to).write(0, width));
                };
                if let Some([widen, round]) = conversions {
                    let wide = staged.as_mut_ptr();
                    widen(from, wide.cast(), width);
                    turn(wide, wide.add(width));
                    round(wide.add(width).cast(), to, width);
                } else {
                    turn(from.cast(), to.cast());
                }
            }
        }
    });
}

fn rotate_row<T: FloatLane>(rotation: Rotation, x: &[T], [cos, sin]: [&[T]; 2], out: &mut [MaybeUninit<T>]) {
    let (pairs, sign) = (cos.len(), T::of(if rotation.is_inverse { -1.0 } else { 1.0 }));
    vectorized!(writing out, {
        let angles = cos.iter().zip(sin);
        if rotation.is_interleaved {
            for ((out, &pair), (&cos, &sin)) in out.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0).zip(angles) {
                *out = turned(pair, cos, sin * sign);
            }
        } else {
            let ((firsts, seconds), (out_firsts, out_seconds)) = (x.split_at(pairs), out.split_at_mut(pairs));
            let (slots, pairs) = (out_firsts.iter_mut().zip(out_seconds), firsts.iter().zip(seconds));
            for (((out_first, out_second), (&first, &second)), (&cos, &sin)) in slots.zip(pairs).zip(angles) {
                [*out_first, *out_second] = turned([first, second], cos, sin * sign);
            }
        }
    });
}

#[inline(always)]
fn turned<T: FloatLane>([first, second]: [T; 2], cos: T, sin: T) -> [MaybeUninit<T>; 2] {
    [MaybeUninit::new(first * cos - second * sin), MaybeUninit::new(second * cos + first * sin)]
}
