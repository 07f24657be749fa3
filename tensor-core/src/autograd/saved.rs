//! The values that a node keeps for its backward pass, and how those of a checkpointed region are dropped and
//! computed again.
//!
//! A region records its graph as any code does, and loses only the saved values. So its gradients are those of the
//! plain forward pass, bit for bit, whatever kind of backward pass asks for them.

use super::{Activation, active_levels, enable_grad, function::drop_without_recursion};
use crate::{
    catch::catch,
    device::{Array, Formula, HiddenAxes, Level},
    error::{Result, ensure},
    lock::lock,
    profiler::{self, Kind},
};
use smallvec::SmallVec;
use std::{
    cell::RefCell,
    hash::{DefaultHasher, Hash, Hasher},
    mem::{self, ManuallyDrop},
    sync::{Arc, Mutex, Weak},
};

pub(super) type SavedValues = SmallVec<[(Array, Origin); 2]>;

/// Where a saved value is in the graph. Holding the tensor itself would tie an output to its own node in a cycle.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Constant,
    Input(usize),
    Output(usize),
    /// Input 0, of which the node's result is this formula.
    Argument(&'static Formula),
    /// The value stands for this input, which is the formula of it.
    Recomputed(u8, &'static Formula),
}

pub(super) enum Saved {
    /// `None` once a backward pass has freed them.
    Kept(Mutex<Option<SavedValues>>),
    Checkpointed(Arc<Slot>),
}

/// The saved values of one op in a region.
pub(super) struct Slot {
    contents: Mutex<Contents>,
    /// Those of each value that is batched, by its position. A `vmap` inside the region has a new level in each run.
    hidden_axes: Vec<(usize, Arc<HiddenAxes>)>,
}

struct Contents {
    values: Option<SavedValues>,
    /// What can compute the values again.
    region: Option<Arc<Region>>,
}

/// Runs a region's code again, on its inputs.
pub(super) type Replay = Box<dyn Fn(SavedValues) + Send + Sync>;

struct Region {
    /// An enclosing region drops these too.
    inputs: Saved,
    replay: Option<Replay>,
    slots: Slots,
    /// The levels of `vmap` that the first run was inside, and so each replay is.
    levels: Vec<Level>,
}

/// Each op's slot in order, with a signature: a hash of its name and of its values' shapes, dtypes and devices. The
/// graph owns the slots, so dropping a part of it frees their values.
type Slots = Vec<(Weak<Slot>, u64)>;

/// What a region that is running has saved so far.
#[derive(Default)]
struct Collector {
    slots: Slots,
    /// In a replay, whether the graph of the first run still has each slot.
    is_wanted: Vec<bool>,
    /// Keeps those slots of the replay alive, since its own graph is dropped.
    wanted: Vec<Arc<Slot>>,
}

thread_local! {
    /// That of the innermost region that is running. It has no destructor, so it works while the thread exits.
    static COLLECTOR: RefCell<ManuallyDrop<Option<Collector>>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

impl Saved {
    #[inline]
    pub(super) fn new(op: &'static str, values: SavedValues) -> Self {
        if COLLECTOR.with_borrow(|collector| collector.is_some()) {
            Self::Checkpointed(Slot::collect(op, values))
        } else {
            Self::Kept(Mutex::new(Some(values)))
        }
    }

    /// The first value, if it is at hand.
    pub(super) fn peek(&self) -> Option<(Array, Origin)> {
        let Self::Kept(values) = self else { return None };
        lock(values).as_ref()?.first().cloned()
    }

    /// The values, unless they have been freed. This frees them, unless `retain`.
    #[inline]
    pub(super) fn take(&self, retain: bool) -> Result<Option<SavedValues>> {
        match self {
            Self::Kept(values) => Ok(if retain { lock(values).clone() } else { lock(values).take() }),
            Self::Checkpointed(slot) => slot.take(retain),
        }
    }
}

impl Slot {
    fn collect(op: &'static str, values: SavedValues) -> Arc<Self> {
        let mut hasher = DefaultHasher::new();
        op.hash(&mut hasher);
        values.iter().for_each(|(array, _)| (&array.sizes()[..], array.dtype(), array.device()).hash(&mut hasher));
        let mut hidden_axes = Vec::new();
        for (position, (array, _)) in values.iter().enumerate() {
            array.levels().iter().for_each(|level| (position, level.size).hash(&mut hasher));
            hidden_axes.extend(array.hidden_axes().map(|axes| (position, axes.clone())));
        }
        let contents = Mutex::new(Contents { values: Some(values), region: None });
        let slot = Arc::new(Self { contents, hidden_axes });
        COLLECTOR.with_borrow_mut(|collector| {
            let Collector { slots, is_wanted, wanted } = collector.as_mut().expect("a region is running");
            if is_wanted.get(slots.len()) == Some(&true) {
                wanted.push(slot.clone());
            }
            slots.push((Arc::downgrade(&slot), hasher.finish()));
        });
        slot
    }

    fn take(&self, retain: bool) -> Result<Option<SavedValues>> {
        // It loops since another thread's backward pass may take the values between the replay and the next lock.
        loop {
            let mut contents = lock(&self.contents);
            match (&contents.values, contents.region.clone()) {
                (None, Some(region)) => {
                    drop(contents);
                    if !region.refill(retain)? {
                        return Ok(lock(&self.contents).values.take());
                    }
                }
                (values, None) if retain => return Ok(values.clone()),
                _ => {
                    contents.region.take_if(|_| !retain);
                    return Ok(contents.values.take());
                }
            }
        }
    }
}

/// Runs `forward`, and then drops what its ops saved. A backward pass gets that back from `replay`, given `inputs`.
pub(super) fn run_region(inputs: SavedValues, replay: Replay, forward: &mut dyn FnMut()) {
    let inputs = Saved::new("checkpoint", inputs);
    let slots = Collector::default().run(forward).slots;
    let region = Arc::new(Region { inputs, replay: Some(replay), slots, levels: active_levels() });
    for slot in region.slots.iter().filter_map(|(slot, _)| slot.upgrade()) {
        let mut contents = lock(&slot.contents);
        // A backward pass inside the region may have freed them already.
        if contents.values.take().is_some() {
            contents.region = Some(region.clone());
        }
    }
}

impl Region {
    /// Runs the region again, and gives each op its values back. Unless `retain`, that is the last time, and the slots
    /// let go of the region and its inputs. Returns false if the inputs have been freed.
    fn refill(&self, retain: bool) -> Result<bool> {
        let Some(inputs) = self.inputs.take(retain)? else { return Ok(false) };
        let _profiled = profiler::enter(Kind::Span, "checkpoint replay");
        let (replay, mut inputs) = (self.replay.as_ref().expect("only `drop` takes it"), Some(inputs));
        let is_wanted = self.slots.iter().map(|(slot, _)| slot.strong_count() > 0).collect();
        let collector = Collector { is_wanted, ..Collector::default() };
        let _active = Activation::new(self.levels.clone(), false);
        let replayed = catch(|| enable_grad(|| collector.run(&mut || replay(inputs.take().unwrap_or_default()))))?;
        ensure!(
            replayed.slots.len() == self.slots.len()
                && replayed.slots.iter().zip(&self.slots).all(|(new, old)| new.1 == old.1),
            Autograd,
            "the function given to `checkpoint` ran other ops, or on other shapes, when backward called it again; it \
             must depend only on its module and its inputs"
        );
        for ((slot, _), (replayed, _)) in self.slots.iter().zip(&replayed.slots) {
            let (Some(slot), Some(replayed)) = (slot.upgrade(), replayed.upgrade()) else { continue };
            let mut contents = lock(&slot.contents);
            if contents.region.is_some() {
                let mut values = lock(&replayed.contents).values.clone();
                for (position, axes) in &slot.hidden_axes {
                    values.iter_mut().for_each(|values| values[*position].0 = values[*position].0.with_levels_of(axes));
                }
                contents.region.take_if(|_| !retain || values.is_none());
                contents.values = values;
            }
        }
        Ok(true)
    }
}

/// The replay may hold a tracked tensor, whose graph holds another region, and so on without end.
impl Drop for Region {
    fn drop(&mut self) {
        drop_without_recursion(Box::new(self.replay.take()));
    }
}

impl Collector {
    /// Runs `body`, and collects a slot for each op in it that saves values.
    fn run(self, body: &mut dyn FnMut()) -> Self {
        fn swap(collector: Option<Collector>) -> Option<Collector> {
            COLLECTOR.with_borrow_mut(|current| mem::replace(&mut **current, collector))
        }
        /// Goes back to the enclosing region after a panic too.
        struct Restore(Option<Collector>);
        impl Drop for Restore {
            fn drop(&mut self) {
                swap(self.0.take());
            }
        }
        let _restore = Restore(swap(Some(self)));
        body();
        swap(None).unwrap_or_default()
    }
}
