//! `vmap`.

use super::{
    Batched, Example, Output, Randomness, Stacked,
    shapes::{After, Reshaped, WithoutFirst, reshape},
};
use crate::{
    DynTensor, Result,
    autograd::{
        Activation, Tensors, Tick, active_levels,
        tensors::{aliases, list},
    },
    device::Level,
    dyn_tensor::in_op,
    error::{bail, ensure},
    layout::MAX_RANK,
    seal::Seal,
};
use std::marker::PhantomData;
use tenshape_macros::on_demand;

/// Maps `f` over the first axis of `inputs`, and stacks its results along a new first axis.
///
/// It calls `f` once, on tensors that look like one example and hide the whole batch, so each op runs on all examples
/// together. What `f` captures is shared by them. To map over another axis, move that one to the front.
///
/// ```
/// use tenshape::{func, prelude::*};
///
/// let (xs, ys) = (tensor![[1.0, 2.0], [3.0, 4.0]], tensor![[1.0, 0.0], [1.0, 1.0]]);
/// assert_eq!(func::vmap(|(x, y)| x.dot(y), (&xs, &ys)), tensor![1.0, 7.0]);
/// // All pairs.
/// assert_eq!(func::vmap(|x| func::vmap(|y| x.dot(y), &ys), &xs), tensor![[1.0, 3.0], [3.0, 7.0]]);
/// ```
///
/// Every op works, in place too, and so do layers, custom functions and checkpoints. Each of these is an error of the
/// kind [`Vmap`](crate::ErrorKind::Vmap):
///
/// | Inside `f` | Do this instead |
/// |---|---|
/// | Reading a batched tensor: `item`, `to_vec`, `==`, saving | Return it. Choose by value with `where_cond`. Printing works |
/// | A size that depends on batched data: `nonzero`, `unique`, a mask as an index | Keep the size, with `where_cond` or `masked_fill` |
/// | A random op, dropout included | [`vmap_using`] |
/// | `backward` to a leaf that the examples share | [`grad`](super::grad) |
/// | Updating a batch norm's running statistics | `eval` mode, or a norm that has none |
/// | Using a batched tensor after `f` returns, or on another thread | Return it |
/// | A result of more than 8 axes, with those of every `vmap` | Merge some |
///
/// Writing a batched value to a tensor makes that tensor batched too.
#[track_caller]
pub fn vmap<I, R>(f: impl FnOnce(&Example<I>) -> R, inputs: I) -> R::With<Stacked<R::Value, I>>
where
    I: Tensors<Owned: Batched>,
    R: Output<Value: Reshaped<After<<I::Owned as Batched>::Size>>>,
{
    vmap_using(f, inputs, Randomness::Error)
}

/// As [`vmap`], for a function that draws random numbers.
///
/// ```
/// use tenshape::{func::{self, Randomness}, prelude::*};
///
/// let noisy = func::vmap_using(|x| x + randn![3], &zeros![2, 3], Randomness::Different);
/// assert_ne!(slice!(noisy[0]), slice!(noisy[1]));
/// ```
#[track_caller]
pub fn vmap_using<I, R>(
    f: impl FnOnce(&Example<I>) -> R,
    inputs: I,
    randomness: Randomness,
) -> R::With<Stacked<R::Value, I>>
where
    I: Tensors<Owned: Batched>,
    R: Output<Value: Reshaped<After<<I::Owned as Batched>::Size>>>,
{
    let stacked = Mapping::begin(&list(&inputs), randomness).and_then(|(mapping, examples)| {
        let value = f(&reshape(&aliases(&inputs), &WithoutFirst, examples)).into_result(Seal)?;
        Ok(reshape(&value, &After(PhantomData), mapping.end(&list(&value))?))
    });
    R::finish(stacked, Seal)
}

/// A call of `vmap` that is running.
pub(super) struct Mapping {
    level: Level,
    _active: Activation,
}

#[on_demand]
impl Mapping {
    /// Also returns `inputs`, with their first axes hidden.
    pub(super) fn begin(inputs: &[&DynTensor], randomness: Randomness) -> Result<(Self, Vec<DynTensor>)> {
        in_op("vmap", inputs, || {
            ensure!(inputs.iter().all(|x| x.ndim() > 0), Shape, "a tensor of rank 0 has no axis to map over");
            let Some(size) = inputs.first().map(|x| x.size()[0]) else { bail!(Value, "needs a tensor to map over") };
            ensure!(inputs.iter().all(|x| x.size()[0] == size), Shape, "the inputs differ in their first size");
            let (level, mut levels) = (Level { id: Tick::now().0, size, randomness }, active_levels());
            ensure!(levels.len() < MAX_RANK, Vmap, "at most {MAX_RANK} calls of vmap can nest");
            levels.push(level);
            let mapping = Self { level, _active: Activation::new(levels, false) };
            Ok((mapping, inputs.iter().map(|x| x.hide(level)).collect::<Result<_>>()?))
        })
    }

    /// Gives each of `results` its first axis back.
    pub(super) fn end(self, results: &[&DynTensor]) -> Result<Vec<DynTensor>> {
        in_op("vmap", results, || results.iter().map(|x| x.reveal(&[self.level])).collect())
    }
}
