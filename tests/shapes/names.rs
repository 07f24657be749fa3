//! Named sizes: what their types compute, and what is left to run time.

use tenshape::prelude::*;

use crate::assert_panics;

dims!(Batch, Seq, Heads);

mod other {
    tenshape::dims!(Batch);
}

#[test]
fn a_product_is_one_type_in_any_order() {
    let x = zeros![Batch(2), Seq(3), Heads(5), 4];
    let flat: Tensor<shape![4 * Batch * Seq * Heads]> = view!(x, -1);
    let _: &Tensor<shape![Heads * (2 * Seq) * Batch * 2]> = &flat;
    let _: Tensor<shape![Seq * Heads * Batch * 4]> = permute!(x, 3, 2, 0, 1).flatten::<0, -1>();
    let _: Tensor<shape![Seq * Seq]> = view!(zeros![Seq(3), Seq(3)], -1);
    let _: Tensor<shape![0]> = view!(zeros![Batch(2), 0], -1);
    assert_eq!(flat.shape().0.size(), 120);
}

#[test]
fn names_cancel() {
    let x = zeros![Batch(2), Seq(3), 12];
    let (batch, seq, _) = x.shape();
    let rows: Tensor<shape![Batch * Seq, 12]> = view!(x, batch * seq, -1);
    let _: Tensor<shape![3 * Batch, Seq, 4]> = view!(rows, -1, seq, 4);
    let _: Tensor<shape![Seq, Batch, 12]> = unflatten!(rows, 0, [seq, -1]);
    let _: Tensor<shape![Batch, Seq, 12]> = rearrange!(rows, "(b s) d -> b s d", b = batch);
    let [first, _]: [Tensor<shape![Batch, 6 * Seq]>; 2] = chunk!(view!(x, batch, -1), 2, dim = 1);
    assert_eq!(first.size(), [2, 18]);
}

#[test]
fn names_of_one_spelling_from_two_modules_are_two_names() {
    let x = zeros![Batch(2), other::Batch(3)];
    let flat: Tensor<shape![other::Batch * Batch]> = view!(x, -1);
    let back: Tensor<shape![other::Batch, Batch]> = view!(flat, other::Batch(3), -1);
    assert_eq!(back.shape(), (other::Batch(3), Batch(2)));
}

#[test]
fn names_pass_through_every_kind_of_op() {
    let x = ones![Batch(2), Seq(3), 4];
    let (batch, seq, _) = x.shape();
    let _: Tensor<shape![Batch, Seq, Seq]> = x.bmm(&x.transpose::<1, 2>());
    let _: Tensor<shape![Batch, 1, 1]> = x.sum_dims(axes![1, 2; keepdim]);
    let _: Tensor<shape![Seq, 4, Batch]> = x.movedim::<0, -1>();
    let _: Tensor<shape![Batch, 2, Seq, 4]> = stack!([x, x], dim = 1);
    let _: Tensor<shape![Batch, Seq, 8]> = cat!([x, x], dim = -1);
    let _: Tensor<shape![Heads, Batch, Seq, 4]> = expand!(x, Heads(5), -1, seq, 4);
    let _: Tensor<shape![Batch, 2 * Seq, 4 * Heads]> = repeat!(x, 1, 2, Heads(5));
    let _: Tensor<shape![Batch, Seq]> = diagonal!(zeros![batch, seq, seq], 0, 1, 2);
    let _: Tensor<shape![Batch, Seq, 2], i64> = topk!(x, 2).1;
    let _: Tensor<shape![Seq, 4]> = narrow!(zeros![10, 4], 0, 5, seq);
    let _: Tensor<shape![Batch, 4]> = slice!(x[.., -1]);
    let _: Tensor<shape![Batch, 2, 4]> = slice!(x[.., -2..]);
    let _: Tensor<shape![Seq, 4]> = zeros![10, 4].index_select::<0>(&arange!(seq));
    let _: Tensor<shape![Batch, Seq, 1]> = x.gather::<2>(&zeros![batch, seq, 1, dtype = i64]);
    let _: Tensor<shape![Seq, Seq]> = eye!(seq).tril(0);
    let (_, rest): (Tensor<shape![Batch, 1, 4]>, Tensor<shape![Batch, 2, 4]>) = split!(x, [1, 2], dim = 1);
    assert_eq!(rest, ones![batch, 2, 4]);
}

#[test]
fn names_work_at_rank_eight() {
    let x = ones![Batch(2), 1, Heads(2), 1, 2, 1, Seq(3), 4];
    let scores: Tensor<shape![Batch, 1, Heads, 1, 2, 1, Seq, Seq]> = x.matmul(&x.transpose::<-1, -2>()) + ones![Seq(3)];
    let flat: Tensor<shape![2 * Batch * Heads * Seq, Seq]> = view!(scores, -1, Seq(3));
    assert_eq!(flat.to_vec(), [5.0; 72]);
}

#[test]
fn eight_names_multiply_and_cancel() {
    dims!(Ka, Kb, Kc, Kd, Ke, Kf, Kg, Kh);
    let x = zeros![Kh(2), Kc(1), Ka(3), Kf(1), Kb(2), Kg(1), Ke(1), Kd(5)];
    let flat: Tensor<shape![Ka * Kb * Kc * Kd * Ke * Kf * Kg * Kh]> = view!(x, -1);
    let wide: Tensor<shape![128_256 * Ka * Kb * Kc * Kd * Ke * Kf * Kg * Kh]> = repeat!(flat, 128_256);
    let back = view!(wide, Ka(3), Kb(2), Kc(1), Kd(5), Ke(1), Kf(1), Kg(1), -1);
    let _: shape![128_256 * Kh] = (back.shape().7,);
    assert_eq!(back.size()[7], 256_512);
}

