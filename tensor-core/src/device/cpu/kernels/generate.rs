//! Ranges and random draws.

use super::build;
use crate::{
    device::{Array, Distribution, Sequence, cpu::runtime::simd::vectorized},
    dtype::{DType, Element},
    error::Result,
    layout::Sizes,
    scalar::philox,
};

/// See [`Backend::generate`](crate::device::Backend::generate).
pub(crate) fn generate(sequence: Sequence, sizes: Sizes, dtype: DType) -> Result<Array> {
    let last = sizes.iter().product::<usize>().saturating_sub(1);
    let (distribution, seed, counter) = match sequence {
        Sequence::Random { distribution, seed, counter } => (distribution, seed, counter),
        Sequence::Integers { start, step } => {
            return from_fn(sizes, 1, |i| [start.wrapping_add(step.wrapping_mul(i as i64))]);
        }
        Sequence::Floats { start, step, midpoint, end } => {
            let at =
                move |i: usize| if i < midpoint { start + step * i as f64 } else { end - step * (last - i) as f64 };
            return if dtype == DType::F32 {
                from_fn(sizes, 1, |i| [at(i) as f32])
            } else {
                from_fn(sizes, 1, |i| [at(i)])
            };
        }
    };
    /// The closures must be inlined for the loop around them to be vectorised.
    macro_rules! draw {
        (|$words:pat_param| $values:expr) => {
            from_fn(
                sizes,
                32,
                #[inline(always)]
                move |block| {
                    let $words = philox::block(seed, counter.wrapping_add(block as u64));
                    $values
                },
            )
        };
    }
    match (distribution, dtype) {
        (Distribution::Integers { low, span }, _) => {
            draw!(|words| [low.wrapping_add_unsigned(philox::below(span, words))])
        }
        (Distribution::Uniform { bits }, DType::F32) => {
            draw!(|words| words.map(|word| philox::uniform_f32(word, bits)))
        }
        (Distribution::Uniform { .. }, _) => draw!(|words| philox::uniform_f64(words)),
        (Distribution::Normal, DType::F32) => draw!(|[a, b, c, d]| {
            let ([first, second], [third, fourth]) = (philox::normal_f32(a, b), philox::normal_f32(c, d));
            [first, second, third, fourth]
        }),
        (Distribution::Normal, _) => draw!(|words| philox::normal_f64(words)),
    }
}

/// An array whose `i`th group of `N` elements is `group(i)`, which takes about `cost` simple operations.
fn from_fn<T: Element, const N: usize>(
    sizes: Sizes,
    cost: usize,
    group: impl Fn(usize) -> [T; N] + Copy + Sync,
) -> Result<Array> {
    let numel: usize = sizes.iter().product();
    // SAFETY: each group writes its own elements, and the last one stops at the array's end.
    unsafe {
        build::<T>(sizes, T::DTYPE, (numel.div_ceil(N), cost), |groups, out| {
            let whole = groups.start..groups.end.min(numel / N);
            let start = out.at(0).cast::<[T; N]>();
            vectorized!(for number in whole {
                start.add(number).write(group(number));
            });
            if groups.contains(&(numel / N)) {
                out.write(numel / N * N, numel % N).write_copy_of_slice(&group(numel / N)[..numel % N]);
            }
        })
    }
}
