//! The parameters whose gradients are averaged.
//!
//! The process has one list, so a backward pass makes one series of collectives, however many models and optimisers it
//! serves. Ranks make their wrappers in the same order, so the list is the same on all.

use super::World;
use crate::{
    autograd::{LeafHandle, Tick},
    lock::lock,
    per_process::PerProcess,
};
use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// A parameter stays on the list while a wrapper holds this.
pub(super) struct Watched {
    pub(super) world: World,
    pub(super) name: String,
    pub(super) leaf: LeafHandle,
    /// When the gradient was last replaced by its average.
    averaged_at: Mutex<Option<Tick>>,
    /// The calls of `no_sync` that are running.
    pauses: AtomicUsize,
}

fn list() -> MutexGuard<'static, Vec<Weak<Watched>>> {
    static LIST: PerProcess<Mutex<Vec<Weak<Watched>>>> = PerProcess::new();
    lock(LIST.get(|_| Mutex::default()))
}

impl Watched {
    pub(super) fn all() -> Vec<Arc<Self>> {
        let mut list = list();
        list.retain(|watched| watched.strong_count() > 0);
        list.iter().filter_map(Weak::upgrade).collect()
    }

    /// Adds those of `leaves` that are not on the list yet, and returns them all by their keys.
    pub(super) fn add(world: &World, leaves: Vec<(String, LeafHandle)>) -> BTreeMap<u64, Arc<Self>> {
        let (mut known, mut added) = (BTreeMap::new(), BTreeMap::new());
        known.extend(Self::all().into_iter().map(|watched| (watched.leaf.key(), watched)));
        for (name, leaf) in leaves {
            let watched = known.entry(leaf.key()).or_insert_with(|| {
                let (averaged_at, pauses) = Default::default();
                let watched = Arc::new(Self { world: world.clone(), name, leaf, averaged_at, pauses });
                list().push(Arc::downgrade(&watched));
                watched
            });
            added.insert(watched.leaf.key(), watched.clone());
        }
        added
    }

    /// Whether the gradient holds anything that only this rank has, from `no_sync` or from `set_grad`.
    pub(super) fn has_local_gradient(&self) -> bool {
        *lock(&self.averaged_at) != Some(self.leaf.gradient_at()) && self.leaf.gradient().is_some()
    }

    pub(super) fn store_average(&self, average: crate::DynTensor) {
        self.leaf.replace_gradient(average);
        *lock(&self.averaged_at) = Some(self.leaf.gradient_at());
    }

    pub(super) fn is_paused(&self) -> bool {
        self.pauses.load(Relaxed) > 0
    }

    /// Backward passes leave the gradient local until the result is dropped.
    pub(super) fn pause(&self) -> Pause<'_> {
        self.pauses.fetch_add(1, Relaxed);
        Pause(self)
    }
}

pub(super) struct Pause<'a>(&'a Watched);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.pauses.fetch_sub(1, Relaxed);
    }
}
