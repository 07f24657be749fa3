//! What is left of a matrix once its smallest singular values count as 0: its rank, its inverse, and least squares.

use crate::{
    autograd::{Arg, Op, Saver, Sink, expect_tensors, is_grad_enabled},
    device::Array,
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};

impl DynTensor {
    /// The pseudoinverse. Singular values up to `ε max(m, n)` times the largest count as 0.
    pub fn pinv(&self) -> Result<Self> {
        self.pinv_using(None, None)
    }

    /// [`pinv`](Self::pinv), in which singular values up to `atol`, or `rtol` times the largest, count as 0. A positive
    /// `atol` makes the default `rtol` 0.
    pub fn pinv_using(&self, atol: Option<f64>, rtol: Option<f64>) -> Result<Self> {
        in_op("pinv", &[self], || {
            let cutoff = Cutoff::new(self, atol, rtol)?;
            let (u, s, vh) = self.detach().svd()?;
            Pinv(cutoff).apply([self, &u, &s, &vh])
        })
    }

    /// The number of singular values that [`pinv`](Self::pinv) keeps, as `i64`.
    pub fn matrix_rank(&self) -> Result<Self> {
        self.matrix_rank_using(None, None)
    }

    /// The number of singular values that [`pinv_using`](Self::pinv_using) keeps, as `i64`.
    pub fn matrix_rank_using(&self, atol: Option<f64>, rtol: Option<f64>) -> Result<Self> {
        in_op("matrix_rank", &[self], || Cutoff::new(self, atol, rtol)?.keeps(&self.detach().svdvals()?)?.sum_dim(-1))
    }

    /// Of the `x` that bring `self x` nearest to `b`, the shortest. `b` is a vector if it has one dim.
    pub fn lstsq(&self, b: &Self) -> Result<Self> {
        self.lstsq_using(b, None)
    }

    /// [`lstsq`](Self::lstsq), with `rcond` as the `rtol` of [`pinv_using`](Self::pinv_using).
    pub fn lstsq_using(&self, b: &Self, rcond: Option<f64>) -> Result<Self> {
        in_op("lstsq", &[self, b], || {
            self.check_matrices()?;
            let columns = b.as_columns()?;
            self.check_right_side(&columns)?;
            // Forming the pseudoinverse first would multiply the residual's rounding error by the condition number.
            let cutoff = Cutoff::new(self, None, rcond)?;
            let (u, s, vh) = self.detach().svd()?;
            let divisors = cutoff.divisors(&s)?.unsqueeze(-1)?;
            let mut x = vh.transposed()?.matmul(&(u.transposed()?.matmul(&columns)? / divisors)?)?;
            if self.requires_grad() && is_grad_enabled() {
                // This adds 0, with the derivatives of the pseudoinverse, which need no distinct singular values.
                let inverse = Pinv(cutoff).apply([self, &u, &s, &vh])?;
                x = (x + inverse.sub(inverse.detach())?.matmul(&columns)?)?;
            }
            if b.ndim() == 1 { x.reshape_to(x.size()[..x.ndim() - 1].iter().copied().collect()) } else { Ok(x) }
        })
    }
}

/// Singular values up to the larger of `absolute`, and `relative` times the largest, count as 0.
#[derive(Clone, Copy)]
struct Cutoff {
    absolute: f64,
    relative: f64,
}

impl Cutoff {
    fn new(a: &DynTensor, atol: Option<f64>, rtol: Option<f64>) -> Result<Self> {
        let ([m, n], absolute) = (a.check_matrices()?, atol.unwrap_or(0.0));
        let epsilon = if a.dtype() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let relative = rtol.unwrap_or(if absolute > 0.0 { 0.0 } else { epsilon * m.max(n) as f64 });
        ensure!(absolute >= 0.0 && relative >= 0.0, Value, "a tolerance cannot be negative or NaN");
        Ok(Self { absolute, relative })
    }

    /// The descending `values`, with an infinity in place of each that counts as 0.
    fn divisors(self, values: &DynTensor) -> Result<DynTensor> {
        self.keeps(values)?.where_cond(values, f64::INFINITY)
    }

    /// A mask of the descending `values`.
    fn keeps(self, values: &DynTensor) -> Result<DynTensor> {
        let largest = values.narrow(-1, 0, values.dim_size(-1)?.min(1))?;
        values.gt(self.absolute)?.logical_and(values.gt(largest.mul(self.relative)?)?)
    }
}

/// Its inputs are a matrix and the untracked factors of its SVD.
struct Pinv(Cutoff);

impl Op for Pinv {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "LinalgPinvBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let [_, u, s, vh] = expect_tensors(inputs);
        Ok((vh.transposed()? / self.0.divisors(s)?.unsqueeze(-2)?)?.matmul(&u.transposed()?)?.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (a, inverse, [m, n]) = (&saved[0], &saved[1], saved[0].matrix_sizes());
        let gradient = match m >= n {
            true => tall_gradient(a, inverse, &g)?,
            false => tall_gradient(&a.transposed()?, &inverse.transposed()?, &g.transposed()?)?.transposed()?,
        };
        sink.accumulate(0, gradient)
    }
}

/// Golub and Pereyra's formula, which holds while the rank stays the same, and unlike the SVD's gradient needs no
/// distinct singular values. Its products are grouped so that none is `m` by `m`.
fn tall_gradient(a: &DynTensor, inverse: &DynTensor, g: &DynTensor) -> Result<DynTensor> {
    let (inverse_t, g_t) = (inverse.transposed()?, g.transposed()?);
    let inner = inverse.matmul(&g_t)?;
    let within = inverse_t.matmul(&(inner.skew()? - inner.matmul(&inverse.matmul(a)?)?)?)?;
    within + (g_t - a.matmul(&inner)?)?.matmul(&inverse.matmul(&inverse_t)?)?
}
