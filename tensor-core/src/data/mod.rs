//! Data sets, and a loader that cuts them into typed batches.
//!
//! ```
//! use tenshape::data::{DataLoader, TensorDataset};
//! use tenshape::prelude::*;
//!
//! dims!(Batch);
//!
//! let dataset = TensorDataset::new((rand![100, 28, 28], randint!(10, [100])))?;
//! let loader = DataLoader::new(dataset, Batch(32)).shuffle(0);
//! for _epoch in 0..3 {
//!     for batch in &loader {
//!         let (images, labels): (Tensor<shape![Batch, 28, 28]>, Tensor<shape![Batch], i64>) = batch?;
//!         assert_eq!(images.shape().0, labels.shape().0);
//!     }
//! }
//! # Ok::<(), tenshape::Error>(())
//! ```
//!
//! | PyTorch | Here |
//! |---|---|
//! | A subclass of `Dataset` | An `impl` of [`Dataset`], or [`from_fn`] or [`from_vec`] |
//! | `TensorDataset`, `Subset`, `random_split` | [`TensorDataset`], [`Subset`], [`random_split`] |
//! | `shuffle`, `drop_last`, `num_workers`, `prefetch_factor` | Methods of [`DataLoader`] |
//! | `collate_fn` | [`DataLoader::with_collate`], or an `impl` of [`Collate`] |
//! | `pin_memory`, and `to(device, non_blocking=True)` | [`DataLoader::device`] |
//! | `DistributedSampler` | [`DataLoader::shard`]. Each epoch has a new order, with no call of `set_epoch` |
//! | `WeightedRandomSampler` and other samplers | A [`Subset`] of the indices to visit, which may repeat |
//! | torchdata's `StatefulDataLoader` | The loader is [a part of a checkpoint](DataLoader#resuming) |

mod batches;
mod collate;
mod cursor;
mod dataset;
mod loader;
mod order;
mod tensors;

pub use batches::Batches;
pub use collate::{Collate, ToDevice};
pub use cursor::Position;
pub use dataset::{BoxError, Dataset, Subset, from_fn, from_vec, random_split};
pub use loader::DataLoader;
pub use tensors::{Rows, TensorDataset};

/// Calls a macro with the types and positions of each tuple that can be a sample or a batch.
macro_rules! for_tuples {
    ($implement:ident) => {
        $implement! {
            (P 0)
            (P 0, Q 1)
            (P 0, Q 1, R 2)
            (P 0, Q 1, R 2, S 3)
            (P 0, Q 1, R 2, S 3, T 4)
            (P 0, Q 1, R 2, S 3, T 4, U 5)
        }
    };
}
use for_tuples;
