//! Reads and writes at the positions that a tensor of indices gives.

use super::{Arg, DynOperand, operand::blame};
use crate::{
    autograd::{Keep, Recording},
    device::{Array, Device, Write},
    dtype::{DType, Scalar},
    dyn_tensor::{DynTensor, attempt},
    error::{Result, bail, ensure},
    layout::{Sizes, checked_sizes, scalar_axis},
};

/// Beyond this many terms in one place, an `f32` total could lose digits or stall, so it is kept in `f64`.
const MAX_F32_TERMS: usize = 1 << 16;

/// A checked write: an index that is in range, and a source of the same sizes. Both have at least one dim.
struct Scatter {
    write: Write,
    axis: usize,
    index: DynTensor,
    source: DynTensor,
    grad_fn: &'static str,
}

impl DynTensor {
    /// Picks along `dim`: for dim 0, `out[i][j] = self[index[i][j]][j]`. The result has the shape of `index`.
    pub fn gather(&self, dim: isize, index: &Self) -> Result<Self> {
        attempt("gather", &[self, index], || {
            let axis = scalar_axis(dim, self.ndim())?;
            self.check_covers(index, Some(axis), "tensor")?;
            let positions = self.checked_index(axis, index)?.at_least_1d()?;
            Ok(self
                .at_least_1d()?
                .gather_checked(axis, &positions)?
                .reshape_to(index.sizes())?
                .named("GatherBackward0"))
        })
    }

    /// The slices of `dim` at the positions in `index`, which has one dim.
    pub fn index_select(&self, dim: isize, index: &Self) -> Result<Self> {
        attempt("index_select", &[self, index], || {
            let axis = scalar_axis(dim, self.ndim())?;
            let picked = self.at_least_1d()?.gather_checked(axis, &self.spread_index(axis, index)?)?;
            Ok(if self.ndim() == 0 { picked.squeeze(0)? } else { picked }.named("IndexSelectBackward0"))
        })
    }

    /// The reverse of [`gather`](Self::gather): for dim 0, `out[index[i][j]][j] = source[i][j]`. Of several
    /// writes to one place, the last stays.
    pub fn scatter(&self, dim: isize, index: &Self, mut source: impl DynOperand) -> Result<Self> {
        self.scattered("scatter", index, source.arg(), |x, source| x.plan_scatter(Write::Replace, dim, index, source))
    }

