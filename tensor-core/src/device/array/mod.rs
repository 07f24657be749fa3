//! `Array`: a layout over a reference-counted buffer, with no autograd.

mod batched;
mod complex;
mod copy;
mod foreign;
mod lost_write;
mod on_gpu;
mod parts;
mod stamp;
#[cfg(feature = "ndarray")]
mod vector;

use super::{
    Device,
    cpu::runtime::allocator::{ALIGNMENT, Block},
};
use crate::{
    call_graph::indirectly,
    dtype::{DType, Element, with_any_element},
    error::{Result, error},
    layout::{Layout, Sizes},
    profiler::{is_profiling, note_memory},
};
pub use batched::Randomness;
pub(crate) use batched::{HiddenAxes, Level, count_examples, unbatchable};
pub(crate) use foreign::Access;
use lost_write::Provenance;
use parts::PartSizes;
use std::{
    alloc,
    any::Any,
    fmt,
    ptr::NonNull,
    sync::{
        Arc,
        atomic::{self, AtomicU64, AtomicUsize, Ordering},
    },
};

/// Arrays of up to this many bytes store their elements in the same allocation as the header.
const MAX_INLINE_BYTES: usize = 32 << 10;

/// A reference-counted pointer to a header, so that tensors are cheap to move and a small op allocates once.
///
/// Elements are written only while [`is_unshared`](Self::is_unshared) holds, which is why reads need no lock. The
/// exception is [`foreign`] memory.
pub(crate) struct Array(NonNull<Header>);

struct Header {
    references: AtomicUsize,
    /// The size of this allocation, with any inline elements.
    bytes: usize,
    /// The address that the layout's offsets are relative to.
    buffer: NonNull<u8>,
    layout: Layout,
    dtype: DType,
    device: Device,
    access: Access,
    owner: Owner,
    provenance: Provenance,
    part_sizes: PartSizes,
    /// The number that [`Array::stamp`] gave the buffer, or 0.
    stamp: AtomicU64,
}

impl Header {
    /// Tells the profiler of the buffer that this header owns: `sign` is 1 when it is made, and -1 when it is freed.
    #[cold]
    fn report_memory(&self, sign: isize) {
        if self.access == Access::Own && !matches!(self.owner, Owner::Base(_) | Owner::Batched(..)) {
            let bytes = (self.layout.numel() * self.dtype.itemsize()).cast_signed();
            indirectly(|| note_memory(self.device, sign * bytes));
        }
    }
}

/// What keeps the buffer alive.
#[cfg_attr(not(feature = "ndarray"), allow(dead_code, reason = "otherwise the owners are only dropped"))]
enum Owner {
    Inline,
    Block(Block),
    Gpu(Box<crate::device::cuda::runtime::Allocation>),
    /// A `Vec`, or an object that keeps foreign or mapped memory alive.
    Adopted(Box<dyn Any + Send + Sync>),
    /// The array that this one is a view of. A base is never a view itself.
    Base(Array),
    /// As `Base`, for a view with [hidden axes](batched).
    Batched(Array, Arc<HiddenAxes>),
}

// SAFETY: while the header is shared only its atomics change, the owner is `Send` and `Sync`, and elements are not
// written while they are shared.
unsafe impl Send for Array {}
// SAFETY: as for `Send`.
unsafe impl Sync for Array {}
// A panic cannot leave the header half changed, and elements are valid whatever was last written to them.
impl std::panic::UnwindSafe for Array {}
impl std::panic::RefUnwindSafe for Array {}

impl Array {
    /// The bytes that a view allocates.
    pub(crate) const HEADER_BYTES: usize = size_of::<Header>();

    /// Checks ahead of time that an array of this size could be allocated.
    pub(crate) fn check_room(sizes: &[usize], dtype: DType, device: Device) -> Result<()> {
        let bytes = sizes.iter().fold(dtype.itemsize(), |bytes, &size| bytes.saturating_mul(size));
        let fits = match device {
            Device::Cpu => bytes <= MAX_INLINE_BYTES || Block::could_allocate(bytes),
            Device::Cuda(number) => bytes <= crate::device::cuda::runtime::Gpu::get(number)?.capacity(),
        };
        if fits { Ok(()) } else { Err(out_of_memory(sizes, dtype)) }
    }

    /// Allocates an uninitialised array. `layout` must be dense, with offset 0.
    ///
    /// # Safety
    /// Every element must be written before any is read.
    #[inline]
    pub(crate) unsafe fn uninit(layout: Layout, dtype: DType, device: Device) -> Result<Self> {
        debug_assert!(layout.is_dense() && layout.offset() == 0);
        if let Device::Cuda(number) = device {
            return Self::on_gpu(layout, dtype, number, &|gpu, bytes| gpu.allocate(bytes));
        }
        let bytes = layout.numel().saturating_mul(dtype.itemsize());
        if bytes <= MAX_INLINE_BYTES {
            return Ok(Self::new(layout, (dtype, device, Access::Own), Owner::Inline, None, bytes + ALIGNMENT));
        }
        let align = with_any_element!(dtype, T => align_of::<T>());
        let (block, buffer) =
            indirectly(|| Block::new(bytes, align)).ok_or_else(|| out_of_memory(layout.sizes(), dtype))?;
        Ok(Self::new(layout, (dtype, device, Access::Own), Owner::Block(block), Some(buffer), 0))
    }

