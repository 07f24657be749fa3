//! The thread that makes every MPI call, so that gradients can travel while the backward pass goes on.

use super::{
    launcher::Launcher,
    mpi::{self, Mpi},
};
use crate::error::{Result, error};
use std::{
    process,
    sync::mpsc::{self, Receiver, Sender},
    thread,
};

type Job = Box<dyn FnOnce(&dyn Mpi) + Send>;

/// It runs jobs in the order in which they were submitted.
pub(super) struct Worker {
    jobs: Sender<Job>,
    /// The child of a `fork` has no such thread.
    process: u32,
}

/// The result of a job that has been submitted.
pub(super) struct Pending<T>(Receiver<Result<T>>);

impl Worker {
    /// Returns once MPI has joined the job of `launcher`.
    pub(super) fn start(launcher: Launcher) -> Result<Self> {
        let ((jobs, queue), (report, started)) = (mpsc::channel::<Job>(), mpsc::channel());
        let serve = move || match mpi::start(&launcher) {
            Ok(mpi) => {
                _ = report.send(Ok(()));
                queue.iter().for_each(|job| job(&*mpi));
            }
            Err(error) => _ = report.send(Err(error)),
        };
        let spawned = thread::Builder::new().name("tenshape-mpi".into()).spawn(serve);
        spawned.map_err(|cause| error!(Distributed, "cannot start a thread for MPI: {cause}"))?;
        Pending(started).wait().map(|()| Self { jobs, process: process::id() })
    }

    pub(super) fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&dyn Mpi) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (report, result) = mpsc::channel();
        if self.process == process::id() {
            _ = self.jobs.send(Box::new(move |mpi| _ = report.send(job(mpi))));
        } else {
            _ = report.send(Err(error!(Distributed, "the child of a `fork` is not a rank")));
        }
        Pending(result)
    }

    /// Finalises MPI after the jobs so far. Later jobs never run.
    pub(super) fn stop(&self) {
        let (report, stopped) = mpsc::channel();
        _ = self.jobs.send(Box::new(move |mpi| {
            // SAFETY: this thread makes no more calls.
            unsafe { mpi.finalize() };
            _ = report.send(());
            loop {
                thread::park();
            }
        }));
        _ = stopped.recv();
    }
}

impl<T> Pending<T> {
    pub(super) fn ready(result: Result<T>) -> Self {
        let (report, pending) = mpsc::channel();
        _ = report.send(result);
        Self(pending)
    }

    pub(super) fn wait(self) -> Result<T> {
        self.0.recv().map_err(|_| error!(Distributed, "the thread that calls MPI has panicked"))?
    }
}
