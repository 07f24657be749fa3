//! The types of slices by tensors, and of the other ops that take indices.

use tenshape::{ScatterReduction, prelude::*, shapes::IndexElement};

use crate::assert_panics;

dims!(Batch, Seq);

/// Each slice has the given type, which the run time then confirms.
macro_rules! assert_shapes {
    ($($slice:expr => [$($size:tt)*];)*) => {$(
        let _: Tensor<shape![$($size)*]> = $slice;
    )*};
}

#[test]
fn the_axes_of_the_indices_go_where_numpy_puts_them() {
    let (x, list, grid) = (zeros![2, 3, 4, 5], zeros![7, dtype = i64], zeros![6, 1, dtype = i32]);
    let (one, all, some) = (1, .., 1..3);
    assert_shapes! {
        slice!(x[list]) => [7, 3, 4, 5];
        slice!(x[.., grid, list]) => [2, 6, 7, 5];
        slice!(x[..., &grid]) => [2, 3, 4, 6, 1];
        slice!(x[.., list, 1..3, grid]) => [6, 7, 2, 2];
        slice!(x[.., list, None, list]) => [7, 2, 1, 5];
        slice!(x[.., .., list, ..., list]) => [7, 2, 3];
        slice!(x[.., list, 0, list]) => [2, 7];
        slice!(x[0, .., list]) => [7, 3, 5];
        slice!(x[all, one, list]) => [2, 7, 5];
        slice!(x[one, some, list]) => [7, usize, 5];
        slice!(x[one, .., one]) => [3, 5];
        slice!(x[None, Tensor::scalar(1_i64)]) => [1, 3, 4, 5];
    }
}

#[test]
fn a_mask_covers_as_many_axes_as_it_has() {
    let (x, front, back) = (zeros![2, 3, 4, 5], ones![2, 3, dtype = bool], ones![4, 5, dtype = bool]);
    assert_shapes! {
        slice!(x[front]) => [usize, 4, 5];
        slice!(x[front, 3, 1..]) => [usize, 4];
        slice!(x[..., 1..3, back]) => [2, 2, usize];
        slice!(x[front, ..., zeros![6, dtype = i64]]) => [6, 4];
        slice!(x[x.eq(0)]) => [usize];
        slice!(x[.., Tensor::scalar(true)]) => [2, usize, 3, 4, 5];
    }
    assert_eq!(slice!(x[front, 3, 1..]).size(), [6, 4]);
}

#[test]
fn generic_code_needs_no_more_bounds() {
    fn picked<B: Dim, C: Dim, U: IndexElement>(
        x: &Tensor<shape![B, C]>,
        at: &Tensor<shape![B], U>,
    ) -> Tensor<shape![B]> {
        slice!(x[arange!(x.shape().0), at])
    }
    fn cleared<B: Dim, C: Dim>(
        mut x: Tensor<shape![B, C]>,
        rows: &Tensor<shape![B], bool>,
    ) -> Tensor<shape![usize, C]> {
        slice!(x[x.lt(0)] = 0);
        slice!(x[rows] *= 2);
        slice!(x[rows])
    }
    let x = tensor![[1.0, -2.0], [3.0, 4.0]];
    assert_eq!(picked(&x, &tensor![1, 0, dtype = i32]), tensor![-2.0, 3.0]);
    assert_eq!(cleared(x, &tensor![true, false]), tensor![[2.0, 0.0]]);
}

#[test]
fn a_tensor_can_index_itself() {
    let mut next = tensor![1, 2, 0];
    assert_eq!(slice!(next[next]), tensor![2, 0, 1]);
    slice!(next[next] = tensor![7, 8, 9]);
    assert_eq!(next, tensor![9, 7, 8]);
}

