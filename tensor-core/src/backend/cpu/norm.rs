//! Layer, RMS and batch normalisation, and their gradients. A group is read from memory once, and then from the cache.

use super::{
    Shared, build,
    reduce::{RUN, Sum, fold, reduce},
    simd::vectorized,
    workspace,
};
use crate::{
    backend::{Affine, Norm, Reduction},
    dtype::DType,
    error::Result,
    scalar::{Lane, with_lane},
    storage::Array,
};

trait Float: Lane + Into<f64> {}
impl<T: Lane + Into<f64>> Float for T {}

/// Adds the sums of `N` series of `length` terms to `totals`: in lanes over a run, and in `f64` from run to run.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "the loops index several arrays")]
fn add_sums<T: Float, const N: usize>(totals: &mut [f64; N], length: usize, terms: impl Fn(usize) -> [T; N]) {
    const LANES: usize = 32;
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
            for lane in 0..LANES {
                let terms = terms(start + lane);
                (0..N).for_each(|series| lanes[series][lane] = lanes[series][lane] + terms[series]);
            }
            start += LANES;
        }
        if start < end {
            // A whole vector that ends at the end, less the terms that were counted before.
            let counted = (start + LANES - end) as u32;
            for lane in 0..LANES {
                let (terms, is_new) = (terms(end - LANES + lane), lane as u32 >= counted);
                (0..N).for_each(|series| lanes[series][lane] = lanes[series][lane] + terms[series].only_if(is_new));
            }
        }
        for series in 0..N {
            totals[series] += fold::<T, Sum>(&lanes[series]).into();
        }
        start = end;
    }
}

/// The sizes of `[outer, groups, inner]`.
#[derive(Clone, Copy)]
struct Groups([usize; 3]);

impl Groups {
    fn of(norm: Norm, x: &Array, weight: &Array) -> Self {
        let sizes @ [outer, groups, inner] = x.sizes()[..].try_into().expect("three axes");
        assert!(x.numel() > 0 && weight.dtype() == x.dtype() && [x, weight].iter().all(|x| x.layout().is_contiguous()));
        assert!(weight.numel() == if norm.affine == Affine::PerGroup { groups } else { inner });
        assert!(norm.affine == Affine::PerGroup || outer == 1);
        Self(sizes)
    }

    fn count(self) -> f64 {
        (self.0[0] * self.0[2]) as f64
    }

    /// Where the run of `group` in slice `outer` starts.
    #[inline(always)]
    fn run(self, outer: usize, group: usize) -> isize {
        ((outer * self.0[1] + group) * self.0[2]) as isize
    }

    /// The means over a group of some terms, which take the start of a run and a position in it.
    #[inline(always)]
    fn means<T: Float, const N: usize>(self, group: usize, terms: impl Fn(isize, usize) -> [T; N]) -> [f64; N] {
        let mut totals = [0.0; N];
        for outer in 0..self.0[0] {
            let run = self.run(outer, group);
            add_sums(
                &mut totals,
                self.0[2],
                #[inline(always)]
                |position| terms(run, position),
            );
        }
        totals.map(|total| total * self.count().recip())
    }
}

/// See [`Backend::normalize`](crate::backend::Backend::normalize).
pub(super) fn normalize(norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
    assert!(bias.layout().is_contiguous() && bias.numel() == weight.numel() && bias.dtype() == x.dtype());
    with_lane!(x.dtype(), float T => forward::<T>(norm, x, weight, bias))
}

fn forward<T: Float>(norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
    let shape @ Groups([outer, groups, inner]) = Groups::of(norm, x, weight);
    let all_moments = workspace(&[groups, 2], DType::F64)?;
    let moments = &Shared::<[f64; 2]>::start_of(&all_moments);
    let [input, weight, bias] = &[x, weight, bias].map(Shared::<T>::start_of);
    // SAFETY: each group writes its own runs and moments, and every position is inside its array.
    let out = unsafe {
        build::<T>(*x.sizes(), x.dtype(), (groups, outer * inner * 2), |groups, out| {
            let (input, weight, bias, zero) = (input.at(0), weight.at(0), bias.at(0), T::of(0.0));
            vectorized!(for group in groups {
                let rough = match norm.is_centred {
                    true => T::of(
                        shape.means(
                            group,
                            #[inline(always)]
                            |run, i| [*input.offset(run).add(i)],
                        )[0],
                    ),
                    false => zero,
                };
                // Deviations from a rough mean are small, so their moments lose no digits to a large one.
                let [offset, square] = shape.means(
                    group,
                    #[inline(always)]
                    |run, i| {
                        let deviation = *input.offset(run).add(i) - rough;
                        [deviation, deviation * deviation]
                    },
                );
                let offset = if norm.is_centred { offset } else { 0.0 };
                let variance = if square < offset * offset { 0.0 } else { square - offset * offset };
                moments.at(group as isize).write([rough.into() + offset, variance]);
                let scale = 1.0 / (variance + norm.eps).sqrt();
                let (shift, scale) = (T::of(if norm.is_centred { -offset * scale } else { 0.0 }), T::of(scale));
                for slice in 0..outer {
                    let (from, to) = (input.offset(shape.run(slice, group)), out.at(shape.run(slice, group)));
                    if norm.affine == Affine::PerGroup {
                        let (weight, bias) = (*weight.add(group), *bias.add(group));
                        for i in 0..inner {
                            *to.add(i) = (*from.add(i) - rough).mul_add(scale, shift).mul_add(weight, bias);
                        }
                    } else {
                        for i in 0..inner {
                            *to.add(i) =
                                (*from.add(i) - rough).mul_add(scale, shift).mul_add(*weight.add(i), *bias.add(i));
                        }
                    }
                }
            });
        })?
    };
    Ok([out, all_moments])
}

