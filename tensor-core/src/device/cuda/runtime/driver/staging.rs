//! Copies from the host to a GPU, through pinned memory.
//!
//! CUDA does not report when an asynchronous copy has finished reading its source, and a tensor's memory may be written
//! or freed as soon as the op returns. Synchronising would stall the stream, so the bytes are first copied to a ring
//! buffer of our own.

use super::{ContextGuard, Gpu, STREAM, failure};
use crate::error::Result;
use cudarc::driver::{DriverError, result, sys};
use std::{ptr, sync::PoisonError};

/// With several segments, the host can fill one while the GPU reads another.
const SEGMENTS: usize = 4;
const SEGMENT_BYTES: usize = 4 << 20;
const ALIGNMENT: usize = 256;

/// A ring buffer of pinned memory, which is filled one segment at a time. It is never freed.
pub(super) struct Ring {
    start: *mut u8,
    /// For each segment, an event that is recorded after the last copy from it.
    events: [sys::CUevent; SEGMENTS],
    segment: usize,
    /// The bytes in use in the current segment.
    used: usize,
}

impl Ring {
    /// # Safety
    /// A context must be bound, now and whenever the ring is used.
    unsafe fn new() -> Result<Self, DriverError> {
        // SAFETY: the caller's promise.
        let start = unsafe { result::malloc_host(SEGMENTS * SEGMENT_BYTES, 0) }?.cast();
        let mut events = [ptr::null_mut(); SEGMENTS];
        for event in &mut events {
            *event = result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        }
        Ok(Self { start, events, segment: 0, used: 0 })
    }

    /// Reserves `bytes` that no queued copy reads. `bytes` must fit in a segment, and the caller must enqueue its copy
    /// before reserving again.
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
    /// Enqueues a copy from host memory. `from` may be reused as soon as this returns.
    ///
    /// # Safety
    /// `from` and `to` must each hold `bytes`, and nothing else may use `to`.
    pub(crate) unsafe fn upload(&self, from: *const u8, to: u64, bytes: usize) -> Result<()> {
        self.counters.uploads.count();
        let mut ring = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        let _guard = ContextGuard::of(self.context)?;
        // SAFETY: the caller's promise, and the context is bound. Each chunk has its own space in the ring.
        unsafe {
            let queue = |from: *const u8, to, bytes| sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, STREAM).result();
            if ring.is_none() {
                *ring = Ring::new().ok();
            }
            let Some(ring) = ring.as_mut() else {
                // The system may limit pinned memory. Without any, copy directly and wait.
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
