//! The loader and its settings.

use super::{
    Batches, BoxError, Collate, Dataset, Position, ToDevice,
    batches::{Job, Load},
    cursor::Cursor,
    order::Plan,
};
use crate::{
    Device, Dim,
    catch::require,
    error::Result,
    get_num_threads,
    nn::{
        Part,
        part::{Item, ItemMut, Walker},
    },
};
use std::{fmt, sync::Arc};

/// More workers than this, by default, would take cores from the model and seldom feed it faster.
const MAX_DEFAULT_WORKERS: usize = 4;
const MAX_WORKERS: usize = 1024;
const MAX_PREFETCH: usize = 1024;

/// Cuts a [`Dataset`] into batches of type `T`, which worker threads load ahead of their use.
///
/// Each loop over `&loader` is one epoch. The batches, and the random numbers that their samples draw, depend on the
/// seed and the epoch, and not on the threads.
///
/// A sample that fails or panics makes its batch an `Err` that gives the sample's index. The workers have ended by
/// then, as they have once the loop is left. If the loop goes on, it does so with the next batch.
///
/// # Resuming
///
/// A loader is a [`Part`], whose one buffer is its [`Position`]. After a checkpoint is loaded, the next loop continues
/// the epoch that was under way, with the batch after the last one that was handed out.
///
/// ```
/// use tenshape::data::{self, DataLoader};
/// use tenshape::{nn::Linear, optim::{self, Sgd}, prelude::*};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("run.safetensors");
///
/// let new_loader = || DataLoader::new(data::from_fn(6, |_| Ok(randn![3])), dim![2]).shuffle(7);
/// let (mut model, mut sgd, loader) = (Linear::<dim![3], dim![1]>::default(), Sgd::new(0.1), new_loader());
/// let mut batches = loader.iter();
/// batches.next();
/// optim::save_checkpoint(&path, &(&model, &loader), &sgd)?;
///
/// let mut resumed = new_loader();
/// optim::load_checkpoint(&path, &mut (&mut model, &mut resumed), &mut sgd)?;
/// assert_eq!(resumed.iter().next().unwrap()?, batches.next().unwrap()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DataLoader<T> {
    pub(super) plan: Plan,
    pub(super) load: Load<T>,
    pub(super) workers: usize,
    pub(super) prefetch: usize,
    pub(super) cursor: Cursor,
}

