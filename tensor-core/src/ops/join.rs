//! Joining tensors, cutting them apart, and building larger ones from copies.

use super::Arg;
use crate::{
    autograd::{Recording, is_grad_enabled},
    device::Array,
    dtype::Scalar,
    dyn_tensor::{DynTensor, attempt},
    error::{Result, bail, ensure, error, try_with_capacity},
    layout::{Layout, Sizes, axis, checked_sizes},
};
use std::{borrow::Borrow, panic::Location};

impl DynTensor {
    /// Joins tensors along `dim`. Their other sizes are equal, except that a tensor of shape `[0]` is skipped.
    pub fn cat(tensors: &[impl Borrow<Self>], dim: isize) -> Result<Self> {
        let parts: Vec<&Self> = tensors.iter().map(Borrow::borrow).collect();
        attempt("cat", &parts, || cat(&parts, dim))
    }

    /// Joins tensors of one shape along a new `dim`.
    pub fn stack(tensors: &[impl Borrow<Self>], dim: isize) -> Result<Self> {
        let parts: Vec<&Self> = tensors.iter().map(Borrow::borrow).collect();
        attempt("stack", &parts, || stack(&parts, dim))
    }

    /// Views of `size` positions of `dim` each. The last may be shorter.
    #[track_caller]
    pub fn split(&self, size: usize, dim: isize) -> Result<Vec<Self>> {
        attempt_views("split", self, || {
            let axis = axis(dim, self.ndim())?;
            let length = self.size()[axis];
            ensure!(size > 0 || length == 0, Value, "pieces of size 0 cannot cover dim {dim}, of size {length}");
            self.pieces(axis, length.div_ceil(size.max(1)).max(1), |piece| size.min(length - piece * size))
        })
    }

    /// Views of these sizes along `dim`, which they add up to.
    #[track_caller]
    pub fn split_with_sizes(&self, sizes: &[usize], dim: isize) -> Result<Vec<Self>> {
        attempt_views("split_with_sizes", self, || {
            let axis = axis(dim, self.ndim())?;
            let (length, total) = (self.size()[axis], sizes.iter().map(|&size| size as u128).sum::<u128>());
            ensure!(total == length as u128, Shape, "the pieces add up to {total}, but dim {dim} has size {length}");
            self.pieces(axis, sizes.len(), |piece| sizes[piece])
        })
    }

    /// Up to `chunks` views of equal size along `dim`. The last may be shorter, and there may be fewer than asked for.
    #[track_caller]
    pub fn chunk(&self, chunks: usize, dim: isize) -> Result<Vec<Self>> {
        attempt_views("chunk", self, || {
            let axis = axis(dim, self.ndim())?;
            ensure!(chunks > 0, Value, "needs at least one chunk");
            match self.size()[axis] {
                0 => self.pieces(axis, chunks, |_| 0),
                length => self.split(length.div_ceil(chunks), dim),
            }
        })
    }

    /// A view of each position of `dim`, without that dim.
    #[track_caller]
    pub fn unbind(&self, dim: isize) -> Result<Vec<Self>> {
        attempt_views("unbind", self, || {
            let axis = axis(dim, self.ndim())?;
            collect_views(self, self.size()[axis], |index| {
                self.part("UnbindBackward0", |layout| Ok(layout.select(axis, index)))
            })
        })
    }

    fn pieces(&self, axis: usize, count: usize, length: impl Fn(usize) -> usize) -> Result<Vec<Self>> {
        let mut end = 0;
        collect_views(self, count, |piece| {
            let (start, length) = (end, length(piece));
            end += length;
            self.part("SplitBackward0", |layout| Ok(layout.narrow(axis, start, length, 1)))
        })
    }

