//! Training on many processes, over MPI and NCCL. It needs the feature `distributed`.
//!
//! `mpirun` or Slurm starts one copy of the program for each rank. Without a launcher there is one rank, and nothing is
//! loaded. The guide's page on several processes says how to launch a job, and what has run where.
//!
//! ```
//! use tenshape::distributed::{DataParallel, World};
//! use tenshape::{nn::{Linear, Module}, optim::{AdamW, Optimizer}, prelude::*};
//!
//! let world = World::init()?;
//! let mut model = Linear::new(dim![3], dim![1]);
//! let mut optimizer = DataParallel::new(&world, &mut model, AdamW::new(0.1))?;
//! for _ in 0..10 {
//!     // Each rank draws a batch of its own, and gets the average of all their gradients.
//!     let x = randn![64, 3];
//!     model.zero_grad();
//!     model.forward(&x).mse_loss(&x.sum_keepdim::<1>()).backward();
//!     optimizer.step(&mut model);
//! }
//! assert_eq!(model.weight, world.broadcast(&model.weight, 0)?);
//! # Ok::<(), tenshape::Error>(())
//! ```

mod agreement;
mod buckets;
mod collectives;
mod data_parallel;
mod exit;
#[cfg(feature = "cuda")]
mod gpus;
mod group;
mod launcher;
mod mpi;
mod reducer;
mod replica;
mod sharding;
mod transfer;
mod watched;
mod worker;
mod world;

pub use self::{data_parallel::DataParallel, world::World};
pub use crate::collective::ReduceOp;
#[doc(hidden)]
#[cfg(feature = "cuda")]
pub use gpus::use_nccl_even_alone;
