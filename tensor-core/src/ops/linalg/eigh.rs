//! Eigenvalues and eigenvectors of a symmetric matrix.

use super::{
    Arrays, BatchSizes,
    failure::{refuse_non_finite, refuse_unconverged},
    unpack,
};
use crate::{
    autograd::{Arg, Batch, Gradients, Op, Saver, Sink, expect_tensors},
    device::Offer,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};

impl DynTensor {
    /// The eigenvalues in ascending order, and the eigenvectors as columns, of the symmetric matrix that has this lower
    /// triangle. NaN or infinity is an error.
    pub fn eigh(&self) -> Result<(Self, Self)> {
        in_op("eigh", &[self], || Ok(unpack::<2>(Eigh { vectors: true }.apply([self])?).into()))
    }

    /// The eigenvalues of [`eigh`](Self::eigh).
    pub fn eigvalsh(&self) -> Result<Self> {
        in_op("eigvalsh", &[self], || Eigh { vectors: false }.apply([self]).map(unpack).map(|[values]| values))
    }
}

struct Eigh {
    vectors: bool,
}

impl Op<Arrays> for Eigh {
    fn grad_fn_name(&self) -> &'static str {
        "LinalgEighBackward0"
    }

    fn check(&self, inputs: &[Arg<'_>]) -> Result<()> {
        expect_tensors::<1>(inputs)[0].check_square().map(drop)
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Arrays> {
        let [a] = expect_tensors(inputs);
        let (batch, sizes) = (BatchSizes::of(a), a.matrix_sizes());
        if a.numel() == 0 {
            return (1..=1 + usize::from(self.vectors)).map(|rank| batch.zeros(&sizes[..rank], a.dtype(), a)).collect();
        }
        let lower = a.tril(0)?;
        refuse_non_finite(&lower)?;
        let eigh = a.device().linalg().eigh(&batch.flatten(&lower)?, self.vectors)?;
        refuse_unconverged(&DynTensor::untracked(batch.unflatten(eigh.info)?))?;
        [eigh.values].into_iter().chain(eigh.vectors).map(|result| batch.unflatten(result)).collect()
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<Arrays> {
        batch.leading(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        if self.vectors { saver.save_results() } else { saver.save_input(0) }
    }

    /// The gradient is symmetric, as in PyTorch.
    fn backward(&self, g: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (values, v) = if self.vectors { (saved[0].alias(), saved[1].alias()) } else { saved[0].eigh()? };
        let from_values = g[0].as_ref().map(|of_values| v.mul(of_values.unsqueeze(-2)?)).transpose()?;
        let left = match (g.get(1).and_then(Option::as_ref), from_values) {
            (Some(of_v), from_values) => {
                let turned = v.matmul(&((v.transposed()?.matmul(of_v)?.skew()? * 0.5)? / values.gaps()?)?)?;
                if let Some(from_values) = from_values { (turned + from_values)? } else { turned }
            }
            (None, Some(from_values)) => from_values,
            (None, None) => return Ok(()),
        };
        sink.accumulate(0, left.matmul(&v.transposed()?)?)
    }
}
