//! Convolution and pooling, in both memory formats.

use crate::{harness::*, support::*};
use tenshape::{
    DType::{self, *},
    DynTensor, Index, Result,
    autograd::{GradOptions, grad_using},
    cuda, manual_seed,
    nn::{Activation, ConvOptions, ConvTransposeOptions, PoolOptions},
};

fn in_format(x: &DynTensor, channels_last: bool) -> Result<DynTensor> {
    if channels_last { x.permute(&[0, 2, 3, 1])?.contiguous()?.permute(&[0, 3, 1, 2]) } else { x.contiguous() }
}

fn is_channels_last(x: &DynTensor) -> bool {
    !x.is_contiguous() && x.permute(&[0, 2, 3, 1]).unwrap().is_contiguous()
}

fn operands(dtype: DType, groups: usize) -> [DynTensor; 3] {
    [drawn(&[2, 8, 7, 9], dtype), drawn(&[16, 8 / groups, 3, 2], dtype), drawn(&[16], dtype)]
}

pub fn compare_convolutions(dtypes: &[DType]) {
    manual_seed(0);
    let plain = ConvOptions::new();
    let geometries = [
        (plain.padding([1, 1]), 1),
        (plain.stride([2, 3]).dilation([2, 1]).padding([3, 0]), 2),
        (plain.stride([2, 2]), 8),
        // The width gets more padding after it than before.
        (plain.same_padding(), 1),
    ];
    for &dtype in dtypes {
        for (number, (options, groups)) in geometries.into_iter().enumerate() {
            for formats in [[false, false], [true, false], [false, true]] {
                assert_same_gradients(&format!("conv2d {number}, {formats:?}"), &operands(dtype, groups), |x| {
                    let weight = in_format(&x[1], formats[1])?;
                    in_format(&x[0], formats[0])?.conv2d(&weight, Some(&x[2]), options.groups(groups))
                });
            }
        }
        // The input starts at an odd address.
        let x = [drawn(&[3, 3, 11], dtype), drawn(&[4, 3, 3], dtype), drawn(&[4], dtype)];
        let options = ConvOptions::new().stride([2]).padding([1]);
        assert_same_gradients("conv1d", &x, |x| x[0].narrow(0, 1, 2)?.conv1d(&x[1], Some(&x[2]), options));

        let x = [drawn(&[2, 4, 3, 4, 5], dtype), drawn(&[4, 2, 2, 3, 2], dtype), drawn(&[4], dtype)];
        let options = ConvOptions::new().stride([2, 1, 2]).padding([1, 0, 1]).groups(2);
        assert_same_gradients("conv3d", &x, |x| x[0].conv3d(&x[1], Some(&x[2]), options));
        let options = ConvTransposeOptions::new().stride([2, 1, 3]).padding([1, 0, 1]).dilation([1, 2, 1]).groups(2);
        // With the second, there is room for another window, which cuDNN cannot be told to leave out.
        for options in [options.output_padding([1, 0, 2]), options.output_padding([0, 1, 0])] {
            assert_same_gradients("conv_transpose3d", &x, |x| x[0].conv_transpose3d(&x[1], Some(&x[2]), options));
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn convolutions_in_each_format() {
    compare_convolutions(&[BF16, F32, F64]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_bias_is_added_before_the_sum_is_rounded() -> Result<()> {
    // The sum is 257, which is no `bf16`.
    let mut x = DynTensor::ones(&[2, 64, 2, 2], BF16, GPU)?;
    x.slice_assign(&[Index::Ellipsis, Index::At(0), Index::At(0)], 1.015625)?;
    let (weight, bias) = (x.new_ones(&[8, 64, 2, 2])?, x.new_full(&[8], -256)?);
    assert_eq!(values(&x.conv2d(&weight, Some(&bias), ConvOptions::new())?), [1.0; 16]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn halves_stay_channels_last_and_a_weights_gradient_has_its_layout() -> Result<()> {
    let has_cudnn = cuda::cudnn_version(0).is_ok();
    for weight_is_channels_last in [false, true] {
        let [x, weight, _] = operands(BF16, 1).map(|x| on_gpu(&x));
        let weight = tracked(in_format(&weight, weight_is_channels_last)?);
        let y = x.conv2d(&weight, None, ConvOptions::new().padding([1, 1]))?;
        let pooled = y.relu()?.max_pool2d(PoolOptions::new([2, 2]))?.avg_pool2d(PoolOptions::new([1, 2]))?;
        assert_eq!([is_channels_last(&y), is_channels_last(&pooled)], [has_cudnn; 2]);
        let gradient = grad_using(pooled.sum()?, &weight, None, GradOptions::new())?;
        assert_eq!(gradient.stride(), weight.stride());
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_convolution_uses_tf32_only_if_it_is_allowed() {
    alone(&[], || {
        // TF32 has 10 bits after the point.
        let fine = 1.0 + 2_f64.powi(-14);
        let x = in_format(&DynTensor::full(&[2, 32, 4, 4], fine, F32, GPU)?, true)?;
        let identity = DynTensor::eye(32, 32, F32, GPU)?.view(&[32, 32, 1, 1])?;
        let result = || x.conv2d(&identity, None, ConvOptions::new()).map(|y| values(&y)[0]);
        assert_eq!(result()?, fine);
        cuda::set_allow_tf32(true);
        // A real library may choose not to use it.
        assert!(result()? == 1.0 || (cuda::device_name(0)? != "CPU stand-in" && result()? == fine));
        cuda::set_allow_tf32(false);
        assert_eq!(result()?, fine);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_the_libraries_with_their_workspaces() {
    alone(&[], || {
        let [_, filters, bias] = operands(BF16, 1).map(|x| on_gpu(&x));
        // Its sums are long enough to be split.
        let weight = on_gpu(&drawn(&[16, 16 * 7 * 10], BF16));
        let step = |x: &DynTensor| -> Result<Vec<DynTensor>> {
            let leaves = Vec::from_iter([x, &filters, &weight, &bias].map(|x| tracked(x.detach())));
            let features = leaves[0].conv2d(&leaves[1], None, ConvOptions::new().padding([1, 1]))?.flatten(1, -1)?;
            let loss = features.linear_activated(&leaves[2], Some(&leaves[3]), Activation::GeluTanh)?.sum()?;
            grad_using(loss, &leaves, None, GradOptions::new())
        };
        let mut graph = cuda::Graph::new(GPU);
        for _ in 0..4 {
            let x = on_gpu(&operands(BF16, 1)[0]);
            let replayed = graph.run(|| step(&x))??;
            assert!(replayed.iter().map(bits).eq(step(&x)?.iter().map(bits)));
        }
        Ok(())
    });
}

type Pool = fn(&DynTensor) -> Result<DynTensor>;

const POOLS: [(&str, Pool); 5] = [
    ("max_pool2d", |x| x.max_pool2d(PoolOptions::new([3, 3]).stride([2, 2]).padding([1, 1]))),
    ("dilated max_pool2d", |x| {
        x.max_pool2d(PoolOptions::new([2, 3]).stride([1, 2]).dilation([3, 2]).padding([1, 0]).ceil_mode(true))
    }),
    ("avg_pool2d", |x| x.avg_pool2d(PoolOptions::new([3, 2]).stride([2, 1]).padding([1, 1]))),
    ("adaptive_avg_pool2d", |x| x.adaptive_avg_pool2d([4, 11])),
    ("adaptive_max_pool2d", |x| x.adaptive_max_pool2d([4, 11])),
];

#[test]
#[ignore = "needs a GPU"]
fn pools_keep_channels_last() -> Result<()> {
    manual_seed(0);
    // Vectors fit 16 channels, and not 3.
    for (dtype, channels) in [(BF16, 16), (F32, 3)] {
        let x = drawn(&[2, channels, 7, 9], dtype);
        for (name, pool) in POOLS {
            assert_same_gradients(name, std::slice::from_ref(&x), |x| pool(&in_format(&x[0], true)?));
            let x = tracked(in_format(&on_gpu(&x), true)?);
            let y = pool(&x)?;
            let gradient = grad_using(&y, &x, Some(&y.detach()), GradOptions::new())?;
            assert!(is_channels_last(&y) && is_channels_last(&gradient), "{name} in {dtype}");
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_max_pool_with_more_taps_than_a_byte_counts() {
    manual_seed(0);
    let options = PoolOptions::new([20, 19]).stride([3, 2]).padding([2, 1]);
    assert_same_gradients("max_pool2d", &[drawn(&[2, 4, 25, 22], F32)], |x| x[0].max_pool2d(options));
}

#[test]
#[ignore = "needs a GPU"]
fn a_max_pool_has_a_second_derivative() {
    manual_seed(0);
    for (name, pool) in &POOLS[..2] {
        assert_same_gradients(name, &[drawn(&[2, 3, 7, 9], F32)], |x| {
            let y = pool(&in_format(&x[0], true)?)?.square()?.sum()?;
            grad_using(y, &x[0], None, GradOptions::new().create_graph(true))
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn channels_last_halves_are_not_copied() {
    alone(&[], || {
        let [x, weight, _] = operands(BF16, 1).map(|x| on_gpu(&x));
        let (x, weight) = (tracked(in_format(&x, true)?), in_format(&weight, true)?);
        let convolve = || x.conv2d(&weight, None, ConvOptions::new()).unwrap();
        assert!(cuda::cudnn_version(0).is_err() || cost_of(convolve).launches == 1);
        let (pool, pooled) = (POOLS[0].1, POOLS[0].1(&x)?.detach());
        let cost = cost_of(|| grad_using(pool(&x).unwrap(), &x, Some(&pooled), GradOptions::new()).unwrap());
        assert_eq!((cost.launches, cost.allocations), (2, 3));
        Ok(())
    });
}
