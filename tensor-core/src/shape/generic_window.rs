//! The output size of a window along an axis whose size is generic.

use typenum::U1;

use super::{
    fixed::{Fixed, Small},
    names::Unknown,
    number::{Defined, Number, Plus},
    size::Dim,
    symbolic::{FloorDivided, Multiplied, Shifted},
    transposed_window::{IfAllowed, TransposedWindow},
    window::{N, Smaller, Span, Window},
};

/// Lets a window, or a tuple of windows, slide over generic sizes. A layer's `forward_generic` does the same.
///
/// The price is that a kernel which does not fit is found at `cargo build`, and not at `cargo check`.
///
/// | Window | Output for the size `H` |
/// |---|---|
/// | [`Window<K, S, P>`](Window) | `floor((H + c) / S)`, where `c` is `2 * P + S - K` |
/// | [`TransposedWindow<K, S, P, O>`](TransposedWindow) | `S * H + c`, where `c` is `K + O - 2 * P - S` |
///
/// Write `c` as one number, and leave out any `+ 0`, `* 1` or `/ 1`. Dilation and ceil mode change only `c`.
///
/// ```
/// use tenshape::{nn::{Generic, Window}, prelude::*};
///
/// fn halve<C: Dim, L: Dim>(x: &Tensor<shape![C, L]>) -> Tensor<shape![C, floor(L / 2)]> {
///     x.max_pool1d(Generic(Window::<2, 2>))
/// }
///
/// let _: Tensor<shape![3, 14]> = halve(&zeros![3, 29]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Generic<W>(pub W);

/// The window's output size, as a formula of the input's.
pub trait OutputSize {
    type Along<L: Dim>: Dim;
}

impl OutputSize for Unknown {
    type Along<L: Dim> = usize;
}

type Twice<const VALUE: usize> = <N<VALUE> as Number>::Even;

impl<const K: usize, const S: usize, const P: usize, const D: usize> OutputSize for Window<K, S, P, D, false>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    type Along<L: Dim> = FloorDivided<Shifted<L, Plus<Twice<P>, N<S>>, Span<K, D>>, N<S>>;
}

impl<const K: usize, const S: usize, const P: usize, const D: usize> OutputSize for Window<K, S, P, D, true>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<D>: Small,
{
    // The two limits of ceil mode have one divisor, so the smaller is the one with the smaller shift.
    type Along<L: Dim> = FloorDivided<
        Shifted<L, Plus<Plus<N<P>, N<S>>, Smaller<Plus<N<P>, N<S>>, Span<K, D>>>, Plus<Span<K, D>, U1>>,
        N<S>,
    >;
}

impl<const K: usize, const S: usize, const P: usize, const O: usize, const D: usize> OutputSize
    for TransposedWindow<K, S, P, O, D>
where
    Fixed<K>: Small,
    Fixed<S>: Small,
    Fixed<P>: Small,
    Fixed<O>: Small,
    Fixed<D>: Small,
    IfAllowed<U1, N<S>, N<O>, N<D>>: Defined,
{
    type Along<L: Dim> = Shifted<Multiplied<L, N<S>>, Plus<Span<K, D>, N<O>>, Plus<Twice<P>, N<S>>>;
}
