//! The buffers of a key-value cache.

use crate::{
    autograd::{Arg, Op},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::Sizes,
    ops::{region::Region, slice::Slice},
};
use tenshape_macros::on_demand;

/// The axis of the tokens, in `[batch, heads, tokens, width]`.
const TOKEN_AXIS: usize = 2;
/// Capacities are multiples of this many tokens.
const CAPACITY_STEP: usize = 64;

/// Keys and values, in buffers with room for more tokens.
#[derive(Clone, Default)]
pub(crate) struct KvBuffers {
    /// The keys and the values. The first append gives them their other sizes, their dtype and their device.
    buffers: Option<[DynTensor; 2]>,
    length: usize,
    /// The tokens that the buffers hold, or that they will be made for.
    capacity: usize,
}

#[on_demand]
impl KvBuffers {
    pub(crate) fn held_tokens(&self) -> usize {
        self.length
    }

    pub(crate) fn bytes(&self) -> usize {
        self.buffers.as_ref().map_or(0, |[keys, _]| 2 * keys.numel() * keys.dtype().itemsize())
    }

    /// Stores operands of rank 4, and returns views of all the keys and values.
    pub(crate) fn append(&mut self, key: &DynTensor, value: &DynTensor) -> Result<[DynTensor; 2]> {
        in_op("KvCache::append", &[key, value], || {
            key.check_compatible(value)?;
            ensure!(key.size() == value.size(), Shape, "the keys and the values differ in shape");
            if let Some([keys, _]) = &self.buffers {
                keys.check_compatible(key)?;
                let (held, fits) = (with_tokens(keys, self.length), with_tokens(keys, 0) == with_tokens(key, 0));
                ensure!(fits, Shape, "the cache holds {:?}, and only dim 2 may differ", held.as_slice());
            }
            let (start, count) = (self.length, key.size()[TOKEN_AXIS]);
            self.make_room(count)?;
            let [keys, values] = match &mut self.buffers {
                Some(buffers) => buffers,
                none => none.insert([with_room(key, self.capacity)?, with_room(value, self.capacity)?]),
            };
            write(keys, start, key)?;
            write(values, start, value)?;
            self.length += count;
            Ok([first_tokens(keys, self.length)?, first_tokens(values, self.length)?])
        })
    }

    pub(crate) fn reserve(&mut self, additional: usize) -> Result<()> {
        in_op("KvCache::reserve", &[], || self.make_room(additional))
    }

    pub(crate) fn truncate(&mut self, length: usize) -> Result<()> {
        if length == 0 {
            std::mem::take(self).buffers.into_iter().flatten().for_each(|buffer| buffer.array.release());
        } else if length < self.length {
            self.length = length;
            let capacity = length.next_multiple_of(CAPACITY_STEP);
            if capacity < self.capacity / 2 {
                in_op("KvCache::truncate", &[], || self.reallocate(capacity))?;
            }
        }
        Ok(())
    }

    /// Growing by an eighth keeps the spare memory small, and copies each token about eight times in all.
    fn make_room(&mut self, additional: usize) -> Result<()> {
        let needed = self.length.saturating_add(additional);
        if needed <= self.capacity {
            return Ok(());
        }
        ensure!(needed <= isize::MAX as usize / 2, OutOfMemory, "cannot make room for {additional} more tokens");
        self.reallocate(needed.max(self.capacity + self.capacity / 8).next_multiple_of(CAPACITY_STEP))
    }

    fn reallocate(&mut self, capacity: usize) -> Result<()> {
        if let Some(buffers) = &mut self.buffers {
            let moved = |old: &DynTensor| {
                let mut new = with_room(old, capacity)?;
                write(&mut new, 0, &first_tokens(old, self.length)?).map(|()| new)
            };
            let new = [moved(&buffers[0])?, moved(&buffers[1])?];
            // Every layer outgrows its size at once, so the allocator would keep a second cache that nothing asks for.
            std::mem::replace(buffers, new).into_iter().for_each(|old| old.array.release());
        }
        self.capacity = capacity;
        Ok(())
    }
}

#[on_demand]
fn with_tokens(x: &DynTensor, tokens: usize) -> Sizes {
    let mut sizes = x.sizes();
    sizes[TOKEN_AXIS] = tokens;
    sizes
}

#[on_demand]
fn with_room(like: &DynTensor, capacity: usize) -> Result<DynTensor> {
    like.new_zeros(&with_tokens(like, capacity))
}

#[on_demand]
fn write(buffer: &mut DynTensor, start: usize, tokens: &DynTensor) -> Result<()> {
    let region = Region::Narrow { axis: TOKEN_AXIS, start, length: tokens.size()[TOKEN_AXIS] };
    buffer.write_region("CopySlices", region, &Arg::Borrowed(tokens))
}

/// Always a view, which `narrow` is not.
#[on_demand]
fn first_tokens(buffer: &DynTensor, length: usize) -> Result<DynTensor> {
    Slice::new(&Region::Narrow { axis: TOKEN_AXIS, start: 0, length }).apply([buffer])
}
