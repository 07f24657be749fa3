//! The forward-backward algorithm of connectionist temporal classification, with a vector across the states.

use super::{Shared, lanes::inlined, map_runs::map_runs, workspace};
use crate::{
    device::{
        Array, CtcLattice,
        cpu::runtime::{simd::vectorized, threads},
    },
    error::Result,
    scalar::{FloatLane, with_lane},
};
use tenshape_macros::on_demand;

/// A row of sums has this many impossible states beside it, so that every state has two neighbours.
const MARGIN: usize = 2;
/// The cost of one state at one time, as [`threads::split`] counts it.
const COST: usize = 8;
/// The logarithm of a probability that counts as 0. Smaller ones would be subnormal, which is slow.
const NEGLIGIBLE: f64 = -80.0;

/// Returns the losses, and for each sample the rows of its forward sums α, the first of which is before any time step.
#[on_demand]
pub(crate) fn losses(lattice: &CtcLattice) -> Result<[Array; 2]> {
    let ([time, batch, states], dtype) = (lattice.sizes(), lattice.emissions.dtype());
    let (losses, alphas) = (workspace(&[batch], dtype)?, workspace(&[batch, time + 1, MARGIN + states], dtype)?);
    threads::split(batch, COST * time * states, &|samples| {
        for number in samples {
            // SAFETY: the arrays have these sizes, and each sample has its own part of both results.
            with_lane!(dtype, float T => unsafe {
                losses.start().cast::<T>().add(number).write(Sample::<T>::new(lattice, &alphas, number).forward());
            });
        }
    });
    Ok([losses, alphas])
}

/// Returns the gradient of the emissions. `losses` and `alphas` came from [`losses`], and `g` is contiguous.
#[on_demand]
pub(crate) fn gradient(lattice: &CtcLattice, [losses, alphas]: [&Array; 2], g: &Array) -> Result<Array> {
    let (sizes @ [time, batch, states], dtype) = (lattice.sizes(), lattice.emissions.dtype());
    let out = workspace(&sizes, dtype)?;
    threads::split(batch, COST * time * states, &|samples| {
        for number in samples {
            // SAFETY: the arrays have these sizes, and each sample has its own part of the result.
            with_lane!(dtype, float T => unsafe {
                let (loss, g) = (losses.as_slice::<T>()[number], g.as_slice::<T>()[number]);
                Sample::<T>::new(lattice, alphas, number).backward(loss, g, out.start().cast::<T>().add(number * states));
            });
        }
    });
    Ok(out)
}

/// One sample of a [`CtcLattice`].
struct Sample<T> {
    /// Those of the whole lattice.
    sizes: [usize; 3],
    time: usize,
    states: usize,
    emissions: Shared<T>,
    alphas: Shared<T>,
    /// For each state and then the margin: 0 if a path can skip to it, and otherwise -∞.
    skips: Vec<T>,
}

impl<T: FloatLane> Sample<T> {
    fn new(lattice: &CtcLattice, alphas: &Array, number: usize) -> Self {
        let (sizes @ [time, _, states], lengths) = (lattice.sizes(), &lattice.lengths.as_slice::<i64>()[2 * number..]);
        let classes = &lattice.classes.as_slice::<i64>()[number * states..][..lengths[1] as usize];
        let mut skips = vec![T::of(f64::NEG_INFINITY); classes.len() + MARGIN];
        for state in 2..classes.len() {
            if classes[state] != classes[state - 2] {
                skips[state] = T::of(0.0);
            }
        }
        let part = |array: &Array, size: usize| Shared(array.start().cast::<T>().wrapping_add(number * size));
        let (emissions, alphas) = (part(&lattice.emissions, states), part(alphas, (time + 1) * (MARGIN + states)));
        Self { sizes, time: lengths[0] as usize, states: classes.len(), emissions, alphas, skips }
    }

    /// Where the row of a time step is, in the emissions and in their gradient.
    fn offset(&self, time: usize) -> isize {
        (time * self.sizes[1] * self.sizes[2]) as isize
    }

    /// The forward sums after so many time steps.
    fn alphas_after(&self, steps: usize) -> *mut T {
        self.alphas.at((steps * (MARGIN + self.sizes[2]) + MARGIN) as isize)
    }

    /// Writes the forward sums, and returns the loss.
    unsafe fn forward(&self) -> T {
        let (impossible, skips) = (T::of(f64::NEG_INFINITY), self.skips.as_ptr().cast_mut());
        // SAFETY: the rows are this sample's, and each is written, with its margin, before it is read.
        unsafe {
            let start = self.alphas_after(0);
            (0..MARGIN + self.states).for_each(|state| start.sub(MARGIN).add(state).write(impossible));
            start.write(T::of(0.0));
            for time in 0..self.time {
                let (from, to) = (self.alphas_after(time), self.alphas_after(time + 1));
                to.sub(MARGIN).cast::<[T; MARGIN]>().write([impossible; MARGIN]);
                let inputs = [from, from.sub(1), from.sub(2), skips, self.emissions.at(self.offset(time))];
                vectorized!(inlined!(map_runs(inputs, [to], self.states; |operands| {
                    let [same, next, skipped, skip, emission] = operands;
                    [log_sum_exp(same, next, skipped + skip) + emission]
                })));
            }
            let last = self.alphas_after(self.time).add(self.states - 1);
            -log_sum_exp(*last, *last.sub(1), impossible)
        }
    }

    /// Writes `-g` times the probability that a path is in each state at each time, to this sample's rows of `out`.
    unsafe fn backward(&self, loss: T, g: T, out: *mut T) {
        let (impossible, skips) = (T::of(f64::NEG_INFINITY), self.skips.as_ptr().cast_mut());
        let steps = if loss.equals(-impossible) { 0 } else { self.time };
        let mut betas = vec![impossible; self.states + MARGIN];
        betas[self.states - 1] = T::of(0.0);
        let betas = betas.as_mut_ptr();
        for time in (0..self.sizes[0]).rev() {
            let (row, states) = (out.wrapping_offset(self.offset(time)), if time < steps { self.states } else { 0 });
            // SAFETY: the rows are this sample's, and zero bits are the number 0. The backward sums β can be updated in
            // place, since each state reads only itself and later ones.
            unsafe {
                let (emissions, alphas) = (self.emissions.at(self.offset(time)), self.alphas_after(time + 1));
                let inputs = [betas, betas.add(1), betas.add(2), skips.add(2), emissions, alphas];
                vectorized!(inlined!(map_runs(inputs, [betas, row], states; |operands| {
                    let [same, next, skipped, skip, emission, alpha] = operands;
                    let later = log_sum_exp(same, next, skipped + skip);
                    // Rounding can put a large sum above the total.
                    let share = (alpha + later + loss).minimum(T::of(0.0));
                    [later + emission, -g * share.quick_exp().only_if(!share.less(T::of(NEGLIGIBLE)))]
                })));
                row.add(states).write_bytes(0, self.sizes[2] - states);
            }
        }
    }
}

#[inline(always)]
fn log_sum_exp<T: FloatLane>(a: T, b: T, c: T) -> T {
    let (low, high) = (a.minimum(b), a.maximum(b));
    let (middle, largest) = (high.minimum(c), high.maximum(c));
    let sum = T::of(1.0) + floored_exp(low - largest) + floored_exp(middle - largest);
    T::select(largest.equals(T::of(f64::NEG_INFINITY)), largest, largest + sum.quick_log())
}

#[inline(always)]
fn floored_exp<T: FloatLane>(x: T) -> T {
    T::select(x.less(T::of(NEGLIGIBLE)), T::of(NEGLIGIBLE), x).quick_exp()
}
