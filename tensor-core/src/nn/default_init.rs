//! The default initialisation of layers' parameters, and `skip_init`.

use std::cell::Cell;

use crate::{DType, Device, DynTensor, Float, Result, Shape, Tensor, autograd::with_flag};
use tenshape_macros::on_demand;

thread_local! {
    static SKIPPING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `build` without initialising the weights of the layers that it makes on this thread. Use it for a model that is
/// about to be loaded from a checkpoint.
///
/// Such weights read as zeros and use no memory, so the model and its checkpoint together need only the checkpoint's
/// memory. The random generator is not advanced.
///
/// Build any layer that is not in the checkpoint, such as one under `#[module(skip)]`, outside this call. On a rayon
/// worker, make no parallel calls inside `build`, as with [`no_grad`](crate::no_grad).
///
/// ```
/// use tenshape::{nn::{self, Linear, Module}, prelude::*};
///
/// let mut layer: Linear<_, _> = nn::skip_init(|| Linear::new(dim![3], dim![2]).without_bias());
/// // This checkpoint has the weight transposed. It is taken over, not copied.
/// let stored = randn![3, 2];
/// layer.load_state_dict([("weight".into(), stored.t().into_dyn())])?;
/// assert_eq!(layer.weight.data_ptr(), stored.data_ptr());
/// # Ok::<(), tenshape::Error>(())
/// ```
pub fn skip_init<M>(build: impl FnOnce() -> M) -> M {
    with_flag(&SKIPPING, true, build)
}

/// How a parameter is initialised.
#[derive(Clone, Copy)]
pub(super) enum Init {
    Constant(f64),
    /// Uniform in `±bound`.
    Uniform(f64),
    Normal,
}

#[on_demand(unoptimized)]
impl Init {
    /// PyTorch's default for the weights and biases of linear and convolutional layers.
    pub(super) fn for_fan_in(fan_in: usize) -> Self {
        Self::Uniform(if fan_in == 0 { 0.0 } else { (fan_in as f64).sqrt().recip() })
    }

    #[track_caller]
    pub(super) fn parameter<S: Shape, T: Float>(self, shape: S) -> Tensor<S, T> {
        Tensor::verified("new", self.untyped(shape.to_array().as_ref(), T::DTYPE))
    }

    pub(super) fn untyped(self, sizes: &[usize], dtype: DType) -> Result<DynTensor> {
        self.values(sizes, dtype)?.with_requires_grad(true)
    }

    fn values(self, sizes: &[usize], dtype: DType) -> Result<DynTensor> {
        match self {
            Self::Constant(value) => DynTensor::full(sizes, value, dtype, Device::Cpu),
            _ if is_skipping() => {
                let sizes = Vec::from_iter(sizes.iter().map(|&size| size.try_into().unwrap_or(isize::MAX)));
                DynTensor::zeros(&[], dtype, Device::Cpu)?.expand(&sizes)
            }
            Self::Uniform(bound) => uniform(-bound, bound, sizes, dtype, Device::Cpu),
            Self::Normal => DynTensor::randn(sizes, dtype, Device::Cpu),
        }
    }
}

#[on_demand(unoptimized)]
pub(super) fn uniform(low: f64, high: f64, sizes: &[usize], dtype: DType, device: Device) -> Result<DynTensor> {
    DynTensor::rand(sizes, dtype.compute(), device)?.mul_(high - low)?.add_(low)?.to_dtype(dtype)
}

#[on_demand(unoptimized)]
pub(super) fn is_skipping() -> bool {
    SKIPPING.get()
}
