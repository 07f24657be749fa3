//! An orthogonal matrix times a triangular one.

use super::{Arrays, BatchSizes, or_zeros, unpack};
use crate::{
    autograd::{Arg, Batch, Gradients, Op, Saver, Sink, expect_tensors},
    device::{Offer, Triangle},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use smallvec::smallvec;

impl DynTensor {
    /// `(Q, R)` of `[.., m, k]` and `[.., k, n]`, where `k` is `min(m, n)`.
    pub fn qr(&self) -> Result<(Self, Self)> {
        in_op("qr", &[self], || Ok(unpack::<2>(Qr { full: false }.apply([self])?).into()))
    }

    /// `(Q, R)` of `[.., m, m]` and `[.., m, n]`. A tall matrix gets no gradient from these.
    pub fn qr_full(&self) -> Result<(Self, Self)> {
        in_op("qr_full", &[self], || Ok(unpack::<2>(Qr { full: true }.apply([self])?).into()))
    }
}

struct Qr {
    full: bool,
}

impl Op<Arrays> for Qr {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgQrBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        expect_tensors::<1>(inputs)[0].check_matrices().map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Arrays> {
        let [a] = expect_tensors(inputs);
        let (batch, [m, n]) = (BatchSizes::of(a), a.matrix_sizes());
        if a.numel() == 0 {
            let width = if self.full { m } else { m.min(n) };
            return Ok(smallvec![batch.identities([m, width], a)?, batch.zeros(&[width, n], a.dtype(), a)?]);
        }
        let (q, r) = a.device().linalg().qr(&batch.flatten(a)?, self.full)?;
        Ok(smallvec![batch.unflatten(q)?, batch.unflatten(r)?])
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Arrays> {
        batch.leading(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_results();
    }

    fn backward(&self, mut g: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (q, r) = (&saved[0], &saved[1]);
        let [k, n] = r.matrix_sizes();
        ensure!(k <= n, Autograd, "`qr_full` of a tall matrix has no gradient, since its `Q` is not unique; use `qr`");
        let (of_q, of_r) = (or_zeros(g[0].take(), q)?, or_zeros(g[1].take(), r)?.triu(0)?);
        let within = q.transposed()?.matmul(&of_q)?;
        let turn = (&within - of_r.matmul(&r.transposed()?)?)?.skew()?.tril(-1)?;
        let mut dividend = q.matmul(&turn)?;
        if q.matrix_sizes()[0] > k {
            dividend = (dividend + (of_q - q.matmul(&within)?)?)?;
        }
        // Only the first `k` columns of the matrix decide `Q`.
        let through_q = r.narrow(-1, 0, k)?.divide_right_transposed(Triangle::UPPER, &dividend)?;
        sink.accumulate(0, (q.matmul(&of_r)? + through_q.constant_pad_nd(&[0, (n - k) as isize], 0)?)?)
    }
}
