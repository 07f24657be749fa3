//! Collectives of tensors on GPUs. MPI still carries the agreement, and the id by which NCCL's ranks find each other.

use super::{
    World,
    agreement::Proposal,
    exit,
    transfer::{Series, Transfer},
};
use crate::{
    DType, Device,
    collective::{Call, Collective},
    device::{Communicator, Enqueued, Nccl},
    error::{Result, ensure},
};
use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

/// This rank's GPU, which is that of its first collective, and its link to the others.
static CONNECTION: OnceLock<(Device, Communicator)> = OnceLock::new();
static USES_NCCL_ALONE: AtomicBool = AtomicBool::new(false);

/// Has a world of one call NCCL too, so that a machine with one GPU can test those calls.
pub fn use_nccl_even_alone() {
    USES_NCCL_ALONE.store(true, Relaxed);
}

impl World {
    pub(super) fn uses_nccl(&self) -> bool {
        self.worker().is_some() || USES_NCCL_ALONE.load(Relaxed)
    }

    /// Enqueues `transfer`, unless it is empty, and returns it with the maxima of the proposal's numbers.
    #[expect(clippy::type_complexity, reason = "the two fields of `InFlight`")]
    pub(super) fn start_on_gpu(
        &self,
        series: &Series,
        proposal: Proposal,
        transfer: Result<Transfer>,
    ) -> Result<(Option<Enqueued>, (Transfer, Vec<i64>))> {
        let transfer = transfer.and_then(|transfer| check_own_gpu(transfer.result().device()).map(|()| transfer));
        let (transfer, maxima) = self.propose(series, proposal, transfer, |_, _| Ok(())).wait()?;
        let (result, call) = (transfer.result(), transfer.call());
        if call.count == 0 {
            return Ok((None, (transfer, maxima)));
        }
        let communicator = match CONNECTION.get() {
            Some((_, communicator)) => communicator,
            None => self.connect(result.device()).inspect_err(|_| series.fail())?,
        };
        // What is known of the values of an integer tensor no longer holds.
        result.address_to_write(result.layout());
        // SAFETY: the promises of `Transfer::new`. `InFlight` keeps the buffers until it has dropped the result.
        Ok((Some(unsafe { communicator.enqueue(&call)? }), (transfer, maxima)))
    }

    fn connect(&self, device: Device) -> Result<&'static Communicator> {
        let (rank, size) = (self.rank(), self.size());
        let with_id = |nccl: &'static Nccl| Ok((nccl, if rank == 0 { nccl.new_id()? } else { [0; 128] }));
        let Device::Cuda(number) = device else { unreachable!("MPI carries tensors on the CPU") };
        let loaded = Nccl::load(number).and_then(with_id);
        let sent = self.propose(&Series::default(), Proposal::new("loading NCCL"), loaded, |mpi, (_, id)| {
            let (collective, count, id) = (Collective::Broadcast { root: 0 }, id.len(), id.as_mut_ptr());
            // SAFETY: that is the id's buffer.
            unsafe { mpi.run(&Call { collective, send: id, receive: id, count, dtype: DType::U8 }) }
        });
        let ((nccl, id), _) = sent.wait()?;
        let communicator = self.agree_on("starting NCCL", nccl.connect(id, rank, size))?;
        // Registered now, it runs before the handlers with which NCCL has just arranged to shut down.
        exit::on_success(disconnect);
        Ok(&CONNECTION.get_or_init(|| (device, communicator)).1)
    }
}

fn check_own_gpu(device: Device) -> Result<()> {
    let own = CONNECTION.get().map_or(device, |&(own, _)| own);
    ensure!(device == own, Device, "a rank has one GPU, and this one's earlier collectives were on {own}");
    Ok(())
}

extern "C" fn disconnect() {
    // Nobody is left to tell of an error.
    CONNECTION.get().inspect(|(_, communicator)| _ = communicator.close());
}
