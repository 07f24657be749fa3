//! Shares a kernel's work between the calling thread and a rayon pool of our own.
//!
//! The caller does its share and then waits, without stealing other work as rayon's own `join` would: a user's
//! unrelated task must not run inside this thread's `no_grad`. If no worker starts in time, the caller does it all.

use crate::{lock::lock, per_process::PerProcess};
use std::{
    any::Any,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

/// The least work, in simple operations on one element, that is worth handing to another thread.
pub(crate) const GRAIN: usize = 1 << 15;
/// There are more chunks than threads, so that a thread that starts late still finds work.
const MAX_CHUNKS_PER_THREAD: usize = 8;
/// Each new chunk stalls a memory-bound loop, so smaller chunks would cost more than better balance gains.
pub(crate) const GRAINS_PER_CHUNK: usize = 4;
/// How long a worker spins, waiting for the next job, before it sleeps. Waking it costs as much as a small kernel.
const SPIN_TIME: Duration = Duration::from_micros(200);

type Work<'a> = dyn Fn(Range<usize>) + Sync + 'a;

/// Calls `work` on ranges that cover `0..units` once, where each unit takes about `cost` simple operations.
///
/// The ranges depend on the thread count, so results must not depend on them.
#[inline]
pub(crate) fn split(units: usize, cost: usize, work: &Work<'_>) {
    let chunks = (units.saturating_mul(cost) / GRAIN).min(units);
    if chunks < 2 { work(0..units) } else { Pool::get().run(units, chunks, work) }
}

/// The number of threads that large ops on the CPU use, the calling one included.
///
/// It starts as `RAYON_NUM_THREADS` if that is set, and otherwise as the number of cores.
pub fn get_num_threads() -> usize {
    Pool::get().threads
}

/// Sets the number of threads that large ops on the CPU use, for the whole process. 0 restores the default.
///
/// Results are the same, bit for bit, on any number of threads. The child of a `fork` starts a pool of the same size.
///
/// ```
/// tenshape::set_num_threads(1);
/// assert_eq!(tenshape::get_num_threads(), 1);
/// ```
pub fn set_num_threads(threads: usize) {
    let mut pool = current_pool();
    REQUESTED_THREADS.store(threads, Ordering::Relaxed);
    *pool = Some(Pool::new(threads));
}

/// Uses `threads` in place of all the cores, unless the user has chosen a count.
#[cfg(feature = "distributed")]
pub(crate) fn limit_default_threads(threads: usize) {
    let from_environment = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    if REQUESTED_THREADS.load(Ordering::Relaxed) == 0 && from_environment.unwrap_or(0_usize) == 0 {
        set_num_threads(threads);
    }
}

/// Kept outside the lock, so that the child of a `fork` can always read it.
static REQUESTED_THREADS: AtomicUsize = AtomicUsize::new(0);

fn current_pool() -> MutexGuard<'static, Option<Arc<Pool>>> {
    static POOL: PerProcess<Mutex<Option<Arc<Pool>>>> = PerProcess::new();
    lock(POOL.get(|_| Mutex::default()))
}

struct Pool {
    threads: usize,
    /// `None` if the system refuses to start threads.
    workers: Option<rayon_core::ThreadPool>,
    slot: Arc<JobSlot>,
}

/// Holds the latest job, for workers to poll.
#[derive(Default)]
struct JobSlot {
    latest: Mutex<Option<Arc<Job>>>,
    /// Counts the jobs posted, so that workers can poll without taking the lock.
    posted: AtomicUsize,
    /// The workers that are working or spinning.
    awake: AtomicUsize,
}

