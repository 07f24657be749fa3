//! Complex tensors of sizes that get vectorised and tiled kernels. The cases of `conformance` are all small.

use crate::harness::*;
use tenshape::{Complex, DType, DynTensor, Result};

#[test]
#[ignore = "needs a GPU"]
fn large_complex_tensors_give_the_cpus_results() {
    type Call = fn(&DynTensor, &DynTensor) -> Result<DynTensor>;
    let calls: [(&str, Call); 6] = [
        ("add", |z, w| z + w),
        ("mul in place", |z, w| z.contiguous()?.conj()? * w.t()?),
        ("transpose", |z, _| z.t()?.contiguous()?.masked_fill(&z.real()?.gt(0)?, Complex::<f64>::I)),
        ("sum", |z, _| z.sum_dim(0)? + z.cumsum(1)?.select(1, -1)?),
        ("gather", |z, w| z.gather(1, &w.real()?.argsort(1, false)?)),
        ("matmul", |z, w| z.adjoint()?.matmul(w)),
    ];
    for (name, call) in calls {
        for dtype in [DType::F32, DType::F64] {
            let operands = [(); 2].map(|()| drawn(&[72, 72, 2], dtype));
            let on_pairs = |x: &[DynTensor]| call(&x[0].view_as_complex()?, &x[1].view_as_complex()?)?.view_as_real();
            assert_same_gradients(name, &operands, on_pairs);
        }
    }
}
