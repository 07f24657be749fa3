//! What optimisers need to know about a leaf of the graph, besides its gradient.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// A moment in the life of the process. Each is later than all before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    pub(crate) fn now() -> Self {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        Self(CLOCK.fetch_add(1, Relaxed))
    }
}

/// Tells a parameter from every other. It outlasts writes, loads, freezing and moves to another device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Identity(u64);

#[derive(Clone, Copy)]
pub(crate) struct Lineage {
    pub(crate) identity: Identity,
    /// Its own identity, unless it is a `clone` that freezing made a leaf. Then it is the original's.
    pub(crate) original: Identity,
}

impl Lineage {
    pub(super) fn new() -> Self {
        let identity = Identity(Tick::now().0);
        Self { identity, original: identity }
    }

    pub(super) fn of_clone(self) -> Self {
        Self { original: self.original, ..Self::new() }
    }
}

pub(crate) struct Leaf {
    pub(crate) lineage: Lineage,
    written_at: AtomicU64,
    gradient_at: AtomicU64,
    /// Whether an optimiser has used the gradient as it stands.
    pub(super) is_stepped: AtomicBool,
    /// A backward pass leaves no gradient here while this is set, even through a graph from before.
    pub(super) is_frozen: AtomicBool,
    /// An optimiser has stepped an alias in this leaf's place, so a gradient that arrives here would train nothing.
    pub(super) is_superseded: AtomicBool,
}

impl Leaf {
    pub(super) fn new(lineage: Lineage) -> Self {
        Self {
            lineage,
            is_stepped: AtomicBool::new(false),
            written_at: AtomicU64::new(Tick::now().0),
            gradient_at: AtomicU64::new(0),
            is_frozen: AtomicBool::new(false),
            is_superseded: AtomicBool::new(false),
        }
    }

    /// When the leaf was made or its values last changed.
    pub(crate) fn written_at(&self) -> Tick {
        Tick(self.written_at.load(Relaxed))
    }

    /// When a backward pass last added to the gradient, or the gradient was set.
    pub(crate) fn gradient_at(&self) -> Tick {
        Tick(self.gradient_at.load(Relaxed))
    }

    pub(super) fn note_write(&self) {
        self.written_at.store(Tick::now().0, Relaxed);
    }

    pub(super) fn note_gradient(&self, at: Tick) {
        self.gradient_at.store(at.0, Relaxed);
        self.is_stepped.store(false, Relaxed);
    }
}
