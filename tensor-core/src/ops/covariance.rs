//! Covariance matrices.

use crate::{
    dtype::{Class, DType},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// The covariances of the rows of `[variables, observations]`, with Bessel's correction. One variable, as a vector or
    /// as a row, gives its variance with rank 0.
    pub fn cov(&self) -> Result<Self> {
        self.cov_using(1.0, None, None)
    }

    /// As [`cov`](Self::cov), with a `correction` to take from the count of observations. `fweights` are integers that say
    /// how often each observation occurred, and `aweights` say how much each matters.
    pub fn cov_using(&self, correction: f64, fweights: Option<&Self>, aweights: Option<&Self>) -> Result<Self> {
        in_op("cov", &Vec::from_iter([Some(self), fweights, aweights].into_iter().flatten()), || {
            Class::Float.check(self.dtype())?;
            ensure!(self.ndim() <= 2, Shape, "needs at most 2 dims: variables, and then observations");
            fweights.map_or(Ok(()), |counts| Class::Integer.check(counts.dtype()))?;
            aweights.map_or(Ok(()), |weights| self.check_compatible(weights))?;
            let x = self.widened()?.with_rank(2)?;
            let (counts, importances) =
                (x.per_observation("fweights", fweights)?, x.per_observation("aweights", aweights)?);
            let weights = counts.mul(&importances)?;
            let total = weights.sum()?;
            if fweights.or(aweights).is_some() && weights.numel() > 0 {
                // One read, since on a GPU each waits for the work before it.
                let found = Self::stack(&[counts.minimum(&importances)?.min()?, total.alias()], 0)?;
                for found in found.into_dtype(DType::F64)?.all_examples()?.to_vec::<f64>()?.chunks(2) {
                    ensure!(found[0] >= 0.0, Value, "a weight is negative or NaN");
                    ensure!(found[1] > 0.0, Value, "the weights add up to 0");
                }
            }
            let lost = match aweights {
                Some(_) => (weights.mul(&importances)?.sum()? / &total)?,
                None => total.new_ones(&[])?,
            };
            let deviations = x.sub((x.mul(&weights)?.sum_keepdim(1)? / &total)?)?;
            let products = deviations.mm(&deviations.mul(&weights)?.t()?)?;
            (products / total.sub_scaled(lost, correction)?.clamp_min(0)?)?.squeeze_all()?.into_dtype(self.dtype())
        })
    }

    /// A weight in this matrix's dtype for each of its columns, which is 1 unless `weights` are given.
    fn per_observation(&self, role: &str, weights: Option<&Self>) -> Result<Self> {
        let count = self.size()[1];
        let Some(weights) = weights else { return self.new_ones(&[count]) };
        self.check_same_device(weights)?;
        let fits = weights.ndim() <= 1 && weights.numel() == count;
        ensure!(fits, Shape, "`{role}` must be a vector with one weight for each of the {count} observations");
        weights.at_least_1d()?.into_dtype(self.dtype())
    }
}
