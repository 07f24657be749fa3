//! Layer, RMS, batch and group normalisation, and their gradients.
//!
//! Where a group lies in long runs, [`groups`] reads it from memory once, and then from the cache. Where groups are
//! interleaved, as in a channels-last input, [`columns`] takes all of them together, in two passes.

mod columns;
mod groups;
mod statistics;
mod tile;

use super::{reduce::reduce, workspace};
use crate::{
    device::{Array, Norm, NormGradients, NormSaved, Reduction},
    error::Result,
    scalar::with_lane,
};
use tenshape_macros::on_demand;

/// The operands and the outputs of a forward pass.
#[derive(Clone, Copy)]
struct Forward<'a> {
    norm: Norm,
    x: &'a Array,
    weight: Option<&'a Array>,
    bias: Option<&'a Array>,
    out: &'a Array,
    statistics: &'a Array,
}

/// The operands and the output of a backward pass. `out` may be the buffer of `g`.
#[derive(Clone, Copy)]
struct Backward<'a> {
    norm: Norm,
    saved: NormSaved<'a>,
    g: &'a Array,
    out: &'a Array,
}

/// Normalises a dense `x`, whose memory has the norm's grouping. Also returns the statistics.
#[on_demand(unoptimized)]
pub(crate) fn normalize(norm: Norm, x: &Array, [weight, bias]: [Option<&Array>; 2]) -> Result<[Array; 2]> {
    let compute = x.dtype().compute();
    // SAFETY: the kernels write every element.
    let (out, statistics) = (unsafe { x.uninit_like()? }, workspace(&norm.statistics(), compute)?);
    let pass = Forward { norm, x, weight, bias, out: &out, statistics: &statistics };
    with_lane!(compute, float T => match norm.grouping.suits_columns() {
        true => columns::forward::<T>(pass)?,
        false => groups::forward::<T>(pass),
    });
    Ok([out, statistics])
}

#[on_demand(unoptimized)]
pub(crate) fn gradients(norm: Norm, g: &mut Array, saved: NormSaved<'_>) -> Result<NormGradients> {
    // SAFETY: the kernels write every element, and only after their last read of that element of `g`.
    let out = unsafe { g.reuse_or_uninit_like()? };
    let pass = Backward { norm, saved, g, out: &out };
    // Each part of the samples has its own totals for the parameters, so that threads need no lock.
    let parts = with_lane!(g.dtype().compute(), float T => match norm.grouping.suits_columns() {
        true => columns::backward::<T>(pass)?,
        false => groups::backward::<T>(pass)?,
    });
    let sizes = [2, norm.grouping.parameters()].into_iter().collect();
    let total = |parts: Array| reduce(Reduction::Sum, &parts, [0].into_iter().collect(), sizes, parts.dtype());
    Ok((out, parts.map(|parts| total(parts)?.cast(g.dtype())).transpose()?))
}
