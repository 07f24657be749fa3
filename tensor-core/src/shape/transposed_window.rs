//! The output size of a transposed convolution along one axis.

use std::fmt;

use typenum::U1;

use super::{
    fixed::{Fixed, Small},
    number::{Equal, Minus, Number, Plus, Product, SaturatingMinus},
    window::{ChangesSize, Keeps, N, OutputLength, Resizes, Span},
};

/// The kernel size, stride, padding, output padding and dilation of a transposed convolution, as const parameters.
///
/// A size `n` becomes `(n - 1) * STRIDE + DILATION * (KERNEL - 1) + 1 - 2 * PADDING + OUTPUT_PADDING`. The output
/// padding must be less than the stride, or than the dilation. Tuples, names and `usize` sizes are as for a
/// [`Window`](super::Window).
///
/// ```
/// use tenshape::{nn::TransposedWindow, prelude::*};
///
/// let (x, weight) = (zeros![1, 8, 16, 16], zeros![8, 3, 3, 3]);
/// let _: Tensor<shape![1, 3, 31, 31]> = x.conv_transpose2d(&weight, None, TransposedWindow::<3, 2, 1>);
/// let _: Tensor<shape![1, 3, 32, 32]> = x.conv_transpose2d(&weight, None, TransposedWindow::<3, 2, 1, 1>);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct TransposedWindow<
    const KERNEL: usize,
    const STRIDE: usize,
    const PADDING: usize = 0,
    const OUTPUT_PADDING: usize = 0,
    const DILATION: usize = 1,
>;

/// Prints as `[kernel 4, stride 2, padding 1]`, omitting the defaults.
impl<const K: usize, const S: usize, const P: usize, const O: usize, const D: usize> fmt::Debug
    for TransposedWindow<K, S, P, O, D>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[kernel {K}, stride {S}")?;
        for (name, value, default) in [("padding", P, 0), ("output padding", O, 0), ("dilation", D, 1)] {
            if value != default {
                write!(f, ", {name} {value}")?;
            }
        }
        f.write_str("]")
    }
}

/// `Value`, or undefined unless the output padding `O` is less than `S` or `D`.
pub(super) type IfAllowed<Value, S, O, D> =
    <SaturatingMinus<Plus<O, U1>, Plus<S, SaturatingMinus<D, S>>> as Number>::IfZero<Value>;
/// What is left of `Whole` positions when `P` are cropped from each end, or undefined if none are.
type Cropped<Whole, P> = Plus<Minus<Whole, <P as Number>::Odd>, U1>;

impl<const K: usize, const S: usize, const P: usize, const O: usize, const D: usize> ChangesSize
    for TransposedWindow<K, S, P, O, D>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<O>: Small,
    Fixed<D>: Small,
{
    // A sum is defined only if both equalities hold.
    type SizeChange = <Plus<Equal<N<S>, U1>, Equal<<Self as OutputLength>::Along<U1>, U1>> as Number>::Case<
        Keeps,
        Keeps,
        Resizes<Self>,
    >;
}

impl<const K: usize, const S: usize, const P: usize, const O: usize, const D: usize> OutputLength
    for TransposedWindow<K, S, P, O, D>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<O>: Small,
    Fixed<D>: Small,
{
    type Along<Length: Number> =
        IfAllowed<Cropped<Plus<Product<Minus<Length, U1>, N<S>>, Plus<Span<K, D>, N<O>>>, N<P>>, N<S>, N<O>, N<D>>;
}
