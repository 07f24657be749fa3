//! The binary operators of reductions, and the loop that reduces a contiguous run in a fixed order.

use crate::{
    device::cpu::runtime::cache::{BURST, prefetch, prefetch_burst},
    scalar::Lane,
};

pub(crate) trait Fold {
    fn combine<T: Lane>(left: T, right: T) -> T;
}

macro_rules! folds {
    ($($name:ident: |$left:ident, $right:ident| $result:expr;)*) => {$(
        pub(crate) struct $name;
        impl Fold for $name {
            #[inline(always)]
            fn combine<T: Lane>($left: T, $right: T) -> T {
                $result
            }
        }
    )*};
}
folds! {
    Sum: |left, right| left + right;
    Product: |left, right| left * right;
    // With a single `select`, the compiler would update a total in memory by a masked store, which is slow on AMD.
    Max: |left, right| T::select(right.is_nan(), left + right, MaxOfNumbers::combine(left, right));
    Min: |left, right| T::select(right.is_nan(), left + right, T::select(right.less(left), right, left));
    MaxOfNumbers: |left, right| T::select(left.less(right), right, left);
}

/// Reduces `values`, which must not be empty. A long run uses several independent accumulators.
#[cfg_attr(not(unoptimized), inline(always))]
pub(crate) fn fold<T: Lane, F: Fold>(values: &[T]) -> T {
    fold_prefetching::<T, F>(values, None)
}

/// As [`fold`], and meanwhile prefetches as many bytes from `prefetch_at` on.
#[cfg_attr(not(unoptimized), inline(always))]
pub(crate) fn fold_prefetching<T: Lane, F: Fold>(values: &[T], mut prefetch_at: Option<*mut u8>) -> T {
    let (wide, rest) = values.as_chunks::<64>();
    let (narrow, rest) = rest.as_chunks::<8>();
    let (mut lanes, narrow) = match (wide, narrow) {
        ([], []) => return one_by_one::<T, F>(rest[0], &rest[1..]),
        ([], [first, others @ ..]) => {
            prefetch_at.inspect(|&start| prefetch::<true>(start));
            (*first, others)
        }
        ([first, others @ ..], _) => {
            let mut lanes = *first;
            prefetch_group::<T>(&mut prefetch_at);
            for group in others {
                prefetch_group::<T>(&mut prefetch_at);
                lanes = lanewise::<T, F, 64>(&lanes, group);
            }
            (quartered::<T, F>(&halved::<T, F, 32>(&lanes)), narrow)
        }
    };
    for group in narrow {
        lanes = lanewise::<T, F, 8>(&lanes, group);
    }
    let [result] = halved::<T, F, 1>(&halved::<T, F, 2>(&halved::<T, F, 4>(&lanes)));
    one_by_one::<T, F>(result, rest)
}

/// Folds 32 lanes to 8.
#[cfg_attr(not(unoptimized), inline(always))]
pub(crate) fn quartered<T: Lane, F: Fold>(lanes: &[T; 32]) -> [T; 8] {
    // `black_box` stops the compiler from using the narrow vectors of the last steps for these steps too.
    std::hint::black_box(halved::<T, F, 8>(&halved::<T, F, 16>(lanes)))
}

/// It returns a new array, since the compiler breaks up the vectors of one that is updated in place.
#[cfg_attr(not(unoptimized), inline(always))]
pub(crate) fn lanewise<T: Lane, F: Fold, const N: usize>(left: &[T; N], right: &[T; N]) -> [T; N] {
    let mut lanes = *left;
    for lane in 0..N {
        lanes[lane] = F::combine(left[lane], right[lane]);
    }
    lanes
}

/// Folds the two halves of `2 * N` lanes together.
#[cfg_attr(not(unoptimized), inline(always))]
fn halved<T: Lane, F: Fold, const N: usize>(lanes: &[T]) -> [T; N] {
    let (halves, _) = lanes.as_chunks();
    lanewise::<T, F, N>(&halves[0], &halves[1])
}

#[cfg_attr(not(unoptimized), inline(always))]
fn one_by_one<T: Lane, F: Fold>(mut result: T, values: &[T]) -> T {
    for &value in values {
        result = F::combine(result, value);
    }
    result
}

#[cfg_attr(not(unoptimized), inline(always))]
fn prefetch_group<T>(prefetch_at: &mut Option<*mut u8>) {
    let Some(start) = prefetch_at else { return };
    let mut offset = 0;
    while offset < size_of::<[T; 64]>() {
        prefetch_burst::<true>(start.wrapping_add(offset));
        offset += BURST;
    }
    *start = start.wrapping_add(size_of::<[T; 64]>());
}