    /// Takes over a vector's memory, without a copy.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>, sizes: Sizes) -> Self {
        let layout = Layout::contiguous(sizes);
        assert_eq!(layout.numel(), values.len());
        Self::adopt(values, layout)
    }

    /// Copies `values` to a new buffer. It is aligned to a cache line, so kernels read it faster than a `Vec`.
    pub(crate) fn from_slice<T: Element>(values: &[T], sizes: Sizes) -> Result<Self> {
        let layout = Layout::contiguous(sizes);
        assert_eq!(layout.numel(), values.len());
        // SAFETY: the copy writes every element.
        unsafe {
            let array = Self::uninit(layout, T::DTYPE, Device::Cpu)?;
            array.start().cast::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len());
            Ok(array)
        }
    }

    /// Takes over the memory of `values`. The offsets of `layout` are relative to its start.
    pub(crate) fn adopt<T: Element>(mut values: Vec<T>, layout: Layout) -> Self {
        let span = layout.span();
        assert!(span.is_empty() || (span.start >= 0 && span.end as usize <= values.len()));
        let buffer = NonNull::new(values.as_mut_ptr().cast());
        Self::new(layout, (T::DTYPE, Device::Cpu, Access::Own), Owner::Adopted(Box::new(values)), buffer, 0)
    }

    /// Allocates a header. If `buffer` is `None`, the elements are stored in `extra` bytes after the header.
    #[inline]
    fn new(
        layout: Layout,
        (dtype, device, access): (DType, Device, Access),
        owner: Owner,
        buffer: Option<NonNull<u8>>,
        extra: usize,
    ) -> Self {
        let bytes = size_of::<Header>() + extra;
        // SAFETY: the size is not 0. The allocation fits a header, and `extra` leaves room to align what follows.
        unsafe {
            let start = NonNull::new(alloc::alloc(allocation(bytes)));
            let header = start.unwrap_or_else(|| alloc::handle_alloc_error(allocation(bytes))).cast::<Header>();
            let buffer = buffer.unwrap_or_else(|| {
                let end = header.add(1).cast::<u8>();
                end.add(end.addr().get().wrapping_neg() % ALIGNMENT)
            });
            let references = AtomicUsize::new(1);
            let (provenance, part_sizes, stamp) = Default::default();
            header.write(Header {
                references,
                bytes,
                buffer,
                layout,
                dtype,
                device,
                access,
                owner,
                provenance,
                part_sizes,
                stamp,
            });
            if is_profiling() {
                header.as_ref().report_memory(1);
            }
            Self(header)
        }
    }

    /// Makes a view of the same buffer. `view` maps this array's layout to the new one.
    #[inline]
    pub(crate) fn view(&self, view: impl FnOnce(&Layout) -> Layout) -> Self {
        self.view_with(view(self.layout()), self.header().access.min(Access::ReadOnly))
    }

    #[inline]
    fn view_with(&self, layout: Layout, access: Access) -> Self {
        self.mark_as_read();
        let Header { buffer, dtype, device, .. } = *self.header();
        let owner = match self.hidden_axes() {
            None => Owner::Base(self.root().retain()),
            Some(axes) => Owner::Batched(self.root().retain(), axes.clone()),
        };
        Self::new(layout, (dtype, device, access), owner, Some(buffer), 0)
    }

    /// The dense view that `pieces` were cut from along `axis`, if there is one. It equals their concatenation.
    pub(crate) fn rejoined(pieces: &[&Self], axis: usize) -> Option<Self> {
        let first = pieces
            .first()
            .filter(|first| pieces.iter().all(|piece| piece.shares_buffer(first) && !piece.is_batched()))?;
        let whole = Layout::rejoined(&Vec::from_iter(pieces.iter().map(|piece| *piece.layout())), axis)?;
        Some(first.view(|_| whole))
    }

    /// The array that owns the buffer.
    #[inline]
    fn root(&self) -> &Self {
        if let Owner::Base(base) | Owner::Batched(base, _) = &self.header().owner { base } else { self }
    }

    /// Another reference to the same header.
    #[inline]
    fn retain(&self) -> Self {
        self.mark_as_read();
        // Only leaked clones can count this high. `Arc` gives up at the same point.
        if self.header().references.fetch_add(1, Ordering::Relaxed) > isize::MAX as usize {
            std::process::abort();
        }
        Self(self.0)
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this reference keeps the header alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        &self.header().layout
    }

    #[inline]
    pub(crate) fn sizes(&self) -> &Sizes {
        self.layout().sizes()
    }

    #[inline]
    pub(crate) fn numel(&self) -> usize {
        self.layout().numel()
    }

    #[inline]
    pub(crate) fn dtype(&self) -> DType {
        self.header().dtype
    }

    #[inline]
    pub(crate) fn device(&self) -> Device {
        self.header().device
    }

    /// The address of the first element.
    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.start_of(self.layout())
    }

    /// The address of the first element of a view of this array.
    ///
    /// Every read and write begins here, so by panicking for a batched array it keeps kernels from seeing one example.
    #[inline]
    pub(crate) fn start_of(&self, view: &Layout) -> *mut u8 {
        self.require_unbatched();
        self.mark_as_read();
        self.header().buffer.as_ptr().wrapping_offset(view.offset() * self.dtype().itemsize() as isize)
    }

    /// The elements of a contiguous array in main memory.
    pub(crate) fn as_slice<T: Element>(&self) -> &[T] {
        assert!(self.layout().is_contiguous() && self.dtype() == T::DTYPE && self.device() == Device::Cpu);
        // SAFETY: they are initialised `T`s in a row, and cannot be written while `self` is borrowed.
        unsafe { std::slice::from_raw_parts(self.start().cast(), self.numel()) }
    }

    /// Whether no other array refers to the buffer. Taking `&mut` prevents a new reference while the answer is in use.
    #[inline]
    pub(crate) fn is_unshared(&mut self) -> bool {
        let alone = |array: &Self| array.header().references.load(Ordering::Acquire) == 1;
        let is_unshared =
            self.header().access == Access::Own && !self.is_batched() && alone(self) && alone(self.root());
        if is_unshared {
            // Every write asks this first.
            self.root().header().stamp.store(0, Ordering::Relaxed);
        }
        is_unshared
    }

    /// Gives a kernel's new, contiguous result other `sizes` of as many elements, without the cost of a view.
    #[cfg(feature = "quantized")]
    #[inline]
    pub(crate) fn into_reshaped(mut self, sizes: Sizes) -> Result<Self> {
        let layout = Layout::contiguous(sizes);
        let is_whole = self.layout().is_contiguous() && self.layout().offset() == 0 && self.numel() == layout.numel();
        if !(is_whole && self.is_unshared()) {
            return self.reshape(sizes);
        }
        // SAFETY: nothing else refers to the header, and the new layout has the same elements.
        unsafe { self.0.as_mut().layout = layout };
        Ok(self)
    }

    /// Drops an array whose size is unlikely to be asked for again, without leaving its buffer in the allocator's cache.
    #[inline]
    pub(crate) fn release(mut self) {
        if self.is_unshared() {
            // SAFETY: nothing else refers to the header, and the elements are not used again.
            if let Owner::Block(block) = unsafe { &mut self.0.as_mut().owner } {
                block.release();
            }
        }
    }
}

