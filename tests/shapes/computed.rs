//! The sizes that macros compute in generic code.

use tenshape::{nn::Linear, prelude::*};

use crate::assert_panics;

dims!(Batch, Seq);

/// Asserts that a tensor has this shape with no help from an annotation. Each op checks the sizes as it runs.
macro_rules! has {
    ($tensor:expr, [$($sizes:tt)*]) => {{
        let tensor = $tensor;
        let _: &Tensor<shape![$($sizes)*]> = &tensor;
    }};
}

#[test]
fn cat_adds_in_order_and_folds_fixed_sizes() {
    fn sizes<A: Dim, B: Dim>(a: &Tensor<shape![A, 2]>, b: &Tensor<shape![B, 2]>) {
        let (one, any) = (zeros![1, 2], zeros![1 + 1, 2]);
        has!(cat!([a, b]), [A + B, 2]);
        has!(cat!([a, a.relu(), a]), [3 * A, 2]);
        has!(cat!([a, a, b, a, b, b]), [2 * A + B + A + 2 * B, 2]);
        has!(cat!([one, a]), [A + 1, 2]);
        has!(cat!([one, a, one, b, zeros![0, 2]]), [A + B + 2, 2]);
        has!(cat!([a, any, b]), [usize, 2]);
        has!(cat!([zeros![Seq(1), 2], a]), [Seq + A, 2]);
        has!(cat!([cat!([a, b]), a]), [A + B + A, 2]);
        has!(cat!([a, a], dim = 1), [A, 4]);
    }
    sizes(&zeros![3, 2], &zeros![5000, 2]);
    sizes(&zeros![Batch(3), 2], &zeros![1 + 1, 2]);
}

#[test]
fn a_name_may_differ_between_parts_unless_the_type_doubles_it() {
    let (past, new) = (zeros![Seq(5)], zeros![Seq(1)]);
    has!(cat!([past, new]), [usize]);
    has!(cat!([past, &past, past]), [3 * Seq]);
    let (_, _): (Tensor<shape![2 * Seq]>, Tensor<shape![usize]>) = (cat!([past, past.relu()]), cat!([past, past]));
    assert_panics(|| -> Tensor<shape![2 * Seq]> { cat!([past, new]) }, &["cat", "`Seq` is both 5 and 1"]);
}

#[test]
fn concrete_parts_may_be_inferred_later() {
    let (twice, join) = (|x: &Tensor<_>| cat!([x, x]), |x: &Tensor<_>| cat!([x, zeros![1]]));
    has!(twice(&zeros![Seq(2)]), [2 * Seq]);
    has!(join(&zeros![2]), [3]);
}

#[test]
fn a_view_cancels_equal_sizes() {
    fn sizes<B: Dim, S: Dim, E: Dim, H: Dim>(x: &Tensor<shape![B, S, E]>, heads: H) {
        let (batch, seq, width) = x.shape();
        has!(view!(x, -1), [B * S * E]);
        has!(view!(x, batch, -1), [B, S * E]);
        has!(view!(x, width, -1, batch), [E, S, B]);
        has!(view!(x, batch * seq, -1), [B * S, E]);
        has!(view!(x, batch, seq, width, -1), [B, S, E, 1]);
        has!(view!(view!(x, -1, width), batch, -1, width), [B, S, E]);
        has!(view!(x, batch, seq, heads, -1), [B, S, H, E / H]);
        has!(view!(view!(x, batch, seq, heads, -1), batch, seq, -1), [B, S, E]);
        has!(view!(view!(x, batch, seq, -1, 2), batch, seq, -1), [B, S, E]);
        has!(view!(x, batch, seq.size(), -1), [B, usize, usize]);
        has!(unflatten!(x, 2, [2, heads, -1]), [B, S, 2, H, E / H / 2]);
        has!(reshape!(zeros![batch, 4, seq, 6], batch, 3, -1), [B, 3, 8 * S]);
        has!(reshape!(zeros![batch, 2, width], batch, 4, -1), [B, 4, E / 2]);
        has!(reshape!(zeros![batch, 2, width], batch, 3, -1), [B, 3, 2 * E / 3]);
        has!(reshape!(zeros![batch, 12], batch, 3, -1), [B, 3, 4]);
        has!(reshape!(zeros![seq, seq, seq], seq, -1), [S, S * S]);
        has!(reshape!(zeros![Batch(2) * Seq(5), width], Seq(5), -1), [Seq, Batch * E]);
    }
    sizes(&zeros![2, 5, 12], dim![3]);
    sizes(&zeros![Batch(2), Seq(5), 12], 3_usize);
}

