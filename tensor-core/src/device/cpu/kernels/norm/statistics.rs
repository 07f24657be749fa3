//! The mean and variance of each group, for the normalisation kernels.

use crate::{
    device::{
        Affine, Array, NORM_STATISTICS, Norm,
        cpu::{
            kernels::{
                reduce::{
                    RUN,
                    fold::{Sum, fold, lanewise, quartered},
                },
                transfer::{Tile, transfer},
            },
            runtime::cache::{LINE, prefetch},
        },
    },
    dtype::DType,
    scalar::{FloatLane, Rescaling},
};

/// In a row of at most this length, adding up the lanes would cost more than the rest.
pub(super) const SHORT: usize = 48;
/// How many short rows are taken at once.
pub(super) const BATCH: usize = 32;

/// How many independent accumulators a long row uses.
const LANES: usize = 32;

/// A group's rough mean, and the means of the deviations from that and of their squares. Deviations are small, so
/// their moments lose no digits to a large mean.
type Deviations<T> = (T, [f64; 2]);

/// The statistics of a group's values times `unit`.
#[derive(Clone, Copy)]
pub(super) struct Spread<T> {
    /// The mean is `rough + offset`.
    pub(super) rough: T,
    pub(super) offset: f64,
    pub(super) variance: f64,
    pub(super) unit: f64,
    /// `1 / sqrt(variance + eps)`, PyTorch's `rstd`.
    pub(super) scale: f64,
}

impl<T: FloatLane> Spread<T> {
    /// From the [`Deviations`] of values that are not scaled.
    #[inline(always)]
    pub(super) fn new(norm: Norm, rough: T, [offset, square]: [f64; 2]) -> Self {
        let offset = if norm.is_centred { offset } else { 0.0 };
        let variance = if square < offset * offset { 0.0 } else { square - offset * offset };
        Self { rough, offset, variance, unit: 1.0, scale: 1.0 / (variance + norm.eps).sqrt() }
    }

    #[inline(always)]
    pub(super) fn moments(self) -> [f64; NORM_STATISTICS] {
        let Self { rough, offset, variance, unit, scale } = self;
        let mean = rough.into() + offset;
        if unit == 1.0 { [mean, variance, unit, scale] } else { [mean / unit, variance / unit / unit, unit, scale] }
    }
}

/// The sizes of `[outer, groups, inner]`.
#[derive(Clone, Copy)]
pub(super) struct Groups(pub(super) [usize; 3]);

impl Groups {
    pub(super) fn of(norm: Norm, x: &Array, weight: &Array) -> Self {
        let sizes @ [outer, groups, inner] = x.sizes()[..].try_into().expect("three axes");
        assert!(x.numel() > 0 && weight.dtype() == x.dtype() && [x, weight].iter().all(|x| x.layout().is_contiguous()));
        assert!(weight.numel() == if norm.affine == Affine::PerGroup { groups } else { inner });
        assert!(norm.affine == Affine::PerGroup || outer == 1);
        Self(sizes)
    }

    pub(super) fn count(self) -> f64 {
        (self.0[0] * self.0[2]) as f64
    }

    /// Where the run of `group` in slice `outer` starts.
    #[inline(always)]
    pub(super) fn run(self, outer: usize, group: usize) -> isize {
        ((outer * self.0[1] + group) * self.0[2]) as isize
    }

    /// The mean of each of `terms` over a group. `terms` takes the start of a run and a position in it.
    /// Meanwhile it prefetches the same group of the array at `prefetch_at`.
    #[cfg_attr(not(unoptimized), inline(always))]
    pub(super) fn means<T: FloatLane, const N: usize>(
        self,
        group: usize,
        prefetch_at: *const T,
        terms: impl Fn(isize, usize) -> [T; N],
    ) -> [f64; N] {
        let mut totals = [0.0; N];
        for outer in 0..self.0[0] {
            let run = self.run(outer, group);
            add_sums(
                &mut totals,
                self.0[2],
                prefetch_at.wrapping_offset(run),
                #[inline(always)]
                |position| terms(run, position),
            );
        }
        totals.map(|total| total * self.count().recip())
    }

    /// The [`Deviations`] of one group. Meanwhile it prefetches the input that follows, and the group's place in `out`
    /// if the cache can hold that.
    ///
    /// # Safety
    /// `input` has these sizes.
    #[cfg_attr(not(unoptimized), inline(always))]
    pub(super) unsafe fn deviations<T: FloatLane>(
        self,
        norm: Norm,
        group: usize,
        input: *const T,
        out: *const T,
    ) -> Deviations<T> {
        let next = input.wrapping_add(RUN.min(self.0[2]));
        let mut rough = T::of(0.0);
        if norm.is_centred {
            let [mean] = self.means(
                group,
                if self.0[0] * self.0[2] <= 4 * RUN { out } else { next },
                // SAFETY: the caller's promise.
                #[inline(always)]
                |run, i| [unsafe { *input.offset(run).add(i) }],
            );
            rough = T::of(mean);
        }
        let moments = self.means(
            group,
            next,
            #[inline(always)]
            |run, i| {
                // SAFETY: the caller's promise.
                let deviation = unsafe { *input.offset(run).add(i) } - rough;
                [deviation, deviation * deviation]
            },
        );
        (rough, moments)
    }

