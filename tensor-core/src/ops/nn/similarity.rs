//! The directions of vectors, and how near two vectors are.

use crate::{
    dtype::Class,
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{broadcast_into, scalar_axis},
};
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Scales the vectors along `dim` to the Euclidean norm 1. One whose norm is below 1e-12 is divided by that.
    pub fn normalize(&self, dim: isize) -> Result<Self> {
        self.normalize_using(2.0, dim, 1e-12)
    }

    /// As [`normalize`](Self::normalize), in the `p`-norm, and with `eps` as the least divisor.
    pub fn normalize_using(&self, p: f64, dim: isize, eps: f64) -> Result<Self> {
        in_op("normalize", &[self], || {
            let x = self.widened()?;
            x.div(x.norm_dims(&[dim], p, true)?.clamp_min(eps)?)?.into_dtype(self.dtype())
        })
    }

    /// The cosine of the angle between the vectors along `dim`, which is dropped. The two broadcast, and a norm counts as
    /// at least 1e-8.
    pub fn cosine_similarity(&self, other: &Self, dim: isize) -> Result<Self> {
        self.cosine_similarity_using(other, dim, 1e-8)
    }

    /// As [`cosine_similarity`](Self::cosine_similarity), where a norm counts as at least `eps`.
    pub fn cosine_similarity_using(&self, other: &Self, dim: isize, eps: f64) -> Result<Self> {
        in_op("cosine_similarity", &[self, other], || {
            self.check_compatible(other)?;
            ensure!(eps >= 0.0, Value, "`eps` must be at least 0, not {eps}");
            let mut sizes = self.sizes();
            broadcast_into(&mut sizes, other.size())?;
            let axis = scalar_axis(dim, sizes.len())?;
            let directions = |x: &Self| {
                let x = x.widened()?.with_rank(sizes.len().max(1))?;
                // Only `dim` is broadcast yet, so that no vector is normalised twice.
                let mut stretched = x.sizes();
                stretched[axis] = sizes.get(axis).copied().unwrap_or(1);
                let x = x.expand_to(stretched)?;
                // As in PyTorch, the gradient passes through a norm even where that is raised to `eps`.
                let norms = x.norm_keepdim(dim)?;
                x.div(norms.add((eps - norms.detach())?.clamp_min(0)?)?)
            };
            (directions(self)? * directions(other)?)?.sum_dim(dim)?.into_dtype(self.dtype())
        })
    }

    /// The Euclidean distance between the vectors along the last dim, which is dropped. The two broadcast. As in PyTorch,
    /// 1e-6 is added to each difference.
    pub fn pairwise_distance(&self, other: &Self) -> Result<Self> {
        self.pairwise_distance_using(other, 2.0, 1e-6, false)
    }

    /// As [`pairwise_distance`](Self::pairwise_distance), in the `p`-norm, and with `eps` added to each difference.
    pub fn pairwise_distance_using(&self, other: &Self, p: f64, eps: f64, keepdim: bool) -> Result<Self> {
        in_op("pairwise_distance", &[self, other], || {
            Class::Float.check(self.dtype())?;
            self.check_compatible(other)?;
            ((self.widened()? - other.widened()?)? + eps)?.norm_dims(&[-1], p, keepdim)?.into_dtype(self.dtype())
        })
    }
}
