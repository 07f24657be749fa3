//! One collective on arrays: it is agreed on, and then handed to MPI or to NCCL.

use super::{World, agreement::Proposal, mpi::Mpi, worker::Pending};
use crate::{
    DType, Device, DynTensor,
    collective::{Call, Collective, ReduceOp},
    device::Array,
    error::{Result, bail},
};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

/// A collective with its contiguous buffers.
pub(super) struct Transfer {
    collective: Collective,
    /// `None` if the collective works in place.
    source: Option<Array>,
    result: Array,
}

impl Transfer {
    /// # Safety
    /// The arrays are contiguous, of one dtype and device, and of the sizes that `collective` needs. Nothing else uses
    /// the buffer of `result`, unless this rank is the root of a broadcast.
    pub(super) unsafe fn new(collective: Collective, source: Option<Array>, result: Array) -> Self {
        Self { collective, source, result }
    }

    #[cfg(feature = "cuda")]
    pub(super) fn result(&self) -> &Array {
        &self.result
    }

    pub(super) fn call(&self) -> Call {
        let (source, result) = (self.source.as_ref().unwrap_or(&self.result), &self.result);
        // Complex numbers travel as their parts.
        let count = source.numel().min(result.numel()) * if result.dtype().is_complex() { 2 } else { 1 };
        Call {
            collective: self.collective,
            send: source.start(),
            receive: result.start(),
            count,
            dtype: result.dtype().to_real(),
        }
    }
}

/// Collectives that are started without waiting for each other. Once one fails, the rest are skipped, so that every
/// rank stops at the same one.
#[derive(Clone, Default)]
pub(super) struct Series {
    has_failed: Arc<AtomicBool>,
}

#[cfg(feature = "cuda")]
impl Series {
    /// For a failure that every rank has learnt of outside the series.
    pub(super) fn fail(&self) {
        self.has_failed.store(true, Relaxed);
    }
}

/// A collective that has been started.
pub(super) struct InFlight {
    /// It comes first, so that a GPU waits for the collective before its buffers are freed.
    #[cfg(feature = "cuda")]
    _on_gpu: Option<crate::device::Enqueued>,
    outcome: Pending<(Transfer, Vec<i64>)>,
}

impl InFlight {
    /// The result, and the maxima of the proposal's numbers. For a GPU, it is the main stream that waits.
    pub(super) fn wait(self) -> Result<(Array, Vec<i64>)> {
        #[cfg(feature = "cuda")]
        drop(self._on_gpu);
        self.outcome.wait().map(|(transfer, maxima)| (transfer.result, maxima))
    }

    fn new(outcome: Pending<(Transfer, Vec<i64>)>) -> Self {
        Self {
            #[cfg(feature = "cuda")]
            _on_gpu: None,
            outcome,
        }
    }
}

impl World {
    /// Returns once every rank has made the same proposal, with the maxima of its numbers.
    pub(super) fn agree(&self, proposal: Proposal) -> Result<Vec<i64>> {
        self.propose(&Series::default(), proposal, Ok(()), |_, ()| Ok(())).wait().map(|((), maxima)| maxima)
    }

    /// Returns `outcome`, if this step has succeeded on every rank.
    pub(super) fn agree_on<T: Send + 'static>(&self, step: impl Into<String>, outcome: Result<T>) -> Result<T> {
        self.propose(&Series::default(), Proposal::new(step), outcome, |_, _| Ok(())).wait().map(|(value, _)| value)
    }

    /// Once all ranks agree and are `prepared`, the worker calls `then`. It does not in a world of one.
    pub(super) fn propose<T: Send + 'static>(
        &self,
        series: &Series,
        proposal: Proposal,
        prepared: Result<T>,
        then: fn(&dyn Mpi, &mut T) -> Result<()>,
    ) -> Pending<(T, Vec<i64>)> {
        let Some(worker) = self.worker() else {
            return Pending::ready(prepared.map(|value| (value, proposal.into_numbers())));
        };
        let has_failed = series.has_failed.clone();
        worker.submit(move |mpi| {
            let outcome = match prepared {
                _ if has_failed.load(Relaxed) => bail!(Distributed, "an earlier collective has failed"),
                Ok(mut value) => proposal.agree(mpi).and_then(|maxima| then(mpi, &mut value).map(|()| (value, maxima))),
                Err(cause) => Err(proposal.withdraw(mpi, cause)),
            };
            has_failed.store(outcome.is_err(), Relaxed);
            outcome
        })
    }

    /// Starts a collective. For a GPU, it first waits until the other ranks' hosts have reached it.
    pub(super) fn start(&self, series: &Series, proposal: Proposal, transfer: Result<Transfer>) -> InFlight {
        #[cfg(feature = "cuda")]
        if self.uses_nccl() && transfer.as_ref().is_ok_and(|transfer| transfer.result.device() != Device::Cpu) {
            return match self.start_on_gpu(series, proposal, transfer) {
                Ok((enqueued, agreed)) => InFlight { _on_gpu: enqueued, outcome: Pending::ready(Ok(agreed)) },
                Err(error) => InFlight::new(Pending::ready(Err(error))),
            };
        }
        // SAFETY: the promises of `Transfer::new`, and a tensor on a GPU gets here only in a world of one.
        InFlight::new(self.propose(series, proposal, transfer, |mpi, transfer| unsafe { mpi.run(&transfer.call()) }))
    }

    /// Runs a collective, and returns its result.
    pub(super) fn run(&self, description: String, transfer: Result<Transfer>) -> Result<Array> {
        self.start(&Series::default(), Proposal::new(description), transfer).wait().map(|(result, _)| result)
    }

    /// Whether tensors on `device` travel at all. If not, a collective leaves its result as it was prepared.
    pub(super) fn communicates(&self, device: Device) -> bool {
        match device {
            #[cfg(feature = "cuda")]
            Device::Cuda(_) => self.uses_nccl(),
            _ => self.worker().is_some(),
        }
    }

    /// Turns the result of a reduction in [`reduced_as`] into that of `op` in `dtype`.
    pub(super) fn finish_reduction(&self, mut reduced: Array, op: ReduceOp, dtype: DType) -> Result<Array> {
        // MPI has no mean.
        if op == ReduceOp::Avg && reduced.device() == Device::Cpu {
            reduced = (DynTensor::untracked(reduced) / self.size() as f64)?.array;
        }
        reduced.cast(dtype)
    }
}

/// The dtype in which `dtype` is reduced on `device`.
pub(super) fn reduced_as(dtype: DType, device: Device) -> DType {
    match (dtype, device) {
        // MPI has no halves.
        (DType::F16 | DType::BF16, Device::Cpu) => DType::F32,
        // A sum of bools could wrap to 0, and one of bytes saturates in some releases of Open MPI.
        (DType::Bool, _) | (DType::U8, Device::Cpu) => DType::I32,
        _ => dtype,
    }
}

/// What all ranks must agree on about a tensor. Each has a GPU of its own, so its number is left out.
pub(super) fn describe(sizes: &[usize], dtype: DType, device: Device) -> String {
    format!("{dtype} {sizes:?}{}", if device == Device::Cpu { "" } else { " on a GPU" })
}

pub(super) fn describe_tensor(tensor: &DynTensor) -> String {
    describe(tensor.size(), tensor.dtype(), tensor.device())
}
