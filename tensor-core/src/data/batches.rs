//! One epoch's iterator, and the threads that load its batches.

use super::{BoxError, DataLoader, order::Epoch};
use crate::{
    Error, ErrorKind, Generator, catch,
    error::{Result, ensure, error},
    no_grad,
};
use std::{
    any::Any,
    fmt,
    iter::FusedIterator,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
};
use tenshape_macros::on_demand;

/// Makes one batch.
pub(super) type Load<T> = Arc<dyn Fn(&Job<'_>) -> Result<T> + Send + Sync>;

/// One batch to make.
pub(super) struct Job<'a> {
    pub(super) indices: Vec<usize>,
    epoch: &'a Epoch,
    step: usize,
    is_cancelled: &'a AtomicBool,
}

#[on_demand]
impl<'a> Job<'a> {
    fn new(epoch: &'a Epoch, step: usize, is_cancelled: &'a AtomicBool) -> Self {
        Self { indices: epoch.indices(step), epoch, step, is_cancelled }
    }

    /// Runs the user's code for one sample.
    pub(super) fn sample<R>(&self, index: usize, body: impl FnOnce() -> Result<R, BoxError>) -> Result<R> {
        ensure!(!self.is_cancelled.load(Ordering::Relaxed), Value, "the batch is no longer wanted");
        guarded(self.epoch.sample_generator(index), body).map_err(|error| error.about(format_args!("sample {index}")))
    }

    /// Runs the user's code for all the samples together.
    pub(super) fn whole_batch<R>(&self, body: impl FnOnce() -> Result<R, BoxError>) -> Result<R> {
        guarded(self.epoch.batch_generator(self.step), body)
            .map_err(|error| error.about(format_args!("the batch of samples {:?}", self.indices)))
    }
}

/// Runs `body` alike on any thread, and turns a panic into an error.
fn guarded<R>(mut generator: Generator, body: impl FnOnce() -> Result<R, BoxError>) -> Result<R> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| catch(|| generator.scope(|| no_grad(body)))));
    let result = outcome.map_err(panicked)?.map_err(|error| failed(error.into()))?;
    result.map_err(failed)
}

#[on_demand]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    error!(Value, "it panicked: {}", message.unwrap_or("with no message"))
}

/// The error with its causes, since the caller gets only text.
#[on_demand]
fn failed(error: BoxError) -> Error {
    let other = if error.is::<std::io::Error>() { ErrorKind::Io } else { ErrorKind::Value };
    let (mut text, mut source) = (error.to_string(), error.source());
    while let Some(cause) = source {
        (text, source) = (format!("{text}: {cause}"), cause.source());
    }
    Error::new(error.downcast_ref().map_or(other, Error::kind), text)
}

/// Threads that take the steps in turn. Each has a queue of its own, so the batches come out in order.
struct Workers<T> {
    queues: Vec<mpsc::Receiver<Result<T>>>,
    threads: Vec<JoinHandle<()>>,
    first_step: usize,
    is_cancelled: Arc<AtomicBool>,
}

impl<T: Send + 'static> Workers<T> {
    /// `None` if none is wanted, or if the system refuses a thread.
    fn start(loader: &DataLoader<T>, epoch: &Arc<Epoch>, steps: Range<usize>) -> Option<Self> {
        let count = loader.workers.min(steps.len());
        let mut workers =
            Self { queues: Vec::new(), threads: Vec::new(), first_step: steps.start, is_cancelled: Arc::default() };
        for number in 0..count {
            // A worker holds one more batch while it waits for room.
            let (sender, queue) = mpsc::sync_channel(loader.prefetch - 1);
            let (load, epoch, is_cancelled) = (loader.load.clone(), epoch.clone(), workers.is_cancelled.clone());
            let mut steps = steps.clone().skip(number).step_by(count);
            let work = move || _ = steps.try_for_each(|step| sender.send(load(&Job::new(&epoch, step, &is_cancelled))));
            workers.threads.push(thread::Builder::new().name(format!("loader-{number}")).spawn(work).ok()?);
            workers.queues.push(queue);
        }
        (count > 0).then_some(workers)
    }

    fn receive(&self, step: usize) -> Result<T> {
        let queue = &self.queues[(step - self.first_step) % self.queues.len()];
        queue.recv().map_err(|_| error!(Value, "a worker panicked as it dropped a sample"))?
    }
}

impl<T> Drop for Workers<T> {
    /// Waits only for the samples that are being read.
    fn drop(&mut self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.queues.clear();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

/// The batches of one epoch, from [`DataLoader::iter`]. Dropping it ends its workers.
#[must_use]
pub struct Batches<'a, T> {
    loader: &'a DataLoader<T>,
    /// The error, until it is handed out, if the epoch cannot begin.
    epoch: Result<Arc<Epoch>, Option<Error>>,
    steps: Range<usize>,
    workers: Option<Workers<T>>,
}

impl<'a, T: Send + 'static> Batches<'a, T> {
    pub(super) fn new(loader: &'a DataLoader<T>) -> Self {
        match loader.cursor.begin(&loader.plan).and_then(|start| Epoch::new(loader.plan, start)) {
            Ok(epoch) => {
                let (steps, epoch) = (0..epoch.steps(), Arc::new(epoch));
                if steps.is_empty() {
                    loader.cursor.advance_to(epoch.position_after(0));
                }
                Self { loader, workers: Workers::start(loader, &epoch, steps.clone()), epoch: Ok(epoch), steps }
            }
            Err(error) => Self { loader, epoch: Err(Some(error)), steps: 0..1, workers: None },
        }
    }

    fn batch(&mut self, step: usize) -> Result<T> {
        let epoch = self.epoch.as_mut().map_err(|error| error.take().expect("such an epoch has one step"))?;
        let workers = self.workers.take().or_else(|| Workers::start(self.loader, epoch, step..self.steps.end));
        let batch = match &workers {
            Some(workers) => workers.receive(step),
            None => (self.loader.load)(&Job::new(epoch, step, &AtomicBool::new(false))),
        };
        self.workers = workers.filter(|_| batch.is_ok() && !self.steps.is_empty());
        self.loader.cursor.advance_to(epoch.position_after(step + 1));
        batch
    }
}

impl<T: Send + 'static> Iterator for Batches<'_, T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let step = self.steps.next()?;
        Some(self.batch(step).map_err(|error| error.in_op("DataLoader", [])))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.steps.size_hint()
    }
}

impl<T: Send + 'static> ExactSizeIterator for Batches<'_, T> {}
impl<T: Send + 'static> FusedIterator for Batches<'_, T> {}

impl<T> fmt::Debug for Batches<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("left", &self.steps.len()).finish_non_exhaustive()
    }
}