impl<T: Send + 'static> DataLoader<T> {
    /// Batches of `batch_size` samples, in order, which [`Collate`] gathers.
    ///
    /// The last batch may be smaller. With a fixed size such as `dim![32]` it cannot be, so the size must divide the
    /// samples, or the loader must [`drop_last`](Self::drop_last).
    #[track_caller]
    pub fn new<D: Dataset, B: Dim>(dataset: D, batch_size: B) -> Self
    where
        D::Sample: Collate<B, Batch = T>,
    {
        Self::with_collate(dataset, batch_size, |samples, size| Ok(D::Sample::collate(samples, size)?))
    }

    /// As [`new`](Self::new), where `collate` makes a batch from its samples and their number.
    ///
    /// ```
    /// use tenshape::data::{self, DataLoader};
    /// use tenshape::prelude::*;
    ///
    /// dims!(Batch, Seq);
    ///
    /// let texts = data::from_vec(vec![vec![5_i64, 6, 7], vec![8]]);
    /// let loader = DataLoader::with_collate(texts, Batch(2), |mut texts, batch| {
    ///     let longest = texts.iter().map(Vec::len).max().unwrap_or(0);
    ///     texts.iter_mut().for_each(|text| text.resize(longest, 0));
    ///     Ok(Tensor::from_vec(texts.concat(), size![batch, Seq(longest)])?)
    /// });
    /// assert_eq!(loader.iter().next().unwrap()?.to_vec(), [5, 6, 7, 8, 0, 0]);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[track_caller]
    pub fn with_collate<D: Dataset, B: Dim>(
        dataset: D,
        batch_size: B,
        collate: impl Fn(Vec<D::Sample>, B) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        require!(batch_size.size() > 0, Value, "DataLoader: the batch size must be at least 1");
        let plan = Plan {
            len: dataset.len(),
            batch_size: batch_size.size(),
            is_size_fixed: B::KIND.fixed().is_some(),
            drops_last: false,
            shuffle: None,
            rank: 0,
            ranks: 1,
        };
        let load = move |job: &Job<'_>| {
            let mut samples = Vec::with_capacity(job.indices.len());
            for &index in &job.indices {
                samples.push(job.sample(index, || dataset.get(index))?);
            }
            job.whole_batch(|| collate(samples, B::from_usize(job.indices.len())))
        };
        let workers = get_num_threads().min(MAX_DEFAULT_WORKERS);
        Self { plan, load: Arc::new(load), workers, prefetch: 2, cursor: Cursor::new() }
    }

    /// Visits the samples in a new random order in each epoch. The seed also decides what they draw, and is otherwise 0.
    #[must_use]
    pub fn shuffle(mut self, seed: u64) -> Self {
        self.plan.shuffle = Some(seed);
        self
    }

    /// Leaves out the samples at the end of an epoch that do not fill a batch on every rank.
    #[must_use]
    pub fn drop_last(mut self) -> Self {
        self.plan.drops_last = true;
        self
    }

    /// Loads only the share of one rank. The ranks' batches of a step, joined, are the batch that one loader of `ranks`
    /// times the batch size would give.
    ///
    /// Every rank gets the same number of batches, so that none waits for a step that another never takes. A short last
    /// step is shared as evenly as it can be. If it has fewer samples than there are ranks, the other ranks repeat the
    /// epoch's first samples.
    ///
    /// ```
    /// use tenshape::data::{self, DataLoader};
    ///
    /// let share = |rank| DataLoader::new(data::from_fn(7, Ok), 2).shard(rank, 2);
    /// let batches = |rank| Vec::from_iter(share(rank).iter().map(|batch| batch.unwrap().to_vec()));
    /// assert_eq!(batches(0), [vec![0, 1], vec![4, 5]]);
    /// assert_eq!(batches(1), [vec![2, 3], vec![6]]);
    /// ```
    #[must_use]
    #[track_caller]
    pub fn shard(mut self, rank: usize, ranks: usize) -> Self {
        require!(rank < ranks, Value, "DataLoader::shard: there is no rank {rank} among {ranks}");
        (self.plan.rank, self.plan.ranks) = (rank, ranks);
        self
    }

    /// Sets how many threads load batches, up to 1,024. With 0, the loop's own thread loads each batch when it needs
    /// it. The default is [`get_num_threads`], or 4 if that is less.
    #[doc(alias = "num_workers")]
    #[must_use]
    #[track_caller]
    pub fn workers(self, workers: usize) -> Self {
        require!(workers <= MAX_WORKERS, Value, "DataLoader::workers: {workers} is above the limit of {MAX_WORKERS}");
        Self { workers, ..self }
    }

    /// Sets how many batches each worker may hold ready, from 1 to 1,024. The default is 2.
    #[doc(alias = "prefetch_factor")]
    #[must_use]
    #[track_caller]
    pub fn prefetch(self, batches: usize) -> Self {
        let is_allowed = (1..=MAX_PREFETCH).contains(&batches);
        require!(is_allowed, Value, "DataLoader::prefetch: it takes 1 to {MAX_PREFETCH} batches, not {batches}");
        Self { prefetch: batches, ..self }
    }

    /// Has the workers move each batch to `device`. On a GPU the copy goes through pinned memory while earlier steps
    /// run, and the loop waits for nothing.
    #[doc(alias = "pin_memory")]
    #[must_use]
    pub fn device(self, device: Device) -> Self
    where
        T: ToDevice,
    {
        let on_host = self.load;
        let load = move |job: &Job<'_>| {
            let batch = on_host(job)?;
            job.whole_batch(|| Ok(batch.to_device(device)?))
        };
        Self { load: Arc::new(load), ..self }
    }

    /// The batches of one epoch, which is the next unless a position was loaded or set.
    pub fn iter(&self) -> Batches<'_, T> {
        Batches::new(self)
    }
}

impl<T> DataLoader<T> {
    /// How many batches a whole epoch has, on each rank.
    pub fn len(&self) -> usize {
        self.plan.steps_after(0)
    }

    /// Whether an epoch has no batch.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position after the last batch that was handed out. Batches that were only loaded ahead do not count.
    pub fn position(&self) -> Position {
        self.cursor.position()
    }

    /// Has the next loop start at `position`.
    ///
    /// ```
    /// use tenshape::data::{self, DataLoader, Position};
    ///
    /// let mut loader = DataLoader::new(data::from_fn(5, Ok), 2);
    /// loader.set_position(Position { epoch: 3, samples: 4 });
    /// assert_eq!(loader.iter().count(), 1);
    /// assert_eq!(loader.position(), Position { epoch: 4, samples: 0 });
    /// ```
    #[doc(alias = "set_epoch")]
    pub fn set_position(&mut self, position: Position) {
        self.cursor.resume_from(position);
    }
}

impl<'a, T: Send + 'static> IntoIterator for &'a DataLoader<T> {
    type Item = Result<T>;
    type IntoIter = Batches<'a, T>;

    fn into_iter(self) -> Batches<'a, T> {
        self.iter()
    }
}

#[diagnostic::do_not_recommend]
impl<T> Part for DataLoader<T> {
    fn walk<'a>(&'a self, walker: &mut Walker<'_, Item<'a>>) {
        self.cursor.walk(&self.plan, walker);
    }

    fn walk_mut<'a>(&'a mut self, walker: &mut Walker<'_, ItemMut<'a>>) {
        self.cursor.walk_mut(walker);
    }
}

impl<T> fmt::Debug for DataLoader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("DataLoader");
        fields.field("samples", &self.plan.len).field("batch_size", &self.plan.batch_size);
        fields.field("position", &self.position()).finish_non_exhaustive()
    }
}