#[test]
fn names_are_checked_and_never_broadcast() {
    let (mut x, one, four) = (zeros![5, 5], zeros![Batch(1), dtype = i64], zeros![Batch(4), dtype = i64]);
    let (plain, stretches) = (zeros![2 + 2, dtype = i64], ["`Batch` is 1, and cannot stretch"]);
    assert_panics(|| slice!(x[one, four]), &["slice", "`Batch` is both 1 and 4"]);
    assert_panics(|| slice!(x[one, plain]), &stretches);
    assert_panics(|| slice!(x[one, ones![5, dtype = bool]]), &stretches);
    assert_panics(|| slice!(x[plain, 0] = ones![Batch(1)]), &stretches);
    assert_panics(|| slice!(x[four, 0] = ones![Batch(1)]), &["`Batch` is both 4 and 1"]);
    assert_panics(|| x.index_put((&plain, &plain), ones![Batch(1)], true), &stretches);
    assert_panics(|| zeros![Batch(1), 3].take_along_dim::<1>(&plain.unsqueeze::<1>()), &stretches);
    assert_panics(|| slice!(x[tensor![0, 5]] += 1), &["index 5 is out of range for dim 0, of size 5"]);
    assert_eq!(x, zeros![5, 5]);
}

#[test]
fn the_other_ops_keep_their_sizes() {
    let (mut x, index) = (ones![Batch(2), Seq(3)], zeros![1, 4, dtype = i32]);
    let _: Tensor<shape![Batch, 4]> = x.take_along_dim::<1>(&index);
    let _: Tensor<shape![Batch, Seq]> = ones![Seq(3)].masked_scatter(&x.gt(0), &x);
    let [first, _]: [Tensor<shape![Batch, Seq]>; 2] = unbind!(stack!([x, x], dim = 1), dim = 1);
    assert_eq!(first, x);
    let columns = tensor![2, 2];
    x.index_put_((x.gt(0).all_dim::<1>(), &columns), ones![2], true).index_add_dims_(axes![Seq], &columns, 0.5);
    x.scatter_reduce_::<1>(&tensor![[0]], 5.0, ScatterReduction::Prod, true).index_fill_::<1>(&tensor![1], 0);
    assert_eq!(x.to_vec(), [5.0, 0.0, 3.0, 1.0, 0.0, 3.0]);
}

#[test]
fn indices_and_labels_may_be_i32() {
    let (x, wide) = (view!(arange!(6.0), 2, 3), tensor![1, 0]);
    let narrow = wide.to_dtype::<i32>();
    assert_eq!(x.index_select::<1>(&narrow), x.index_select::<1>(&wide));
    assert_eq!(x.gather::<1>(&narrow.unsqueeze::<1>()), tensor![[1.0], [3.0]]);
    assert_eq!((x.cross_entropy(&narrow), x.nll_loss(&narrow)), (x.cross_entropy(&wide), x.nll_loss(&wide)));
    assert_eq!(
        (narrow.embedding(&x, None), narrow.one_hot(dim![2])),
        (wide.embedding(&x, None), wide.one_hot(dim![2]))
    );
}

#[test]
fn two_numbers_take_pytorchs_default_dtype() {
    let mask = tensor![true, false];
    assert_eq!(mask.where_cond(0.5, 1).to_vec()[0].abs(), 0.5_f32);
    assert_eq!(mask.where_cond(0, f64::NEG_INFINITY), tensor![0.0, f32::NEG_INFINITY]);
    assert_eq!((mask.where_cond(3, -1), mask.where_cond(false, true)), (tensor![3, -1], !&mask));
    assert_panics(|| mask.where_cond(u64::MAX, 0), &["does not fit in i64"]);
}

#[test]
fn a_bound_of_random_integers_is_any_integer_or_size() {
    let (length, nodes) = ([0; 1].len(), 1);
    assert_eq!(randint!(length, [2]), randint!(nodes, [nodes]).index_select::<0>(&tensor![0, 0]));
    assert_eq!(randint!(2_u8, Batch(3), [1]), tensor![2]);
    assert_panics(|| randint!(usize::MAX, [1]), &["does not fit in i64"]);
}
