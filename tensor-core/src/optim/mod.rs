//! Optimisers, gradient clipping, learning-rate schedules, and checkpoints of a whole run.
//!
//! ```
//! use tenshape::{nn::{Linear, Module}, optim::{self, AdamW, Optimizer, Schedule}, prelude::*};
//!
//! let x = randn![64, 3];
//! let y = x.sum_keepdim::<1>();
//! let mut model = Linear::new(dim![3], dim![1]);
//! let mut optimizer = AdamW::new(0.1);
//! let schedule = Schedule::cosine(0.1, 200).warmup(10);
//!
//! while optimizer.steps() < 200 {
//!     model.zero_grad();
//!     model.forward(&x).mse_loss(&y).backward();
//!     optim::clip_grad_norm_(&model, 1.0);
//!     optimizer.set_learning_rate(schedule.at(optimizer.steps()));
//!     optimizer.step(&mut model);
//! }
//! assert!(model.forward(&x).mse_loss(&y).item() < 0.01);
//! ```

mod adam;
mod base;
#[cfg(feature = "safetensors")]
mod checkpoint;
mod clip;
mod grad_norm;
mod lbfgs;
mod optimizer;
mod rms_prop;
mod schedule;
mod sgd;
mod state;
mod state_dict;
mod step;
mod update;

#[cfg(all(feature = "distributed", feature = "safetensors"))]
pub(crate) use self::checkpoint::write_checkpoint;
#[cfg(feature = "safetensors")]
pub use self::checkpoint::{load_checkpoint, save_checkpoint};
pub use self::{
    adam::{Adam, AdamW},
    clip::{clip_grad_norm_, clip_grad_value_},
    grad_norm::GradNorm,
    lbfgs::Lbfgs,
    optimizer::Optimizer,
    rms_prop::RmsProp,
    schedule::Schedule,
    sgd::Sgd,
};
