//! Function transforms. The tests `conformance` and `runtime` compare `vmap` with a loop for every op.

mod derivatives;
mod mapping;
mod modules;
mod refusals;

use tenshape::prelude::*;

#[track_caller]
fn assert_near(found: &DynTensor, expected: &DynTensor) {
    assert_eq!(found.size(), expected.size());
    assert!(found.allclose(expected, 1e-4, 1e-5).unwrap(), "{found}\nis not\n{expected}");
}

/// What a loop makes of `f` of each position.
fn looped(count: isize, f: impl Fn(isize) -> DynTensor) -> DynTensor {
    DynTensor::stack(&Vec::from_iter((0..count).map(f)), 0).unwrap()
}
