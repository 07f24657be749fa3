//! Reverse-mode differentiation.
//!
//! Ops record a graph as they run, wherever an operand requires a gradient. `backward` walks it and adds to the
//! leaves' gradients; [`grad`] returns gradients instead, and can record their graph for a second derivative.
//!
//! ```
//! use tenshape::autograd::{GradOptions, grad, grad_using};
//! use tenshape::prelude::*;
//!
//! let x = tensor![2.0, 3.0, requires_grad = true];
//! let slope = grad_using(&x.pow(3.0).sum(), &x, None, GradOptions::new().create_graph(true))?;
//! assert_eq!(slope, tensor![12.0, 27.0]);
//! assert_eq!(grad(&slope.sum(), &x)?, tensor![12.0, 18.0]);
//! # Ok::<(), tenshape::Error>(())
//! ```

mod batch;
mod batched_backward;
mod checkpoint;
mod cloning;
mod engine;
mod function;
mod functional;
mod gradcheck;
mod graph;
#[cfg(feature = "distributed")]
mod hooks;
mod inputs;
mod leaf;
mod levels;
mod mode;
mod op;
mod outputs;
mod recompute;
mod recording;
mod replay;
mod roles;
mod saved;
pub(crate) mod tensors;
mod tracking;
mod variable;

pub use engine::GradOptions;
pub use function::Function;
pub use functional::{grad, grad_using};
pub use gradcheck::{GradcheckOptions, gradcheck, gradcheck_using};
pub use graph::GradFn;
pub use mode::{enable_grad, is_grad_enabled, no_grad};
pub use tensors::{AnyTensor, Tensors};
pub use tracking::DataMut;

pub(crate) use batch::{Batch, Batchable};
pub(crate) use checkpoint::checkpointed;
pub(crate) use cloning::deep_clone;
pub(crate) use engine::{Accumulate, Sink};
pub(crate) use function::for_forward_mode;
pub(crate) use functional::gradients;
pub(crate) use graph::{Gradients, NODE_BYTES, Tracking};
#[cfg(feature = "distributed")]
pub(crate) use hooks::{HookedPass, LeafHandle, install_hook};
pub(crate) use inputs::{Arg, expect_tensors};
pub(crate) use leaf::{Identity, Tick};
pub(crate) use levels::{Activation, active_levels};
pub(crate) use mode::with_flag;
pub(crate) use op::{Op, apply, no_gradient};
pub(crate) use outputs::{Outputs, WithAux};
pub(crate) use recording::{Saver, would_record};
pub(crate) use replay::backward_by_replay;
pub(crate) use variable::depends_on_others;
