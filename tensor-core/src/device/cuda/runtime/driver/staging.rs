//! Uploads, by way of page-locked memory.
//!
//! CUDA does not say when an asynchronous copy has finished with its source, and a tensor's memory may be written or
//! freed as soon as the op returns. Waiting would drain the queue, so the bytes go to a ring of our own first.

use super::{Binding, Gpu, STREAM, failure};
use crate::error::Result;
use cudarc::driver::{DriverError, result, sys};
use std::{ptr, sync::PoisonError};

/// With several, the host fills one while the GPU reads another.
const SEGMENTS: usize = 4;
const SEGMENT_BYTES: usize = 4 << 20;
const ALIGNMENT: usize = 256;

/// Page-locked memory that is filled in order, a segment at a time. It is never freed.
pub(super) struct Ring {
    start: *mut u8,
    /// For each segment, an event in the queue after the last copy from it.
    events: [sys::CUevent; SEGMENTS],
    segment: usize,
    /// The bytes of that segment that are taken.
    used: usize,
}

impl Ring {
    /// # Safety
    /// A context is bound, and is bound whenever the ring is used.
    unsafe fn new() -> Result<Self, DriverError> {
        // SAFETY: the caller's promise.
        let start = unsafe { result::malloc_host(SEGMENTS * SEGMENT_BYTES, 0) }?.cast();
        let mut events = [ptr::null_mut(); SEGMENTS];
        for event in &mut events {
            *event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        }
        Ok(Self { start, events, segment: 0, used: 0 })
    }

    /// Room for `bytes`, at most a segment's, that no queued copy reads. The copy from it must be queued before the
    /// next call.
    fn reserve(&mut self, bytes: usize, gpu: &Gpu) -> Result<*mut u8, DriverError> {
        if self.used + bytes > SEGMENT_BYTES {
            let next = (self.segment + 1) % SEGMENTS;
            // SAFETY: the events are never destroyed. One that was never recorded counts as done.
            unsafe {
                result::event::record(self.events[self.segment], STREAM)?;
                if result::event::query(self.events[next]).is_err() {
                    gpu.counters.synchronizations.count();
                    result::event::synchronize(self.events[next])?;
                }
            }
            (self.segment, self.used) = (next, 0);
        }
        let room = self.start.wrapping_add(self.segment * SEGMENT_BYTES + self.used);
        self.used += bytes.next_multiple_of(ALIGNMENT);
        Ok(room)
    }
}

impl Gpu {
    /// Queues a copy from main memory, which has been read by the time that this returns.
    ///
    /// # Safety
    /// Both hold `bytes`, and nothing else uses `to`.
    pub(crate) unsafe fn upload(&self, from: *const u8, to: u64, bytes: usize) -> Result<()> {
        self.counters.uploads.count();
        let mut ring = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        let _bound = Binding::of(self.context)?;
        // SAFETY: the caller's promise, and the context is bound. Each piece has its room in the ring to itself.
        unsafe {
            let queue = |from: *const u8, to, bytes| sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, STREAM).result();
            if ring.is_none() {
                *ring = Ring::new().ok();
            }
            let Some(ring) = ring.as_mut() else {
                // The system may limit page-locked memory.
                return queue(from, to, bytes).map_err(failure).and_then(|()| self.synchronize());
            };
            for offset in (0..bytes).step_by(SEGMENT_BYTES) {
                let length = SEGMENT_BYTES.min(bytes - offset);
                let staged = ring.reserve(length, self).map_err(failure)?;
                staged.copy_from_nonoverlapping(from.add(offset), length);
                queue(staged, to + offset as u64, length).map_err(failure)?;
            }
        }
        Ok(())
    }
}
