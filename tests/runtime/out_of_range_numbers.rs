//! Plain numbers that a tensor's dtype cannot hold, in comparisons and in ops that store them.

use crate::support::*;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use tenshape::{DType, Device, DynTensor, Index, Result, Scalar, prelude::*};

const INF: f64 = f64::INFINITY;

device_tests! {
    integers_compare_with_a_number_by_its_true_value,
    floats_compare_with_a_number_by_its_true_value,
    a_number_that_the_dtype_cannot_hold_is_not_stored,
    an_integer_bound_is_refused_only_if_it_would_be_the_result,
    arithmetic_with_a_huge_number_overflows_in_gradients_too,
}

/// `orders` say how each element of `x` stands to the number.
#[track_caller]
fn assert_compares(x: &DynTensor, number: Scalar, orders: &[Option<Ordering>]) -> Result<()> {
    macro_rules! check {
        ($($op:ident $in_place:ident $mirrored:ident: $holds:pat,)*) => {$(
            let expected = Vec::from_iter(orders.iter().map(|order| f64::from(matches!(order, $holds))));
            let mut target = x.clone();
            target.$in_place(number)?;
            let forms = [x.$op(number)?, target, fuse!(x.maximum(x).$op(number))?, fuse!(number.$mirrored(x))?];
            for (form, found) in forms.iter().enumerate() {
                assert_eq!(values(found), expected, "form {form} of {} {} {number}", x.dtype(), stringify!($op));
            }
        )*};
    }
    check! {
        lt lt_ gt: Some(Less),
        le le_ ge: Some(Less | Equal),
        gt gt_ lt: Some(Greater),
        ge ge_ le: Some(Greater | Equal),
        eq eq_ eq: Some(Equal),
        ne ne_ ne: None | Some(Less | Greater),
    }
    assert_eq!(values(&x.logical_and(number)?), values(&x.to_dtype(DType::Bool)?));
    Ok(())
}

fn integers_compare_with_a_number_by_its_true_value(device: Device) -> Result<()> {
    let ranges = [(DType::U8, 0, 255), (DType::I32, i32::MIN.into(), i32::MAX.into()), (DType::Bool, 0, 1)];
    for (dtype, low, high) in ranges {
        let elements = [low, 0, 1, high];
        let x = vector(&elements).to_dtype(dtype)?.to(device)?;
        for number in [low - 1, high, high + 1, 1 << 32, i64::MIN, i64::MAX] {
            assert_compares(&x, number.into(), &elements.map(|element| element.partial_cmp(&number)))?;
        }
    }
    assert_compares(&vector(&[0, i64::MAX]).to(device)?, u64::MAX.into(), &[Some(Less); 2])?;
    assert_eq!(tensor![0, 100, 255, dtype = u8].to(device).lt(256).to_vec(), [true; 3]);
    Ok(())
}

fn floats_compare_with_a_number_by_its_true_value(device: Device) -> Result<()> {
    for (dtype, largest, huge) in
        [(DType::F16, 65504.0, 1e9), (DType::BF16, 3.3895e38, 1e39), (DType::F32, 3.4e38, 1e39)]
    {
        let x = shaped(&[-INF, -largest, -1.0, 0.0, 1.0, largest, INF, f64::NAN], &[8], dtype, device);
        for number in [huge, -huge, 1e-60, -1e-60, INF, -INF] {
            let orders = Vec::from_iter(values(&x).iter().map(|element| element.partial_cmp(&number)));
            assert_compares(&x, number.into(), &orders)?;
        }
    }
    assert_compares(&shaped(&[1.0, INF], &[2], DType::F16, device), 100_000.into(), &[Some(Less), Some(Greater)])
}

fn a_number_that_the_dtype_cannot_hold_is_not_stored(device: Device) -> Result<()> {
    let (mask, index) = (vector(&[true, false]).to(device)?, vector(&[0_i64]).to(device)?);
    let store = |x: &DynTensor, value: Scalar| {
        [
            x.masked_fill(&mask, value),
            x.clone().masked_fill_(&mask, value).map(|x| x.clone()),
            x.clone().fill_(value).map(|x| x.clone()),
            x.clone().slice_assign(&[Index::At(0)], value).map(|x| x.clone()),
            x.new_full(&[2], value),
            x.constant_pad_nd(&[1, 0], value),
            x.scatter(0, &index, value),
            x.clamp_max(value),
            x.clamp(value, value),
        ]
    };
    let cases: [(_, Scalar, f64); 4] = [
        (DType::F16, (-1e9).into(), -65504.0),
        (DType::F16, (-100_000).into(), -65504.0),
        (DType::BF16, f32::MIN.into(), bf16::MIN.into()),
        (DType::F32, f64::MIN.into(), f32::MIN.into()),
    ];
    for (dtype, too_low, lowest) in cases {
        let x = DynTensor::zeros(&[2], dtype, device)?;
        for result in store(&x, too_low).into_iter().chain([DynTensor::linspace(0, too_low, 3, dtype, device)]) {
            let message = message(result);
            assert!(message.contains(&format!("does not fit in {dtype}")), "{message}");
        }
        for value in [lowest, -INF] {
            store(&x, value.into()).into_iter().for_each(|result| assert_eq!(values(&result.unwrap())[0], value));
        }
    }
    // PyTorch lets these two round to an infinity.
    let halves = DynTensor::zeros(&[2], DType::F16, device)?;
    assert_eq!(values(&mask.where_cond(-1e9, &halves)?), [-INF, 0.0]);
    assert_eq!(tensor![1e9, dtype = f16].item(), f16::INFINITY);
    assert!(message(mask.where_cond(1e39, halves.to_dtype(DType::F32)?)).contains("does not fit in f32"));
    Ok(())
}

fn an_integer_bound_is_refused_only_if_it_would_be_the_result(device: Device) -> Result<()> {
    let x = vector(&[0_u8, 100, 255]).to(device)?;
    for result in [x.clamp(-1, 300), x.clamp_min(-1), x.clamp_max(256), x.maximum(-1), x.minimum(300)] {
        assert_eq!(result?, x);
    }
    for result in [x.clamp(300, 400), x.clamp_min(256), x.clamp_max(-1), x.maximum(300), fuse!((x + x).minimum(-1))] {
        assert!(message(result).contains("does not fit in u8"));
    }
    Ok(())
}

fn arithmetic_with_a_huge_number_overflows_in_gradients_too(device: Device) -> Result<()> {
    let x = tracked(shaped(&[1.0], &[1], DType::F32, device));
    let options = tenshape::autograd::GradOptions::new().create_graph(true);
    let gradient = tenshape::autograd::grad_using(x.mul(1e300)?.square()?.sum()?, &x, None, options)?;
    assert_eq!(values(&gradient), [INF]);
    Ok(())
}

#[test]
fn a_comparison_of_whole_tensors_is_not_taken_for_a_mask() -> Result<()> {
    let (weights, from, to) = (vector(&[1.0_f32, 2.0]), vector(&[0_i64, 1]), vector(&[0_i64, 2]));
    let differ = from != to;
    for result in [weights.mul(differ), from.add(differ), weights.eq(differ), fuse!(weights * differ)] {
        assert!(message(result).contains("use `eq` or `ne`"));
    }
    let mut flags = tensor![true, false];
    assert_eq!(flags.masked_fill(&!&flags, true), &flags | true);
    slice!(flags[1] = true);
    assert_eq!(flags, tensor![true, true]);
    assert_eq!(values(&weights.new_full(&[1], true)?), [1.0]);
    Ok(())
}