#[inline]
fn allocation(bytes: usize) -> alloc::Layout {
    alloc::Layout::from_size_align(bytes, align_of::<Header>()).expect("headers are small")
}

fn out_of_memory(sizes: &[usize], dtype: DType) -> crate::error::Error {
    let bytes = sizes.iter().fold(dtype.itemsize() as u128, |bytes, &size| bytes.saturating_mul(size as u128));
    error!(OutOfMemory, "cannot allocate {bytes} bytes for {dtype} {sizes:?}")
}

impl Clone for Array {
    #[inline]
    fn clone(&self) -> Self {
        if self.writes_through() { self.read_only_view() } else { self.retain() }
    }
}

impl Drop for Array {
    #[inline]
    fn drop(&mut self) {
        let Header { references, bytes, owner, provenance, .. } = self.header();
        // Most arrays are never shared, and a load is cheaper than a subtraction.
        if references.load(Ordering::Relaxed) != 1 && references.fetch_sub(1, Ordering::Release) != 1 {
            return;
        }
        atomic::fence(Ordering::Acquire);
        if matches!(owner, Owner::Inline) && !provenance.is_written && !is_profiling() {
            // SAFETY: this was the last reference, the header owns nothing, and `new` allocated it with this layout.
            return unsafe { alloc::dealloc(self.0.as_ptr().cast(), allocation(*bytes)) };
        }
        // SAFETY: this was the last reference.
        unsafe { free(self.0) }
    }
}

/// Drops and deallocates a header that nothing refers to. It is not inlined, so that `drop` is small enough to be.
#[inline(never)]
unsafe fn free(header: NonNull<Header>) {
    // SAFETY: the caller's promise, and `new` made the allocation with this layout.
    let lost_write = unsafe {
        let (allocation, lost_write) = (allocation(header.as_ref().bytes), header.as_ref().provenance.lost_write());
        if is_profiling() {
            header.as_ref().report_memory(-1);
        }
        header.drop_in_place();
        alloc::dealloc(header.as_ptr().cast(), allocation);
        lost_write
    };
    if let Some(site) = lost_write {
        lost_write::report(site);
    }
}

/// Formats the array as error messages show an operand: `f32 [2, 3]`.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // An op that failed on this array meant to read it, so no write was lost.
        self.mark_as_read();
        write!(f, "{} {:?}", self.dtype(), self.sizes().as_slice())?;
        if self.device() == Device::Cpu { Ok(()) } else { write!(f, " on {}", self.device()) }
    }
}
