//! What must hold of every op, whatever the layout of its operands.

use crate::{support::*, table::rows};
use tenshape::{DType, DynTensor, Index, Result, manual_seed};

/// Small ones, and ones whose tiles have ragged edges in both directions.
const SHAPES: &[&[usize]] = &[&[2, 2, 2], &[3, 4, 5], &[2, 35, 67]];

#[test]
fn a_strided_view_gives_the_result_of_its_contiguous_copy() {
    manual_seed(4);
    for row in rows() {
        for (&dtype, sizes) in row.dtypes.iter().flat_map(|dtype| SHAPES.iter().map(move |sizes| (dtype, sizes))) {
            let operands = row.operands(sizes, dtype);
            let mut views: Vec<Vec<DynTensor>> = operands.iter().map(|x| layouts(x).unwrap()).collect();
            for (views, x) in views.iter_mut().zip(&operands) {
                views.iter().for_each(|view| assert_eq!(bits(view), bits(x)));
                let sizes: Vec<isize> = sizes.iter().map(|&size| size as isize).collect();
                views.extend((0..3).map(|dim| x.narrow(dim, 1, 1).unwrap().expand(&sizes).unwrap()));
            }
            for layout in 0..views[0].len() {
                // The operands differ in layout, except in the first round.
                let strided: Vec<DynTensor> =
                    views.iter().enumerate().map(|(n, views)| views[layout * (n + 1) % views.len()].clone()).collect();
                let copies: Vec<DynTensor> = strided.iter().map(|x| x.contiguous().unwrap()).collect();
                let (found, expected) = ((row.call)(&strided).unwrap(), (row.call)(&copies).unwrap());
                let what = format!("{} on {dtype} {sizes:?} in layout {layout}", row.name);
                if row.sums && dtype.is_floating_point() {
                    // Another order of additions moves the result by rounding errors of the largest partial sums.
                    let largest = values(&expected)
                        .into_iter()
                        .fold(sizes.iter().product::<usize>().isqrt() as f64, |a, b| a.max(b.abs()));
                    let tolerance =
                        epsilon(dtype) + 8.0 * largest * epsilon(if dtype == DType::F64 { dtype } else { DType::F32 });
                    assert_eq!((found.dtype(), found.size()), (expected.dtype(), expected.size()), "{what}");
                    assert_close(&values(&found), &values(&expected), tolerance, &what);
                } else {
                    assert!(bits(&found) == bits(&expected), "{what}");
                }
            }
        }
    }
}

#[test]
fn an_in_place_form_equals_the_plain_one_and_changes_no_clone() {
    manual_seed(5);
    for row in rows() {
        let Some(in_place) = row.in_place else { continue };
        for (&dtype, sizes) in row.dtypes.iter().flat_map(|dtype| SHAPES.iter().map(move |sizes| (dtype, sizes))) {
            let operands = row.operands(sizes, dtype);
            let before: Vec<_> = operands.iter().map(bits).collect();
            let expected = bits(&(row.call)(&operands).unwrap().to_dtype(dtype).unwrap());

            let shared = [operands[0].clone(), operands[0].narrow(0, 0, sizes[0]).unwrap()];
            let unshared = layouts(&operands[0]).unwrap().into_iter().chain([operands[0].roll(&[0], &[0]).unwrap()]);
            for mut target in shared.into_iter().chain(unshared) {
                in_place(&mut target, &operands[1..]).unwrap();
                assert!(bits(&target) == expected, "{} on {dtype} {sizes:?}", row.name);
            }
            assert!(operands.iter().map(bits).eq(before), "{} changed a clone", row.name);
        }
    }
}

#[test]
fn an_elementwise_op_gives_the_same_result_in_fuse() {
    manual_seed(10);
    for row in rows() {
        let Some(fused) = row.fused else { continue };
        for &dtype in row.dtypes {
            let operands = row.operands(SHAPES[2], dtype);
            let (found, expected) = (fused(&operands).unwrap(), (row.call)(&operands).unwrap());
            assert!(bits(&found) == bits(&expected), "{} on {dtype}", row.name);
        }
    }
}

