//! The normal distribution.

use std::{
    f64::consts::{SQRT_2, TAU},
    marker::PhantomData,
};

use tenshape_macros::{brief_bounds, on_demand};

use super::{check_names, evaluate};
use crate::{
    Device, Dim, DynTensor, Float, Operand, Result, Shape, Tensor,
    autograd::{Arg, no_grad},
    catch::OrPanic,
    dtype::DType,
    ops::operand::{broadcast_sizes, name_op, sealed::Sealed as _},
    seal::Seal,
    shape::{Broadcast, NewAxis},
    tensor::CommonDType,
};

/// A normal distribution for each element of the shape `S`.
///
/// ```
/// use tenshape::{distributions::Normal, prelude::*};
///
/// let (mean, log_std) = (zeros![8, 2, requires_grad = true], zeros![2, requires_grad = true]);
/// let policy = Normal::new(&mean, log_std.exp());
/// let actions: Tensor<shape![8, 2]> = policy.sample();
/// let _: Tensor<shape![8]> = policy.log_prob(&actions).sum_dim::<-1>();
/// assert_eq!(policy.kl_divergence(&Normal::new(0.0, 1.0)), zeros![8, 2]);
/// ```
#[derive(Clone, Debug)]
pub struct Normal<S, T = f32> {
    /// Both have the shape `S`, and the dtype that `T` is computed in.
    loc: DynTensor,
    scale: DynTensor,
    types: PhantomData<fn() -> (S, T)>,
}

/// The mean and the standard deviation, checked and broadcast.
#[on_demand]
fn parameters(args: &[Arg<'_>; 2], dtype: DType) -> Result<[DynTensor; 2]> {
    let device = args.iter().find_map(Arg::tensor).map_or(Device::Cpu, DynTensor::device);
    let widened = |arg: &Arg<'_>| match arg.number() {
        Some(number) => DynTensor::full(&[], number, dtype.compute(), device),
        None => arg.tensor().expect("it is no number").snapshot().widened(),
    };
    let (loc, scale, sizes) = (widened(&args[0])?, widened(&args[1])?, broadcast_sizes(args)?);
    loc.check_same_device(&scale)?;
    loc.check_all(&loc.eq(&loc)?, "the mean must be a number")?;
    scale.check_all(&scale.gt(0)?, "the standard deviation must be above 0")?;
    Ok([loc.expand_to(sizes)?, scale.expand_to(sizes)?])
}

#[brief_bounds]
impl<S: Shape, T: Float> Normal<S, T> {
    /// The distributions with the mean `loc` and the standard deviation `scale`. Each is a tensor or a number, and they
    /// broadcast.
    #[track_caller]
    pub fn new<L: Operand, D: Operand>(loc: L, scale: D) -> Self
    where
        L::DType: CommonDType<D::DType, Out = T>,
        L::Shape: Broadcast<D::Shape, Out = S>,
    {
        check_names::<L::Shape, D::Shape>("Normal", loc.sizes(Seal), scale.sizes(Seal));
        let (mut loc, mut scale) = (loc.untyped(Seal), scale.untyped(Seal));
        let args = &[loc.arg(), scale.arg()];
        let [loc, scale] = parameters(args, T::DTYPE).map_err(|error| name_op(error, "Normal", args)).or_panic();
        Self { loc, scale, types: PhantomData }
    }

    /// The mean, which is also the mode: PyTorch's `loc`.
    #[doc(alias = "loc", alias = "mode")]
    #[track_caller]
    pub fn mean(&self) -> Tensor<S, T> {
        evaluate("mean", &[&self.loc], &|| Ok(self.loc.alias()))
    }

    /// The standard deviation: PyTorch's `scale`.
    #[doc(alias = "scale")]
    #[track_caller]
    pub fn stddev(&self) -> Tensor<S, T> {
        evaluate("stddev", &[&self.scale], &|| Ok(self.scale.alias()))
    }

    /// The square of the standard deviation.
    #[track_caller]
    pub fn variance(&self) -> Tensor<S, T> {
        evaluate("variance", &[&self.scale], &|| self.scale.square())
    }

    /// One draw from each distribution. It tracks no gradient.
    #[track_caller]
    pub fn sample(&self) -> Tensor<S, T> {
        evaluate("sample", &[&self.loc], &|| no_grad(|| self.draw(&[])))
    }

