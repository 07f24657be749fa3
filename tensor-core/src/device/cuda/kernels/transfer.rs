//! Copies between devices.

use crate::{
    device::{Array, Device, cuda::runtime::Gpu},
    dtype::{DType, Element},
    error::Result,
};
use std::ops::RangeInclusive;

/// Copies `from` to `to`, a new array on another device. Both are dense, have the same strides, and are not empty.
///
/// # Safety
/// Nothing else uses `to`.
pub(crate) unsafe fn transfer(from: &Array, to: &Array) -> Result<()> {
    let (source, bytes) = (from.start().addr() as u64, from.numel() * from.dtype().itemsize());
    // SAFETY: both hold these bytes, and `to` then has the values of `from`.
    unsafe {
        match (from.device(), to.device()) {
            (Device::Cpu, Device::Cuda(number)) => {
                Gpu::get(number)?.upload(from.start(), to.address_to_write(to.layout()), bytes)?;
                to.note_bounds(scanned_bounds(from));
                Ok(())
            }
            (Device::Cuda(number), Device::Cpu) => Gpu::get(number)?.download(source, to.start(), bytes),
            (Device::Cuda(number), Device::Cuda(peer)) => {
                Gpu::get(number)?.send(source, Gpu::get(peer)?, to.address_to_write(to.layout()), bytes)?;
                to.note_bounds(from.bounds());
                Ok(())
            }
            (Device::Cpu, Device::Cpu) => unreachable!("the devices differ"),
        }
    }
}

/// The bounds of an integer array that is small enough to be a batch of labels or tokens. Knowing them lets a later
/// index check skip synchronising with the GPU.
fn scanned_bounds(x: &Array) -> Option<RangeInclusive<i64>> {
    const MAX_SCANNED: usize = 1 << 20;
    fn scan<T: Element + Ord + Into<i64>>(x: &Array) -> Option<RangeInclusive<i64>> {
        let x = x.view(|layout| layout.permute(&layout.memory_order()));
        let values = x.as_slice::<T>().iter().copied();
        Some(values.clone().min()?.into()..=values.max()?.into())
    }
    match x.dtype() {
        // Foreign memory could change between the copy and the scan.
        _ if x.numel() > MAX_SCANNED || x.is_foreign() => None,
        DType::I64 => scan::<i64>(x),
        DType::I32 => scan::<i32>(x),
        DType::U8 => scan::<u8>(x),
        _ => None,
    }
}
