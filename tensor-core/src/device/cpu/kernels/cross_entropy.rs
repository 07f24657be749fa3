//! Cross-entropy and its gradient, each in one pass over logits of `[rows, classes, 1]`.

use super::{
    Shared,
    lanes::{add_sums, inlined, write_each},
    reduce::fold::{Fold, MaxOfNumbers, fold},
    staging::{Reader, Writer, pieces},
    workspace,
};
use crate::{
    device::{
        Array, CrossEntropy, CrossEntropyOperands,
        cpu::runtime::{simd::vectorized, threads},
    },
    error::Result,
    scalar::{FloatLane, Real, with_lane},
};
use std::ops::Range;
use tenshape_macros::on_demand;

/// About how many simple operations each logit takes.
const COST: usize = 8;

/// Returns the losses and the statistics.
#[on_demand(unoptimized)]
pub(crate) fn losses(loss: CrossEntropy, logits: &Array, operands: &CrossEntropyOperands) -> Result<[Array; 2]> {
    let (job, rows, compute) = (Job { loss, logits, operands }, logits.sizes()[0], logits.dtype().compute());
    let [losses, statistics] = [workspace(&[rows], compute)?, workspace(&[rows, CrossEntropy::STATISTICS], compute)?];
    // SAFETY: each row writes its own loss and statistics.
    threads::split(rows, COST * logits.sizes()[1], &|rows| unsafe {
        with_lane!(compute, float T => job.forward::<T>(rows, Shared::start_of(&losses), Shared::start_of(&statistics)))
    });
    Ok([losses, statistics])
}

/// Returns the gradient of the logits, in their buffer if nothing else holds it. `g` is a vector with any stride.
#[on_demand(unoptimized)]
pub(crate) fn gradient(
    loss: CrossEntropy,
    logits: &mut Array,
    operands: &CrossEntropyOperands,
    statistics: &Array,
    g: &Array,
) -> Result<Array> {
    // SAFETY: each row writes all of its own gradient, and each element only after reading its logit.
    unsafe {
        let (out, job) = (logits.reuse_or_uninit_like()?, Job { loss, logits, operands });
        threads::split(logits.sizes()[0], COST * logits.sizes()[1], &|rows| {
            with_lane!(g.dtype(), float T => job.backward::<T>(rows, Shared::start_of(statistics), g, &out));
        });
        Ok(out)
    }
}

#[derive(Clone, Copy)]
struct Job<'a> {
    loss: CrossEntropy,
    logits: &'a Array,
    operands: &'a CrossEntropyOperands,
}

/// Works out `q`, which is a dense part for all classes, plus a peak at the label if there is one.
struct Coefficients<'a, T> {
    job: Job<'a>,
    /// Empty if the target is probabilities.
    labels: &'a [i64],
    probabilities: Reader<T>,
    weights: Reader<T>,
    has_dense_part: bool,
    /// `1 - smoothing`, and `smoothing / classes`.
    shares: [T; 2],
}

impl<'a, T: FloatLane> Coefficients<'a, T> {
    #[inline(always)]
    fn new(job @ Job { loss, logits, operands }: Job<'a>) -> Self {
        let (classes, probabilities) = (logits.sizes()[1], (!operands.has_labels()).then_some(&operands.target));
        let has_dense_part = probabilities.is_some() || loss.smoothing > 0.0;
        let length = if has_dense_part { classes } else { 1 };
        Self {
            job,
            labels: if operands.has_labels() { operands.target.as_slice() } else { &[] },
            probabilities: Reader::or_constant(probabilities, 0.0, length),
            weights: Reader::or_constant(operands.weight.as_ref(), 1.0, length),
            has_dense_part,
            shares: [T::of(1.0 - loss.smoothing), T::of(loss.smoothing / classes as f64)],
        }
    }

    /// The label of `row` and its weight, or `None` if it is ignored. For probabilities, that is class 0 and weight 0.
    #[inline(always)]
    fn label(&mut self, row: usize) -> Option<(usize, T)> {
        let Job { loss, logits, .. } = self.job;
        if self.labels.is_empty() {
            return Some((0, T::of(0.0)));
        }
        let label = self.labels[row];
        let counts = label != loss.ignore_index && (label as u64) < logits.sizes()[1] as u64;
        // SAFETY: the label is a class.
        counts.then(|| (label as usize, unsafe { *self.weights.read(label as usize, 1) }))
    }

    /// The dense part for `length` classes from `class` on, of the row that starts at `row_start`.
    ///
    /// # Safety
    /// That is a piece of a row, there is a dense part, and the function is called before `self` is next used.
    #[inline(always)]
    unsafe fn dense(&mut self, row_start: usize, class: usize, length: usize) -> impl Fn(usize) -> T + use<T> {
        let [own, even] = self.shares;
        // SAFETY: the caller's promise.
        unsafe {
            let (targets, weights) =
                (self.probabilities.read(row_start + class, length), self.weights.read(class, length));
            #[inline(always)]
            move |i| (*targets.add(i) * own + even).mul_or_zero(*weights.add(i))
        }
    }
}

