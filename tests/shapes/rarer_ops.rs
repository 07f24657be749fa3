//! The rarer ops keep every size that can be known: fixed, named and generic.

use tenshape::{
    QuantileMethod,
    nn::{PRelu, TripletOptions},
    prelude::*,
};

use crate::assert_panics;

dims!(Batch, Seq);

#[test]
fn fixed_and_named_sizes_pass_through() {
    let x = rand![Batch(2), Seq(5), 6];
    let _: Tensor<shape![Batch, Seq, 3]> = x.glu::<-1>();
    let _: Tensor<shape![Batch, usize, 6]> = x.diff_dims(axes![Seq]);
    let _: Tensor<shape![Batch, Seq, 4]> = x.nth_diff::<2>(dim![2]);
    let _: Tensor<shape![Batch, Seq, 2, 3]> = x.unfold::<2>(dim![3], dim![2]);
    let _: Tensor<shape![Batch, usize, 6, 2]> = x.unfold_dims(axes![Seq], dim![2], 1);
    let _: Tensor<shape![Batch, 3 * Seq, 6]> = x.repeat_interleave_dims(axes![Seq], dim![3]);
    let _: Tensor<shape![Batch, Seq, 12]> = x.tile(size![2]);
    let _: Tensor<shape![Batch, 2 * Seq, 18]> = x.kron(&ones![2, 3]);
    let _: Tensor<shape![Batch, Seq, 6, 6]> = x.diag_embed();
    let _: Tensor<shape![Batch, 6, 7]> = x.tensordot(&ones![7, Seq(5)], axes![Seq], axes![Seq]);
    let _: Tensor<shape![Batch, 1, 6]> = x.median_dims(axes![Seq; keepdim]).0;
    let _: Tensor<shape![3, Batch, 6]> = x.quantiles_dims(axes![Seq], [0.1, 0.5, 0.9], QuantileMethod::Linear);
    let _: Tensor<shape![Batch, 6]> = x.cosine_similarity_dims(axes![Seq], &x);
    let _: Tensor<shape![Batch, Seq]> = x.triplet_margin_loss_unreduced(&x, &x, TripletOptions::new());
    let _: Tensor<shape![Seq], i64> = x.unique_with_counts_dims(axes![Seq]).1;
    let _: [Tensor<shape![Seq, Batch, 4]>; 3] = Tensor::meshgrid_xy((&ones![Batch(2)], &ones![Seq(5)], &ones![4]));
    let _: Tensor<shape![1, 1]> = rand![1, 4].cov();
}

#[test]
fn generic_code_needs_only_dim() {
    fn gated<B: Dim, W: Dim>(x: &Tensor<shape![B, W]>, slopes: &PRelu<W>) -> Tensor<shape![B, W / 2]> {
        slopes.forward(x).normalize::<1>().cummax::<0>().0.glu::<1>()
    }
    fn compared<B: Dim, W: Dim>(x: &Tensor<shape![B, W]>) -> Tensor<shape![B]> {
        x.cosine_similarity::<1>(x) + x.pairwise_distance(x) + x.cov().diag()
    }
    let x = ones![3, 4];
    assert_eq!(gated(&x, &PRelu::new(dim![4])).shape(), size![3, 2]);
    assert!(compared(&x).allclose(&ones![3], 1e-4, 0.0));
}

#[test]
fn sizes_that_only_run_time_knows_are_checked() {
    let (one, three) = (1_usize, 3_usize);
    assert_panics(|| ones![one, 2].diag(), &["diag", "not square"]);
    assert_panics(|| ones![three].glu::<0>(), &["glu", "cannot halve"]);
    assert_panics(|| ones![one].kl_div(&ones![three]), &["kl_div", "shapes differ"]);
    assert_panics(|| ones![3, 2].triplet_margin_loss(&ones![3, 2], &ones![one, 2]), &["negatives"]);
    assert_panics(|| ones![3, 2].cosine_embedding_loss(&ones![3, 2], &ones![one]), &["one target for each row"]);
    assert_panics(|| ones![Batch(1), 2].addmm(&ones![three, 4], &ones![4, 2]), &["addmm", "Batch"]);
    assert_panics(|| Tensor::meshgrid((&ones![Batch(2)], &ones![Batch(3)])), &["meshgrid", "Batch"]);
}
