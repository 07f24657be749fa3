//! The ops that the backward pass uses to add gradients up.

use super::elementwise::table;
use crate::{
    autograd::{Accumulate, Arg},
    device::Level,
    dyn_tensor::DynTensor,
    error::Result,
    layout::{MAX_RANK, Sizes},
};

impl Accumulate for DynTensor {
    #[inline]
    fn add_gradients(left: &mut Self, right: &mut Self) -> Result<Self> {
        table::Add.apply(&mut [Arg::Donated(left), Arg::Donated(right)])
    }

    fn sum_to(self, sizes: &Sizes) -> Result<Self> {
        let added = self.ndim() - sizes.len();
        let repeated = (0..self.ndim()).filter(|&axis| axis < added || sizes[axis - added] != self.size()[axis]);
        let sum = self.sum_axes(repeated.collect(), added == 0)?;
        if sum.array.sizes() == sizes { Ok(sum) } else { sum.reshape_to(*sizes) }
    }

    fn sum_examples(self, level: Level) -> Result<Self> {
        match self.ndim() {
            MAX_RANK => self.flatten(0, -1)?.sum_examples(level)?.reshape_to(self.sizes()),
            _ => self.reveal(&[level])?.sum_dim(0),
        }
    }
}