impl Job<'_> {
    /// # Safety
    /// `T` is the type that the logits are computed in, and these rows of the outputs are the caller's.
    unsafe fn forward<T: FloatLane>(self, rows: Range<usize>, losses: Shared<T>, statistics: Shared<[T; 4]>) {
        let (classes, pitch) = (self.logits.sizes()[1], self.logits.pitch());
        // Starting from a finite number keeps a piece of nothing but -∞ from giving NaN.
        let lowest = T::of(self.logits.dtype().compute().finite_bounds()[0].to());
        let (logits, q) = (&mut Reader::<T>::of(self.logits), &mut Coefficients::<T>::new(self));
        // SAFETY: the caller's promise, and each piece is inside its row.
        vectorized!(unsafe {
            for row in rows {
                let (losses, statistics) = (losses.at(row as isize), statistics.at(row as isize));
                let Some((label, weight)) = q.label(row) else {
                    losses.write(T::of(0.0));
                    statistics.write([T::of(0.0); CrossEntropy::STATISTICS]);
                    continue;
                };
                // The sums of `exp(x - largest)`, of `q`, and of `q * (largest - x)`, over the classes so far.
                let (mut largest, mut total, mut dense) = (lowest, [0.0], [0.0_f64; 2]);
                let mut at_label = T::of(0.0);
                for (class, length) in pieces(classes) {
                    let start = row * pitch + class;
                    let (x, next) = (logits.read(start, length), logits.address(start + length));
                    let peak = fold::<T, MaxOfNumbers>(std::slice::from_raw_parts(x, length));
                    if class > 0 && largest.less(peak) {
                        let rise = peak.into() - largest.into();
                        total[0] *= T::of(-rise).exp().into();
                        dense[1] += dense[0].mul_or_zero(rise);
                    }
                    largest = MaxOfNumbers::combine(largest, peak);
                    inlined!(add_sums(&mut total, length, next; |i| [(*x.add(i) - largest).exp()]));
                    if q.has_dense_part {
                        let q = q.dense(row * pitch, class, length);
                        inlined!(add_sums(&mut dense, length, x; |i| [q(i), q(i).mul_or_zero(largest - *x.add(i))]));
                    }
                    if (class..class + length).contains(&label) {
                        at_label = *x.add(label - class);
                    }
                }
                let peak_q = q.shares[0].mul_or_zero(weight);
                let (total, mass) = (T::of(total[0]), T::of(dense[0]) + peak_q);
                losses.write(T::of(dense[1]) + peak_q.mul_or_zero(largest - at_label) + mass.mul_or_zero(total.log()));
                statistics.write([largest, total, mass, weight]);
            }
        });
    }

    /// # Safety
    /// As for [`forward`](Self::forward). `out` has the strides of the logits.
    unsafe fn backward<T: FloatLane>(self, rows: Range<usize>, statistics: Shared<[T; 4]>, g: &Array, out: &Array) {
        let (classes, pitch) = (self.logits.sizes()[1], self.logits.pitch());
        let (g, g_stride) = (Shared::<T>::start_of(g), g.layout().strides()[0]);
        let (logits, q) = (&mut Reader::<T>::of(self.logits), &mut Coefficients::<T>::new(self));
        let out = &mut Writer::<T>::of(out);
        // SAFETY: the caller's promise, and each piece is inside its row.
        vectorized!(unsafe {
            for row in rows {
                let ([largest, total, mass, _], label) = (*statistics.at(row as isize), q.label(row));
                let g = (*g.at(row as isize * g_stride)).only_if(label.is_some());
                let ((label, weight), g_mass) = (label.unwrap_or((0, T::of(0.0))), g.mul_or_zero(mass));
                for (class, length) in pieces(classes) {
                    let (start, factor) = (row * pitch + class, g_mass / total);
                    let slots = out.slots(start);
                    if g_mass.is_zero() {
                        // Even if the row's logits are not finite.
                        slots.write_bytes(0, length);
                    } else {
                        let x = logits.read(start, length);
                        inlined!(write_each(slots, length; |i| (*x.add(i) - largest).exp() * factor));
                    }
                    if q.has_dense_part {
                        let q = q.dense(row * pitch, class, length);
                        inlined!(write_each(slots, length; |i| *slots.add(i) - g.mul_or_zero(q(i))));
                    }
                    if (class..class + length).contains(&label) {
                        let slot = slots.add(label - class);
                        *slot = *slot - g.mul_or_zero(q.shares[0].mul_or_zero(weight));
                    }
                    out.flush(start, length);
                }
            }
        });
    }
}
