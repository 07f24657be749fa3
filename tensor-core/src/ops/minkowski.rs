//! The distances between rows in a norm other than the Euclidean, which no matrix product gives.

use super::norms::power;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, expect_tensors},
    device::{Array, Device, Offer},
    dyn_tensor::DynTensor,
    error::Result,
};
use tenshape_macros::on_demand;

/// The `p`-norm of the difference between each row of input 0 and each of input 1. It takes the rows of input 0 in
/// blocks, so that only a few of the differences exist at a time.
pub(super) struct Minkowski {
    p: f64,
    block_rows: usize,
}

#[on_demand]
impl Minkowski {
    /// One row of input 0 gives `per_row` differences.
    pub(super) fn new(p: f64, per_row: usize, device: Device) -> Self {
        // What fits a processor's cache, or what makes a GPU's launch worth its cost.
        let block = if device == Device::Cpu { 1 << 18 } else { 1 << 24 };
        Self { p, block_rows: (block / per_row.max(1)).max(1) }
    }

    /// Calls `visit` with the differences for each block, and with what cuts that block's rows out of another tensor.
    fn for_each_block(&self, x: &DynTensor, y: &DynTensor, visit: Visitor<'_>) -> Result<()> {
        let (rows, y) = (x.dim_size(-2)?, y.unsqueeze(-3)?);
        for first in (0..rows.max(1)).step_by(self.block_rows) {
            let block_of = |x: &DynTensor| x.narrow(-2, first as isize, self.block_rows.min(rows - first));
            visit(block_of(x)?.unsqueeze(-2)?.sub(&y)?, &block_of)?;
        }
        Ok(())
    }

    /// The derivative of each distance by each of its differences. As in PyTorch, it is 0 where a difference is 0, and
    /// for an infinite `p` each of the largest differences has the whole of it.
    fn slopes(&self, differences: &DynTensor, distances: &DynTensor) -> Result<DynTensor> {
        let signs = differences.sign()?;
        match self.p {
            0.0 => signs * 0,
            1.0 => Ok(signs),
            f64::INFINITY => differences.abs()?.eq(distances)?.where_cond(signs, 0),
            p => {
                let ratios = (differences.abs()? / distances.masked_fill(&distances.eq(0)?, 1)?)?;
                power(ratios, p - 1.0)?.mul_or_zero(signs)
            }
        }
    }
}

type Visitor<'a> = &'a mut dyn FnMut(DynTensor, &dyn Fn(&DynTensor) -> Result<DynTensor>) -> Result<()>;

#[on_demand]
impl Op for Minkowski {
    fn grad_fn_name(&self) -> &'static str {
        "CdistBackward0"
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<Array> {
        let ([x, y], mut blocks) = (expect_tensors(inputs), Vec::new());
        self.for_each_block(x, y, &mut |differences, _| {
            blocks.push(differences.norm_dims(&[-1], self.p, false)?);
            Ok(())
        })?;
        Ok(DynTensor::cat(&blocks, -2)?.array)
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer {
        batch.broadcast(self, inputs)
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_input(0);
        saver.save_input(1);
        saver.save_results();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        let [x, y, distances] = saved else { unreachable!("three were saved") };
        let mut of_x = Vec::new();
        self.for_each_block(x, y, &mut |differences, block_of| {
            let terms =
                (self.slopes(&differences, &block_of(distances)?.unsqueeze(-1)?)? * block_of(&g)?.unsqueeze(-1)?)?;
            if sink.wants(0) {
                of_x.push(terms.sum_dim(-2)?);
            }
            sink.accumulate_with(1, || terms.sum_dim(-3)?.neg())
        })?;
        sink.accumulate_with(0, || DynTensor::cat(&of_x, -2))
    }
}
