//! Layer, RMS and batch normalisation, and their gradients. A group is read from memory once, and then from the cache.

mod statistics;

use super::{
    Shared, build,
    reduce::{RUN, reduce},
    workspace,
};
use crate::{
    device::{Affine, Array, NORM_STATISTICS, Norm, Reduction, cpu::runtime::simd::vectorized},
    dtype::DType,
    error::Result,
    scalar::{FloatLane, Rescaling, with_lane},
};
use statistics::{BATCH, Groups, SHORT, Spread, deviations_of_rows};

/// Normalises each group of a contiguous `[outer, groups, inner]`. Also returns the statistics, `[groups, NORM_STATISTICS]`.
pub(crate) fn normalize(norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
    assert!(bias.layout().is_contiguous() && bias.numel() == weight.numel() && bias.dtype() == x.dtype());
    with_lane!(x.dtype(), float T => forward::<T>(norm, x, weight, bias))
}

fn forward<T: FloatLane>(norm: Norm, x: &Array, weight: &Array, bias: &Array) -> Result<[Array; 2]> {
    let shape @ Groups([outer, groups, inner]) = Groups::of(norm, x, weight);
    let (all_moments, rescaling) = (workspace(&[groups, NORM_STATISTICS], DType::F64)?, Rescaling::of(x.dtype()));
    let moments = &Shared::<[f64; NORM_STATISTICS]>::start_of(&all_moments);
    let [input, weight, bias] = &[x, weight, bias].map(Shared::<T>::start_of);
    // SAFETY: each group writes its own runs and moments, and every position is inside its array.
    let out = unsafe {
        build::<T>(*x.sizes(), x.dtype(), (groups, outer * inner * 2), |groups, out| {
            let (input, weight, bias) = (input.at(0), weight.at(0), bias.at(0));
            let (is_short, mut batch) = (outer == 1 && inner <= SHORT, [(T::of(0.0), [0.0; 2]); BATCH]);
            vectorized!(for (number, group) in groups.clone().enumerate() {
                if is_short && number % BATCH == 0 {
                    let rows = BATCH.min(groups.end - group);
                    batch = deviations_of_rows(norm, x.dtype(), input.add(group * inner), [rows, inner]);
                }
                let (rough, [offset, square]) =
                    if is_short { batch[number % BATCH] } else { shape.deviations(norm, group, input, out.at(0)) };
                let spread @ Spread { rough, offset, variance, scale, .. } = Spread::new(norm, rough, [offset, square]);
                if !rescaling.is_precise(variance + norm.eps) {
                    let spread = normalize_rescaled(
                        (norm, rescaling),
                        shape,
                        group,
                        [input, weight, bias, out.at(0)],
                        (rough, [offset, square]),
                    );
                    moments.at(group as isize).write(spread.moments());
                    continue;
                }
                moments.at(group as isize).write(spread.moments());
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

/// Normalises a group whose squares overflow or underflow, and returns its statistics. It stands apart so that the
/// loop over ordinary groups stays tight.
///
/// # Safety
/// The pointers are the starts of the input, the weight, the bias and the output, and this group is the caller's.
#[cold]
#[inline(never)]
unsafe fn normalize_rescaled<T: FloatLane>(
    (norm, rescaling): (Norm, Rescaling),
    shape @ Groups([outer, _, inner]): Groups,
    group: usize,
    [input, weight, bias, out]: [*mut T; 4],
    (rough, deviations): (T, [f64; 2]),
) -> Spread<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let spread = shape.rescaled(norm, rescaling, group, input, Spread::new(norm, rough, deviations));
        let Spread { rough, offset, unit, scale, .. } = spread;
        let (shift, scale) = (T::of(if norm.is_centred { -offset * scale } else { 0.0 }), T::of(scale));
        for run in (0..outer).map(|slice| shape.run(slice, group)) {
            for i in 0..inner {
                let parameter = if norm.affine == Affine::PerGroup { group } else { i };
                let normalized = (*input.offset(run).add(i) * T::of(unit) - rough).mul_add(scale, shift);
                *out.offset(run).add(i) = normalized.mul_add(*weight.add(parameter), *bias.add(parameter));
            }
        }
        spread
    }
}

/// Returns the gradient of `x`, and those of the weight and the bias as the two rows of a matrix.
pub(crate) fn gradients(norm: Norm, x: &Array, weight: &Array, moments: &Array, g: &Array) -> Result<[Array; 2]> {
    assert!(g.layout().is_contiguous() && g.sizes() == x.sizes() && g.dtype() == x.dtype());
    assert!(moments.layout().is_contiguous() && moments.sizes()[..] == [x.sizes()[1], NORM_STATISTICS]);
    with_lane!(x.dtype(), float T => backward::<T>(norm, x, weight, moments, g))
}

fn backward<T: FloatLane>(norm: Norm, x: &Array, weight: &Array, moments: &Array, g: &Array) -> Result<[Array; 2]> {
    let shape @ Groups([outer, groups, inner]) = Groups::of(norm, x, weight);
    let (per_group, width) = (norm.affine == Affine::PerGroup, weight.numel());
    // Where all groups share the parameters, each chunk of them has its own totals, so that threads need no lock.
    let chunk = if per_group { 1 } else { 32 };
    let units = groups.div_ceil(chunk);
    let partial = workspace(&[if per_group { 1 } else { units }, 2, width], x.dtype())?;
    let moments = &Shared::<[f64; NORM_STATISTICS]>::start_of(moments);
    let [input, weight, g, totals] = &[x, weight, g, &partial].map(Shared::<T>::start_of);
    // SAFETY: each unit writes its own runs and totals, and every position is inside its array.
    let out = unsafe {
        build::<T>(*x.sizes(), x.dtype(), (units, chunk * outer * inner * 3), |units, out| {
            let (input, weight, g) = (input.at(0), weight.at(0), g.at(0));
            vectorized!(for group in units.start * chunk..groups.min(units.end * chunk) {
                let [mean, _, unit, scale] = *moments.at(group as isize);
                let rough = T::of(mean * unit);
                let (shift, scale) = (T::of((rough.into() - mean * unit) * scale), T::of(scale));
                let (unit, origin) = (T::of(unit), -rough);
                macro_rules! normalized {
                    ($run:expr, $i:expr) => {
                        (*input.offset($run).add($i)).mul_add(unit, origin).mul_add(scale, shift)
                    };
                }
                macro_rules! give {
                    (|$i:ident| $factor:expr, $scale:expr) => {{
                        let means @ [centre, slope] = shape.means(
                            group,
                            input.wrapping_add(RUN.min(inner)),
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
                                *to.add($i) = normalized!(run, $i).mul_add(slope, g - centre) * scale * unit;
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
