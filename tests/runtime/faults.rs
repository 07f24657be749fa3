//! Kinds of fault that other tensor libraries shipped, and behaviour of PyTorch's that is easy to miss.
//! The expected values are PyTorch's.

use crate::support::*;
use tenshape::{DType, DynTensor, ErrorKind, Index, Result, f16, manual_seed};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

#[test]
fn views_keep_their_offset_and_strides() -> Result<()> {
    assert_eq!(vector(&[10_i64, 20, 30]).select(0, 2)?.item::<i64>()?, 30);
    assert_eq!(values(&vector(&[1_i64, 2]).expand(&[3, 2])?.flatten(0, -1)?), [1.0, 2.0, 1.0, 2.0, 1.0, 2.0]);
    let x = DynTensor::arange(0, 24, 1, DType::I64, CPU)?.view(&[2, 3, 4])?;
    assert_eq!(values(&x.select(0, 0)?.t()?.view(&[2, -1])?.select(0, 1)?), [2.0, 6.0, 10.0, 3.0, 7.0, 11.0]);
    // Strides can express this one, so nothing is copied.
    assert_eq!(x.narrow(2, 0, 2)?.view(&[6, 1, 2])?.stride()[0], 4);
    Ok(())
}

#[test]
fn empty_tensors_are_checked_and_keep_their_gradients() -> Result<()> {
    let (empty, one) = (tracked(ones(&[0])), leaf(&[2.0]));
    let product = empty.mul(&one)?;
    assert_eq!(product.size(), [0]);
    product.sum()?.backward()?;
    assert_eq!((grad(&empty), grad(&one)), (vec![], vec![0.0]));
    assert!(empty.add(ones(&[2])).is_err() && ones(&[0, 2]).matmul(&ones(&[3, 0])).is_err());
    assert!(empty.max().is_err() && empty.argmin().is_err() && empty.mean()?.item::<f32>()?.is_nan());
    assert_eq!(values(&ones(&[2, 0]).matmul(&ones(&[0, 1]))?), [0.0, 0.0]);
    Ok(())
}

#[test]
fn nan_is_never_skipped_wherever_it_lies() -> Result<()> {
    let x = vector(&[2.0, NAN, 7.0, NAN]);
    assert_eq!((values(&x.argmax()?), values(&x.argmin()?)), (vec![1.0], vec![1.0]));
    assert_eq!(values(&x.argsort(0, false)?), [0.0, 2.0, 1.0, 3.0]);
    for (length, position) in [(4, 1), (9, 8), (70, 0), (70, 63), (70, 69), (300, 257), (200_000, 150_001)] {
        for &dtype in FLOATS {
            let mut x = DynTensor::ones(&[length], dtype, CPU)?;
            x.slice_assign(&[Index::At(position)], NAN)?;
            let columns = DynTensor::stack(&[&x, &x], 1)?;
            for extreme in [
                x.max()?,
                x.min()?,
                columns.amax_dim(0)?,
                columns.amin_dim(0)?,
                x.maximum(2)?.sum()?,
                x.clamp(0, 2)?.sum()?,
            ] {
                assert!(values(&extreme).iter().all(|value| value.is_nan()));
            }
            assert!(
                [x.argmax()?, x.argmin()?, x.topk(1, 0, true)?.1]
                    .iter()
                    .all(|found| values(found) == [position as f64])
            );
        }
    }
    assert!(values(&vector(&[-INF, -INF]).softmax(0)?).iter().all(|value| value.is_nan()));
    Ok(())
}

#[test]
fn halves_accumulate_in_f32() -> Result<()> {
    let x = DynTensor::ones(&[3000, 2], DType::F16, CPU)?;
    let into_first = DynTensor::zeros(&[3000], DType::I64, CPU)?;
    let bias = tracked(x.select(0, 0)?);
    x.add(&bias)?.backward_with(&x)?;
    for total in [
        x.sum_dim(0)?,
        x.cumsum(0)?.select(0, -1)?,
        x.t()?.matmul(&x)?.select(0, 0)?,
        x.narrow(0, 0, 1)?.mul(0)?.index_add(0, &into_first, &x)?,
        bias.grad().unwrap(),
    ] {
        assert_eq!(total.to_vec::<f16>()?, [f16::from_f32(3000.0); 2]);
    }
    // The sum overflows f16, but the mean does not.
    assert_eq!(values(&x.mul(100)?.mean()?), [100.0]);
    Ok(())
}

#[test]
fn long_f32_sums_do_not_stall() -> Result<()> {
    const ROWS: usize = 20_000_000;
    let x = ones(&[ROWS, 2]);
    let (wide, column) = (x.view(&[2, -1])?, x.view(&[-1])?.narrow(0, 0, ROWS)?);
    let into_first = DynTensor::zeros(&[1], DType::I64, CPU)?.expand(&[ROWS as isize])?;
    assert_eq!(values(&x.mean_dim(0)?), [1.0, 1.0]);
    for total in [
        x.sum_dim(0)?,
        wide.sum_dim(1)?,
        column.cumsum(0)?.select(0, -1)?,
        column.dot(&column)?,
        column.matmul(&x)?,
        wide.matmul(&x)?,
        vector(&[0.0_f32]).scatter_add(0, &into_first, &column)?,
    ] {
        assert!(values(&total).iter().all(|&total| total == 2e7), "{total}");
    }
    assert_eq!(column.softmax(0)?.select(0, 0)?.item::<f32>()?, 5e-8);
    Ok(())
}