/// See [`Backend::normalize_gradients`](crate::backend::Backend::normalize_gradients).
pub(super) fn gradients(norm: Norm, x: &Array, weight: &Array, moments: &Array, g: &Array) -> Result<[Array; 2]> {
    assert!(g.layout().is_contiguous() && g.sizes() == x.sizes() && g.dtype() == x.dtype());
    assert!(moments.layout().is_contiguous() && moments.sizes()[..] == [x.sizes()[1], 2]);
    with_lane!(x.dtype(), float T => backward::<T>(norm, x, weight, moments, g))
}

fn backward<T: Float>(norm: Norm, x: &Array, weight: &Array, moments: &Array, g: &Array) -> Result<[Array; 2]> {
    let shape @ Groups([outer, groups, inner]) = Groups::of(norm, x, weight);
    let (per_group, width) = (norm.affine == Affine::PerGroup, weight.numel());
    // Where all groups share the parameters, each chunk of them has its own totals, so that threads need no lock.
    let chunk = if per_group { 1 } else { 32 };
    let units = groups.div_ceil(chunk);
    let partial = workspace(&[if per_group { 1 } else { units }, 2, width], x.dtype())?;
    let moments = &Shared::<[f64; 2]>::start_of(moments);
    let [input, weight, g, totals] = &[x, weight, g, &partial].map(Shared::<T>::start_of);
    // SAFETY: each unit writes its own runs and totals, and every position is inside its array.
    let out = unsafe {
        build::<T>(*x.sizes(), x.dtype(), (units, chunk * outer * inner * 3), |units, out| {
            let (input, weight, g) = (input.at(0), weight.at(0), g.at(0));
            vectorized!(for group in units.start * chunk..groups.min(units.end * chunk) {
                let [mean, variance] = *moments.at(group as isize);
                let (rough, scale) = (T::of(mean), 1.0 / (variance + norm.eps).sqrt());
                let (shift, scale) = (T::of((rough.into() - mean) * scale), T::of(scale));
                macro_rules! normalized {
                    ($run:expr, $i:expr) => {
                        (*input.offset($run).add($i) - rough).mul_add(scale, shift)
                    };
                }
                macro_rules! give {
                    (|$i:ident| $factor:expr, $scale:expr) => {{
                        let means @ [centre, slope] = shape.means(
                            group,
                            #[inline(always)]
                            |run, $i| {
                                let g = *g.offset(run).add($i) * $factor;
                                [g, g * normalized!(run, $i)]
                            },
                        );
                        let (centre, slope, scale) = (T::of(centre).only_if(norm.is_centred), T::of(-slope), $scale);
                        for slice in 0..outer {
                            let (run, to) = (shape.run(slice, group), out.at(shape.run(slice, group)));
                            for $i in 0..inner {
                                let g = *g.offset(run).add($i) * $factor;
                                *to.add($i) = normalized!(run, $i).mul_add(slope, g - centre) * scale;
                            }
                        }
                        means
                    }};
                }
                if per_group {
                    let [centre, slope] = give!(|i| T::of(1.0), scale * *weight.add(group));
                    totals.at(group as isize).write(T::of(slope * shape.count()));
                    totals.at((width + group) as isize).write(T::of(centre * shape.count()));
                    continue;
                }
                give!(|i| *weight.add(i), scale);
                let (run, totals) = (shape.run(0, group), totals.at((group / chunk * 2 * width) as isize));
                if group % chunk == 0 {
                    totals.write_bytes(0, 2 * width);
                }
                for i in 0..inner {
                    let g = *g.offset(run).add(i);
                    *totals.add(i) = normalized!(run, i).mul_add(g, *totals.add(i));
                    *totals.add(width + i) = *totals.add(width + i) + g;
                }
            });
        })?
    };
    let sizes = [2, width].into_iter().collect();
    Ok([out, reduce(Reduction::Sum, &partial, [0].into_iter().collect(), sizes, x.dtype())?])
}
