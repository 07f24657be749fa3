//! Tensors from values, constants and ranges.

use crate::{
    autograd::{Arg, Op, no_gradient},
    device::{Array, Device, Input, Sequence},
    dtype::{Class, DType, Element, Scalar},
    dyn_tensor::{DynTensor, in_op},
    error::{Result, ensure},
    layout::{Sizes, checked_sizes},
};

impl DynTensor {
    /// A tensor of these values in row-major order. It takes over the vector's memory.
    pub fn from_vec<T: Element>(values: Vec<T>, sizes: &[usize]) -> Result<Self> {
        let sizes = in_op("from_vec", &[], || sizes_holding(values.len(), sizes))?;
        Ok(Self::untracked(Array::from_vec(values, sizes)))
    }

    /// A tensor with a copy of these values, in row-major order.
    pub fn from_slice<T: Element>(values: &[T], sizes: &[usize]) -> Result<Self> {
        in_op("from_slice", &[], || Array::from_slice(values, sizes_holding(values.len(), sizes)?)).map(Self::untracked)
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::untracked(Array::from_vec(vec![value], Sizes::new()))
    }

    /// A tensor to write into later. Rust forbids reading uninitialised memory, so it holds zeros.
    pub fn empty(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        filled("empty", sizes, 0.into(), dtype, device)
    }

    /// A tensor of zeros.
    pub fn zeros(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        filled("zeros", sizes, 0.into(), dtype, device)
    }

    /// A tensor of ones.
    pub fn ones(sizes: &[usize], dtype: DType, device: Device) -> Result<Self> {
        filled("ones", sizes, 1.into(), dtype, device)
    }

    /// A tensor with `value` everywhere. A finite value outside the dtype's range is an error.
    pub fn full(sizes: &[usize], value: impl Into<Scalar>, dtype: DType, device: Device) -> Result<Self> {
        filled("full", sizes, value.into(), dtype, device)
    }

    /// As [`empty`](Self::empty), with this tensor's dtype and device.
    pub fn new_empty(&self, sizes: &[usize]) -> Result<Self> {
        Self::empty(sizes, self.dtype(), self.device())
    }

    /// As [`zeros`](Self::zeros), with this tensor's dtype and device.
    #[doc(alias = "zeros_like")]
    pub fn new_zeros(&self, sizes: &[usize]) -> Result<Self> {
        Self::zeros(sizes, self.dtype(), self.device())
    }

    /// As [`ones`](Self::ones), with this tensor's dtype and device.
    #[doc(alias = "ones_like")]
    pub fn new_ones(&self, sizes: &[usize]) -> Result<Self> {
        Self::ones(sizes, self.dtype(), self.device())
    }

    /// As [`full`](Self::full), with this tensor's dtype and device.
    #[doc(alias = "full_like")]
    pub fn new_full(&self, sizes: &[usize], value: impl Into<Scalar>) -> Result<Self> {
        Self::full(sizes, value, self.dtype(), self.device())
    }

    /// A `rows` by `columns` matrix with ones on its diagonal and zeros elsewhere.
    pub fn eye(rows: usize, columns: usize, dtype: DType, device: Device) -> Result<Self> {
        in_op("eye", &[], || {
            let mut eye = Self::zeros(&[rows, columns], dtype, device)?;
            eye.array.write(|layout| layout.diagonal(0, 0, 1), Input::Scalar(1.into()))?;
            Ok(eye)
        })
    }

    /// `start`, `start + step` and so on, up to but not including `end`: `ceil((end - start) / step)` values.
    pub fn arange(
        start: impl Into<Scalar>,
        end: impl Into<Scalar>,
        step: impl Into<Scalar>,
        dtype: DType,
        device: Device,
    ) -> Result<Self> {
        in_op("arange", &[], || arange([start.into(), end.into(), step.into()], dtype, device))
    }

    /// `steps` evenly spaced values from `start` to `end`, both included.
    pub fn linspace(
        start: impl Into<Scalar>,
        end: impl Into<Scalar>,
        steps: usize,
        dtype: DType,
        device: Device,
    ) -> Result<Self> {
        in_op("linspace", &[], || linspace([start.into(), end.into()], steps, dtype, device))
    }

    /// `base` to the power of each value of [`linspace`](Self::linspace). In PyTorch `base` is 10 unless given.
    pub fn logspace(
        start: impl Into<Scalar>,
        end: impl Into<Scalar>,
        steps: usize,
        base: f64,
        dtype: DType,
        device: Device,
    ) -> Result<Self> {
        in_op("logspace", &[], || logspace([start.into(), end.into()], steps, base, dtype, device))
    }

