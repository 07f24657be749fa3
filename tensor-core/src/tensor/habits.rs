//! Errors that name our form, for the lines of PyTorch that are spelled another way here.
//!
//! Each method and operator below is declared under a bound that never holds, so rustc reports that bound's message,
//! whatever the arguments. A user's own trait can still have a method of the same name.

use std::{cmp::Ordering, ops};

use super::Tensor;

macro_rules! habits {
    ($($name:ident $($others:ident)*: $message:literal, $label:tt;)*) => {$(
        mod $name {
            // If the receiver is a reference, rustc does not show the trait's message, but it still quotes this.
            #[tenshape_macros::hint($label)]
            pub struct Advice<S>(S);

            #[diagnostic::on_unimplemented(message = $message, label = $label)]
            pub trait IsMethod {}

            #[doc(hidden)]
            #[allow(missing_docs, clippy::len_without_is_empty)]
            impl<S, T> super::Tensor<S, T>
            where
                Self: IsMethod,
                Advice<S>: IsMethod,
            {
                pub fn $name(&self) {}
                $(pub fn $others(&self) {})*
            }
        }
    )*};
}

habits! {
    view view_as: "`view` is a macro",
        "write `view!(x, 2, -1)`, or `view!(x, ..y.shape())`";
    reshape reshape_as: "`reshape` is a macro",
        "write `reshape!(x, 2, -1)`, or `reshape!(x, ..y.shape())`";
    expand expand_as broadcast_to: "`expand` is a macro",
        "write `expand!(x, 4, -1)`, or `expand!(x, ..y.shape())`";
    permute: "`permute` is a macro", "write `permute!(x, 2, 0, 1)`, or name the axes";
    repeat: "`repeat` is a macro", "write `repeat!(x, 2, 1)`";
    unflatten: "`unflatten` is a macro", "write `unflatten!(x, 1, [2, -1])`";
    narrow: "`narrow` is a macro", "write `narrow!(x, 1, start, length)`";
    chunk: "`chunk` is a macro", "write `chunk!(x, 3, dim = -1)`";
    split: "`split` is a macro", "write `split!(x, [1, 3], dim = -1)`";
    topk: "`topk` is a macro", "write `topk!(x, 5, dim = -1)`";
    pad: "`pad` is a macro", "write `pad!(x, [1, 1])`";
    diagonal: "`diagonal` is a macro", "write `diagonal!(x)`";
    cat stack einsum: "an op on a list of tensors is a macro",
        "write `cat!([x, y], dim = 1)`, `stack!([x, y])` or `einsum!(equation, x, y)`";
    zeros ones empty full eye arange linspace logspace rand randn randint zeros_like ones_like: "a macro makes this tensor",
        "write `zeros![2, 3]`, `arange!(5)`, `ones_like!(x)` and so on";
    float double half bfloat16 long int bool type_as: "a dtype is a type parameter",
        "write `x.to_dtype::<f32>()`, or `f64`, `f16`, `bf16`, `i64`, `i32` or `bool`";
    cpu cuda: "`to` moves a tensor to a device",
        "write `x.to(Device::Cpu)`, or `x.to(Device::Cuda(0))`";
    tolist: "`tolist` is called `to_vec`", "write `x.to_vec()`, which gives one flat `Vec`";
    dim: "`dim` is called `ndim`", "write `x.ndim()`";
    len: "a tensor has no `len`", "write `x.size()[0]` for the first axis, or `x.numel()`";
}

#[diagnostic::on_unimplemented(
    message = "a tensor is indexed with `slice!`",
    label = "write `slice!(x[0, 1..])` to read, and `slice!(x[0, 1..] = value)` to write"
)]
pub trait UseSlice {
    type Output;
}

#[doc(hidden)]
impl<S, T, I: UseSlice> ops::Index<I> for Tensor<S, T> {
    type Output = I::Output;

    fn index(&self, _: I) -> &I::Output {
        unreachable!("`UseSlice` has no impls")
    }
}

#[doc(hidden)]
impl<S, T, I: UseSlice> ops::IndexMut<I> for Tensor<S, T> {
    fn index_mut(&mut self, _: I) -> &mut I::Output {
        unreachable!("`UseSlice` has no impls")
    }
}

/// For a comparison, rustc shows no message, but names the missing trait.
pub trait CompareWithGtLtOrItem<R>: PartialEq<R> {}

#[doc(hidden)]
impl<S, T, R> PartialOrd<R> for Tensor<S, T>
where
    Self: CompareWithGtLtOrItem<R>,
{
    fn partial_cmp(&self, _: &R) -> Option<Ordering> {
        None
    }
}
