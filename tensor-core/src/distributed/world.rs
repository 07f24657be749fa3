//! The processes of a job, and this one's place among them.

use super::{agreement::disagreement, exit, launcher::Launcher, mpi::Mpi, worker::Worker};
use crate::{
    Device, cuda,
    device::limit_default_threads,
    error::{Error, Result, ensure},
};
use std::{fmt, num::NonZeroUsize, sync::OnceLock, thread};

/// All the processes that a launcher has started together. Each is a *rank*.
///
/// A method that involves the others is a *collective*: every rank must call it, in the same order, with tensors of the
/// same shape and dtype. If they do not, each gets an [error](crate::ErrorKind::Distributed) that names the ranks, and
/// the world can still be used. So make these calls from one thread at a time.
///
/// Tensors on the CPU go through MPI, and those on a GPU through NCCL. As in PyTorch, results track no gradient.
///
/// ```
/// use tenshape::{distributed::{ReduceOp, World}, prelude::*};
///
/// let world = World::init()?;
/// let count = world.all_reduce(&ones![1], ReduceOp::Sum)?;
/// if world.rank() == 0 {
///     println!("{} ranks", count.item());
/// }
/// # Ok::<(), tenshape::Error>(())
/// ```
#[derive(Clone)]
pub struct World(&'static Shared);

struct Shared {
    place: Place,
    /// `None` in a world of one.
    worker: Option<Worker>,
}

#[derive(Clone, Copy)]
struct Place {
    rank: usize,
    size: usize,
    local_rank: usize,
    local_size: usize,
    /// The ranks that can run on any of this one's cores, itself included.
    sharing_cores: usize,
}

static WORLD: OnceLock<Result<Shared>> = OnceLock::new();

impl World {
    /// Joins the job that `mpirun` or `srun` has started, or else is a world of one. Later calls give the same world.
    ///
    /// It loads the launcher's kind of MPI library, or the one that `TENSHAPE_MPI_LIBRARY` names, and fails if that does
    /// not find the launcher's ranks. Ranks that can run on the same cores divide them, unless
    /// [`set_num_threads`](crate::set_num_threads) or `RAYON_NUM_THREADS` has chosen a count.
    ///
    /// A program that ends well waits for the other ranks to end. One that fails does not, and the launcher ends them.
    ///
    /// ```
    /// let world = tenshape::distributed::World::init()?;
    /// assert!(world.rank() < world.size() && world.local_rank() < world.local_size());
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[doc(alias = "init_process_group")]
    pub fn init() -> Result<Self> {
        let shared = WORLD.get_or_init(Shared::start).as_ref();
        shared.map(Self).map_err(|cause| Error::new(cause.kind(), cause.to_string()).in_op("World::init", []))
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.0.place.rank
    }

    /// The number of ranks.
    #[doc(alias = "world_size")]
    pub fn size(&self) -> usize {
        self.0.place.size
    }

    /// This process's number among those on its machine.
    pub fn local_rank(&self) -> usize {
        self.0.place.local_rank
    }

    /// The number of ranks on this machine.
    pub fn local_size(&self) -> usize {
        self.0.place.local_size
    }

    /// This rank's own GPU: the one whose number is its [`local_rank`](Self::local_rank), or the only one that it sees,
    /// as when a scheduler gives one to each task.
    ///
    /// ```
    /// use tenshape::{distributed::World, prelude::*};
    ///
    /// let world = World::init()?;
    /// let device = if cuda::is_available() { world.local_gpu()? } else { Device::Cpu };
    /// assert_eq!(ones![2, device = device].device(), device);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn local_gpu(&self) -> Result<Device> {
        let (gpus, ranks) = (cuda::device_count(), self.local_size());
        let choose = || {
            ensure!(gpus <= 1 || gpus >= ranks, Device, "this machine has {ranks} ranks, but only {gpus} GPUs");
            let device = Device::Cuda(if gpus > 1 { self.local_rank() } else { 0 });
            device.check_available().map(|()| device)
        };
        choose().map_err(|error| error.in_op("local_gpu", []))
    }

    /// `None` in a world of one.
    pub(super) fn worker(&self) -> Option<&'static Worker> {
        self.0.worker.as_ref()
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}

impl Shared {
    fn start() -> Result<Self> {
        let Some(launcher) = Launcher::detect()? else {
            let place = Place { rank: 0, size: 1, local_rank: 0, local_size: 1, sharing_cores: 1 };
            return Ok(Self { place, worker: None });
        };
        let (worker, cores) = (Worker::start(launcher)?, allowed_cores());
        let place = worker.submit(move |mpi| Place::find(mpi, &cores)).wait()?;
        let available = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        limit_default_threads((available / place.sharing_cores).max(1));
        exit::on_success(leave);
        Ok(Self { place, worker: Some(worker) })
    }
}

impl Place {
    fn find(mpi: &dyn Mpi, cores: &[u8]) -> Result<Self> {
        let (local_rank, all_cores) = mpi.gather_on_machine(cores)?;
        let overlaps = |other: &&[u8]| other.iter().zip(cores).any(|(theirs, ours)| theirs & ours != 0);
        let (local_size, sharing_cores) =
            (all_cores.len() / cores.len(), all_cores.chunks(cores.len()).filter(overlaps).count());
        Ok(Self { rank: mpi.rank(), size: mpi.size(), local_rank, local_size, sharing_cores })
    }
}

/// A bit for each core that this thread may run on. A launcher may have bound each rank to some.
fn allowed_cores() -> [u8; 1024] {
    #[cfg(target_os = "linux")]
    {
        let mut mask = [0_u8; 1024];
        // SAFETY: the kernel writes at most that many bytes.
        if unsafe { libc::sched_getaffinity(0, mask.len(), mask.as_mut_ptr().cast()) } == 0 {
            return mask;
        }
    }
    [u8::MAX; 1024]
}

/// Waits for the other ranks to end too. Meanwhile each of their collectives fails, and names this rank.
extern "C" fn leave() {
    let Some(Ok(Shared { worker: Some(worker), .. })) = WORLD.get() else { return };
    let all_have_ended = worker.submit(|mpi| {
        while disagreement(mpi, "the end of the program")?.is_some() {}
        Ok(())
    });
    if all_have_ended.wait().is_ok() {
        worker.stop();
    }
}