    /// Tiles the tensor `repeats[i]` times along dim `i`. Extra repeats at the front add dims.
    pub fn repeat(&self, repeats: &[usize]) -> Result<Self> {
        attempt("repeat", &[self], || {
            ensure!(repeats.len() >= self.ndim(), Shape, "{repeats:?} has fewer entries than the tensor has dims");
            let own: Vec<usize> = std::iter::repeat_n(1, repeats.len() - self.ndim()).chain(self.sizes()).collect();
            let sizes = checked_sizes(
                &own.iter().zip(repeats).map(|(&size, &times)| size.saturating_mul(times)).collect::<Vec<_>>(),
            )?;
            if sizes.contains(&0) {
                return self.flatten(0, -1)?.narrow(0, 0, 0)?.reshape_to(sizes);
            }
            // Before the smaller steps below spend time and memory on a result that cannot exist.
            Array::check_room(&sizes, self.dtype(), self.device())?;
            // One dim at a time, since all at once would need twice the rank.
            let mut tiled = self.snapshot();
            for axis in (0..sizes.len()).rev().filter(|&axis| repeats[axis] != 1) {
                let outer = own[..axis].iter().product::<usize>() as isize;
                tiled = tiled.reshape(&[outer, 1, -1])?.expand(&[-1, repeats[axis] as isize, -1])?;
            }
            Ok(tiled.reshape_to(sizes)?.named("RepeatBackward0"))
        })
    }

    /// Shifts the elements along each of `dims`, wrapping around. With no dims, it shifts the flattened tensor.
    pub fn roll(&self, shifts: &[isize], dims: &[isize]) -> Result<Self> {
        attempt("roll", &[self], || {
            ensure!(
                shifts.len() == dims.len().max(1),
                Value,
                "needs one shift for each dim, not {shifts:?} for {dims:?}"
            );
            let rolled = if dims.is_empty() {
                self.flatten(0, -1)?.roll(shifts, &[0])?.reshape_to(self.sizes())?
            } else {
                shifts.iter().zip(dims).try_fold(self.alias(), |x, (&shift, &dim)| {
                    let length = x.size()[axis(dim, x.ndim())?];
                    let wrapped = shift.rem_euclid(length.max(1) as isize) as usize;
                    let kept = length - wrapped;
                    Self::cat(&[x.narrow(dim, kept as isize, wrapped)?, x.narrow(dim, 0, kept)?], dim)
                })?
            };
            Ok(rolled.named("RollBackward0"))
        })
    }

    /// Pads with `value`. `pad` holds the amounts before and after each dim, from the last dim backwards, and a
    /// negative amount crops.
    pub fn constant_pad_nd(&self, pad: &[isize], value: impl Into<Scalar>) -> Result<Self> {
        attempt("constant_pad_nd", &[self], || self.padded(pad, value.into()))
    }

    fn padded(&self, pad: &[isize], value: Scalar) -> Result<Self> {
        let (pairs, []) = pad.as_chunks::<2>() else { bail!(Value, "{pad:?} must hold two amounts for each dim") };
        ensure!(pairs.len() <= self.ndim(), Shape, "{pad:?} pads more dims than the tensor has");
        let (mut core, mut sizes) = (self.alias(), self.sizes());
        let mut starts: Sizes = sizes.iter().map(|_| 0).collect();
        for (axis, &amounts) in (0..self.ndim()).rev().zip(pairs) {
            let ([cut_before, cut_after], [before, after]) =
                (amounts.map(|n| n.min(0).unsigned_abs()), amounts.map(|n| n.max(0) as usize));
            let length = sizes[axis].checked_sub(cut_before.saturating_add(cut_after));
            let length = length.ok_or_else(|| error!(Shape, "{amounts:?} crops more than dim {axis} holds"))?;
            core = core.narrow(axis as isize, cut_before as isize, length)?;
            (starts[axis], sizes[axis]) = (before, length.saturating_add(before + after));
        }
        let mut padded = Self::full(&sizes, value, self.dtype(), self.device())?;
        let inside = |layout: &Layout| {
            Ok((0..sizes.len()).fold(*layout, |view, axis| view.narrow(axis, starts[axis], core.size()[axis], 1)))
        };
        padded.write_part("ConstantPadNdBackward0", &Arg::Borrowed(&core), inside)?;
        Ok(padded)
    }
}

