//! Determinants.

use super::{
    Arrays,
    failure::{has_failure, has_non_finite, has_zero_on_diagonal},
    solve::Factored,
    unpack,
};
use crate::{
    autograd::{Arg, Gradients, Op, Saver, Sink, expect_tensors},
    device::Array,
    dtype::DType,
    dyn_tensor::{DynTensor, in_op},
    error::Result,
};
use smallvec::smallvec;

impl DynTensor {
    /// The determinant. Its gradient is the matrix of cofactors, at a singular matrix too.
    pub fn det(&self) -> Result<Self> {
        in_op("det", &[self], || {
            self.check_square()?;
            let (Factored { a, factors, pivots }, _) = Factored::new(self)?;
            Det.apply([&a, &factors, &pivots])
        })
    }

    /// The determinant's sign, and the logarithm of its magnitude. For a singular matrix they are 0 and `-inf`.
    pub fn slogdet(&self) -> Result<(Self, Self)> {
        in_op("slogdet", &[self], || {
            self.check_square()?;
            let (Factored { a, factors, pivots }, _) = Factored::new(self)?;
            Ok(unpack::<2>(Slogdet.apply([&a, &factors, &pivots])?).into())
        })
    }

    /// 1, 2 and so on, for each element along the last dim.
    fn ordinals(&self, dtype: DType) -> Result<Self> {
        Self::arange(1, self.dim_size(-1)? as i64 + 1, 1, dtype, self.device())
    }
}

/// The diagonal of `U`, negated at each step that swapped two rows. Its product is the determinant.
///
/// The steps are along dim 0, so that the loops over a large batch of small matrices are long.
fn signed_diagonal(inputs: &[Arg<'_>]) -> Result<DynTensor> {
    let [_, factors, pivots] = expect_tensors(inputs);
    let (diagonal, unmoved) = (factors.main_diagonal()?.movedim(&[-1], &[0])?, pivots.ordinals(DType::I32)?);
    pivots.movedim(&[-1], &[0])?.eq(unmoved.view_along_axis(0, pivots.ndim())?)?.where_cond(&diagonal, diagonal.neg()?)
}

/// `scale A⁻ᵀ`, with a scale for each matrix.
fn scaled_inverse_transpose(factored: &Factored, scale: &DynTensor) -> Result<DynTensor> {
    factored.solve(&scale.unsqueeze(-1)?.expand_to(factored.pivots.sizes())?.diag_embed(0, -2, -1)?, true)
}

struct Det;

impl Op for Det {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "LinalgDetBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        Ok(signed_diagonal(inputs)?.prod_dim(0)?.array)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        Factored::save(saver);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let (factored, det) = (Factored::restore(saved), &saved[3]);
        let is_singular =
            has_zero_on_diagonal(&factored.factors)?.logical_and(has_non_finite(&factored.a)?.logical_not()?)?;
        if !has_failure(&is_singular)? {
            return sink.accumulate(0, scaled_inverse_transpose(&factored, &g.mul(det)?)?);
        }
        // Each formula gets a harmless matrix in place of those that the other is for.
        let (a, mask) = (&factored.a, is_singular.per_matrix()?);
        let harmless = a.ordinals(a.dtype())?.diag(0)?;
        let (regular, singular) = (mask.where_cond(&harmless, a)?, mask.where_cond(a, &harmless)?);
        let of_regular = scaled_inverse_transpose(&Factored::new(&regular)?.0, &regular.det()?)?;
        sink.accumulate(0, (mask.where_cond(cofactors(&singular)?, of_regular)? * g.per_matrix()?)?)
    }
}

/// By the SVD, in which they are the products of all singular values but one. That needs no division.
fn cofactors(a: &DynTensor) -> Result<DynTensor> {
    let (u, s, vh) = a.svd()?;
    let preceding = |s: &DynTensor| s.constant_pad_nd(&[1, -1], 1)?.cumprod(-1);
    let others = preceding(&s)?.mul_or_zero(preceding(&s.flip(&[-1])?)?.flip(&[-1])?)?;
    let sign = (u.detach().slogdet()?.0 * vh.detach().slogdet()?.0)?;
    (u * (others * sign.unsqueeze(-1)?)?.unsqueeze(-2)?)?.matmul(&vh)
}

struct Slogdet;

impl Op<Arrays> for Slogdet {
    const IS_COMPOSED: bool = true;

    fn grad_fn_name(&self) -> &'static str {
        "LinalgSlogdetBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Arrays> {
        let diagonal = signed_diagonal(inputs)?;
        Ok(smallvec![diagonal.sign()?.prod_dim(0)?.array, diagonal.abs()?.log()?.sum_dim(0)?.array])
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        Factored::save(saver);
    }

    fn backward(&self, g: Gradients, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let factored = Factored::restore(saved);
        let gradient = match &g[1] {
            Some(of_logarithm) => scaled_inverse_transpose(&factored, of_logarithm),
            None => factored.a.new_zeros(factored.a.size()),
        };
        sink.accumulate(0, gradient?)
    }
}
