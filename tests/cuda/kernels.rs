//! Each kernel at the sizes where its strategy changes: vector loads with tails, thread groups from one thread to a
//! whole block, rows that several blocks share, and sorts of several passes.

use crate::{harness::*, support::*};
use tenshape::{
    DType::{self, *},
    DynTensor, Index, Result, manual_seed,
    nn::{ConvOptions, PoolOptions},
};

/// Matrices whose rows and columns take thread groups of each size, with and without vector loads.
const MATRICES: &[[usize; 2]] = &[[1, 1], [1500, 3], [70, 64], [37, 131], [9, 516], [66, 515], [2, 9001], [2051, 4]];

fn random(sizes: &[&[usize]], dtype: DType) -> Vec<DynTensor> {
    sizes.iter().map(|sizes| drawn(sizes, dtype)).collect()
}

fn each_matrix_and_dim(dtype: DType, mut check: impl FnMut(&[DynTensor], isize)) {
    manual_seed(0);
    for sizes in MATRICES {
        let x = random(&[sizes], dtype);
        [0, 1].into_iter().for_each(|dim| check(&x, dim));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn elementwise_with_tails_offsets_and_broadcasts() {
    manual_seed(0);
    for dtype in [F32, BF16, U8, F64] {
        for length in [1, 7, 8, 255, 2049, 40_003] {
            let x = random(&[&[length + 1], &[length + 1]], dtype);
            assert_same_result("aligned", &x, |x| x[0].add(&x[1]));
            assert_same_result("one off", &x, |x| x[0].narrow(0, 1, length)?.add(x[1].narrow(0, 0, length)?));
        }
        for other in [&[72][..], &[65, 1], &[]] {
            assert_same_result("broadcast", &random(&[&[65, 72], other], dtype), |x| x[0].add(&x[1]));
        }
    }
    let deep = random(&[&[2, 3, 2, 3, 2, 3, 2, 3]], F32);
    assert_same_result("eight axes", &deep, |x| x[0].permute(&[6, 3, 0, 5, 2, 7, 4, 1])?.add(x[0].flip(&[1, 4])?));
}

#[test]
#[ignore = "needs a GPU"]
fn copies_into_windows_leave_the_rest_alone() {
    manual_seed(0);
    for dtype in [F32, F16, Bool] {
        let x = random(&[&[70, 64], &[70, 72]], dtype);
        assert_same_result("cat", &x, |x| DynTensor::cat(x, 1));
        assert_same_result("pad", &x, |x| x[1].t()?.constant_pad_nd(&[1, 2, 0, 3], 1));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn reductions() {
    for dtype in [F32, F16, I64] {
        each_matrix_and_dim(dtype, |x, dim| assert_same_result("sum_dim", x, |x| x[0].sum_dim(dim)));
    }
    each_matrix_and_dim(U8, |x, dim| assert_same_result("amin", x, |x| x[0].amin_dim(dim)));
    let x = random(&[&[24, 17, 100]], F32);
    assert_same_result("sum", &x, |x| x[0].flatten(0, -1)?.narrow(0, 0, 40_799)?.sum());
    assert_same_result("a strided sum", &x, |x| x[0].permute(&[2, 0, 1])?.flip(&[1])?.narrow(0, 1, 98)?.sum());
    assert_same_result("the outer two", &x, |x| x[0].mean_dims(&[0, 2], true));
    assert_same_result("the middle one", &x, |x| x[0].amax_dim(1));
}

#[test]
#[ignore = "needs a GPU"]
fn halves_are_added_in_f32() -> Result<()> {
    for dtype in [F16, BF16] {
        // In its own type, either total would stall far below this.
        let x = DynTensor::ones(&[8192], dtype, GPU)?;
        for total in [x.sum()?, x.cumsum(0)?.select(0, -1)?, x.dot(&x)?] {
            assert_eq!(values(&downloaded(&total)), [8192.0]);
        }
        let rows = (x.view(&[2, -1])? * 0.125)?;
        let mut left = rows.clone();
        // The partial sums pass 4096, where a half cannot hold the small terms, and then come back.
        left.slice_assign(&[Index::Ellipsis, Index::At(0)], 32768)?
            .slice_assign(&[Index::Ellipsis, Index::At(-1)], -32768)?;
        let product = left.matmul(&rows.t()?)?;
        assert_close(&values(&downloaded(&product)), &[4094.0 / 64.0; 4], epsilon(dtype), "a product");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn running_sums_and_positions() {
    for dtype in [F32, I32] {
        each_matrix_and_dim(dtype, |x, dim| assert_same_result("cumsum", x, |x| x[0].cumsum(dim)));
    }
    for threshold in [-2.0, 0.9, 2.0] {
        assert_same_result("nonzero", &random(&[&[3, 7001]], F32), |x| x[0].gt(threshold)?.nonzero());
    }
}

#[test]
#[ignore = "needs a GPU"]
fn extremes_and_sorts_keep_the_first_of_equals() {
    each_matrix_and_dim(I32, |x, dim| {
        assert_same_result("argmax", x, |x| x[0].argmax_dim(dim));
        assert_same_result("argsort", x, |x| x[0].argsort(dim, dim == 0));
    });
    for count in [1, 31, 33, 700] {
        assert_same_result("topk", &random(&[&[3, 1111]], I32), |x| Ok(x[0].topk(count, 1, true)?.1));
    }
    let x = drawn(&[5000], F32);
    let with_nans = [x.masked_fill(&x.gt(0.99).unwrap(), f64::NAN).unwrap()];
    assert_same_result("argmin with NaNs", &with_nans, |x| x[0].argmin());
    assert_same_result("max with NaNs", &with_nans, |x| x[0].max());
    assert_same_result("argsort with NaNs", &with_nans, |x| x[0].argsort(0, false));
}

#[test]
#[ignore = "needs a GPU"]
fn softmax() {
    each_matrix_and_dim(F32, |x, dim| {
        // The plain results of a long row are too small for a comparison to mean much.
        assert_same_result("softmax", x, |x| x[0].softmax(dim)?.log());
        assert_same_gradients("log_softmax", x, |x| x[0].log_softmax(dim));
    });
    assert_same_result("a middle axis", &random(&[&[3, 70, 37]], F64), |x| (&x[0] * 900.0)?.softmax(1));
}

#[test]
#[ignore = "needs a GPU"]
fn norms() {
    manual_seed(0);
    for &[rows, width] in &MATRICES[2..7] {
        let x = random(&[&[rows, width], &[width], &[width]], F32);
        assert_same_gradients("layer_norm", &x, |x| x[0].layer_norm(&[width], Some(&x[1]), Some(&x[2]), 1e-5));
        assert_same_gradients("rms_norm", &x[..2], |x| x[0].rms_norm(&[width], Some(&x[1]), 1e-5));
    }
    for sizes in [&[40, 130][..], &[5, 3, 16, 20], &[9, 5, 77]] {
        let x = random(&[sizes, &sizes[1..2], &sizes[1..2]], F32);
        assert_same_gradients("batch_norm", &x, |x| x[0].batch_norm(None, Some(&x[1]), Some(&x[2]), true, 0.1, 1e-5));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn gathers_and_scatters_with_repeated_indices() {
    manual_seed(0);
    for [rows, columns] in [[5, 300], [300, 5], [3001, 1]] {
        for dtype in [F32, I64] {
            let index = DynTensor::randint(0, 7, &[rows, columns], I64, CPU).unwrap();
            let x = [drawn(&[7, columns], dtype), index, drawn(&[rows, columns], dtype)];
            assert_same_gradients("gather", &x[..2], |x| x[0].gather(0, &x[1]));
            assert_same_result("scatter", &x, |x| x[0].scatter(0, &x[1], &x[2]));
            assert_same_result("scatter_add", &x, |x| x[0].scatter_add(0, &x[1], &x[2]));
            assert_same_gradients("index_select", &x[..2], |x| x[0].index_select(0, &x[1].select(1, 0)?));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn products_of_every_layout() {
    manual_seed(0);
    let views: [fn(&DynTensor) -> Result<DynTensor>; 6] = [
        |x| x.narrow(2, 1, 33),
        |x| x.narrow(2, 0, 33)?.transpose(1, 2),
        |x| x.slice(&[Index::Ellipsis, Index::Range { start: None, end: None, step: 2 }]),
        |x| x.narrow(2, 0, 33)?.select(0, 1),
        |x| x.narrow(2, 0, 33)?.narrow(1, 2, 1)?.expand(&[-1, 33, -1]),
        |x| x.narrow(2, 0, 33)?.flip(&[0, 1]),
    ];
    for dtype in [F32, F16, I32] {
        let x = random(&[&[2, 33, 66], &[2, 33, 66]], dtype);
        for (left, right) in (0..views.len()).flat_map(|left| [(left, 0), (1, left)]) {
            let product = |x: &[DynTensor]| views[left](&x[0])?.matmul(&views[right](&x[1])?);
            assert_same_result(&format!("views {left} and {right}"), &x, product);
        }
    }
    for [m, k, n] in [[1, 1, 1], [1, 70, 1], [70, 1, 3], [1, 5, 70], [70, 5, 1]] {
        assert_same_gradients("matmul", &random(&[&[2, 1, m, k], &[3, k, n]], F64), |x| x[0].matmul(&x[1]));
    }
    // Too many repeats to write out at once.
    assert_same_gradients("matmul", &random(&[&[3, 1, 64, 64], &[400, 64, 1]], F32), |x| x[0].matmul(&x[1]));
}

#[test]
#[ignore = "needs a GPU"]
fn convolutions_and_pools() {
    manual_seed(0);
    let x = random(&[&[3, 4, 19, 23], &[6, 2, 3, 2], &[6]], F32);
    let options = ConvOptions::new().groups(2);
    for options in [options.padding([1, 1]), options.stride([2, 3]).dilation([2, 1]).padding([3, 0])] {
        assert_same_gradients("conv2d", &x, |x| x[0].conv2d(&x[1], Some(&x[2]), options));
    }
    let options = PoolOptions::new([3, 4]).stride([2, 1]).padding([1, 2]).ceil_mode(true);
    assert_same_result("max_pool2d", &x[..1], |x| x[0].max_pool2d(options));
    assert_same_gradients("max_pool2d", &x[..1], |x| x[0].max_pool2d(options));
    assert_same_gradients("avg_pool2d", &x[..1], |x| x[0].avg_pool2d(options));
    assert_same_gradients("adaptive_avg_pool2d", &x[..1], |x| x[0].adaptive_avg_pool2d([7, 30]));
}

#[test]
#[ignore = "needs a GPU"]
fn ranges() -> Result<()> {
    for dtype in [F32, F64, I64] {
        let [found, expected] = [GPU, CPU].map(|device| DynTensor::arange(-9000, 21_003, 3, dtype, device));
        assert!(bits(&downloaded(&found?)) == bits(&expected?), "arange in {dtype}");
        let [found, expected] = [GPU, CPU].map(|device| DynTensor::linspace(-70, 3000, 5001, dtype, device));
        assert!(bits(&downloaded(&found?)) == bits(&expected?), "linspace in {dtype}");
    }
    Ok(())
}

/// Views of a few elements far apart, so that only the one upload is large.
#[test]
#[ignore = "needs a GPU"]
fn offsets_that_need_64_bits() -> Result<()> {
    const STEP: usize = (1 << 28) + 1;
    let mut bytes = vec![0_u8; 4 * STEP + 1];
    bytes.iter_mut().step_by(STEP).zip(1..).for_each(|(byte, value)| *byte = value);
    let whole = on_gpu(&DynTensor::from_vec(bytes, &[4 * STEP + 1])?);
    let sparse = whole.slice(&[Index::Range { start: None, end: None, step: STEP }])?;
    let picks = on_gpu(&vector(&[4_i64, 0, 3]));

    assert_eq!(values(&sparse.flip(&[0])?.add(&sparse)?), [6.0; 5]);
    assert_eq!(values(&sparse.sum()?), [15.0]);
    assert_eq!(values(&sparse.expand(&[2, -1])?.gather(1, &picks.expand(&[2, -1])?)?), [5.0, 1.0, 4.0].repeat(2));
    assert_eq!(values(&whole.index_select(0, &(picks * STEP as i64)?)?), [5.0, 1.0, 4.0]);
    Ok(())
}
