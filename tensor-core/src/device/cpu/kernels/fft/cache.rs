//! Keeps the plans that were used last, since making one costs more than several transforms.

use crate::{
    device::{Array, Device, FftKind},
    dtype::DType,
    error::Result,
    lock::lock,
    per_process::PerProcess,
};
use std::{
    any::{Any, TypeId},
    sync::{Arc, Mutex, MutexGuard},
};

const MAX_PLANS: usize = 64;
/// The limit on the sum of the plans' twiddle factors.
const MAX_TWIDDLES: usize = 1 << 22;
/// For a length with a large prime factor, rustfft's tables hold up to this many numbers for each twiddle factor.
const MAX_NUMBERS_PER_TWIDDLE: usize = 16;

struct Entry {
    key: (TypeId, FftKind, usize),
    twiddles: usize,
    plan: Arc<dyn Any + Send + Sync>,
}

/// From the least recently used to the most.
fn entries() -> MutexGuard<'static, Vec<Entry>> {
    static ENTRIES: PerProcess<Mutex<Vec<Entry>>> = PerProcess::new();
    lock(ENTRIES.get(|_| Mutex::default()))
}

/// The plan of type `P` for this `kind` and `length`. `make` runs without the lock, and makes about so many `twiddles`.
pub(super) fn cached<P: Send + Sync + 'static>(
    kind: FftKind,
    length: usize,
    twiddles: usize,
    make: impl FnOnce() -> P,
) -> Result<Arc<P>> {
    let key = (TypeId::of::<P>(), kind, length);
    if let Some(plan) = find(key) {
        return Ok(plan.downcast().expect("the key has the type"));
    }
    // rustfft aborts if it cannot allocate.
    Array::check_room(&[twiddles, MAX_NUMBERS_PER_TWIDDLE], DType::F32, Device::Cpu)
        .map_err(|error| error.about(format_args!("the plan for a length of {length}")))?;
    let plan = Arc::new(make());
    if twiddles <= MAX_TWIDDLES {
        insert(Entry { key, twiddles, plan: plan.clone() });
    }
    Ok(plan)
}

fn find(key: (TypeId, FftKind, usize)) -> Option<Arc<dyn Any + Send + Sync>> {
    let mut entries = entries();
    let position = entries.iter().rposition(|entry| entry.key == key)?;
    entries[position..].rotate_left(1);
    entries.last().map(|entry| entry.plan.clone())
}

fn insert(entry: Entry) {
    let mut entries = entries();
    entries.push(entry);
    while entries.len() > MAX_PLANS || entries.iter().map(|entry| entry.twiddles).sum::<usize>() > MAX_TWIDDLES {
        entries.remove(0);
    }
}

pub(crate) fn forget_plans() {
    entries().clear();
}
