//! The ops that layers are made of: those of PyTorch's `nn.functional` that are not in the op table.

mod activation;
mod attention;
mod avg_pool;
mod batch_norm;
mod conv;
mod conv_options;
mod conv_transpose;
mod cross_entropy;
mod ctc;
mod ctc_lattice;
mod dense;
mod divergence;
mod dropout;
mod embedding_bag;
mod fold;
mod grid_sample;
mod group_norm;
mod instance_norm;
mod interpolate;
mod kv_cache;
mod linear;
mod loss;
mod max_pool;
mod metric_loss;
mod norm;
mod pixel_shuffle;
mod pool_options;
#[cfg(feature = "quantized")]
mod quantized;
mod regression;
mod rotary;
mod similarity;
mod token_sampling;
mod unfold;
mod windows;

pub use attention::AttentionOptions;
pub use conv_options::ConvOptions;
pub use conv_transpose::ConvTransposeOptions;
pub use ctc::CtcOptions;
pub use embedding_bag::{BagMode, EmbeddingBagOptions};
pub use interpolate::{InterpolateMode, InterpolateOptions};
pub(crate) use kv_cache::KvBuffers;
pub use loss::{LossOptions, Reduction};
pub use metric_loss::TripletOptions;
pub use pool_options::PoolOptions;
#[cfg(feature = "quantized")]
pub(crate) use quantized::WeightLayout;
pub use token_sampling::Sampling;

use crate::{
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
};

/// As [`in_op`], for an op that has optional operands.
fn in_op_with<T>(name: &'static str, operands: &[Option<&DynTensor>], body: impl FnOnce() -> Result<T>) -> Result<T> {
    in_op(name, &smallvec::SmallVec::<[_; 8]>::from_iter(operands.iter().flatten().copied()), body)
}

impl DynTensor {
    /// Checks an optional operand of this tensor's op, which messages call by its `role`.
    fn check_parameter(&self, role: &str, parameter: Option<&Self>, sizes: &[usize]) -> Result<()> {
        let Some(parameter) = parameter else { return Ok(()) };
        ensure!(parameter.size() == sizes, Shape, "the {role} must have shape {sizes:?}, not {:?}", parameter.size());
        self.check_compatible(parameter)
    }
}

fn check_probability(role: &str, p: f64) -> Result<()> {
    ensure!((0.0..=1.0).contains(&p), Value, "the {role} must be from 0 to 1, not {p}");
    Ok(())
}
