//! The gradient of softmax and of its logarithm: a sum along each line, and then a formula for each element.

use super::{STRIP, Units};
use crate::{
    device::{
        Array, SoftmaxKind,
        cpu::{
            kernels::{
                lanes::{add_sums, inlined, write_each},
                staging::{Reader, Writer, pieces},
            },
            runtime::simd::vectorized,
        },
    },
    error::Result,
    scalar::{FloatLane, with_lane},
};
use tenshape_macros::on_demand;

/// `g` and the result `y` of the softmax are [lines](crate::device::lines) with the same strides.
#[on_demand(unoptimized)]
pub(crate) fn gradient(kind: SoftmaxKind, g: &mut Array, y: &Array) -> Result<Array> {
    // SAFETY: the units cover the array, and each writes an element only after its last read of it.
    let out = unsafe { g.reuse_or_uninit_like()? };
    with_lane!(y.dtype().compute(), float T => match kind {
        SoftmaxKind::Log => run::<T, true>(false, [g, y, &out]),
        _ => run::<T, false>(kind == SoftmaxKind::Masked, [g, y, &out]),
    });
    Ok(out)
}

#[derive(Clone, Copy)]
struct Formula<const IS_LOG: bool> {
    is_masked: bool,
}

impl<const IS_LOG: bool> Formula<IS_LOG> {
    /// A masked position has the weight 0, and an infinite or NaN gradient there must not reach the others.
    #[inline(always)]
    fn times<T: FloatLane>(self, x: T, y: T) -> T {
        T::select(self.is_masked, x.mul_or_zero(y), x * y)
    }

    #[inline(always)]
    fn term<T: FloatLane>(self, g: T, y: T) -> T {
        if IS_LOG { g } else { self.times(g, y) }
    }

    /// `total` is the sum of the line's [terms](Self::term).
    #[inline(always)]
    fn gradient<T: FloatLane>(self, g: T, y: T, total: T) -> T {
        if !IS_LOG {
            return self.times(g - total, y);
        }
        let probability = y.exp();
        T::select(probability.is_nan() & total.is_zero(), g, probability.mul_add(-total, g))
    }
}

fn run<T: FloatLane, const IS_LOG: bool>(is_masked: bool, [g, y, out]: [&Array; 3]) {
    let formula = Formula::<IS_LOG> { is_masked };
    Units::split(y, &|units @ Units { length, inner, pitch }, range| {
        let (gs, ys, out) = (&mut Reader::<T>::of(g), &mut Reader::<T>::of(y), &mut Writer::<T>::of(out));
        // SAFETY: each unit reads and writes its own row or strip.
        vectorized!(unsafe {
            // A row is taken in pieces that share one total, and a strip in rows with a total for each column.
            let (mut totals, mut rounded) = ([0.0; STRIP], [T::of(0.0); STRIP]);
            for unit in range {
                if inner == 1 {
                    let (mut total, first) = ([0.0], unit * pitch);
                    for (start, length) in pieces(length) {
                        let (g, y) = (gs.read(first + start, length), ys.read(first + start, length));
                        let next = ys.address(first + start + length);
                        inlined!(add_sums(&mut total, length, next; |i| [formula.term(*g.add(i), *y.add(i))]));
                    }
                    let total = T::of(total[0]);
                    for (start, length) in pieces(length) {
                        let (g, y) = (gs.read(first + start, length), ys.read(first + start, length));
                        let slots = out.slots(first + start);
                        inlined!(write_each(slots, length; |i| formula.gradient(*g.add(i), *y.add(i), total)));
                        out.flush(first + start, length);
                    }
                    continue;
                }
                let (first, width) = units.strip(unit);
                let (starts, totals) = ((0..length).map(|row| first + row * inner), &mut totals[..width]);
                totals.fill(0.0);
                for start in starts.clone() {
                    let (g, y) = (gs.read(start, width), ys.read(start, width));
                    for (i, total) in totals.iter_mut().enumerate() {
                        *total += formula.term(*g.add(i), *y.add(i)).into();
                    }
                }
                rounded.iter_mut().zip(&*totals).for_each(|(slot, &total)| *slot = T::of(total));
                for start in starts {
                    let (g, y, totals) = (gs.read(start, width), ys.read(start, width), rounded.as_ptr());
                    let slots = out.slots(start);
                    inlined!(write_each(slots, width; |i| formula.gradient(*g.add(i), *y.add(i), *totals.add(i))));
                    out.flush(start, width);
                }
            }
        });
    });
}