    /// Computes `sequence` in the type `compute`, and converts it to `dtype`.
    pub(super) fn generate(
        sequence: Sequence,
        sizes: &[usize],
        compute: DType,
        dtype: DType,
        device: Device,
    ) -> Result<Self> {
        device.check_available()?;
        Generate { sequence, sizes: checked_sizes(sizes)?, compute, dtype, device }.apply([])
    }
}

struct Generate {
    sequence: Sequence,
    sizes: Sizes,
    compute: DType,
    dtype: DType,
    device: Device,
}

impl Op for Generate {
    fn forward(&mut self, _: &mut [Arg<'_>]) -> Result<Array> {
        self.device.backend().generate(self.sequence, self.sizes, self.compute)?.cast(self.dtype)
    }

    no_gradient!();
}

struct Full {
    value: Scalar,
    sizes: Sizes,
    dtype: DType,
    device: Device,
}

impl Op for Full {
    fn forward(&mut self, _: &mut [Arg<'_>]) -> Result<Array> {
        Array::full(self.value, self.sizes, self.dtype, self.device)
    }

    no_gradient!();
}

fn sizes_holding(count: usize, sizes: &[usize]) -> Result<Sizes> {
    let checked = checked_sizes(sizes)?;
    let numel: usize = sizes.iter().product();
    ensure!(numel == count, Shape, "shape {sizes:?} holds {numel} elements, but there are {count} values");
    Ok(checked)
}

fn filled(name: &'static str, sizes: &[usize], value: Scalar, dtype: DType, device: Device) -> Result<DynTensor> {
    in_op(name, &[], || Full { value: value.stored_as(dtype)?, sizes: checked_sizes(sizes)?, dtype, device }.apply([]))
}

fn arange(range @ [first, last, by]: [Scalar; 3], dtype: DType, device: Device) -> Result<DynTensor> {
    Class::Numeric.check(dtype)?;
    range.iter().try_for_each(|number| number.into_real().map(drop))?;
    let [start, end, step] = range.map(Scalar::to::<f64>);
    ensure!(start.is_finite() && end.is_finite(), Value, "the range from {first} to {last} is not finite");
    let integers = if let [Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)] = range {
        Some([start, end, step])
    } else {
        None
    };
    let direction = integers.map_or(end - start, |[start, end, _]| f64::from(end.cmp(&start) as i8));
    let leads_there = (step > 0.0 && direction >= 0.0) || (step < 0.0 && direction <= 0.0);
    ensure!(leads_there, Value, "a step of {by} does not lead from {first} to {last}");

    let length = match integers {
        Some([start, end, step]) => {
            usize::try_from(end.abs_diff(start).div_ceil(step.unsigned_abs())).unwrap_or(usize::MAX)
        }
        None => ((end - start) / step).ceil() as usize,
    };
    // As in PyTorch, an integer dtype cuts the fractions off the start and the step, and not off each value.
    let (sequence, compute) = match dtype.is_floating_point() {
        true => (Sequence::Floats { start, step, midpoint: length, end }, dtype.compute()),
        false => (Sequence::Integers { start: first.to(), step: by.to() }, DType::I64),
    };
    DynTensor::generate(sequence, &[length], compute, dtype, device)
}

fn linspace([start, end]: [Scalar; 2], steps: usize, dtype: DType, device: Device) -> Result<DynTensor> {
    Class::Numeric.check(dtype)?;
    let (start, end) = (start.stored_as(dtype)?.to::<f64>(), end.stored_as(dtype)?.to::<f64>());
    let step = if steps > 1 { (end - start) / (steps - 1) as f64 } else { 0.0 };
    let sequence = Sequence::Floats { start, step, midpoint: (steps / 2).max(1), end };
    let compute = if dtype.is_floating_point() { dtype.compute() } else { DType::F64 };
    DynTensor::generate(sequence, &[steps], compute, dtype, device)
}

/// In `f64`, since the power magnifies any rounding of its exponent.
fn logspace(ends: [Scalar; 2], steps: usize, base: f64, dtype: DType, device: Device) -> Result<DynTensor> {
    Class::Numeric.check(dtype)?;
    let exponents = linspace(ends, steps, DType::F64, device)?;
    exponents.new_full(&[], base)?.pow(exponents)?.into_dtype(dtype)
}
