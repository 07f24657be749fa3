//! Each rank can work out what all the others send, and so what it must get.

use crate::{assert_fails_with, start};
use tenshape::distributed::ReduceOp::{self, Avg, Max, Min, Product, Sum};
use tenshape::{DType::*, Result, prelude::*};

const DTYPES: [DType; 8] = [F32, F64, F16, BF16, I64, I32, U8, Bool];

/// Small integers, whose sums and products every dtype holds. The first axis has a slice for each rank.
fn sent_by(rank: usize, ranks: usize, dtype: DType, device: Device) -> Result<DynTensor> {
    let values = (0..3 * ranks).map(|position| ((position * (rank + 2) + rank) % 4) as i64).collect();
    DynTensor::from_vec(values, &[3, ranks])?.to_dtype(dtype)?.to(device)?.t()
}

fn combined(all: &DynTensor, op: ReduceOp) -> Result<DynTensor> {
    let wide = all.to_dtype(F64)?;
    let mut slices = wide.unbind(0)?.into_iter();
    let first = slices.next().unwrap();
    let total = slices.try_fold(first, |total, next| match op {
        Product => total * next,
        Min => total.minimum(&next),
        Max => total.maximum(&next),
        _ => total + next,
    })?;
    if op == Avg { total / all.size()[0] as f64 } else { Ok(total) }?.to_dtype(all.dtype())
}

#[track_caller]
fn assert_same(found: &DynTensor, expected: &DynTensor, tolerance: f64, what: &str) {
    assert_eq!((found.size(), found.dtype()), (expected.size(), expected.dtype()), "{what}");
    let values = |x: &DynTensor| x.to(Device::Cpu).unwrap().to_dtype(F64).unwrap().to_vec::<f64>().unwrap();
    let (found, expected) = (values(found), values(expected));
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance), "{what}: {found:?} {expected:?}");
}

#[test]
fn every_collective_takes_every_dtype() -> Result<()> {
    let (world, device) = start()?;
    let (rank, ranks) = (world.rank(), world.size());
    for dtype in DTYPES {
        let each = (0..ranks).map(|rank| sent_by(rank, ranks, dtype, Device::Cpu)).collect::<Result<Vec<_>>>()?;
        let (own, all) = (sent_by(rank, ranks, dtype, device)?, DynTensor::stack(&each, 0)?);
        assert_same(&world.all_gather_dyn(&own)?, &all, 0.0, "all_gather");
        assert_same(&world.broadcast_dyn(&own, ranks - 1)?, &each[ranks - 1], 0.0, "broadcast");
        for op in [Sum, Avg, Product, Min, Max].into_iter().filter(|&op| op != Avg || dtype.is_floating_point()) {
            // Thirds are rounded, and NCCL rounds each term.
            let tolerance = if op != Avg {
                0.0
            } else if dtype.itemsize() == 2 {
                0.02
            } else {
                1e-6
            };
            let (expected, what) = (combined(&all, op)?, format!("{op:?} of {dtype}"));
            let (whole, part) = (world.all_reduce_dyn(&own, op)?, world.reduce_scatter_dyn(&own, op)?);
            assert_same(&whole, &expected, tolerance, &what);
            assert_same(&part, &expected.select(0, rank as isize)?, tolerance, &what);
            assert_eq!([whole.device(), part.device()], [device; 2]);
        }
        assert_same(&own, &each[rank], 0.0, "the operand");
    }
    Ok(())
}

#[test]
fn complex_numbers_travel_as_their_parts() -> Result<()> {
    let (world, device) = start()?;
    let sent = |rank: usize| tensor![Complex::new(1.0, rank as f32), Complex::new(rank as f32, -2.0)].to(device);
    let (own, ranks) = (sent(world.rank()), world.size());
    let all = world.all_gather(&own, ranks)?;
    assert_eq!(all.select::<0>(-1), sent(ranks - 1));
    assert_eq!(world.all_reduce(&own, Sum)?, all.sum_dim::<0>());
    assert_fails_with(world.all_reduce(&own, Product), &["complex numbers can only be summed or averaged"]);
    world.barrier()
}

#[test]
fn nan_is_kept_bytes_wrap_and_empty_tensors_pass() -> Result<()> {
    let (world, device) = start()?;
    let (rank, ranks) = (world.rank(), world.size());
    // Element `r` is NaN on rank `r` alone, and the last on none.
    let x = Tensor::from_iter((0..=ranks).map(|at| if at == rank { f32::NAN } else { 1.0 })).to(device);
    for op in [Min, Max] {
        let found = world.all_reduce(&x, op)?.to_vec();
        assert!(found[..ranks].iter().all(|value| value.is_nan()) && found[ranks] == 1.0, "{found:?}");
    }
    let bytes = world.all_reduce(&full!([100], 200, dtype = u8, device = device), Sum)?;
    assert_eq!(bytes.to_vec(), [(200 * ranks) as u8; 100]);
    let empty = zeros![0, 2, device = device];
    assert_eq!(world.all_reduce(&empty, Sum)?.size(), [0, 2]);
    assert_eq!(world.all_gather(&empty, ranks)?.size(), [ranks, 0, 2]);
    Ok(())
}

#[test]
fn a_call_that_no_rank_can_make_is_an_error() -> Result<()> {
    let (world, device) = start()?;
    let (x, ranks) = (ones![9, dtype = i64, device = device], world.size());
    assert_fails_with(world.all_reduce(&x, Avg), &["all_reduce: only floats can be averaged", "i64 [9]"]);
    assert_fails_with(world.broadcast(&x, ranks), &["broadcast: the root is"]);
    assert_fails_with(world.all_gather(&x, ranks + 1), &["all_gather: the new axis is"]);
    assert_fails_with(world.reduce_scatter(&x, Sum), &["reduce_scatter: the first axis must"]);
    world.barrier()
}

#[test]
#[ignore = "needs 6 GB for each rank"]
fn large_buffers_pass_two_gibibytes() -> Result<()> {
    /// A prime, so that a piece at the wrong offset shows.
    const PERIOD: usize = 1009;
    let world = start()?.0;
    let (rank, ranks, rows) = (world.rank(), world.size(), (1_usize << 31).div_ceil(PERIOD) + 1);
    let repeated = |rank: usize, rows: usize, dtype| {
        let row = DynTensor::from_vec((0..PERIOD).map(|at| ((at + rank) % 251) as u8).collect(), &[PERIOD])?;
        row.to_dtype(dtype)?.expand(&[rows as isize, -1])
    };
    let sum = |rows| {
        let row = (1..ranks).try_fold(repeated(0, 1, F32)?, |sum, rank| sum + repeated(rank, 1, F32)?)?;
        row.expand(&[rows as isize, -1])
    };
    assert!(world.broadcast_dyn(&repeated(rank, rows, U8)?, 1)? == repeated(1, rows, U8)?);
    assert!(world.all_reduce_dyn(&repeated(rank, rows / 4 + 1, F32)?, Sum)? == sum(rows / 4 + 1)?);

    let (part, last) = (rows / 4 / ranks + 1, ranks - 1);
    let gathered = world.all_gather_dyn(&repeated(rank, part, F32)?)?;
    assert!(gathered.select(0, 0)? == repeated(0, part, F32)? && gathered.select(0, -1)? == repeated(last, part, F32)?);
    // Every rank now sends the same, so each gets a multiple of its own slice.
    let scattered = world.reduce_scatter_dyn(&gathered, Sum)?;
    assert!(scattered == (repeated(rank, 1, F32)? * ranks as f64)?.expand(&[part as isize, -1])?);
    Ok(())
}
