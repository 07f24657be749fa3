//! Singular values and eigenvalues.
//!
//! Only Jacobi's method is batched, and only for small matrices. Others, and any on which it does not converge, go one
//! at a time to LAPACK's methods, which are the more accurate.

use super::operands::{Part, copy, items, matrices, sizes_of, transposed, zero_info};
use crate::{
    device::{
        Array, Device, Eigh, Input, SingularVectors, Svd,
        cuda::{
            kernels::{
                index::find_out_of_range,
                launch::{Launch, source},
                output,
                thread_group::ThreadGroup,
            },
            runtime::{Gpu, Items, SvdJob},
        },
    },
    error::Result,
};

const MAX_JACOBI_SIZE: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Jacobi,
    Lapack,
}

/// The values and the `info`, and then any vectors.
type Results = Vec<Array>;

pub(super) fn svd(gpu: &Gpu, a: &Array, wanted: SingularVectors) -> Result<Svd> {
    // `gesvd` takes no wide matrix.
    if a.sizes()[1] < a.sizes()[2] {
        let Svd { values, vectors, info } = svd(gpu, &transposed(a), wanted)?;
        return Ok(Svd { values, vectors: vectors.map(|(u, vh)| (transposed(&vh), transposed(&u))), info });
    }
    let (values, info, mut vectors) = decompose(gpu, a, &|a, method| tall_svd(gpu, a, wanted, method))?;
    Ok(Svd { values, vectors: vectors.next().zip(vectors.next()), info })
}

pub(super) fn eigh(gpu: &Gpu, a: &Array, wants_vectors: bool) -> Result<Eigh> {
    let (values, info, mut vectors) = decompose(gpu, a, &|a, method| {
        let [batch, n, _] = sizes_of(a);
        let (solver, scaled) = (gpu.solver(a.dtype(), batch)?, Scaled::new(gpu, a, Part::MirroredLower)?);
        let (values, info) = (output(gpu, &[batch, n], a.dtype())?, zero_info(a)?);
        let arguments = [&scaled.matrices, &values, &info].map(items);
        // SAFETY: the arrays are new, and of these sizes.
        unsafe {
            match method {
                Method::Jacobi => solver.syevj_batched(n as i32, wants_vectors, arguments)?,
                Method::Lapack => solver.syevd(n as i32, wants_vectors, arguments)?,
            }
            scaled.restore(gpu, &values)?;
        }
        Ok([values, info].into_iter().chain(wants_vectors.then_some(scaled.matrices)).collect())
    })?;
    Ok(Eigh { values, vectors: vectors.next(), info })
}

/// Chooses the method for each matrix. Returns the values, the `info` and the vectors.
fn decompose(
    gpu: &Gpu,
    a: &Array,
    by: &dyn Fn(&Array, Method) -> Result<Results>,
) -> Result<(Array, Array, impl Iterator<Item = Array> + use<>)> {
    let [batch, m, n] = sizes_of(a);
    let method = if batch > 1 && m.max(n) <= MAX_JACOBI_SIZE { Method::Jacobi } else { Method::Lapack };
    let mut results = by(a, method)?;
    // The host remembers what this check finds, so the op's own check of the `info` need not wait again.
    if method == Method::Jacobi && find_out_of_range(gpu, &results[1], 1)?.is_some() {
        let info = gpu.allowing_reads(|| results[1].to(Device::Cpu))?;
        for (matrix, _) in info.as_slice::<i32>().iter().enumerate().filter(|&(_, &info)| info != 0) {
            let again = by(&a.view(|layout| layout.narrow(0, matrix, 1, 1)), Method::Lapack)?;
            for (result, again) in results.iter_mut().zip(&again) {
                result.write(|layout| layout.narrow(0, matrix, 1, 1), Input::Array(again))?;
            }
        }
    }
    let mut results = results.into_iter();
    let (values, info) = results.next().zip(results.next()).expect("both come first");
    Ok((values, info, results))
}

fn tall_svd(gpu: &Gpu, a: &Array, wanted: SingularVectors, method: Method) -> Result<Results> {
    let ([batch, m, n], dtype) = (sizes_of(a), a.dtype());
    let (solver, scaled) = (gpu.solver(dtype, batch)?, Scaled::new(gpu, a, Part::Whole)?);
    let (values, info) = (output(gpu, &[batch, n], dtype)?, zero_info(a)?);
    let (job, u_columns) = match wanted {
        SingularVectors::None => (SvdJob::None, n),
        SingularVectors::Reduced => (SvdJob::Reduced, n),
        SingularVectors::Full => (SvdJob::Full, m),
    };
    let (wants_vectors, sizes) = (wanted != SingularVectors::None, [m as i32, n as i32]);
    let factors = |u_columns| Ok([matrices(gpu, [batch, m, u_columns], dtype)?, matrices(gpu, [batch, n, n], dtype)?]);
    let arguments = |[u, v]: [Items; 2]| [items(&scaled.matrices), items(&values), u, v, items(&info)];
    // SAFETY: the arrays are new, and of these sizes.
    let vectors = unsafe {
        let vectors = if method == Method::Jacobi {
            let [u, v]: [Array; 2] = factors(m)?;
            solver.gesvdj_batched(sizes, wants_vectors, arguments([&u, &v].map(items)))?;
            wants_vectors.then(|| [u.view(|layout| layout.narrow(2, 0, u_columns, 1)), transposed(&v)])
        } else {
            let vectors: Option<Result<_>> = wants_vectors.then(|| factors(u_columns));
            let vectors = vectors.transpose()?;
            let addresses = vectors.as_ref().map(|vectors| vectors.each_ref().map(items));
            solver.gesvd(sizes, job, arguments(addresses.unwrap_or_default()))?;
            vectors
        };
        scaled.restore(gpu, &values).map(|()| vectors)?
    };
    Ok([values, info].into_iter().chain(vectors.into_iter().flatten()).collect())
}

/// A column-major copy in which no element reaches 2, so that sums of squares neither overflow nor vanish. LAPACK
/// scales its matrices so, and NVIDIA does not say that cuSOLVER does.
struct Scaled {
    matrices: Array,
    /// The power of two that each matrix was divided by.
    scales: Array,
}

impl Scaled {
    fn new(gpu: &Gpu, a: &Array, part: Part) -> Result<Self> {
        let [batch, m, n] = sizes_of(a);
        let (matrices, scales) = (copy(gpu, a, part)?, output(gpu, &[batch], a.dtype())?);
        let threads = ThreadGroup::contiguous(m * n);
        let mut launch = Launch::new(gpu, source!("thread_group.cuh" => "linalg/normalize.cu"));
        launch.element("T", a.dtype()).constant("VEC_SIZE", 1_usize).output("a", &matrices).output("scales", &scales);
        launch.count("count", batch).count("elements", m * n).thread_group(threads);
        // SAFETY: both arrays are new.
        unsafe { launch.run(threads.blocks(batch)) }.map(|()| Self { matrices, scales })
    }

    /// Turns the `values` of these matrices into those of the original ones.
    ///
    /// # Safety
    /// `values` is contiguous and has a row for each matrix, and nothing else uses it.
    unsafe fn restore(&self, gpu: &Gpu, values: &Array) -> Result<()> {
        let mut launch = Launch::new(gpu, source!(=> "linalg/rescale.cu"));
        launch.element("T", values.dtype()).output("values", values).input("scales", &self.scales);
        launch.count("count", values.numel()).count("per_matrix", values.sizes()[1]);
        // SAFETY: the caller's promise.
        unsafe { launch.run_threads(values.numel()) }
    }
}
