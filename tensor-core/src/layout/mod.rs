//! Sizes, strides and offsets: where a tensor's elements are in its buffer, and the order to iterate over them.

mod complex;
mod format;
mod plan;
mod sizes;

pub(crate) use format::MemoryFormat;
pub(crate) use plan::Plan;
pub(crate) use sizes::{AxisSet, around, axis, broadcast_into, checked_sizes, infer_sizes, scalar_axis};

/// The highest rank of a tensor.
pub(crate) const MAX_RANK: usize = 8;

/// One value for each axis, held inline.
pub(crate) type PerAxis<T> = tinyvec::ArrayVec<[T; MAX_RANK]>;
pub(crate) type Sizes = PerAxis<usize>;
pub(crate) type Strides = PerAxis<isize>;

/// Element `[i, j, ..]` lies at `offset + i * strides[0] + j * strides[1] + ..`, counted in elements.
///
/// A view can only reach elements that its source reaches, which keeps kernels in bounds. So the view methods panic on
/// arguments that are out of range. Ops check the arguments first, to give a proper error.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    sizes: Sizes,
    strides: Strides,
    offset: isize,
    numel: usize,
    contiguous: bool,
}

impl Layout {
    /// A row-major layout. `sizes` must have passed [`checked_sizes`], or be those of an existing tensor.
    #[inline]
    pub(crate) fn contiguous(sizes: Sizes) -> Self {
        let mut strides = [0; MAX_RANK];
        let (mut stride, mut numel) = (1_isize, 1);
        for (slot, &size) in strides.iter_mut().zip(&sizes).rev() {
            *slot = stride;
            stride = stride.checked_mul(size.max(1).try_into().expect("a checked size")).expect("checked sizes");
            numel *= size;
        }
        Self { sizes, strides: Strides::from_array_len(strides, sizes.len()), offset: 0, numel, contiguous: true }
    }

    /// A layout with another library's `strides` and offset 0. The stride of an axis of size 1 is ignored.
    #[cfg(any(feature = "ndarray", feature = "python"))]
    pub(crate) fn imported(sizes: Sizes, strides: &[isize]) -> Self {
        let packed = Self::contiguous(sizes).strides;
        let stride = |axis: usize| if sizes[axis] == 1 { packed[axis] } else { strides[axis] };
        Self::strided(sizes, (0..sizes.len()).map(stride).collect(), 0)
    }

    /// `sizes` are as for [`contiguous`](Self::contiguous). The caller sees to it that the layout stays in its buffer.
    pub(crate) fn strided(sizes: Sizes, strides: Strides, offset: isize) -> Self {
        let (mut numel, mut contiguous) = (1_usize, true);
        for (&size, &stride) in sizes.iter().zip(&strides).rev() {
            contiguous &= size == 1 || stride == numel.cast_signed();
            numel = numel.checked_mul(size).expect("checked sizes");
        }
        if numel == 0 { Self::contiguous(sizes) } else { Self { sizes, strides, offset, numel, contiguous } }
    }

    #[inline]
    pub(crate) fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    #[inline]
    pub(crate) fn strides(&self) -> &Strides {
        &self.strides
    }

    #[inline]
    pub(crate) fn offset(&self) -> isize {
        self.offset
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.sizes.len()
    }

    #[inline]
    pub(crate) fn numel(&self) -> usize {
        self.numel
    }

    #[inline]
    pub(crate) fn is_contiguous(&self) -> bool {
        self.contiguous
    }

    /// The axes, sorted from the largest stride to the smallest.
    pub(crate) fn memory_order(&self) -> Sizes {
        let mut order: Sizes = (0..self.rank()).collect();
        if !self.contiguous {
            sort_by_stride(&mut order, &self.strides);
        }
        order
    }

    /// Whether some permutation of the axes is contiguous: PyTorch's `is_non_overlapping_and_dense`.
    #[inline]
    pub(crate) fn is_dense(&self) -> bool {
        self.contiguous || self.permute(&self.memory_order()).contiguous
    }

    /// The range of offsets from the lowest element to just past the highest.
    pub(crate) fn span(&self) -> std::ops::Range<isize> {
        if self.contiguous {
            return self.offset..self.offset + self.numel as isize;
        }
        let reaches = self.sizes.iter().zip(&self.strides).map(|(&size, &stride)| (size as isize - 1) * stride);
        reaches.fold(self.offset..self.offset + 1, |span, reach| span.start + reach.min(0)..span.end + reach.max(0))
    }

    /// Whether each stride exceeds the extent of the axes with smaller strides, so that no two elements overlap.
    #[cfg(any(feature = "ndarray", feature = "python"))]
    pub(crate) fn is_non_overlapping(&self) -> bool {
        let mut axes = self.memory_order().into_iter().rev().filter(|&axis| self.sizes[axis] > 1);
        let reach = axes.try_fold(0, |reach, axis| {
            let step = self.strides[axis].unsigned_abs();
            (step > reach).then(|| reach + step * (self.sizes[axis] - 1))
        });
        reach.is_some()
    }