    /// `count` draws from each distribution, along a new first axis.
    #[track_caller]
    pub fn sample_n<N: Dim>(&self, count: N) -> Tensor<S::Inserted<N>, T>
    where
        S: NewAxis<0>,
    {
        evaluate("sample_n", &[&self.loc], &|| no_grad(|| self.draw(&[count.size()])))
    }

    /// [`sample`](Self::sample) with a gradient for the parameters, by the reparameterisation trick.
    #[track_caller]
    pub fn rsample(&self) -> Tensor<S, T> {
        evaluate("rsample", &[&self.loc], &|| self.draw(&[]))
    }

    /// [`sample_n`](Self::sample_n) with a gradient for the parameters.
    #[track_caller]
    pub fn rsample_n<N: Dim>(&self, count: N) -> Tensor<S::Inserted<N>, T>
    where
        S: NewAxis<0>,
    {
        evaluate("rsample_n", &[&self.loc], &|| self.draw(&[count.size()]))
    }

    fn draw(&self, leading: &[usize]) -> Result<DynTensor> {
        let noise = DynTensor::randn(&[leading, self.loc.size()].concat(), self.loc.dtype(), self.loc.device())?;
        (noise * &self.scale)? + &self.loc
    }

    /// The logarithm of the density at `value`, which broadcasts with the distributions.
    #[track_caller]
    pub fn log_prob<R: Shape + Broadcast<S, Out = Out>, Out: Shape>(&self, value: &Tensor<R, T>) -> Tensor<Out, T> {
        check_names::<S, R>("log_prob", self.loc.size(), value.size());
        evaluate("log_prob", &[&self.loc, value.as_dyn()], &|| {
            (self.standardized(value.as_dyn())?.square()? * -0.5)? - (self.scale.log()? + TAU.ln() / 2.0)?
        })
    }

    /// The probability of a draw below `value`.
    #[track_caller]
    pub fn cdf<R: Shape + Broadcast<S, Out = Out>, Out: Shape>(&self, value: &Tensor<R, T>) -> Tensor<Out, T> {
        check_names::<S, R>("cdf", self.loc.size(), value.size());
        evaluate("cdf", &[&self.loc, value.as_dyn()], &|| {
            ((self.standardized(value.as_dyn())? / SQRT_2)?.erf()? + 1.0)? / 2.0
        })
    }

    /// The value below which a draw falls with the probability `p`: the inverse of [`cdf`](Self::cdf).
    #[track_caller]
    pub fn icdf<R: Shape + Broadcast<S, Out = Out>, Out: Shape>(&self, p: &Tensor<R, T>) -> Tensor<Out, T> {
        check_names::<S, R>("icdf", self.loc.size(), p.size());
        evaluate("icdf", &[&self.loc, p.as_dyn()], &|| {
            let standard = (((p.as_dyn().widened()? * 2.0)? - 1.0)?.erfinv()? * SQRT_2)?;
            (standard * &self.scale)? + &self.loc
        })
    }

    fn standardized(&self, value: &DynTensor) -> Result<DynTensor> {
        value.check_all(&value.eq(value)?, "a value must be a number")?;
        (value.widened()? - &self.loc)? / &self.scale
    }

    /// The differential entropy, in nats.
    #[track_caller]
    pub fn entropy(&self) -> Tensor<S, T> {
        evaluate("entropy", &[&self.scale], &|| self.scale.log()? + (1.0 + TAU.ln()) / 2.0)
    }

    /// The Kullback-Leibler divergence `KL(self ‖ other)`, in nats. The two batches broadcast.
    #[track_caller]
    pub fn kl_divergence<R: Shape, Out: Shape>(&self, other: &Normal<R, T>) -> Tensor<Out, T>
    where
        S: Broadcast<R, Out = Out>,
    {
        check_names::<S, R>("kl_divergence", self.loc.size(), other.loc.size());
        evaluate("kl_divergence", &[&self.loc, &other.loc], &|| {
            // A distribution of two numbers is on the CPU, and serves as the prior of one on any device.
            let here = |x: &DynTensor| if x.ndim() == 0 { x.to(self.loc.device()) } else { Ok(x.alias()) };
            let (loc, scale) = (here(&other.loc)?, here(&other.scale)?);
            let (ratio, distance) = (self.scale.div(&scale)?, (self.loc.sub(loc)? / scale)?);
            (((ratio.square()? + distance.square()?)? - 1.0)? / 2.0)? - ratio.log()?
        })
    }
}