/// As [`attempt`], for an op that gives views of `operand`.
#[track_caller]
fn attempt_views(
    name: &'static str,
    operand: &DynTensor,
    body: impl FnOnce() -> Result<Vec<DynTensor>>,
) -> Result<Vec<DynTensor>> {
    let (mut views, site) = (attempt(name, &[operand], body)?, Location::caller());
    views.iter_mut().for_each(|view| view.array.mark_as_view(site));
    Ok(views)
}

fn collect_views(
    whole: &DynTensor,
    count: usize,
    mut view: impl FnMut(usize) -> Result<DynTensor>,
) -> Result<Vec<DynTensor>> {
    /// What an allocator may add to a view's two allocations.
    const OVERHEAD: usize = 64;
    // A header or a node that cannot be allocated aborts the process, so the room for all of them is checked first.
    let node = if whole.requires_grad() && is_grad_enabled() { Recording::NODE_BYTES + size_of::<Layout>() } else { 0 };
    let bytes = size_of::<DynTensor>() + Array::HEADER_BYTES + node + OVERHEAD;
    Array::check_room(&[count, bytes], crate::dtype::DType::U8, crate::device::Device::Cpu)
        .map_err(|_| error!(OutOfMemory, "cannot allocate {count} pieces"))?;
    let mut views = try_with_capacity(count)?;
    for piece in 0..count {
        views.push(view(piece)?);
    }
    Ok(views)
}

fn cat(parts: &[&DynTensor], dim: isize) -> Result<DynTensor> {
    let Some(first) = parts.first() else { bail!(Value, "needs at least one tensor") };
    parts.iter().try_for_each(|part| first.check_compatible(part))?;
    let is_skipped = |part: &DynTensor| part.size() == [0];
    let model = parts.iter().find(|part| !is_skipped(part));
    let mut sizes = model.unwrap_or(first).sizes();
    let axis = if model.is_some() { axis(dim, sizes.len())? } else { 0 };

    let mut arrays = Vec::with_capacity(parts.len());
    let mut total = 0_usize;
    for (position, part) in parts.iter().enumerate().filter(|(_, part)| model.is_none() || !is_skipped(part)) {
        let fits = part.ndim() == sizes.len()
            && (0..sizes.len()).all(|other| other == axis || part.size()[other] == sizes[other]);
        ensure!(
            fits,
            Shape,
            "tensor {position} has shape {:?}, but only dim {dim} may differ from {:?}",
            part.size(),
            sizes.as_slice()
        );
        total = total.saturating_add(part.size()[axis]);
        arrays.push(&part.array);
    }
    sizes[axis] = total;
    let mut joined = DynTensor::untracked(Array::concatenate(&arrays, axis, checked_sizes(&sizes)?)?);

    if let Some(recording) = Recording::start(parts.iter().copied().map(Some)) {
        let lengths: Vec<Option<usize>> =
            parts.iter().map(|part| (!is_skipped(part)).then(|| part.size()[axis])).collect();
        recording.finish("CatBackward0", &mut joined, move |g, _, sink| {
            let mut start = 0;
            for (position, &length) in lengths.iter().enumerate() {
                sink.give_with(position, || match length {
                    Some(length) => g.narrow(axis as isize, start as isize, length),
                    None => DynTensor::zeros(&[0], g.dtype(), g.device()),
                })?;
                start += length.unwrap_or(0);
            }
            Ok(())
        });
    }
    Ok(joined)
}

fn stack(parts: &[&DynTensor], dim: isize) -> Result<DynTensor> {
    if let Some(position) = parts.iter().position(|part| part.size() != parts[0].size()) {
        bail!(
            Shape,
            "tensor {position} has shape {:?}, but tensor 0 has {:?}",
            parts[position].size(),
            parts[0].size()
        );
    }
    let slices = parts.iter().map(|part| part.unsqueeze(dim)).collect::<Result<Vec<_>>>()?;
    Ok(DynTensor::cat(&slices, dim)?.named("StackBackward0"))
}