    /// The layout for a new buffer of the same sizes. It keeps a dense layout's strides, so both can be read linearly.
    #[inline]
    pub(crate) fn packed(&self) -> Self {
        if self.is_dense() { Self { offset: 0, ..*self } } else { Self::contiguous(self.sizes) }
    }

    /// Adds `distance` to the offset.
    pub(crate) fn shifted(&self, distance: isize) -> Self {
        Self { offset: self.offset + distance, ..*self }
    }

    /// The layout at position 0 of the first `count` axes, without those.
    pub(crate) fn without_leading(&self, count: usize) -> Self {
        let (sizes, strides) = (self.sizes[count..].iter().copied(), self.strides[count..].iter().copied());
        Self::strided(sizes.collect(), strides.collect(), self.offset)
    }

    /// Axis `i` of the result is axis `order[i]` of `self`.
    pub(crate) fn permute(&self, order: &[usize]) -> Self {
        assert!(order.len() == self.rank() && (0..self.rank()).all(|axis| order.contains(&axis)));
        let sizes = order.iter().map(|&axis| self.sizes[axis]).collect();
        Self::strided(sizes, order.iter().map(|&axis| self.strides[axis]).collect(), self.offset)
    }

    /// Undoes [`permute`](Self::permute).
    pub(crate) fn unpermute(&self, order: &[usize]) -> Self {
        self.permute(&inverse_order(order))
    }

    /// Keeps `length` positions of `axis`, starting at `start` and `step` apart.
    pub(crate) fn narrow(&self, axis: usize, start: usize, length: usize, step: usize) -> Self {
        assert!(length == 0 || start + (length - 1) * step < self.sizes[axis]);
        let (mut sizes, mut strides) = (self.sizes, self.strides);
        let offset = self.offset + if length == 0 { 0 } else { start as isize * strides[axis] };
        sizes[axis] = length;
        strides[axis] *= if length > 1 { step as isize } else { 1 };
        Self::strided(sizes, strides, offset)
    }

    /// Undoes [`narrow`](Self::narrow): the dense layout whose consecutive pieces along `axis` these are, if there is one.
    pub(crate) fn rejoined(pieces: &[Self], axis: usize) -> Option<Self> {
        let [first, second, ..] = pieces else { return None };
        let Self { mut sizes, mut strides, offset, .. } = *first;
        strides[axis] = (second.offset - offset).checked_div(sizes[axis] as isize)?;
        sizes[axis] = pieces.iter().map(|piece| piece.sizes[axis]).sum();
        let (whole, mut end) = (Self::strided(checked_sizes(&sizes).ok()?, strides, offset), 0);
        let is_next = |piece: &Self| {
            let expected = whole.narrow(axis, end, piece.sizes[axis], 1);
            end += piece.sizes[axis];
            let steps_alike = |axis: usize| piece.sizes[axis] == 1 || piece.strides[axis] == expected.strides[axis];
            (piece.sizes, piece.offset) == (expected.sizes, expected.offset) && (0..piece.rank()).all(steps_alike)
        };
        (whole.numel > 0 && whole.is_dense() && pieces.iter().all(is_next)).then_some(whole)
    }

    /// Keeps position `index` of `axis`, and removes that axis.
    pub(crate) fn select(&self, axis: usize, index: usize) -> Self {
        let Self { mut sizes, mut strides, offset, .. } = self.narrow(axis, index, 1, 1);
        sizes.remove(axis);
        strides.remove(axis);
        Self::strided(sizes, strides, offset)
    }

    /// Inserts an axis of size 1.
    pub(crate) fn unsqueeze(&self, axis: usize) -> Self {
        let mut view = *self;
        view.sizes.insert(axis, 1);
        view.strides.insert(axis, self.sizes.get(axis).map_or(1, |&size| size as isize * self.strides[axis]));
        view
    }

    pub(crate) fn flip(&self, axis: usize) -> Self {
        let mut strides = self.strides;
        strides[axis] = -strides[axis];
        Self::strided(self.sizes, strides, self.offset + (self.sizes[axis] as isize - 1) * self.strides[axis])
    }

    /// Replaces the axes `rows` and `columns` with a last axis along their diagonal, `offset` above the main one.
    pub(crate) fn diagonal(&self, offset: isize, rows: usize, columns: usize) -> Self {
        let (first_row, first_column) = (offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs());
        let length = self.sizes[rows].saturating_sub(first_row).min(self.sizes[columns].saturating_sub(first_column));
        let square = self.narrow(rows, first_row, length, 1).narrow(columns, first_column, length, 1);
        let step = if length > 1 { self.strides[rows] + self.strides[columns] } else { 1 };
        let others = (0..self.rank()).filter(|&axis| axis != rows && axis != columns);
        let sizes = others.clone().map(|axis| self.sizes[axis]).chain([length]).collect();
        let strides = others.map(|axis| self.strides[axis]).chain([step]);
        Self::strided(sizes, strides.collect(), square.offset)
    }