#[test]
fn an_op_in_place_equals_the_plain_one_at_each_length_that_is_staged_differently() {
    for length in [192_usize, 193, 4096, 4097] {
        let (x, y) = (tenshape::randn![length], tenshape::randn![length]);
        let mut changed = &x * 1.0;
        changed -= &y;
        assert_eq!(changed, &x - &y);
    }
}

#[test]
fn a_write_to_an_expanded_tensor_treats_its_elements_apart() -> Result<()> {
    let mut x = vector(&[1_i64]).expand(&[3])?;
    x.add_(vector(&[1_i64, 2, 3]))?;
    assert_eq!(values(&x), [2.0, 3.0, 4.0]);
    let mut y = vector(&[1_i64]).expand(&[3])?;
    assert_eq!(values(y.slice_assign(&[Index::At(1)], 7)?), [1.0, 7.0, 1.0]);
    Ok(())
}

#[test]
fn a_write_from_an_overlapping_view_reads_the_old_values() -> Result<()> {
    let mut x = vector(&[1_i64, 2, 3, 4]);
    x.slice_assign(&[Index::Range { start: Some(1), end: None, step: 1 }], x.narrow(0, 0, 3)?)?;
    assert_eq!(values(&x), [1.0, 1.0, 2.0, 3.0]);
    x.add_(x.flip(&[0])?)?;
    assert_eq!(values(&x), [4.0, 3.0, 3.0, 4.0]);
    Ok(())
}

#[test]
fn a_failed_in_place_op_leaves_its_tensor_unchanged() {
    let mut x = vector(&[4_i64, 5, 6]);
    let (zero_last, bad_index) = (vector(&[1_i64, 2, 0]), vector(&[0_i64, 3]));
    assert!(message(x.div_floor_(&zero_last)).starts_with("div_floor_: integer division by zero"));
    assert!(
        message(x.add_(zero_last.expand(&[2, 3]).unwrap())).contains("[2, 3] does not broadcast to the target's [3]")
    );
    assert!(message(x.add_(vector(&[1.0_f32]))).contains("to_dtype"));
    assert!(message(x.mul_(0.5)).contains("0.5"));
    assert!(message(x.scatter_(0, &bad_index, 9)).contains("index 3 is out of range"));
    assert!(message(x.index_add_(0, &bad_index, &bad_index)).contains("index 3 is out of range"));
    assert!(message(x.slice_assign(&[Index::At(3)], 9)).contains("index 3 is out of range"));
    assert!(message(x.copy_(&bad_index)).starts_with("copy_"));
    assert!(message(bad_index.add_out(1, &mut x)).contains("`out` is i64 [3]"));
    assert_eq!(values(&x), [4.0, 5.0, 6.0]);
}

#[test]
fn rearrange_handles_more_factors_than_a_tensor_has_dims() -> Result<()> {
    let x = DynTensor::arange(0, 1024, 1, DType::I64, CPU)?;
    let sizes = ["a", "b", "c", "d", "e", "f", "g", "h", "i"].map(|name| (name, 2));
    let reversed = x.rearrange("(a b c d e f g h i j) -> (j i h g f e d c b a)", &sizes)?;
    assert!(reversed.to_vec::<i64>()?.into_iter().eq((0..1024_u16).map(|i| i64::from(i.reverse_bits() >> 6))));
    Ok(())
}

#[test]
fn einsum_picks_an_order_that_keeps_its_intermediates_small() -> Result<()> {
    // Taken from the left, the first product would hold 10^12 elements.
    let (column, row) = (ones(&[1_000_000, 2]), ones(&[2, 1_000_000]));
    let product = DynTensor::einsum("ij,jk,kl->il", &[&column, &row, &column])?;
    assert_eq!((product.size(), product.min()?.item::<f32>()?), (&[1_000_000, 2][..], 2e6));
    Ok(())
}
