//! Where time and memory go, op by op.
//!
//! ```
//! use tenshape::{nn::Linear, optim::{AdamW, Optimizer}, prelude::*, profiler};
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("trace.json");
//!
//! let (mut model, mut optimizer) = (Linear::<dim![64], dim![64]>::default(), AdamW::new(1e-3));
//! let ((), profile) = profiler::profile(|| {
//!     let loss = profiler::span("forward", || model.forward(&randn![32, 64]).tanh().mean());
//!     loss.backward();
//!     optimizer.step(&mut model);
//! });
//! println!("{profile}");
//! assert_eq!(profile.row("TanhBackward0").unwrap().calls, 1);
//! profile.save_trace(path)?; // Open it at https://ui.perfetto.dev.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The table has a row for each op, each node of a backward pass, each optimiser and each [`span`]. Ops that these call
//! count towards their caller's row, unless that is a span. The trace shows them all, with their operands.
//!
//! - Only the calling thread is profiled. An op's time includes the threads that share its work, but not their scratch
//!   memory.
//! - Memory is that of tensors, counted from 0 at the start. What allocators cache is not counted.
//! - A GPU's times come from its own clock, and profiling waits for it only at the end. While the GPU is idle, they
//!   include the time that an op takes to launch or compile its kernels, so run the work once before profiling it.
//!   The work of a [`Graph`](crate::cuda::Graph) is launched op by op while it is profiled.

mod recorder;
mod table;
mod trace;

use std::time::Duration;

use crate::Device;
use recorder::Timeline;
pub(crate) use recorder::{Entered, Kind, enter, is_profiling, note_memory};
pub use table::Row;
use tenshape_macros::on_demand;

/// Runs `body`, and returns its result with a [`Profile`] of the ops that it ran on this thread.
///
/// ```
/// use tenshape::{prelude::*, profiler::profile};
///
/// let x = ones![1000];
/// let (total, profile) = profile(|| x.exp().sum());
/// assert_eq!(profile.row("exp").unwrap().allocated, 4000);
/// ```
pub fn profile<R>(body: impl FnOnce() -> R) -> (R, Profile) {
    let recording = recorder::Recording::start();
    let result = body();
    let timeline = recording.finish();
    (result, Profile { rows: table::rows(&timeline), timeline })
}

/// Runs `body` under `name` in the table and the trace. Outside [`profile`] it only runs `body`.
///
/// ```
/// use tenshape::{prelude::*, profiler::{profile, span}};
///
/// let ((), profile) = profile(|| (0..3).for_each(|_| _ = span("batch", || randn![8, 8])));
/// assert_eq!(profile.row("batch").unwrap().calls, 3);
/// ```
#[inline]
#[doc(alias = "record_function")]
pub fn span<R>(name: impl AsRef<str>, body: impl FnOnce() -> R) -> R {
    let _span =
        is_profiling().then(|| Entered::new(Kind::Span, name.as_ref().to_owned().into(), &mut std::iter::empty()));
    body()
}

/// What [`profile`] measured. It prints as a table. The [module](self) has an example.
#[derive(Clone)]
pub struct Profile {
    rows: Vec<Row>,
    timeline: Timeline,
}

#[on_demand]
impl Profile {
    /// The rows of the table, slowest first. The row `profile` has the time that was spent outside all the others.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row of the op or span `name`, such as `matmul`, `MmBackward0` or `adamw`.
    pub fn row(&self, name: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.name == name)
    }

    /// How long the closure took, not counting work that it left queued on a GPU.
    pub fn duration(&self) -> Duration {
        self.timeline.records[0].duration()
    }

    /// The most bytes that tensors held on `device`, above what they held at the start.
    pub fn peak_memory(&self, device: Device) -> usize {
        let samples = self.timeline.memory.iter().filter(|sample| sample.device == device);
        samples.map(|sample| sample.bytes).fold(0, isize::max).cast_unsigned()
    }
}

/// The table, since the timeline is too long to read.
#[on_demand]
impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