#[test]
fn chunks_divide() {
    fn sizes<W: Dim, N: Dim>(x: &Tensor<shape![W]>, count: N) {
        let first = |[first, _]: [_; 2]| first;
        has!(first(chunk!(x, 2)), [W / 2]);
        let [query, _, _] = chunk!(cat!([x, x, x]), 3);
        has!(query, [W]);
        let [gate, _] = chunk!(repeat!(x, 4), 2);
        has!(gate, [2 * W]);
        has!(chunk!(x, count).remove(0), [W / N]);
        let [low, high] = chunk!(x, 2);
        has!(cat!([high, low]), [W]);
    }
    sizes(&zeros![6], dim![3]);
    sizes(&zeros![Seq(6)], 3_usize);
}

#[test]
fn uneven_chunks_panic_unless_their_size_is_a_usize() {
    fn equal<W: Dim>(x: &Tensor<shape![W]>) -> String {
        tenshape::catch(|| chunk!(x, 2)).unwrap_err().to_string()
    }
    fn any<W: Dim>(x: &Tensor<shape![W]>) -> [Tensor<shape![usize]>; 2] {
        chunk!(x, 2)
    }
    for message in [equal(&zeros![Seq(7)]), equal(&zeros![3 + 4])] {
        assert!(message.starts_with("chunk: the size 7 does not divide into 2 equal chunks"), "{message}");
    }
    assert_eq!(any(&zeros![7]).map(|piece| piece.numel()), [4, 3]);
}

#[test]
fn slices_and_the_other_macros_keep_their_sizes() {
    fn sizes<B: Dim, S: Dim>(x: &Tensor<shape![B, S]>) {
        let ((batch, seq), start) = (x.shape(), 1 + 1);
        has!(slice!(x[.., 1..]) - slice!(x[.., ..-1]), [B, S - 1]);
        has!(slice!(x[1..-2, 2..=-1]), [B - 3, S - 2]);
        has!(slice!(x[..;2, 1..;2]), [floor((B + 1) / 2), floor(S / 2)]);
        has!(slice!(x[.., 4..;3]), [B, floor((S - 2) / 3)]);
        has!(slice!(x[-2.., ..dim![seq / 2]]), [2, S / 2]);
        has!(slice!(x[1..batch, start..]), [B - 1, usize]);
        has!(narrow!(x, 1, start, seq / 2), [B, S / 2]);
        has!(split!(x, [seq / 3, 2 * seq / 3], dim = 1).1, [B, 2 * S / 3]);
        has!(constant_pad_nd!(x, [1, 2, -1, 0]), [B - 1, S + 3]);
        has!(repeat!(x, 3, batch), [3 * B, S * B]);
        has!(diagonal!(zeros![seq, seq]), [S]);
        has!(rearrange!(x, "b (s two) -> (b two) s", two = 2), [2 * B, S / 2]);
        has!(rearrange!(x, "b (s two) -> two (b s)", two = 2), [2, B * S / 2]);

        let mut shifted = zeros_like!(x);
        slice!(shifted[.., 1..] += slice!(x[.., ..-1]));
    }
    sizes(&zeros![4, 6]);
    sizes(&zeros![5, 12]);
    sizes(&zeros![Batch(4), Seq(6)]);
}

#[test]
fn heads_split_and_merge_with_no_spare_parameter() {
    fn attend<B: Dim, S: Dim, E: Dim, H: Dim>(x: &Tensor<shape![B, S, E]>, heads: H) -> Tensor<shape![B, S, E]> {
        let (.., width) = x.shape();
        let [q, k, v] = chunk!(Linear::new(width, dim![3 * width]).forward(x), 3, dim = -1)
            .map(|part| rearrange!(part, "b s (h d) -> b h s d", h = heads));
        let scale = (q.shape().3.size() as f64).sqrt();
        let mixed = (q.matmul(&k.transpose::<2, 3>()) / scale).softmax::<-1>().matmul(&v);
        Linear::new(width, width).forward(&rearrange!(mixed, "b h s d -> b s (h d)"))
    }
    assert_eq!(attend(&randn![2, 5, 12], dim![3]).size(), [2, 5, 12]);
    assert_eq!(attend(&randn![Batch(2), Seq(5), 12], 3_usize).size(), [2, 5, 12]);
}