#[test]
fn ranges_end_where_pytorch_s_do() -> Result<()> {
    assert_eq!(DynTensor::arange(1, 1.3, 0.1, DType::F32, CPU)?.numel(), 4);
    assert_eq!(
        DynTensor::arange(i64::MAX - 3, i64::MAX, 2, DType::I64, CPU)?.to_vec::<i64>()?,
        [i64::MAX - 3, i64::MAX - 1]
    );
    assert_eq!(values(&DynTensor::arange(0.1, -7.9, -4.0, DType::I64, CPU)?), [0.0, -4.0]);
    assert_eq!(values(&DynTensor::linspace(0.1, 0.7, 7, DType::F64, CPU)?)[6], 0.7);
    assert_eq!(values(&DynTensor::linspace(3, 9, 1, DType::F32, CPU)?), [3.0]);
    Ok(())
}

#[test]
fn gradients_add_up_over_repeats_and_broadcasts() -> Result<()> {
    let x = leaf(&[1.0, 2.0, 3.0]);
    x.index_select(0, &vector(&[0_i64, 0, 2]))?.sum()?.backward()?;
    assert_eq!(grad(&x), [2.0, 0.0, 1.0]);
    let bias = tracked(ones(&[1, 3]));
    ones(&[4, 1]).add(&bias)?.sum()?.backward()?;
    assert_eq!(bias.grad().unwrap(), ones(&[1, 3]).mul(4)?);
    Ok(())
}

#[test]
fn gradients_are_finite_at_edges_and_split_ties() {
    let check = |input: &[f32], op: fn(&DynTensor) -> Result<DynTensor>, expected: &[f64]| {
        let x = leaf(input);
        op(&x).unwrap().sum().unwrap().backward().unwrap();
        assert_eq!(grad(&x), expected);
    };
    check(&[0.0, 4.0, -1.0], |x| x.pow(0), &[0.0; 3]);
    check(&[0.0, 4.0, -1.0], |x| x.pow(vector(&[0.0_f32])), &[0.0; 3]);
    check(&[0.0, 2.0], |x| vector(&[0.0_f32]).pow(x), &[0.0; 2]);
    check(&[-200.0, 200.0], |x| x.sigmoid()?.add(x.tanh()?)?.add(x.erf()?), &[0.0; 2]);
    check(&[0.0], |x| x.abs()?.add(x.relu()?)?.add(x.atan2(x)?), &[0.0]);
    check(&[1.0, 1.0], |x| x.std(), &[0.0; 2]);
    check(&[1000.0, -INF], |x| x.logsumexp(), &[1.0, 0.0]);
    check(&[0.0, 2.0, 3.0], |x| x.prod(), &[6.0, 0.0, 0.0]);
    check(&[0.0, 0.5, 1.0], |x| x.clamp(0, 1), &[0.0, 1.0, 0.0]);
    check(&[1.0, 2.0], |x| x.maximum(vector(&[1.0_f32])), &[0.5, 1.0]);
    check(&[5.0, 1.0, 5.0], |x| x.max(), &[0.5, 0.0, 0.5]);
    check(&[5.0, 1.0, 5.0], |x| x.amax_dim(0), &[0.5, 0.0, 0.5]);
    check(&[5.0, 1.0, 5.0], |x| Ok(x.max_dim(0)?.0), &[1.0, 0.0, 0.0]);
}

#[test]
fn counts_are_not_held_in_32_bits() -> Result<()> {
    const COUNT: usize = (1 << 32) + 1;
    let mut x = DynTensor::zeros(&[COUNT], DType::U8, CPU)?;
    x.add_(1)?;
    assert_eq!(x.sum()?.item::<i64>()?, COUNT as i64);
    x.slice_assign(&[Index::At(-1)], 2)?;
    assert_eq!(x.argmax()?.item::<i64>()?, 1 << 32);
    Ok(())
}

#[test]
fn a_seed_repeats_an_odd_number_of_draws() {
    for draw in [DynTensor::rand, DynTensor::randn] {
        let [first, second] = [(); 2].map(|()| {
            manual_seed(3);
            draw(&[3], DType::F32, CPU).unwrap()
        });
        assert_eq!(first, second);
        assert_ne!(draw(&[3], DType::F32, CPU).unwrap(), first);
    }
}

