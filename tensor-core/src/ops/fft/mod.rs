//! Fourier transforms, and what goes with them.

mod frames;
mod frequencies;
mod options;
mod stft;
mod transform;
mod windows;

pub use options::{FixedFlag, Norm, StftOptions};
pub(crate) use transform::Transform;

use crate::{
    dtype::DType,
    error::{Result, ensure},
};

fn check_dtype(dtype: DType) -> Result<()> {
    ensure!(dtype.to_complex().is_some(), DType, "needs f32, f64 or complex, not {dtype}; convert with `to_dtype`");
    Ok(())
}
