//! Grids of coordinates.

use crate::{
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::checked_sizes,
};
use std::borrow::Borrow;
use tenshape_macros::on_demand;

#[on_demand]
impl DynTensor {
    /// Spreads each vector over a grid that has one dim for each, in their order: PyTorch's `indexing="ij"`. The results
    /// take no memory of their own.
    pub fn meshgrid(vectors: &[impl Borrow<Self>]) -> Result<Vec<Self>> {
        grids(vectors.iter().map(Borrow::borrow).collect(), false)
    }

    /// As [`meshgrid`](Self::meshgrid) with the first two dims swapped, so that the first vector runs along the rows of
    /// a picture: PyTorch's `indexing="xy"`.
    pub fn meshgrid_xy(vectors: &[impl Borrow<Self>]) -> Result<Vec<Self>> {
        grids(vectors.iter().map(Borrow::borrow).collect(), true)
    }
}

#[on_demand]
fn grids(vectors: Vec<&DynTensor>, swaps: bool) -> Result<Vec<DynTensor>> {
    in_op("meshgrid", &vectors, || {
        ensure!(!vectors.is_empty(), Value, "needs at least one vector");
        let swapped = |axis: usize| if swaps && axis < 2 && vectors.len() > 1 { 1 - axis } else { axis };
        let mut sizes = vec![0; vectors.len()];
        for (position, vector) in vectors.iter().enumerate() {
            ensure!(vector.ndim() <= 1, Shape, "each operand must be a vector or have rank 0");
            vectors[0].check_compatible(vector)?;
            sizes[swapped(position)] = vector.numel();
        }
        let (sizes, mut grids) = (checked_sizes(&sizes)?, Vec::new());
        for (position, vector) in vectors.iter().enumerate() {
            grids.push(vector.view_along_axis(swapped(position), sizes.len())?.expand_to(sizes)?);
        }
        Ok(grids)
    })
}
