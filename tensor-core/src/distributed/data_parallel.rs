//! The optimiser that keeps every rank's copy of a model the same.

use super::{World, group::Group};
use crate::{
    DynTensor,
    catch::OrPanic,
    error::Result,
    nn::{Part, load::StateDict},
    optim::Optimizer,
};
use std::fmt;

/// Wraps an optimiser, so that the ranks train one model together: PyTorch's `DistributedDataParallel`.
///
/// While it lives, each `backward` that reaches the model averages its gradients over the ranks, and sends them while it
/// still runs. So clipping sees what one process would see, and accumulation, tied weights and
/// [`nn::checkpoint`](crate::nn::checkpoint) need no care. A parameter that only some ranks use counts as zeros on the
/// others, and one that none uses gets no gradient. After each step the ranks have the same weights, bit for bit, and
/// rank 0's buffers.
///
/// `backward` and `step` are collectives, so every rank must take the same number of batches. In a world of one, this
/// is just the optimiser.
///
/// ```
/// use tenshape::distributed::{DataParallel, World};
/// use tenshape::{nn::{Linear, Module}, optim::{self, AdamW, Optimizer}, prelude::*};
///
/// let world = World::init()?;
/// let mut model = Linear::new(dim![3], dim![1]);
/// let mut optimizer = DataParallel::new(&world, &mut model, AdamW::new(0.01))?;
///
/// model.forward(&randn![8, 3]).square().mean().backward();
/// optim::clip_grad_norm_(&model, 1.0);
/// optimizer.step(&mut model);
/// # Ok::<(), tenshape::Error>(())
/// ```
#[doc(alias = "DistributedDataParallel", alias = "DDP")]
pub struct DataParallel<O> {
    optimizer: O,
    group: Group,
}

impl<O: Optimizer> DataParallel<O> {
    /// Sends rank 0's weights and buffers to the others. It fails, on every rank, if their models or optimisers differ.
    ///
    /// It also gives this thread's [`Generator`](crate::Generator) a stream of its own, derived from rank 0's, so that
    /// ranks draw different dropout masks. So call [`manual_seed`](crate::manual_seed) first, and move the model to its
    /// device first too. For groups of parameters, wrap each optimiser with the same model.
    pub fn new(world: &World, model: &mut dyn Part, optimizer: O) -> Result<Self> {
        Self::wrap("DataParallel::new", world, model, optimizer, false)
    }

    /// As [`new`](Self::new), but each rank keeps the optimiser's state for only its share of the parameters, updates
    /// those, and sends them to the others: stage 1 of ZeRO. The weights come out the same, bit for bit.
    ///
    /// A share is made of whole parameters, so some rank holds the state of the largest. `state_dict` becomes a
    /// collective, which gives every rank the whole state in main memory. A checkpoint is that of an unsharded
    /// optimiser, so it opens with any number of ranks, or with no wrapper.
    ///
    /// ```
    /// # use tenshape::{distributed::{DataParallel, World}, nn::Linear, optim::{AdamW, Optimizer}, prelude::*};
    /// # let (world, mut model) = (World::init()?, Linear::new(dim![3], dim![1]));
    /// let mut optimizer = DataParallel::sharded(&world, &mut model, AdamW::new(0.01))?;
    /// model.forward(&randn![3]).backward();
    /// optimizer.step(&mut model);
    /// AdamW::new(0.01).load_state_dict(optimizer.state_dict())?;
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    #[doc(alias = "ZeroRedundancyOptimizer")]
    pub fn sharded(world: &World, model: &mut dyn Part, optimizer: O) -> Result<Self> {
        Self::wrap("DataParallel::sharded", world, model, optimizer, true)
    }

    fn wrap(call: &'static str, world: &World, model: &mut dyn Part, mut optimizer: O, shards: bool) -> Result<Self> {
        let group = Group::join(call, world, model, &mut optimizer, shards).map_err(|error| error.in_op(call, []))?;
        Ok(Self { optimizer, group })
    }