/// One call of [`split`], cut into chunks that threads claim.
struct Job {
    /// Valid until every chunk is finished.
    work: *const Work<'static>,
    units: usize,
    threads: usize,
    /// Every other job takes its chunks in reverse, and so starts on data that the previous job left in the cache.
    is_reversed: bool,
    claimed: Box<[AtomicBool]>,
    finished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the work is `Sync`, and is only called while `Pool::run` keeps it alive.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Pool {
    fn get() -> Arc<Self> {
        current_pool().get_or_insert_with(|| Self::new(REQUESTED_THREADS.load(Ordering::Relaxed))).clone()
    }

    fn new(threads: usize) -> Arc<Self> {
        // Beyond this, starting the threads takes seconds and gains nothing.
        const MAX_THREADS: usize = 1024;
        let builder = rayon_core::ThreadPoolBuilder::new().num_threads(threads.min(MAX_THREADS));
        let workers = builder.thread_name(|number| format!("tenshape-{number}")).build().ok();
        let threads = workers.as_ref().map_or(1, rayon_core::ThreadPool::current_num_threads);
        Arc::new(Self { threads, workers, slot: Arc::default() })
    }

    fn run(&self, units: usize, chunks: usize, work: &Work<'_>) {
        let threads = self.threads.min(chunks);
        let Some(workers) = self.workers.as_ref().filter(|_| threads > 1) else { return work(0..units) };
        let chunks = (chunks / threads).div_ceil(GRAINS_PER_CHUNK).min(MAX_CHUNKS_PER_THREAD) * threads;
        let job = Arc::new(Job {
            // SAFETY: only the lifetime changes, and this call outlasts every use of the pointer.
            work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) },
            units,
            threads,
            is_reversed: self.slot.posted.load(Ordering::Relaxed) % 2 == 1,
            claimed: (0..chunks).map(|_| AtomicBool::new(false)).collect(),
            finished: AtomicUsize::new(0),
            panic: Mutex::new(None),
        });
        *lock(&self.slot.latest) = Some(job.clone());
        self.slot.posted.fetch_add(1, Ordering::Release);

        let wake_one = |awake| (awake + 1 < threads).then_some(awake + 1);
        while let Ok(others) = self.slot.awake.fetch_update(Ordering::Relaxed, Ordering::Relaxed, wake_one) {
            let slot = self.slot.clone();
            workers.spawn(move || slot.run_worker(others + 1));
        }
        job.work_from(0);
        spin_until(|| job.finished.load(Ordering::Acquire) == chunks);
        if let Some(payload) = lock(&job.panic).take() {
            panic::resume_unwind(payload);
        }
    }
}

impl JobSlot {
    fn run_worker(&self, thread: usize) {
        loop {
            let seen = self.posted.load(Ordering::Acquire);
            let job = lock(&self.latest).clone();
            job.inspect(|job| job.work_from(thread));
            let idle_since = Instant::now();
            let has_new_job = || self.posted.load(Ordering::Relaxed) != seen;
            spin_until(|| has_new_job() || idle_since.elapsed() > SPIN_TIME);
            if !has_new_job() {
                self.awake.fetch_sub(1, Ordering::Relaxed);
                return;
            }
        }
    }
}

impl Job {
    /// Runs every unclaimed chunk. Each thread starts in its own part of the range, so that successive ops find that
    /// part in the same core's cache.
    fn work_from(&self, thread: usize) {
        let chunks = self.claimed.len();
        let boundary = |chunk: usize| (self.units as u128 * chunk as u128 / chunks as u128) as usize;
        let [first, end] = [thread, thread + 1].map(|thread| thread * chunks / self.threads);
        let chunk_at = |step| (if self.is_reversed { end + chunks - 1 - step } else { first + step }) % chunks;
        let mut finished = 0;
        for chunk in (0..chunks).map(chunk_at) {
            if self.claimed[chunk].load(Ordering::Relaxed) || self.claimed[chunk].swap(true, Ordering::Relaxed) {
                continue;
            }
            // SAFETY: this chunk is not counted as finished, so `Pool::run` is still waiting.
            let work = unsafe { &*self.work };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| work(boundary(chunk)..boundary(chunk + 1)))) {
                *lock(&self.panic) = Some(payload);
            }
            finished += 1;
        }
        self.finished.fetch_add(finished, Ordering::Release);
    }
}

/// Spins until `done`. It yields now and then, in case the awaited thread needs it.
fn spin_until(done: impl Fn() -> bool) {
    loop {
        for _ in 0..64 {
            if done() {
                return;
            }
            std::hint::spin_loop();
        }
        std::thread::yield_now();
    }
}