#[test]
fn edge_values_are_pytorch_s() -> Result<()> {
    assert_eq!(values(&vector(&[NAN]).sign()?), [0.0]);
    assert!(vector(&[NAN]).relu()?.item::<f32>()?.is_nan());
    assert!(vector(&[-INF]).silu()?.item::<f32>()?.is_nan());
    assert_eq!(values(&vector(&[0.0_f32, 9.0]).clamp(5, 2)?), [2.0, 2.0]);
    assert!(vector(&[1.0_f32]).clamp(NAN, 2)?.item::<f32>()?.is_nan());
    assert_eq!(values(&vector(&[0_u8, 255]).clamp(-1, 300)?), [0.0, 255.0]);
    assert_eq!(values(&vector(&[1.0_f32, -1.0]).div_floor(vector(&[0.001, INF]))?), [999.0, -1.0]);
    assert_eq!(vector(&[i64::MIN]).div_floor(-1)?.item::<i64>()?, i64::MIN);
    assert_eq!(values(&vector(&[1_i64, -1, 2, 0]).pow(vector(&[-1_i64]))?), [1.0, -1.0, 0.0, 0.0]);
    assert!(vector(&[f16::from_f32(0.1)]).eq(0.1)?.item::<bool>()?);

    let bytes = vector(&[200_u8, 200]);
    assert_eq!(
        [bytes.sum()?.item::<i64>()?, bytes.prod()?.item()?, bytes.cumsum(0)?.select(0, 1)?.item()?],
        [400, 40_000, 400]
    );
    assert_eq!(DynTensor::einsum("i->", &[&bytes])?.item::<i64>()?, 400);
    assert_eq!(DynTensor::einsum("i,j->j", &[&bytes, &vector(&[2_u8])])?.item::<u8>()?, 32);
    assert_eq!(values(&DynTensor::scalar(2.0).sum_dim(-1)?.softmax(0)?), [1.0]);
    assert_eq!(values(&DynTensor::scalar(2.0).amax_dim(0)?.cumsum(-1)?.norm_dim(-1)?.max_dim(0)?.0), [2.0]);
    assert_eq!(ones(&[6]).chunk(4, 0)?.len(), 3);
    Ok(())
}

#[test]
fn shape_errors_name_the_op_the_shapes_and_the_cause() {
    let x = ones(&[2, 3]);
    assert_eq!(
        message(x.add(ones(&[2]))),
        "add: the sizes 3 and 2 at dim -1 do not broadcast (got f32 [2, 3] and f32 [2])"
    );
    assert_eq!(message(x.view(&[4, -1])), "view: no size for the -1 in [4, -1] gives 6 elements (got f32 [2, 3])");
    assert_eq!(message(x.sum_dim(2)), "sum_dim: dim 2 is out of range: it must be from -2 to 1 (got f32 [2, 3])");
    assert!(
        message(ones(&[2, 2, 3]).matmul(&ones(&[3, 3, 1]))).contains("the batch shapes [2] and [3] do not broadcast")
    );
    assert!(message(x.matmul(&ones(&[]))).contains("at least one dim"));
    assert!(message(x.mv(&x)).starts_with("mv: needs ranks 2 and 1"));
    assert!(message(vector(&[1_i64]).div(2)).contains("div_floor"));
    assert!(message(x.to(tenshape::Device::Cuda(0))).contains("cuda:0 is not available"));
    assert!(message(DynTensor::einsum("ij,jk", &[&x, &x])).contains("`j` is 3 in one operand and 2 in another"));
    assert!(message(x.rearrange("a (b c) -> a b c", &[("b", 2)])).contains("does not split into (b c)"));
}

#[test]
fn every_op_refuses_a_dim_that_is_out_of_range() {
    let (x, index) = (ones(&[2, 2]), DynTensor::zeros(&[2, 2], DType::I64, CPU).unwrap());
    let list = vector(&[0_i64, 1]);
    macro_rules! refuse {
        ($dim:ident: $($call:expr),* $(,)?) => {
            for $dim in [3, -4, isize::MAX, isize::MIN] {
                $(assert_eq!($call.err().map(|error| error.kind()), Some(ErrorKind::Index), stringify!($call));)*
            }
        };
    }
    refuse! { d:
        x.sum_dim(d), x.mean_keepdim(d), x.prod_dim(d), x.amax_dims(&[0, d], false), x.all_dim(d), x.var_dim(d),
        x.std_dims(&[d], 1.0, true), x.logsumexp_dim(d), x.max_dim(d), x.argmin_dim(d), x.cumsum(d), x.softmax(d),
        x.log_softmax(d), x.sort(d, false), x.argsort(d, true), x.topk(1, d, true), x.flatten(0, d), x.unflatten(d, &[2]),
        x.squeeze(d), x.unsqueeze(d), x.transpose(0, d), x.permute(&[0, d]), x.movedim(&[0], &[d]), x.flip(&[d]),
        x.roll(&[1], &[d]), x.narrow(d, 0, 1), x.select(d, 0), x.select(0, d), x.diagonal(0, 0, d), x.split(1, d),
        x.split_with_sizes(&[2], d), x.chunk(1, d), x.unbind(d), DynTensor::cat(&[&x], d), DynTensor::stack(&[&x], d),
        x.gather(d, &index), x.index_select(d, &list), x.scatter(d, &index, 1), x.scatter_add(d, &index, &x),
        x.index_add(d, &list, &x),
    }
}
