//! Packs many tensors into few collectives, since each collective has a fixed cost.

use super::{
    World,
    transfer::{Transfer, describe},
};
use crate::{
    DType, Device, DynTensor,
    collective::Collective,
    device::{Array, Input},
    error::Result,
    layout::{Layout, Sizes, checked_sizes},
};

/// PyTorch's size for a bucket. A larger tensor has one to itself.
pub(super) const MAX_BUCKET_BYTES: usize = 25 << 20;

/// Tensors of one dtype and device, which travel in one flat array.
pub(super) struct Bucket {
    pub(super) dtype: DType,
    pub(super) device: Device,
    /// Each tensor's number, and its place in the flat array.
    members: Vec<(usize, Layout)>,
    numel: usize,
    /// A line for each tensor.
    pub(super) description: String,
}

/// A tensor that is to travel: a number of the caller's choice, a name, and its sizes, dtype and device.
pub(super) type Member<'a> = (usize, &'a str, (Sizes, DType, Device));

impl Bucket {
    /// Fills buckets of up to `max_bytes` in the order of `members`, and returns them in the order of their last ones.
    pub(super) fn fill(members: &[Member<'_>], max_bytes: usize) -> Vec<Self> {
        let mut buckets: Vec<Self> = Vec::new();
        for &(number, name, (sizes, dtype, device)) in members {
            let layout = Layout::contiguous(sizes);
            let latest = buckets.iter().rposition(|bucket| (bucket.dtype, bucket.device) == (dtype, device));
            let mut bucket = match latest {
                Some(at) if (buckets[at].numel + layout.numel()) * dtype.itemsize() <= max_bytes => buckets.remove(at),
                _ => Self { dtype, device, members: Vec::new(), numel: 0, description: String::new() },
            };
            bucket.members.push((number, layout.shifted(bucket.numel as isize)));
            bucket.numel += layout.numel();
            bucket.description += &format!("\n{name:?} is {}", describe(&sizes, dtype, device));
            buckets.push(bucket);
        }
        buckets
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|&(number, _)| number)
    }

    /// Copies the tensor of each number into a new flat array of `dtype`. `None` stands for zeros.
    pub(super) fn pack(&self, dtype: DType, tensor: &mut dyn FnMut(usize) -> Result<Option<Array>>) -> Result<Array> {
        // SAFETY: the array is new, and its members cover it.
        unsafe {
            let flat = self.uninit(dtype)?;
            for (number, window) in &self.members {
                let array = tensor(*number)?;
                if window.numel() > 0 {
                    flat.copy_from(array.as_ref().map_or(Input::Scalar(0.into()), Input::Array), window)?;
                }
            }
            Ok(flat)
        }
    }

    /// Each number, with its view of `flat`.
    pub(super) fn unpack(&self, flat: &Array) -> impl Iterator<Item = (usize, Array)> {
        self.members.iter().map(|&(number, window)| (number, flat.view(|_| window)))
    }

    /// # Safety
    /// As for [`Array::uninit`].
    unsafe fn uninit(&self, dtype: DType) -> Result<Array> {
        // SAFETY: the caller's promise.
        unsafe { Array::uninit(Layout::contiguous(checked_sizes(&[self.numel])?), dtype, self.device) }
    }
}

impl World {
    /// Overwrites `tensors` with those of the rank `root`. Each keeps its layout and its place in the graph.
    pub(super) fn copy_from(&self, root: usize, what: &str, tensors: &mut [(String, &mut DynTensor)]) -> Result<()> {
        let members = tensors
            .iter()
            .enumerate()
            .map(|(number, (name, x))| (number, &name[..], (x.sizes(), x.dtype(), x.device())));
        for bucket in Bucket::fill(&Vec::from_iter(members), MAX_BUCKET_BYTES) {
            // SAFETY: the flat array is new, and the broadcast fills it.
            let transfer = unsafe {
                let flat = match self.rank() == root {
                    true => bucket.pack(bucket.dtype, &mut |number| Ok(Some(tensors[number].1.array.clone()))),
                    false => bucket.uninit(bucket.dtype),
                };
                flat.map(|flat| Transfer::new(Collective::Broadcast { root }, None, flat))
            };
            let flat = self.run(format!("sending {what} from rank {root}{}", bucket.description), transfer)?;
            if self.rank() != root {
                bucket.unpack(&flat).try_for_each(|(number, values)| overwrite(tensors[number].1, &values))?;
            }
        }
        Ok(())
    }
}

fn overwrite(target: &mut DynTensor, values: &Array) -> Result<()> {
    let array = &mut target.array;
    if array.is_writable() {
        array.write(|layout| *layout, Input::Array(values))?;
    } else {
        array.assign(Array::filled(Input::Array(values), array.layout().packed(), array.dtype(), array.device())?);
    }
    target.track_write(None);
    Ok(())
}