    /// [`scatter`](Self::scatter) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn scatter_(&mut self, dim: isize, index: &Self, mut source: impl DynOperand) -> Result<&mut Self> {
        self.scatter_in_place("scatter_", index, source.arg(), |x, source| {
            x.plan_scatter(Write::Replace, dim, index, source)
        })
    }

    /// As [`scatter`](Self::scatter), but it adds, so every write to one place counts.
    pub fn scatter_add(&self, dim: isize, index: &Self, source: &Self) -> Result<Self> {
        self.scattered("scatter_add", index, Arg::Borrowed(source), |x, source| {
            x.plan_scatter(Write::Add, dim, index, source)
        })
    }

    /// [`scatter_add`](Self::scatter_add) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn scatter_add_(&mut self, dim: isize, index: &Self, source: &Self) -> Result<&mut Self> {
        let plan = |x: &Self, source: &Arg<'_>| x.plan_scatter(Write::Add, dim, index, source);
        self.scatter_in_place("scatter_add_", index, Arg::Borrowed(source), plan)
    }

    /// Adds each slice of `source` along `dim` to the slice at its position in `index`.
    pub fn index_add(&self, dim: isize, index: &Self, source: &Self) -> Result<Self> {
        self.scattered("index_add", index, Arg::Borrowed(source), |x, _| x.plan_index_add(dim, index, source, 1.into()))
    }

    /// [`index_add`](Self::index_add) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_add_(&mut self, dim: isize, index: &Self, source: &Self) -> Result<&mut Self> {
        let plan = |x: &Self, _: &Arg<'_>| x.plan_index_add(dim, index, source, 1.into());
        self.scatter_in_place("index_add_", index, Arg::Borrowed(source), plan)
    }

    /// As [`index_add`](Self::index_add), with `alpha` times `source`.
    pub fn index_add_scaled(&self, dim: isize, index: &Self, source: &Self, alpha: impl Into<Scalar>) -> Result<Self> {
        self.scattered("index_add_scaled", index, Arg::Borrowed(source), |x, _| {
            x.plan_index_add(dim, index, source, alpha.into())
        })
    }

    /// [`index_add_scaled`](Self::index_add_scaled) in place. After an error, the tensor is unchanged.
    #[track_caller]
    pub fn index_add_scaled_(
        &mut self,
        dim: isize,
        index: &Self,
        source: &Self,
        alpha: impl Into<Scalar>,
    ) -> Result<&mut Self> {
        let plan = |x: &Self, _: &Arg<'_>| x.plan_index_add(dim, index, source, alpha.into());
        self.scatter_in_place("index_add_scaled_", index, Arg::Borrowed(source), plan)
    }

    fn scattered(
        &self,
        name: &'static str,
        index: &Self,
        source: Arg<'_>,
        plan: impl FnOnce(&Self, &Arg<'_>) -> Result<Scatter>,
    ) -> Result<Self> {
        let result = plan(self, &source).and_then(|scatter| scatter.run(&mut self.snapshot()));
        result.map_err(|error| blame(error, name, &[Arg::Borrowed(self), Arg::Borrowed(index), source]))
    }

    #[track_caller]
    fn scatter_in_place(
        &mut self,
        name: &'static str,
        index: &Self,
        source: Arg<'_>,
        plan: impl FnOnce(&Self, &Arg<'_>) -> Result<Scatter>,
    ) -> Result<&mut Self> {
        let written = source.tensor().map_or(0, Self::numel).max(index.numel());
        self.in_part(written, |x| {
            let result = x.check_writable().and_then(|()| plan(x, &source)).and_then(|scatter| scatter.run(x));
            let result =
                result.map_err(|error| blame(error, name, &[Arg::Borrowed(x), Arg::Borrowed(index), source]))?;
            x.become_result(result);
            Ok(())
        })
    }

    /// Checks that `index` has this rank and is no larger, except along `axis`. An empty index always passes.
    fn check_covers(&self, index: &Self, axis: Option<usize>, role: &str) -> Result<()> {
        if index.numel() == 0 {
            return Ok(());
        }
        ensure!(index.ndim().max(1) == self.ndim().max(1), Shape, "the index must have as many dims as the {role}");
        for (dim, &wanted) in index.size().iter().enumerate().filter(|&(dim, _)| Some(dim) != axis) {
            let size = self.size().get(dim).copied().unwrap_or(1);
            ensure!(wanted <= size, Shape, "along dim {dim}, the index has size {wanted} but the {role} only {size}");
        }
        let has_first = index.ndim() > 0 || axis.is_some() || self.numel() > 0;
        ensure!(has_first, Shape, "the index has an element but the {role} has none");
        Ok(())
    }

    /// `index` as `i64`, if all of it lies inside `axis`.
    fn checked_index(&self, axis: usize, index: &Self) -> Result<Self> {
        self.check_same_device(index)?;
        index.check_is_no_mask()?;
        ensure!(
            matches!(index.dtype(), DType::I64 | DType::I32),
            DType,
            "an index must be i64 or i32, not {}",
            index.dtype()
        );
        let (index, size) = (index.to_dtype(DType::I64)?, self.size().get(axis).copied().unwrap_or(1));
        if let Some(position) = index.find_out_of_range(size)? {
            bail!(Index, "index {position} is out of range for dim {axis}, of size {size}");
        }
        Ok(index)
    }

    /// One of these `i64`s that is not in `0..size`, if there is one.
    pub(super) fn find_out_of_range(&self, size: usize) -> Result<Option<i64>> {
        if self.numel() == 0 || self.array.is_known_below(size) {
            return Ok(None);
        }
        self.device().backend().find_out_of_range(&self.array, size)
    }

    /// Whether these are `i64`s in `0..size`, as far as that can be told without waiting for a GPU.
    pub(super) fn is_plainly_below(&self, size: usize) -> Result<bool> {
        let is_at_hand = self.device() == Device::Cpu || self.array.is_known_below(size);
        Ok(self.dtype() == DType::I64 && is_at_hand && self.find_out_of_range(size)?.is_none())
    }

    /// Checks a list of positions along `axis`, and repeats it over the other dims.
    fn spread_index(&self, axis: usize, index: &Self) -> Result<Self> {
        ensure!(index.ndim() <= 1, Shape, "the index must have one dim, not {}", index.ndim());
        ensure!(self.ndim() > 0 || index.numel() == 1, Shape, "a tensor of rank 0 takes exactly one index");
        let mut sizes = self.at_least_1d()?.sizes();
        sizes[axis] = index.numel();
        let column: Sizes = (axis..sizes.len()).map(|other| if other == axis { index.numel() } else { 1 }).collect();
        self.checked_index(axis, index)?.reshape_to(column)?.expand_to(checked_sizes(&sizes)?)
    }

    pub(super) fn gather_checked(&self, axis: usize, index: &Self) -> Result<Self> {
        let array = match index.numel() {
            0 => Self::empty(index.size(), self.dtype(), self.device())?.array,
            _ => self.device().backend().gather(&self.array, axis, &index.array)?,
        };
        let sizes = self.sizes();
        Ok(self.derive("GatherBackward0", array, &[Keep::Tensor(index)], move |g, saved| {
            let mut zeros = Self::zeros(&sizes, g.dtype(), g.device())?;
            Scatter { write: Write::Add, axis, index: saved[0].alias(), source: g, grad_fn: "ScatterAddBackward0" }
                .run(&mut zeros)
        }))
    }

    fn plan_scatter(&self, write: Write, dim: isize, index: &Self, source: &Arg<'_>) -> Result<Scatter> {
        let axis = scalar_axis(dim, self.ndim())?;
        self.check_covers(index, Some(axis), "tensor")?;
        source.tensor().map_or(Ok(()), |source| source.check_covers(index, None, "source"))?;
        let index = self.checked_index(axis, index)?.at_least_1d()?;
        let values = source.to_tensor_like(self)?;
        let source = if source.number().is_some() {
            values.expand_to(index.sizes())?
        } else if index.numel() == 0 {
            values.flatten(0, -1)?.narrow(0, 0, 0)?.reshape_to(index.sizes())?
        } else {
            let corner = |part: Self, (dim, &size)| {
                if part.size()[dim as usize] == size { Ok(part) } else { part.narrow(dim, 0, size) }
            };
            (0..).zip(index.size()).try_fold(values.at_least_1d()?, corner)?
        };
        let grad_fn = if write == Write::Add { "ScatterAddBackward0" } else { "ScatterBackward0" };
        Ok(Scatter { write, axis, index, source, grad_fn })
    }

    fn plan_index_add(&self, dim: isize, index: &Self, source: &Self, alpha: Scalar) -> Result<Scatter> {
        let axis = scalar_axis(dim, self.ndim())?;
        self.check_compatible(source)?;
        let index = self.spread_index(axis, index)?;
        let wanted = &index.size()[..self.ndim()];
        ensure!(source.size() == wanted, Shape, "the source must have shape {wanted:?}: one slice for each index");
        let source = source.at_least_1d()?;
        let source = if alpha.to::<f64>() == 1.0 {
            source
        } else {
            source.widened()?.mul(if self.dtype() == DType::Bool { alpha.cast(DType::Bool) } else { alpha })?
        };
        Ok(Scatter { write: Write::Add, axis, index, source, grad_fn: "IndexAddBackward0" })
    }
}

impl Scatter {
    /// The result of writing to `target`, whose memory it may have once nothing can fail any more.
    fn run(self, target: &mut DynTensor) -> Result<DynTensor> {
        let recording = Recording::start([Some(&*target), Some(&self.source)].into_iter());
        let mut result = DynTensor::untracked(self.write_to(&mut target.array)?);
        let source_dtype = self.source.dtype();
        let Self { write, axis, index, grad_fn, .. } = self;
        if let Some(mut recording) = recording {
            recording.save(&index);
            recording.finish(grad_fn, &mut result, move |mut g, saved, sink| {
                let index = saved[0].alias();
                sink.give_with(1, || g.at_least_1d()?.gather_checked(axis, &index)?.to_dtype(source_dtype))?;
                sink.give_with(0, || match write {
                    Write::Add => Ok(g),
                    Write::Replace => {
                        let source = DynTensor::zeros(&[], g.dtype(), g.device())?.expand_to(index.sizes())?;
                        Self { write, axis, index, source, grad_fn }.run(&mut g)
                    }
                })
            });
        }
        Ok(result)
    }

    fn write_to(&self, target: &mut Array) -> Result<Array> {
        if self.index.numel() == 0 {
            return Ok(target.clone());
        }
        let dtype = target.dtype();
        let compute = match (self.write, dtype.compute()) {
            (Write::Replace, _) => dtype,
            (_, DType::F32) if self.index.size()[self.axis] > MAX_F32_TERMS => DType::F64,
            _ if dtype == DType::Bool => DType::I64,
            (_, compute) => compute,
        };
        let source = self.source.array.cast(compute)?;
        let write = |target: &mut Array| {
            target.make_writable()?;
            let out =
                if target.sizes().is_empty() { target.view(|layout| layout.unsqueeze(0)) } else { target.clone() };
            // SAFETY: the buffer is dense and unshared, and `target` is borrowed mutably until the kernel ends.
            unsafe { out.device().backend().scatter(self.write, &out, self.axis, &self.index.array, &source)? };
            target.cast(dtype)
        };
        // A clone never writes through, so shared memory changes only once the whole result stands.
        if compute == dtype && !target.is_foreign() { write(target) } else { write(&mut target.cast(compute)?) }
    }
}
