//! The forward-backward algorithm of connectionist temporal classification. A block takes a sample through all of its
//! time steps, so each pass is one launch.

use super::{
    launch::{Launch, Source, source},
    output,
};
use crate::{
    device::{Array, CtcLattice, cuda::runtime::Gpu},
    error::Result,
};

/// Returns the losses, and the forward sums α as `[batch, time + 1, states]`.
pub(crate) fn losses(gpu: &Gpu, lattice: &CtcLattice) -> Result<[Array; 2]> {
    let ([time, batch, states], dtype) = (lattice.sizes(), lattice.emissions.dtype());
    let (losses, alphas) = (output(gpu, &[batch], dtype)?, output(gpu, &[batch, time + 1, states], dtype)?);
    let mut launch = start(gpu, source!(=> "ctc.cuh", "ctc.cu"), lattice);
    // SAFETY: the lengths are within the lattice, and each block writes the results of its own samples.
    unsafe { launch.output("losses", &losses).output("alphas", &alphas).run(batch)? };
    Ok([losses, alphas])
}

/// Returns the gradient of the emissions. `losses` and `alphas` came from [`losses`], and `g` is contiguous.
pub(crate) fn gradient(gpu: &Gpu, lattice: &CtcLattice, [losses, alphas]: [&Array; 2], g: &Array) -> Result<Array> {
    let (sizes @ [_, batch, states], dtype) = (lattice.sizes(), lattice.emissions.dtype());
    let (out, betas) = (output(gpu, &sizes, dtype)?, output(gpu, &[batch, 2, states], dtype)?);
    let mut launch = start(gpu, source!(=> "ctc.cuh", "ctc_gradient.cu"), lattice);
    launch.input("losses", losses).input("alphas", alphas).input("g", g);
    // SAFETY: as in `losses`.
    unsafe { launch.output("betas", &betas).output("out", &out).run(batch)? };
    Ok(out)
}

/// Starts a launch with the declarations of `cu/ctc.cuh`.
fn start<'a>(gpu: &'a Gpu, source: &'static Source, lattice: &CtcLattice) -> Launch<'a> {
    let ([time, batch, states], mut launch) = (lattice.sizes(), Launch::new(gpu, source));
    launch.element("T", lattice.emissions.dtype()).count("time", time).count("batch", batch).count("states", states);
    launch.input("emissions", &lattice.emissions).input("classes", &lattice.classes).input("lengths", &lattice.lengths);
    launch
}
