//! Stubs for a build without the `cuda` feature. The types are uninhabited, so code that uses them needs no `cfg`.

use super::{Activity, MemoryStats};
use crate::error::{Result, bail};

pub(crate) enum Gpu {}
pub(crate) enum Allocation {}

impl Gpu {
    pub(crate) fn count() -> usize {
        0
    }

    pub(crate) fn get(number: usize) -> Result<&'static Self> {
        bail!(Device, "cuda:{number} is not available: tenshape was built without its feature `cuda`; enable it")
    }

    pub(crate) fn trim_pools() {}

    pub(crate) fn name(&self) -> Result<String> {
        match *self {}
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        match *self {}
    }

    pub(crate) fn activity(&self) -> Activity {
        match *self {}
    }

    pub(crate) fn memory_stats(&self) -> Result<MemoryStats> {
        match *self {}
    }

    pub(crate) fn capacity(&self) -> usize {
        match *self {}
    }

    pub(crate) fn reset_peak(&self) {}

    pub(crate) fn allocate(&self, _: usize) -> Result<Option<Allocation>> {
        match *self {}
    }
}

impl Allocation {
    pub(crate) fn address(&self) -> std::ptr::NonNull<u8> {
        match *self {}
    }

    pub(crate) fn bounds(&self) -> Option<std::ops::RangeInclusive<i64>> {
        match *self {}
    }
}
