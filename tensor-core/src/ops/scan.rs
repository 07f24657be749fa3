//! Running totals along a dim.

use crate::{
    autograd::{Arg, Op, Sink, tensors},
    device::{Array, Reduction},
    dyn_tensor::{DynTensor, attempt},
    error::Result,
    layout::{axis, scalar_axis},
};

impl DynTensor {
    /// The running sum along `dim`. Integers and bools give `i64`.
    pub fn cumsum(&self, dim: isize) -> Result<Self> {
        attempt("cumsum", &[self], || Cumsum { dim }.of([self]))
    }
}

struct Cumsum {
    dim: isize,
}

impl Op for Cumsum {
    fn grad_fn(&self) -> &'static str {
        "CumsumBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        let [x] = tensors(inputs);
        scalar_axis(self.dim, x.ndim()).map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [x] = tensors(inputs);
        scan(Reduction::Sum, x, self.dim)
    }

    fn backward(&self, g: DynTensor, _: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let dim = self.dim;
        sink.give(0, g.flip(&[dim])?.cumsum(dim)?.flip(&[dim])?)
    }
}

fn scan(reduction: Reduction, x: &DynTensor, dim: isize) -> Result<Array> {
    if x.ndim() == 0 || x.numel() == 0 {
        return x.array.cast(x.dtype().sum());
    }
    x.device().backend().scan(reduction, &x.array, axis(dim, x.ndim())?)
}