    /// The optimiser inside. If the state is sharded, it has only this rank's share.
    pub fn inner(&self) -> &O {
        &self.optimizer
    }

    /// Runs `body`, whose backward passes only add to this rank's gradients. The next one outside it averages the sums.
    /// That saves traffic when accumulating, and changes the result only by rounding.
    ///
    /// ```
    /// # use tenshape::{distributed::{DataParallel, World}, nn::Linear, optim::{AdamW, Optimizer}, prelude::*};
    /// # let (world, mut model) = (World::init()?, Linear::new(dim![3], dim![1]));
    /// # let mut optimizer = DataParallel::new(&world, &mut model, AdamW::new(0.01))?;
    /// let accumulate = || (model.forward(&randn![8, 3]).square().mean() / 4.0).backward();
    /// optimizer.no_sync(|| (0..3).for_each(|_| accumulate()));
    /// accumulate();
    /// optimizer.step(&mut model);
    /// # Ok::<(), tenshape::Error>(())
    /// ```
    pub fn no_sync<R>(&self, body: impl FnOnce() -> R) -> R {
        let _pauses = Vec::from_iter(self.group.watched.values().map(|watched| watched.pause()));
        body()
    }

    /// [`optim::save_checkpoint`](crate::optim::save_checkpoint) as a collective. Only rank 0 writes, and every rank
    /// returns once the file is whole, or with the error. To resume, each calls
    /// [`optim::load_checkpoint`](crate::optim::load_checkpoint).
    ///
    /// ```
    /// # use tenshape::{distributed::{DataParallel, World}, nn::Linear, optim::{self, AdamW}, prelude::*};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("run.safetensors");
    /// # let (world, mut model) = (World::init()?, Linear::<_, _>::new(dim![3], dim![1]));
    /// let mut optimizer = DataParallel::sharded(&world, &mut model, AdamW::new(0.01))?;
    /// optimizer.save_checkpoint(&path, &model)?;
    /// optim::load_checkpoint(&path, &mut model, &mut optimizer)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "safetensors")]
    pub fn save_checkpoint(&self, path: impl AsRef<std::path::Path>, model: &dyn Part) -> Result<()> {
        let world = &self.group.world;
        let save = || {
            let state = self.group.whole_state(&self.optimizer)?;
            let write = || crate::optim::write_checkpoint(path.as_ref(), model, state, 0);
            world.agree_on("saving a checkpoint", if world.rank() == 0 { write() } else { Ok(()) })
        };
        save().map_err(|error| error.in_op("save_checkpoint", []))
    }
}

impl<O: Optimizer> Optimizer for DataParallel<O> {
    fn step_where(&mut self, model: &mut dyn Part, selects: &dyn Fn(&str, &DynTensor) -> bool) {
        if self.group.watched.is_empty() {
            return self.optimizer.step_where(model, selects);
        }
        self.group.step(&mut self.optimizer, model, selects).map_err(|error| error.in_op("step", [])).or_panic();
    }

    fn steps(&self) -> usize {
        self.optimizer.steps()
    }

    fn learning_rate(&self) -> f64 {
        self.optimizer.learning_rate()
    }

    fn set_learning_rate(&mut self, learning_rate: f64) {
        self.optimizer.set_learning_rate(learning_rate);
    }

    fn state_dict(&self) -> StateDict {
        self.group.whole_state(&self.optimizer).map_err(|error| error.in_op("state_dict", [])).or_panic()
    }

    fn load_state_dict(&mut self, tensors: StateDict) -> Result<()> {
        self.group.load_share(&mut self.optimizer, tensors).map_err(|error| error.in_op("load_state_dict", []))
    }

    fn seed_mask(&self) -> u64 {
        self.group.world.seed_mask()
    }
}

impl<O: fmt::Debug> fmt::Debug for DataParallel<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("DataParallel");
        fields.field("world", &self.group.world).field("optimizer", &self.optimizer).finish_non_exhaustive()
    }
}
