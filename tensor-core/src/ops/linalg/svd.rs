//! The singular value decomposition.

use super::{
    Arrays, BatchSizes,
    failure::{refuse_non_finite, refuse_unconverged},
    unpack,
};
use crate::{
    autograd::{Arg, Batch, Gradients, Op, Saver, Sink, expect_tensors},
    device::{Offer, SingularVectors},
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};
use smallvec::smallvec;

impl DynTensor {
    /// `(U, S, Vh)` of `[.., m, k]`, `[.., k]` and `[.., k, n]`, where `k` is `min(m, n)` and `S` descends. NaN or
    /// infinity is an error.
    pub fn svd(&self) -> Result<(Self, Self, Self)> {
        in_op("svd", &[self], || self.svd_with(SingularVectors::Reduced))
    }

    /// [`svd`](Self::svd), with `U` and `Vh` square. Their vectors past the first `k` pass on no gradient.
    pub fn svd_full(&self) -> Result<(Self, Self, Self)> {
        in_op("svd_full", &[self], || self.svd_with(SingularVectors::Full))
    }

    /// The `S` of [`svd`](Self::svd).
    pub fn svdvals(&self) -> Result<Self> {
        in_op("svdvals", &[self], || Svd(SingularVectors::None).apply([self]).map(unpack).map(|[values]| values))
    }

    fn svd_with(&self, vectors: SingularVectors) -> Result<(Self, Self, Self)> {
        let [values, u, vh] = unpack(Svd(vectors).apply([self])?);
        Ok((u, values, vh))
    }

    /// From `[.., k]` values, the `[.., k, k]` differences `x[j] - x[i]`, with 1 on the diagonal so that they can divide.
    pub(super) fn gaps(&self) -> Result<Self> {
        (self.unsqueeze(-2)? - self.unsqueeze(-1)?)? + self.new_eye(self.dim_size(-1)?)?
    }
}

/// Its results are the values, and then any vectors.
struct Svd(SingularVectors);

impl Op<Arrays> for Svd {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgSvdBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        expect_tensors::<1>(inputs)[0].check_matrices().map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Arrays> {
        let [a] = expect_tensors(inputs);
        let (batch, [m, n]) = (BatchSizes::of(a), a.matrix_sizes());
        if a.numel() == 0 {
            let values = batch.zeros(&[m.min(n)], a.dtype(), a)?;
            let [columns, rows] = match self.0 {
                SingularVectors::None => return Ok(smallvec![values]),
                SingularVectors::Reduced => [m.min(n); 2],
                SingularVectors::Full => [m, n],
            };
            return Ok(smallvec![values, batch.identities([m, columns], a)?, batch.identities([rows, n], a)?]);
        }
        refuse_non_finite(a)?;
        let svd = a.device().linalg().svd(&batch.flatten(a)?, self.0)?;
        refuse_unconverged(&DynTensor::untracked(batch.unflatten(svd.info)?))?;
        let vectors = svd.vectors.into_iter().flat_map(|(u, vh)| [u, vh]);
        [svd.values].into_iter().chain(vectors).map(|result| batch.unflatten(result)).collect()
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Arrays> {
        batch.leading(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        if self.0 == SingularVectors::None { saver.save_input(0) } else { saver.save_results() }
    }

    fn backward(&self, g: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (u, s, vh) = match saved {
            [s, u, vh] => (u.alias(), s.alias(), vh.alias()),
            _ => saved[0].svd()?,
        };
        let (k, v) = (s.dim_size(-1)?, vh.transposed()?);
        let (u, v) = (u.narrow(-1, 0, k)?, v.narrow(-1, 0, k)?);
        let of_result = |result: usize| g.get(result).and_then(Option::as_ref);
        if let Some(of_s) = of_result(0) {
            sink.accumulate(0, u.mul(of_s.unsqueeze(-2)?)?.matmul(&v.transposed()?)?)?;
        }
        if let Some(of_u) = of_result(1) {
            sink.accumulate(0, side_gradient([&u, &v], &s, &of_u.narrow(-1, 0, k)?)?)?;
        }
        // `V` is the `U` of the transpose.
        if let Some(of_vh) = of_result(2) {
            sink.accumulate(0, side_gradient([&v, &u], &s, &of_vh.transposed()?.narrow(-1, 0, k)?)?.transposed()?)?;
        }
        Ok(())
    }
}

/// The part of the gradient of `U S Vᵀ` that comes through `U`.
fn side_gradient([u, v]: [&DynTensor; 2], s: &DynTensor, of_u: &DynTensor) -> Result<DynTensor> {
    let ([m, k], row) = (u.matrix_sizes(), s.unsqueeze(-2)?);
    let inner = u.transposed()?.matmul(of_u)?;
    // This is `s[j] / (s[j]² - s[i]²)`, with no square to overflow.
    let weights = ((&row / ((&row + s.unsqueeze(-1)?)? + s.new_eye(k)?)?)? / s.gaps()?)?;
    let mut left = u.matmul(&(inner.skew()? * weights)?)?;
    if m > k {
        left = (left + ((of_u - u.matmul(&inner)?)? / row)?)?;
    }
    left.matmul(&v.transposed()?)
}