    /// Replaces `axis` with its windows of `size`, `step` apart, and adds a last axis within each. They may overlap.
    pub(crate) fn unfold(&self, axis: usize, size: usize, step: usize) -> Self {
        let Self { mut sizes, mut strides, offset, .. } = *self;
        sizes[axis] = sizes[axis].checked_sub(size).expect("a window fits") / step + 1;
        sizes.push(size);
        strides.push(strides[axis]);
        strides[axis] *= if sizes[axis] > 1 { step as isize } else { 1 };
        Self::strided(sizes, strides, offset)
    }

    /// Replaces `axes` with one axis of stride 1, from the lowest element that they reach to the highest. It also covers
    /// what lies between those elements, so it may overlap the other axes. The layout must not be empty.
    pub(crate) fn spanning(&self, axes: std::ops::Range<usize>) -> crate::error::Result<Self> {
        let (mut sizes, mut strides) = (self.sizes, self.strides);
        let span =
            Self::strided(sizes.drain(axes.clone()).collect(), strides.drain(axes.clone()).collect(), self.offset)
                .span();
        sizes.insert(axes.start, span.len());
        strides.insert(axes.start, 1);
        Ok(Self::strided(checked_sizes(&sizes)?, strides, span.start))
    }

    /// Broadcasts to `sizes`, by repeating axes of size 1 and adding leading axes.
    pub(crate) fn expand(&self, sizes: Sizes) -> Self {
        Self::strided(sizes, self.strides_for(&sizes), self.offset)
    }

    /// Whether this layout can be broadcast to exactly `sizes`.
    #[inline]
    pub(crate) fn stretches_to(&self, sizes: &[usize]) -> bool {
        let fits = |(&own, &size): (&usize, &usize)| own == size || own == 1;
        self.rank() <= sizes.len() && self.sizes.iter().rev().zip(sizes.iter().rev()).all(fits)
    }

    /// The strides that read `self` as if it were broadcast to `sizes`.
    #[inline]
    pub(crate) fn strides_for(&self, sizes: &[usize]) -> Strides {
        let mut strides = Strides::from_array_len([0; MAX_RANK], sizes.len());
        let added = sizes.len().checked_sub(self.rank()).expect("broadcasting never drops an axis");
        for (axis, &size) in self.sizes.iter().enumerate() {
            if size == sizes[added + axis] {
                strides[added + axis] = self.strides[axis];
            } else {
                assert_eq!(size, 1, "only a size of 1 stretches");
            }
        }
        strides
    }

    /// Shrinks each broadcast axis to size 1, which undoes [`expand`](Self::expand).
    pub(crate) fn unexpanded(&self) -> Self {
        let sizes = self.sizes.iter().zip(&self.strides).map(|(&size, &stride)| if stride == 0 { 1 } else { size });
        Self::strided(sizes.collect(), self.strides, self.offset)
    }

    /// Reshapes to `sizes` without moving any element. Returns `None` if no strides can express that.
    pub(crate) fn reshape(&self, sizes: Sizes) -> Option<Self> {
        let packed = Self::contiguous(sizes);
        assert_eq!(packed.numel, self.numel);
        if self.contiguous {
            return Some(packed.shifted(self.offset));
        }
        // Each new axis must fall inside one evenly spaced run of the old ones.
        let mut old = self.sizes.into_iter().zip(self.strides).filter(|&(size, _)| size > 1).rev().peekable();
        let mut strides = packed.strides;
        let (mut left_in_run, mut stride) = (1, 1);
        for (axis, &size) in sizes.iter().enumerate().rev() {
            if left_in_run == 1 && size > 1 {
                (left_in_run, stride) = old.next()?;
                while let Some((outer, _)) = old.next_if(|&(_, next)| next == stride * left_in_run as isize) {
                    left_in_run *= outer;
                }
            }
            if left_in_run % size != 0 {
                return None;
            }
            strides[axis] = stride;
            left_in_run /= size;
            stride *= size as isize;
        }
        Some(Self::strided(sizes, strides, self.offset))
    }
}

/// The permutation that undoes `order`.
pub(crate) fn inverse_order(order: &[usize]) -> Sizes {
    let mut inverse: Sizes = order.iter().copied().collect();
    for (position, &axis) in order.iter().enumerate() {
        inverse[axis] = position;
    }
    inverse
}

/// Sorts axes from the longest stride to the shortest, keeping the order of ties.
fn sort_by_stride(axes: &mut [usize], strides: &[isize]) {
    axes.sort_by_key(|&axis| std::cmp::Reverse(strides[axis].unsigned_abs()));
}
