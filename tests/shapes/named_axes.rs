//! An axis by its name gives what its number gives, in every method and macro.

use tenshape::{
    prelude::*,
    shapes::{HasAxes, HasAxis},
};

dims!(Batch, Seq, Heads);

/// All the sizes are equal, so only the name can tell the axes apart.
fn cube() -> Tensor<shape![Batch, Seq, Heads]> {
    randn![Batch(3), Seq(3), Heads(3)]
}

/// Also requires the two sides to have one type.
#[track_caller]
fn same<V: PartialEq + std::fmt::Debug>(by_name: V, by_number: V) {
    assert_eq!(by_name, by_number);
}

#[test]
fn reductions() {
    let x = cube();
    same(x.mean_dims(axes![Seq]), x.mean_dim::<1>());
    same(x.sum_dims(axes![Heads, Batch; keepdim]), x.sum_dims(axes![2, 0; keepdim]));
    same(x.var_dims(axes![Seq, -1], 0.0), x.var_dims(axes![1, 2], 0.0));
    same(x.prod_dims(axes![Batch]), x.prod_dim::<0>());
    same(x.argmax_dims(axes![Seq; keepdim]), x.argmax_keepdim::<1>());
    same(x.argmin_dims(axes![-1]), x.argmin_dim::<2>());
    same(x.max_dims(axes![Seq]), x.max_dim::<1>());
    same(x.median_dims(axes![Seq; keepdim]), x.median_keepdim::<1>());
    same(x.kthvalue_dims(axes![Heads; keepdim], 2), x.kthvalue_keepdim::<2>(2));
    same(x.min_dims(axes![0; keepdim]), x.min_keepdim::<0>());
}

#[test]
fn methods_along_an_axis() {
    let x = cube();
    same(x.softmax_dims(axes![Seq]), x.softmax::<1>());
    same(x.log_softmax_dims(axes![-1]), x.log_softmax::<2>());
    same(x.cumsum_dims(axes![Batch]), x.cumsum::<0>());
    same(x.sort_dims(axes![Seq], true), x.sort::<1>(true));
    same(x.roll_dims(axes![Heads], 1), x.roll::<2>(1));
    same(x.cummax_dims(axes![Seq]), x.cummax::<1>());
    same(x.diff_dims(axes![Seq]), x.diff::<1>());
    same(x.cosine_similarity_dims(axes![Seq], &x.exp()), x.cosine_similarity::<1>(&x.exp()));
    same(x.flip(axes![Heads, Batch]), x.flip(axes![2, 0]));
}

#[test]
fn views() {
    let x = cube();
    same(x.transpose_dims(axes![Seq, Heads]), x.transpose::<1, 2>());
    same(x.movedim_dims(axes![Heads, 0]), x.movedim::<2, 0>());
    same(x.flatten_dims(axes![Batch, Seq]), x.flatten::<0, 1>());
    same(x.unsqueeze_dims(axes![Seq]), x.unsqueeze::<1>());
    same(x.unsqueeze::<1>().squeeze_dims(axes![dim![1]]), x.clone());
    same(x.select_dims(axes![Seq], -1), x.select::<1>(-1));
    same(x.unbind_dims(axes![Heads]), x.unbind::<2>());
}

#[test]
fn indices() {
    let (x, rows) = (cube(), tensor![2, 0]);
    let order = x.argsort_dims(axes![Seq], false);
    same(x.index_select_dims(axes![Seq], &rows), x.index_select::<1>(&rows));
    same(x.gather_dims(axes![Seq], &order), x.gather::<1>(&order));
    let source = ones![Batch(3), 2, Heads(3)];
    same(x.index_add_scaled_dims(axes![Seq], &rows, &source, 2), x.index_add_scaled::<1>(&rows, &source, 2));
    let mut written = x.clone();
    written.scatter_dims_(axes![Seq], &order, &x);
    same(written, x.scatter::<1>(&order, &x));
}