#[test]
fn a_size_with_no_exact_type_is_a_usize() {
    let x = zeros![Seq(4), 6];
    let longer: Tensor<shape![usize, 6]> = cat!([x, zeros![Seq(1), 6]], dim = 0);
    let tail: Tensor<shape![usize, 6]> = slice!(x[1..]);
    let [half, _]: [Tensor<shape![usize, 6]>; 2] = chunk!(x, 2, dim = 0);
    let pairs: Tensor<shape![usize, 2, 6]> = rearrange!(x, "(n p) d -> n p d", p = 2);
    let padded: Tensor<shape![usize, 8]> = constant_pad_nd!(x, [1, 1, 0, 3]);
    assert_eq!([longer.size()[0], tail.size()[0], half.size()[0], pairs.size()[0], padded.size()[0]], [5, 3, 2, 2, 7]);
}

#[test]
fn a_usize_agrees_with_any_size() {
    let n = 3_usize;
    let _: Tensor<shape![Seq, 3]> = ones![n, 3] + ones![Seq(3), n];
    let _: Tensor<shape![usize]> = ones![1] + ones![n];
    let _: Tensor<shape![2, 2]> = ones![2, n].matmul(&ones![Seq(3), 2]);
    let _: Tensor<shape![Seq, 2]> = cat!([ones![n, 1], ones![Seq(3), 1]], dim = 1);
    let _: Tensor<shape![3, 2]> = view!(ones![n, 2], 3, 2);
    assert_eq!(ones![n - 2].squeeze::<0>().item(), 1.0);
    assert_ne!(ones![n], ones![2]);
}

#[test]
fn two_values_of_one_name_panic_with_both() {
    let (two, four) = (ones![Batch(2), 3], ones![Batch(4), 3]);
    let both = ["`Batch`", "2", "4"];
    assert_panics(|| &two + &four, &["add: the size `Batch` is both 2 and 4 (got [Batch(2), 3] and [Batch(4), 3])"]);
    assert_panics(|| two.lt(&four), &both);
    assert_panics(|| two.clone().sub_(&four).numel(), &both);
    assert_panics(|| two.clamp(0.0, &four), &both);
    assert_panics(|| two.gt(0.0).where_cond(&four, 0.0), &both);
    assert_panics(|| two.masked_fill(&four.gt(0.0), 0.0), &both);
    assert_panics(|| two.matmul(&four.t()), &both);
    assert_panics(|| two.t().matmul(&four), &both);
    assert_panics(|| cat!([two, four], dim = 1), &both);
    assert_panics(|| stack!(vec![&two, &four]), &both);
    assert_panics(|| view!(two, Batch(4), -1), &both);
    assert_panics(|| expand!(two, Batch(4), 3), &both);
    assert_panics(|| einsum!("bi,bj->ij", two, four), &both);
    assert_panics(|| rearrange!(two, "b d -> d b", b = Batch(4)), &both);
    assert_panics(|| four.gather::<1>(&two.to_dtype::<i64>()), &both);
    assert_panics(|| four.scatter::<1>(&two.to_dtype::<i64>(), 1.0), &both);
    assert_panics(|| slice!(two.clone()[..] = four), &both);
    assert_panics(|| zeros![Batch(2), Batch(4)], &both);
    assert_panics(|| slice!(zeros![Batch(2), 9][.., ..Batch(4)]), &both);
    assert_panics(|| zeros![Batch(2) * Seq(3), Batch(4)], &["`Batch * Seq` is 6", "4"]);
}

#[test]
fn a_name_does_not_stretch_to_meet_a_usize() {
    let (one, many) = (ones![Batch(1), 2, 2], ones![2 + 2, 2, 2]);
    let words = ["`Batch` is 1", "4"];
    assert_panics(|| &one * &many, &words);
    assert_panics(|| many.clone().add_(&one).numel(), &words);
    assert_panics(|| one.matmul(&many), &words);
    assert_panics(|| expand!(one, 2 + 2, 2, 2), &words);
    assert_panics(|| einsum!("bij,bij->", one, many), &words);
    assert_panics(|| einsum!("...ij,...ij->i", many, one), &words);
    assert_eq!((ones![2 - 1, 2] + ones![Batch(4), 2]).size(), [4, 2]);
}

#[test]
fn the_checked_doors_check_names_and_products() {
    let x = zeros![2, 3].into_dyn();
    let message = x.typed::<shape![Seq, Seq], f32>().unwrap_err().to_string();
    assert_eq!(message, "typed: the size `Seq` is both 2 and 3 (got [Seq(2), Seq(3)])");
    assert!(x.typed::<shape![Batch, 2 * Seq], f32>().is_err());
    assert!(x.typed::<shape![2 * Batch, Seq], f32>().is_ok());
    assert!(zeros![2, 3, 12].with_shape::<shape![Batch, Seq, Batch * Seq]>().is_err());
    assert!(zeros![2, 3, 6].with_shape::<shape![Batch, Seq, Batch * Seq]>().is_ok());
    assert!(Tensor::from_vec(vec![0_u8; 6], (Seq(2), Seq(3))).is_err());
    let message = x.typed::<shape![Batch, 4], f32>().unwrap_err().to_string();
    assert_eq!(message, "typed: expected shape [Batch, 4], found [2, 3]");
}
