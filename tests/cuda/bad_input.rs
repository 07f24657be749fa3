//! Each mistake is a clear error, after which the GPU still works.

use crate::{harness::*, support::*, table::float_rows};
use tenshape::{DType, Device, DynTensor, ErrorKind, Result, cuda, fuse};

#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("an error");
    assert!(error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)), "{error}");
    assert_eq!(values(&downloaded(&on_gpu(&ones(&[3])).sum().unwrap())), [3.0]);
}

#[test]
#[ignore = "needs a GPU"]
fn no_op_takes_operands_from_two_devices() {
    for row in float_rows().filter(|row| row.arity > 1) {
        let operands = row.operands(&[3, 5, 7], DType::F32);
        for odd_one in 0..row.arity {
            for (usual, odd) in [(GPU, CPU), (CPU, GPU)] {
                let place = |(position, x): (usize, &DynTensor)| x.to(if position == odd_one { odd } else { usual });
                let mixed = operands.iter().enumerate().map(place).collect::<Result<Vec<_>>>().unwrap();
                match (row.call)(&mixed) {
                    // As in PyTorch, a copy may cross devices, and a single number on the CPU goes with any.
                    Ok(_) => assert!(
                        ["copy_", "slice_assign", "masked_fill"].iter().any(|op| row.name.contains(op)),
                        "{}",
                        row.name
                    ),
                    refusal => assert_refused(refusal, ErrorKind::Device, &["cpu", "cuda:0"]),
                }
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn indices_masks_formulas_and_gradients_must_be_on_the_device_too() -> Result<()> {
    let (here, there) = (on_gpu(&ones(&[2, 2])), ones(&[2, 2]));
    let labels = vector(&[0_i64, 1]);
    let results = [
        there.index_select(0, &on_gpu(&labels)),
        here.gather(0, &labels.expand(&[2, 2])?),
        here.cross_entropy(&labels),
        here.masked_fill(&there.gt(0)?, 1),
        fuse!(here * 2.0 + there),
    ];
    results.into_iter().for_each(|result| assert_refused(result, ErrorKind::Device, &["cpu", "cuda:0"]));
    let result = tracked(here.clone()).exp()?.backward_using(Some(&there), Default::default());
    assert_refused(result, ErrorKind::Device, &["cpu", "cuda:0"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_device_that_does_not_exist_is_named() {
    for number in [cuda::device_count(), 1 << 32, usize::MAX] {
        let (device, name) = (Device::Cuda(number), format!("cuda:{number}"));
        assert_refused(ones(&[2]).to(device), ErrorKind::Device, &["to: ", &name]);
        assert_refused(on_gpu(&ones(&[2])).to(device), ErrorKind::Device, &["to: ", &name]);
        assert_refused(DynTensor::randn(&[0], DType::F32, device), ErrorKind::Device, &["randn: ", &name]);
        assert_refused(cuda::synchronize(number), ErrorKind::Device, &[&name]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_result_larger_than_the_gpu_is_out_of_memory() {
    alone(&[], || {
        let too_many = cuda::memory_stats(0)?.total / 2;
        let one = on_gpu(&ones(&[1]));
        let (long, side) = (one.expand(&[too_many as isize])?, one.expand(&[too_many.isqrt() as isize, 1])?);
        let before = cuda::memory_stats(0)?.allocated;
        let results = [
            DynTensor::zeros(&[too_many], DType::F32, GPU),
            DynTensor::rand(&[too_many], DType::F32, GPU),
            long.exp(),
            long.contiguous(),
            long.cumsum(0),
            long.argsort(0, false),
            side.matmul(&side.t()?),
        ];
        results.into_iter().for_each(|result| assert_refused(result, ErrorKind::OutOfMemory, &["cuda:0", "bytes"]));
        assert_eq!(cuda::memory_stats(0)?.allocated, before);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn an_index_out_of_range_is_named_and_changes_nothing() -> Result<()> {
    let mut x = on_gpu(&ones(&[3, 3]));
    for bad in [3, -4, i64::MAX, i64::MIN] {
        let uploaded = on_gpu(&vector(&[0, bad, 1]));
        // The host knows the range of what it uploads, but not that of what a kernel computes or overwrites.
        let mut overwritten = on_gpu(&vector(&[0_i64, 1, 2]));
        overwritten.copy_(&uploaded)?;
        let mut shifted = DynTensor::arange(0, 3, 1, DType::I64, GPU)?;
        shifted.mul_(0)?.add_(&uploaded)?;
        for index in [uploaded.mul(1)?, uploaded, overwritten, shifted] {
            let (grid, source) = (index.expand(&[3, 3])?, x.clone());
            let results = [
                x.index_select(0, &index).map(drop),
                x.gather(1, &grid).map(drop),
                index.embedding(&x, None).map(drop),
                index.one_hot(Some(3)).map(drop),
                x.cross_entropy(&index).map(drop),
                x.scatter_(1, &grid, 7).map(drop),
                x.scatter_add_(1, &grid, &source).map(drop),
                x.index_add_(0, &index, &source).map(drop),
            ];
            results.into_iter().for_each(|result| assert_refused(result, ErrorKind::Index, &[&bad.to_string()]));
        }
    }
    assert_eq!(values(&x), [1.0; 9]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_index_that_fits_one_tensor_is_checked_again_for_a_smaller_one() -> Result<()> {
    let x = on_gpu(&vector(&[4.0_f32, 3.0, 2.0, 1.0]));
    for index in [x.argsort(0, false)?, DynTensor::arange(0, 4, 1, DType::I64, GPU)?, x.argmin()?.unsqueeze(0)?] {
        assert!(x.index_select(0, &index).is_ok());
        assert_refused(x.narrow(0, 0, 3)?.index_select(0, &index), ErrorKind::Index, &["index 3"]);
    }
    // Only the part of a buffer that a view shows counts.
    let whole = on_gpu(&vector(&[9_i64, 1, 0])).mul(1)?;
    assert_eq!(values(&x.index_select(0, &whole.narrow(0, 1, 2)?)?), [3.0, 4.0]);
    assert_refused(x.index_select(0, &whole), ErrorKind::Index, &["index 9"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn an_integer_division_by_zero_is_an_error() {
    let (x, zero_last) = (on_gpu(&vector(&[4_i64, 5])), on_gpu(&vector(&[2_i64, 0])));
    for result in [x.div_floor(&zero_last), x.remainder(&zero_last), x.div_trunc(0)] {
        assert_refused(result, ErrorKind::Value, &["division by zero"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn empty_tensors_launch_nothing() {
    alone(&[], || {
        let row = on_gpu(&ones(&[3]));
        let work = || -> Result<Vec<DynTensor>> {
            let (x, index) = (ones(&[0, 3]).to(GPU)?, DynTensor::zeros(&[0], DType::I64, GPU)?);
            let leaf = tracked(x.clone());
            leaf.exp()?.backward_using(Some(&x), Default::default())?;
            Ok(vec![
                leaf.grad().unwrap(),
                x.to(CPU)?,
                DynTensor::randn(&[3, 0], DType::F32, GPU)?,
                DynTensor::arange(0, 0, 1, DType::I64, GPU)?,
                DynTensor::cat(&[&x, &x], 1)?,
                fuse!(x * x + 1.0)?,
                x.to_dtype(DType::F16)?,
                x.t()?.contiguous()?,
                x.sum_dim(1)?,
                x.cumsum(0)?,
                x.softmax(1)?,
                x.argsort(1, false)?,
                x.matmul(&x.t()?)?,
                x.index_select(0, &index)?,
                x.index_add(0, &index, &x)?,
                x.layer_norm(&[3], Some(&row), Some(&row), 1e-5)?,
                x.nonzero()?,
            ])
        };
        let cost = cost_of(|| assert!(work().unwrap().iter().all(|result| result.numel() == 0)));
        assert_eq!((cost.launches, cost.synchronizations), (0, 0));
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_sum_of_nothing_is_zero() {
    let nothing = [ones(&[0, 3])];
    assert_same_result("sum", &nothing, |x| x[0].sum_dim(0));
    assert_same_result("matmul", &nothing, |x| x[0].t()?.matmul(&x[0]));
}
