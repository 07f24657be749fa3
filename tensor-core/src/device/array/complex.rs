//! Complex arrays. Each element is a real part and then an imaginary one, and kernels see only real views of those.

use super::{Access, Array, Owner};
use crate::{
    device::Input,
    dtype::{Class, Complex, DType},
    error::Result,
    layout::{Layout, MAX_RANK, Sizes},
};

impl Array {
    /// A view of the same buffer as another dtype, in whose elements `layout` counts.
    fn retyped(&self, layout: Layout, dtype: DType) -> Self {
        self.require_unbatched();
        self.mark_as_read();
        let (header, root) = (self.header(), Owner::Base(self.root().retain()));
        Self::new(layout, (dtype, header.device, header.access.min(Access::ReadOnly)), root, Some(header.buffer), 0)
    }

    /// Views of the real and the imaginary parts of a complex array.
    pub(crate) fn parts(&self) -> [Self; 2] {
        debug_assert!(self.dtype().is_complex());
        let (real, dtype) = (self.layout().real_parts(), self.dtype().to_real());
        [self.retyped(real, dtype), self.retyped(real.shifted((self.numel() > 0).into()), dtype)]
    }

    /// A view of both parts of a complex array, along a new last axis.
    pub(crate) fn pairs(&self) -> Result<Self> {
        debug_assert!(self.dtype().is_complex());
        Ok(self.retyped(self.layout().pairs()?, self.dtype().to_real()))
    }

    /// The real numbers of a dense array: for a complex one, a vector of its parts in the order of memory.
    pub(crate) fn as_reals(&self) -> Self {
        if !self.dtype().is_complex() {
            return self.clone();
        }
        assert!(self.layout().is_dense());
        let vector = Layout::contiguous(Sizes::from_iter([2 * self.numel()]));
        self.retyped(vector.shifted(2 * self.layout().offset()), self.dtype().to_real())
    }

    /// Undoes [`pairs`](Self::pairs). It copies only if the strides require it.
    pub(crate) fn as_complex(&self) -> Result<Self> {
        let dtype = self.dtype().to_complex().expect("the pairs are of f32 or f64");
        match self.layout().unpaired() {
            Some(layout) => Ok(self.retyped(layout, dtype)),
            None => Self::filled(Input::Array(self), Layout::contiguous(*self.sizes()), self.dtype(), self.device())?
                .as_complex(),
        }
    }

    /// Each `Complex<f32>` as one word of 64 bits, for kernels that only move them, if they are aligned as such.
    fn as_words(&self) -> Option<Self> {
        let is_aligned = self.header().buffer.addr().get().is_multiple_of(size_of::<f64>());
        (self.dtype() == DType::ComplexF32 && is_aligned).then(|| self.retyped(*self.layout(), DType::F64))
    }

    /// The complex array whose parts are what `kernel` makes of those of this one.
    pub(crate) fn map_parts(&self, kernel: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        let [real, imaginary] = self.parts();
        let (real, imaginary) = (kernel(&real)?, kernel(&imaginary)?);
        // SAFETY: the array is new, and both parts of each element are written.
        unsafe {
            let joined = Self::uninit(real.layout().packed(), self.dtype(), self.device())?;
            joined.write_parts([Input::Array(&real), Input::Array(&imaginary)])?;
            Ok(joined)
        }
    }

    /// As [`map_parts`](Self::map_parts), for a `kernel` that moves elements to a new array and does not look at them.
    pub(crate) fn move_parts(&self, kernel: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        let Some(words) = self.as_words() else { return self.map_parts(kernel) };
        let moved = kernel(&words)?;
        Ok(moved.retyped(*moved.layout(), self.dtype()))
    }

    /// [`copy_from`](Self::copy_from), where the source or this array is complex.
    #[cold]
    pub(super) unsafe fn copy_complex(&self, source: Input<'_>, window: &Layout) -> Result<()> {
        let target = self.view(|_| *window);
        // Without runs of elements, pairs would leave a kernel only runs of two.
        let has_runs = |x: &Self| x.layout().strides().last().is_none_or(|&stride| stride == 1);
        // SAFETY: the caller's promise holds for every view of the window.
        unsafe {
            let copy = |from: Input<'_>, to: Self| self.device().backend().copy(from, &to, to.layout());
            match source {
                Input::Scalar(number) => match number.to::<Complex<f64>>() {
                    Complex { re, im } if re.to_bits() == im.to_bits() && window.is_dense() => {
                        copy(Input::Scalar(re.into()), target.as_reals())
                    }
                    Complex { re, im } => target.write_parts([Input::Scalar(re.into()), Input::Scalar(im.into())]),
                },
                Input::Array(real) if !real.dtype().is_complex() => {
                    target.write_parts([source, Input::Scalar(0.into())])
                }
                Input::Array(complex) if !self.dtype().is_complex() => Class::Ordered.check(complex.dtype()),
                Input::Array(complex) => match (complex.as_words(), target.as_words()) {
                    (Some(from), Some(to)) => copy(Input::Array(&from), to),
                    _ if window.rank() < MAX_RANK && has_runs(complex) && has_runs(&target) => {
                        copy(Input::Array(&complex.pairs()?), target.pairs()?)
                    }
                    _ => target.write_parts(complex.parts().each_ref().map(Input::Array)),
                },
            }
        }
    }

    /// # Safety
    /// Nothing else uses the buffer, and the layout reaches no element twice.
    unsafe fn write_parts(&self, sources: [Input<'_>; 2]) -> Result<()> {
        for (part, source) in self.parts().iter().zip(sources) {
            // SAFETY: the caller's promise.
            unsafe { self.device().backend().copy(source, part, part.layout())? };
        }
        Ok(())
    }
}