#[test]
fn macros() {
    let x = cube();
    same(permute!(x, Heads, 0, Seq), permute!(x, 2, 0, 1));
    same(cat!([x, x], dim = Seq), cat!([x, x], dim = 1));
    same(cat!(vec![&x; 3], dim = Heads), cat!(vec![&x; 3], dim = 2));
    same(stack!([x, x], dim = Seq), stack!([x, x], dim = 1));
    same(split!(x, [1, 2], dim = Seq), split!(x, [1, 2], dim = 1));
    same(split!(x, 2, dim = Heads), split!(x, 2, dim = 2));
    same(chunk!(x, 3, dim = Seq), chunk!(x, 3, dim = 1));
    same(narrow!(x, Seq, 1, 2), narrow!(x, 1, 1, 2));
    same(topk!(x, 2, dim = Batch), topk!(x, 2, dim = 0));
    same(unflatten!(x, Seq, [1, Seq(3)]), unflatten!(x, 1, [1, Seq(3)]));
    same(diagonal!(x, 1, dim1 = Heads, dim2 = Seq), diagonal!(x, 1, dim1 = 2, dim2 = 1));
}

#[test]
fn each_of_eight_axes() {
    dims!(A, B, C, D, E, F, G, H);
    let x = zeros![A(1), B(2), C(3), D(4), E(5), F(6), G(7), H(8)];
    assert_eq!(permute!(x, H, G, F, E, D, C, B, A).size(), [8, 7, 6, 5, 4, 3, 2, 1]);
}

#[test]
fn any_size_can_be_a_name() {
    let rows = randn![dim![Batch(2) * Seq(3)], 5];
    same(rows.sum_dims(axes![Seq * Batch]), rows.sum_dim::<0>());
    same(rows.sum_dims(axes![dim![5]]), rows.sum_dim::<1>());
}

#[test]
fn a_constant_is_still_a_number() {
    const AXIS: isize = 1;
    fn reversed<S: HasAxis<D> + HasAxes<(tenshape::shapes::Axis<D>,)>, const D: isize>(x: &Tensor<S>) -> Tensor<S> {
        x.flip(axes![{ D }])
    }
    let x = cube();
    same(reversed::<_, 1>(&x), x.flip(axes![AXIS]));
    same(narrow!(x, { AXIS } + 1, 0, 1), narrow!(x, Heads, 0, 1));
    same(narrow!(x, AXIS, 0, 1), narrow!(x, Seq, 0, 1));
}

#[test]
fn generic_code_names_an_axis_by_its_parameter() {
    fn pooled<B: Dim, S: Dim, W: Dim>(x: &Tensor<shape![B, S, W]>) -> Tensor<shape![W, B]> {
        permute!(x.softmax_dims(axes![W]), W, S, B).mean_dims(axes![S])
    }
    // The axis is chosen where the function is written, so the caller's sizes may be alike.
    let x = randn![3, 3, 3];
    same(pooled(&x), permute!(x.softmax::<2>(), 2, 1, 0).mean_dim::<1>());
}

#[test]
fn a_computed_size_is_a_name_too() {
    fn by_head<B: Dim, E: Dim, H: Dim>(x: &Tensor<shape![B, E]>, heads: H) -> Tensor<shape![H, B]> {
        let split = view!(x, x.shape().0, heads, -1);
        permute!(split, H, B, -1).sum_dims(axes![E / H])
    }
    same(by_head(&tensor![[1.0, 2.0, 3.0, 4.0]], dim![2]), tensor![[3.0], [7.0]]);
}

#[test]
fn code_generic_over_rank_takes_its_callers_axes() {
    fn rms<S: Shape + HasAxes<A, Out = Out>, A, Out: Shape>(x: &Tensor<S>, axes: A) -> Tensor<Out> {
        x.square().mean_dims(axes).sqrt()
    }
    let x = cube();
    same(rms(&x, axes![Seq]), rms(&x, axes![1]));
}
