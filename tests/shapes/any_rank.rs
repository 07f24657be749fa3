//! Functions over any leading axes, each with one bound, give what the same code gives at a known rank.

use tenshape::{
    nn::{Embedding, LayerNorm, Linear, RmsNorm},
    prelude::*,
    shapes::{Concat, CutAxis, EndsWith, Flatten, LeadingAxes, Normalize, Project, WithLast},
};

dims!(Batch, Seq, Width);

/// Compiles one body for any rank and for a matrix, and compares the two at three ranks.
macro_rules! assert_any_rank {
    (|$x:ident| -> $last:ty $body:block) => {{
        fn any<S: EndsWith<dim![4]>>($x: &Tensor<S>) -> Tensor<WithLast<S, $last>> {
            manual_seed(0);
            $body
        }
        fn matrix($x: &Tensor<shape![6, 4]>) -> Tensor<shape![6, $last]> {
            manual_seed(0);
            $body
        }
        let x = randn![6, 4];
        let expected = matrix(&x);
        assert_eq!(any(&x), expected);
        approx::assert_abs_diff_eq!(any(&x.select::<0>(0)), expected.select::<0>(0), epsilon = 1e-5);
        let y: Tensor<shape![2, 1, 3, $last]> = any(&view!(x, 2, 1, 3, 4));
        approx::assert_abs_diff_eq!(y.flatten::<0, 2>(), expected, epsilon = 1e-5);
    }};
}

#[test]
fn layers_chain() {
    assert_any_rank!(|x| -> dim![3] {
        let hidden = Linear::new(dim![4], dim![8]).forward(&LayerNorm::new(dim![4]).forward(x)).relu();
        let wide = Linear::new(dim![8], dim![16]).forward(&RmsNorm::new(dim![8]).forward(&hidden));
        let back = x + Linear::new(dim![16], dim![4]).forward(&wide);
        Linear::new(dim![4], dim![3]).forward(&back).softmax::<-1>()
    });
}

#[test]
fn a_vector_broadcasts_from_either_side() {
    assert_any_rank!(|x| -> dim![4] {
        let mut y = randn![4] * (x - x.mean_keepdim::<-1>()) + randn![4];
        y += randn![4];
        Tensor::scalar(1.0) - y * x.matmul(&randn![4, 1]).sigmoid()
    });
}

#[test]
fn a_list_can_hold_the_last_axis() {
    assert_any_rank!(|x| -> dim![4] {
        x.flip(axes![-1]) / x.std_dims(axes![-1; keepdim], 0.0) + x.cumsum_dims(axes![-1])
    });
}

#[test]
fn products_with_a_matrix_and_a_vector() {
    fn scores<S: EndsWith<W>, W: Dim>(x: &Tensor<S>, query: &Tensor<shape![W]>) -> Tensor<S::Leading> {
        x.matmul(query) + x.sum_dim::<-1>() + x.select::<-1>(0)
    }
    assert_eq!(scores(&tensor![[1.0, 2.0]], &tensor![10.0, 100.0]), tensor![214.0]);
    assert_any_rank!(|x| -> dim![2] { (x.matmul(&randn![4, 5]) + randn![5]).matmul(&randn![5, 2]) });
}

#[test]
fn macros_along_the_last_axis_keep_the_bound() {
    assert_any_rank!(|x| -> dim![3] {
        let [value, gate] = chunk!(cat!([x, x.exp()], dim = -1), 2, dim = -1);
        let gated = Linear::new(dim![4], dim![5]).forward(&(value * gate.silu() + x));
        Linear::new(dim![2], dim![3]).forward(&(narrow!(gated, -1, 1, 2) + topk!(gated, 2).0))
    });
}

#[test]
fn a_generic_layer_takes_names_and_eight_axes() {
    fn residual<S: EndsWith<W>, W: Dim, T: Float>(layer: &Linear<W, W, T>, x: &Tensor<S, T>) -> Tensor<S, T> {
        x + layer.forward(x)
    }
    let layer = Linear::new(Width(2), Width(2));
    let x = randn![Batch(2), 1, Seq(3), 1, 1, 1, 1, Width(2)];
    assert_eq!(residual(&layer, &x), &x + layer.forward(&x));
    crate::assert_panics(|| layer.forward(&zeros![Width(3)]), &["`Width` is both 3 and 2"]);
}

#[test]
fn the_last_size_can_be_computed() {
    fn gated<S: EndsWith<W>, W: Dim>(x: &Tensor<S>, up: &Linear<W, dim![4 * W]>) -> Tensor<WithLast<S, dim![2 * W]>> {
        let [value, gate] = chunk!(up.forward(x), 2, dim = -1);
        value * gate.silu()
    }
    let (x, up) = (randn![Batch(2), 5, 3], Linear::new(dim![3], dim![12]));
    let y: Tensor<shape![Batch, 5, 6]> = gated(&x, &up);
    let wide = up.forward(&x);
    assert_eq!(y, slice!(wide[..., ..6]) * slice!(wide[..., 6..]).silu());
}

#[test]
fn tokens_of_any_rank() {
    fn embed<L: LeadingAxes>(table: &Embedding<dim![9], dim![2]>, tokens: &Tensor<L, i64>) -> Tensor<L> {
        table.forward(tokens).sum_dim::<-1>()
    }
    let table = Embedding::new(dim![9], dim![2]);
    assert_eq!(embed(&table, &tensor![[8]]).item(), table.weight.select::<0>(8).sum().item());
}

#[test]
fn the_bound_of_an_op_implies_shape() {
    fn project<S: Project<dim![2], dim![3], Out = R>, R: Shape>(x: &Tensor<S>) -> Tensor<R> {
        x.exp().linear(&ones![3, 2], None).relu()
    }
    fn normalize<S: Normalize<shape![2]>>(x: &Tensor<S>) -> Tensor<S> {
        x.abs().rms_norm(size![2], None, 0.0)
    }
    fn flat<S: Flatten<0, 1>>(x: &Tensor<S>) -> usize {
        x.flatten::<0, 1>().ndim()
    }
    fn pairs<S: Concat<shape![2]>>(shape: S) -> Tensor<shape![..S, 2]> {
        zeros![..shape, 2].exp()
    }
    fn first_two<S: CutAxis<-1>>(x: &Tensor<S>) -> Tensor<S::With<dim![2]>> {
        narrow!(x, -1, 0, 2)
    }
    assert_eq!(project(&zeros![2]), full!([3], 2.0));
    assert_eq!(normalize(&tensor![-3.0, 3.0]), ones![2]);
    assert_eq!(flat(&zeros![1, 2, 3]), 2);
    assert_eq!(pairs(size![3]), ones![3, 2]);
    assert_eq!(first_two(&tensor![1.0, 2.0, 3.0]), tensor![1.0, 2.0]);
}
