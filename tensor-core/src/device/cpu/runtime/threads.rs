//! Shares a kernel's work between the calling thread and a rayon pool of our own.
//!
//! The caller does its share and then waits, without stealing other work as rayon's own `join` would: a user's
//! unrelated task must not run inside this thread's `no_grad`. If no helper turns up, the caller does it all.

use crate::per_process::PerProcess;
use std::{
    any::Any,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

/// The least work, in simple operations on one element, that is worth handing to another thread.
pub(crate) const GRAIN: usize = 1 << 15;
/// More pieces than threads, so that a thread that starts late still finds some.
const PIECES_PER_THREAD: usize = 8;
/// Starting a piece stalls a loop that waits on the shared cache, so shorter ones cost more than they even out.
const GRAINS_PER_PIECE: usize = 4;
/// How long a helper watches for the next kernel before it sleeps. Waking it costs as much as a small kernel.
const LINGER: Duration = Duration::from_micros(200);

type Work<'a> = dyn Fn(Range<usize>) + Sync + 'a;

/// Calls `work` on ranges that cover `0..units` once, where each unit takes about `cost` simple operations.
///
/// The ranges depend on the thread count, so results must not depend on them.
#[inline]
pub(crate) fn split(units: usize, cost: usize, work: &Work<'_>) {
    let pieces = (units.saturating_mul(cost) / GRAIN).min(units);
    if pieces < 2 { work(0..units) } else { Team::get().run(units, pieces, work) }
}

/// The number of threads that large ops on the CPU use, the calling one included.
///
/// It starts as `RAYON_NUM_THREADS` if that is set, and otherwise as the number of cores.
pub fn get_num_threads() -> usize {
    Team::get().threads
}

/// Sets the number of threads that large ops on the CPU use, for the whole process. 0 restores the default.
///
/// Results are the same, bit for bit, on any number of threads. The child of a `fork` starts as many of its own.
///
/// ```
/// tenshape::set_num_threads(1);
/// assert_eq!(tenshape::get_num_threads(), 1);
/// ```
pub fn set_num_threads(threads: usize) {
    let mut team = current_team();
    REQUESTED_THREADS.store(threads, Ordering::Relaxed);
    *team = Some(Team::new(threads));
}

/// Kept outside the lock, so that the child of a `fork` can always read it.
static REQUESTED_THREADS: AtomicUsize = AtomicUsize::new(0);

fn current_team() -> MutexGuard<'static, Option<Arc<Team>>> {
    static TEAM: PerProcess<Mutex<Option<Arc<Team>>>> = PerProcess::new();
    lock(TEAM.get(|_| Mutex::default()))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Team {
    threads: usize,
    /// `None` if the system refuses to start threads.
    pool: Option<rayon_core::ThreadPool>,
    board: Arc<Board>,
}

/// Where helpers look for work.
#[derive(Default)]
struct Board {
    newest: Mutex<Option<Arc<Job>>>,
    /// Counts the jobs posted, so that helpers can watch without taking the lock.
    posted: AtomicUsize,
    awake: AtomicUsize,
}

struct Job {
    /// Valid until every piece is finished.
    work: *const Work<'static>,
    units: usize,
    threads: usize,
    /// Every other job runs backwards, and so starts on the data that the one before has left in the cache.
    is_backward: bool,
    claimed: Box<[AtomicBool]>,
    finished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the work is `Sync`, and is only called while `Team::run` keeps it alive.
unsafe impl Send for Job {}
// SAFETY: as for `Send`.
unsafe impl Sync for Job {}

impl Team {
    fn get() -> Arc<Self> {
        current_team().get_or_insert_with(|| Self::new(REQUESTED_THREADS.load(Ordering::Relaxed))).clone()
    }

    fn new(threads: usize) -> Arc<Self> {
        // Beyond this, starting the threads takes seconds and gains nothing.
        const MAX_THREADS: usize = 1024;
        let builder = rayon_core::ThreadPoolBuilder::new().num_threads(threads.min(MAX_THREADS));
        let pool = builder.thread_name(|number| format!("tenshape-{number}")).build().ok();
        let threads = pool.as_ref().map_or(1, rayon_core::ThreadPool::current_num_threads);
        Arc::new(Self { threads, pool, board: Arc::default() })
    }

    fn run(&self, units: usize, pieces: usize, work: &Work<'_>) {
        let threads = self.threads.min(pieces);
        let Some(pool) = self.pool.as_ref().filter(|_| threads > 1) else { return work(0..units) };
        let pieces = (pieces / threads).div_ceil(GRAINS_PER_PIECE).min(PIECES_PER_THREAD) * threads;
        let job = Arc::new(Job {
            // SAFETY: only the lifetime changes, and this call outlasts every use of the pointer.
            work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) },
            units,
            threads,
            is_backward: self.board.posted.load(Ordering::Relaxed) % 2 == 1,
            claimed: (0..pieces).map(|_| AtomicBool::new(false)).collect(),
            finished: AtomicUsize::new(0),
            panic: Mutex::new(None),
        });
        *lock(&self.board.newest) = Some(job.clone());
        self.board.posted.fetch_add(1, Ordering::Release);

        let enlist = |awake| (awake + 1 < threads).then_some(awake + 1);
        while let Ok(others) = self.board.awake.fetch_update(Ordering::Relaxed, Ordering::Relaxed, enlist) {
            let board = self.board.clone();
            pool.spawn(move || board.help(others + 1));
        }
        job.work_from(0);
        spin_until(|| job.finished.load(Ordering::Acquire) == pieces);
        if let Some(payload) = lock(&job.panic).take() {
            panic::resume_unwind(payload);
        }
    }
}

impl Board {
    fn help(&self, seat: usize) {
        loop {
            let seen = self.posted.load(Ordering::Acquire);
            let job = lock(&self.newest).clone();
            job.inspect(|job| job.work_from(seat));
            let idle_since = Instant::now();
            let is_news = || self.posted.load(Ordering::Relaxed) != seen;
            spin_until(|| is_news() || idle_since.elapsed() > LINGER);
            if !is_news() {
                self.awake.fetch_sub(1, Ordering::Relaxed);
                return;
            }
        }
    }
}

impl Job {
    /// Takes every free piece. Each seat starts at its own place, so a run of ops keeps its data in one core's cache.
    fn work_from(&self, seat: usize) {
        let pieces = self.claimed.len();
        let boundary = |piece: usize| (self.units as u128 * piece as u128 / pieces as u128) as usize;
        let [first, end] = [seat, seat + 1].map(|seat| seat * pieces / self.threads);
        let piece_at = |step| (if self.is_backward { end + pieces - 1 - step } else { first + step }) % pieces;
        let mut finished = 0;
        for piece in (0..pieces).map(piece_at) {
            if self.claimed[piece].load(Ordering::Relaxed) || self.claimed[piece].swap(true, Ordering::Relaxed) {
                continue;
            }
            // SAFETY: this piece is not counted as finished, so `Team::run` is still waiting.
            let work = unsafe { &*self.work };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| work(boundary(piece)..boundary(piece + 1)))) {
                *lock(&self.panic) = Some(payload);
            }
            finished += 1;
        }
        self.finished.fetch_add(finished, Ordering::Release);
    }
}

/// Waits briefly, and gives up the core now and then in case the awaited thread needs it.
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