    /// Takes the statistics of a group again, when the `first` attempt was out of range.
    ///
    /// # Safety
    /// `input` has these sizes.
    pub(super) unsafe fn rescaled<T: FloatLane>(
        self,
        norm: Norm,
        rescaling: Rescaling,
        group: usize,
        input: *const T,
        first: Spread<T>,
    ) -> Spread<T> {
        let is_small = first.variance + norm.eps < 1.0;
        // Deviations from such a mean are too coarse for their squares to have underflowed.
        if is_small && first.rough.into().powi(2) * rescaling.limit >= 1.0 {
            return first;
        }
        let unit = if is_small { rescaling.boost } else { rescaling.boost.recip() };
        // SAFETY: the caller's promise.
        let scaled = |run: isize, i: usize| unsafe { *input.offset(run).add(i) } * T::of(unit);
        let rough = T::of(self.means(group, input, |run, i| [scaled(run, i)])[0]).only_if(norm.is_centred);
        let moments = self.means(group, input, |run, i| {
            let deviation = scaled(run, i) - rough;
            [deviation, deviation * deviation]
        });
        let spread = Spread::new(Norm { eps: norm.eps * unit * unit, ..norm }, rough, moments);
        // Here only the sum of the values overflowed, and `eps` alone sets the scale.
        if spread.variance == 0.0 {
            return Spread::new(norm, T::of((rough.into() + spread.offset) / unit), [0.0; 2]);
        }
        Spread { unit, ..spread }
    }
}

/// The [`Deviations`] of up to [`BATCH`] groups that are [`SHORT`] rows. They are transposed, so that each has a lane.
///
/// # Safety
/// `start` is that of the rows, which are packed and hold `T`s of `dtype`.
#[cfg_attr(not(unoptimized), inline(always))]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
pub(super) unsafe fn deviations_of_rows<T: FloatLane>(
    norm: Norm,
    dtype: DType,
    start: *mut T,
    [rows, length]: [usize; 2],
) -> [Deviations<T>; BATCH] {
    let zeros = [T::of(0.0); BATCH];
    let mut transposed = [zeros; SHORT];
    let from = Tile { start: start.cast(), dtype, strides: [1, length as isize] };
    let transposed = &mut transposed[..length];
    // SAFETY: the caller's promise, and `transposed` has room.
    unsafe { transfer(from, Tile::contiguous(transposed.as_mut_ptr().cast(), dtype, BATCH), [length, rows]) };

    let (mut roughs, mut offsets, mut squares, share) = (zeros, zeros, zeros, (length as f64).recip());
    for values in &*transposed {
        for row in 0..BATCH {
            roughs[row] = roughs[row] + values[row];
        }
    }
    let roughs = roughs.map(|total| (total * T::of(share)).only_if(norm.is_centred));
    for values in &*transposed {
        for row in 0..BATCH {
            let deviation = values[row] - roughs[row];
            offsets[row] = offsets[row] + deviation;
            squares[row] = deviation.mul_add(deviation, squares[row]);
        }
    }
    std::array::from_fn(|row| (roughs[row], [offsets[row].into() * share, squares[row].into() * share]))
}

/// Adds the sums of `N` series of `length` terms to `totals`: in lanes over a run, and in `f64` from run to run.
/// Meanwhile it prefetches as many elements from `prefetch_at` on.
#[cfg_attr(not(unoptimized), inline(always))]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
fn add_sums<T: FloatLane, const N: usize>(
    totals: &mut [f64; N],
    length: usize,
    prefetch_at: *const T,
    terms: impl Fn(usize) -> [T; N],
) {
    const LATER_HALF: &[u8] = [[0; LANES], [1; LANES]].as_flattened();
    if length < LANES {
        for position in 0..length {
            let terms = terms(position);
            (0..N).for_each(|series| totals[series] += terms[series].into());
        }
        return;
    }
    let mut start = 0;
    while start < length {
        let (end, mut lanes) = (length.min(start + RUN), [[T::of(0.0); LANES]; N]);
        while start + LANES <= end {
            for line in 0..LANES * size_of::<T>() / LINE {
                prefetch::<true>(prefetch_at.wrapping_add(start).cast::<u8>().wrapping_add(line * LINE));
            }
            add_terms(
                &mut lanes,
                #[inline(always)]
                |lane| terms(start + lane),
            );
            start += LANES;
        }
        if start < end {
            // A whole vector that ends at the end, less the terms that were counted before.
            let is_new = &LATER_HALF[end - start..][..LANES];
            add_terms(
                &mut lanes,
                #[inline(always)]
                |lane| terms(end - LANES + lane).map(|term| term.only_if(is_new[lane] != 0)),
            );
        }
        for series in 0..N {
            totals[series] += fold::<T, Sum>(&quartered::<T, Sum>(&lanes[series])).into();
        }
        start = end;
    }
}

/// The terms are worked out apart from the sums, which the compiler would otherwise keep in memory.
#[cfg_attr(not(unoptimized), inline(always))]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
fn add_terms<T: FloatLane, const N: usize>(sums: &mut [[T; LANES]; N], terms: impl Fn(usize) -> [T; N]) {
    let mut all = [[T::of(0.0); LANES]; N];
    for lane in 0..LANES {
        let terms = terms(lane);
        (0..N).for_each(|series| all[series][lane] = terms[series]);
    }
    for series in 0..N {
        sums[series] = lanewise::<T, Sum, LANES>(&sums[series], &all[series]);
    }
}
