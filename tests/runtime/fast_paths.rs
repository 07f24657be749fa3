//! Every fast path of a device gives what its op's default gives, forward and backward.

use crate::support::*;
use std::collections::BTreeSet;
use tenshape::{
    __testing::with_fast_paths,
    DType, Device, DynTensor, Generator, Index, Result,
    autograd::{GradOptions, grad_using},
    nn::{
        Activation, AttentionOptions, BagMode, ConvOptions, ConvTransposeOptions, CtcOptions, EmbeddingBagOptions,
        GridPadding, GridSampleMode, GridSampleOptions, InterpolateMode, InterpolateOptions, LossOptions, Lstm, Module,
        PoolOptions, Reduction,
    },
};

type Sizes = &'static [&'static [usize]];

/// A call that reaches fast paths, with the sizes of its operands.
struct Case {
    name: &'static str,
    dtypes: &'static [DType],
    call: fn(&[DynTensor]) -> Result<DynTensor>,
    /// These run in every dtype and layout. At least one has no elements.
    small: &'static [Sizes],
    /// Enough elements for the CPU's threads, and for several blocks on a GPU.
    large: Sizes,
}

const ROWS: &[Sizes] = &[&[&[3, 5, 67]], &[&[2, 70, 3]], &[&[4, 1, 20]], &[&[0, 3, 4]]];
const IMAGES: &[Sizes] = &[&[&[2, 3, 9, 7]], &[&[2, 3, 4]], &[&[2, 2, 15, 21]], &[&[0, 2, 5, 5]]];
const PICTURES: &[Sizes] = &[&[&[2, 3, 9, 7]], &[&[1, 9, 2, 21]], &[&[0, 2, 5, 5]]];
const WARPS: &[Sizes] =
    &[&[&[2, 4, 5, 6], &[2, 9, 8, 2]], &[&[1, 17, 3, 1, 4], &[1, 2, 1, 3, 3]], &[&[2, 1, 2, 2], &[2, 0, 3, 2]]];
const LAYERS: &[Sizes] = &[&[&[2, 20, 24], &[40, 24], &[40]], &[&[5], &[3, 5], &[3]], &[&[4, 0], &[3, 0], &[3]]];
const LARGE_LAYER: Sizes = &[&[170, 72], &[136, 72], &[136]];
const HEADS: &[Sizes] =
    &[&[&[2, 3, 5, 24], &[5, 8], &[5, 8]], &[&[2, 4, 7], &[2, 1, 3], &[2, 1, 3]], &[&[0, 4], &[2], &[2]]];
const LARGE_HEADS: Sizes = &[&[4, 150, 64], &[150, 32], &[150, 32]];
const BAGS: &[Sizes] = &[&[&[9, 21], &[4, 7]], &[&[30, 3], &[2, 2]], &[&[4, 5], &[0, 3]]];
const LARGE_BAGS: Sizes = &[&[50, 40], &[12, 300]];
const LARGE_ROWS: Sizes = &[&[24, 50, 130]];
const LARGE_IMAGES: Sizes = &[&[4, 8, 70, 66]];

#[rustfmt::skip]
const CASES: &[Case] = &[
    Case { name: "softmax of rows", dtypes: FLOATS, call: |x| x[0].softmax(-1), small: ROWS, large: LARGE_ROWS },
    Case { name: "log_softmax of columns", dtypes: FLOATS, call: |x| x[0].log_softmax(1), small: ROWS, large: LARGE_ROWS },
    Case { name: "argmax of rows", dtypes: ALL, call: |x| x[0].argmax_dim(-1), small: ROWS, large: LARGE_ROWS },
    Case { name: "argmin of columns", dtypes: ALL, call: |x| x[0].argmin_keepdim(1), small: ROWS, large: LARGE_ROWS },
    Case { name: "median of columns", dtypes: NUMBERS, call: |x| Ok(x[0].median_dim(1)?.0), small: ROWS, large: LARGE_ROWS },
    Case {
        name: "searchsorted", dtypes: NUMBERS,
        call: |x| {
            let sorted = x[0].sort(-1, false)?.0;
            DynTensor::stack(&[sorted.searchsorted(&x[1], false)?, sorted.searchsorted(&x[1], true)?], 0)
        },
        small: &[&[&[3, 200], &[3, 167]], &[&[1], &[2, 5]], &[&[2, 0], &[2, 3]]], large: &[&[3, 1001], &[3, 5003]],
    },
    Case {
        name: "complex products", dtypes: &[DType::F32, DType::F64], large: &[&[90, 701, 2], &[701, 2]],
        call: |x| {
            let (z, w) = (x[0].view_as_complex()?, x[1].view_as_complex()?);
            ((z.conj()? * &w)? * tenshape::Complex::new(0.5, -1.0))?.scale(&w.real()?.contiguous()?)?.view_as_real()
        },
        small: &[&[&[3, 19, 2], &[19, 2]], &[&[5, 2], &[5, 2]], &[&[7, 2], &[1, 1, 2]], &[&[0, 2], &[1, 2]]],
    },
    Case {
        name: "cat", dtypes: ALL, call: |x| DynTensor::cat(x, 1),
        small: &[&[&[3, 2], &[3, 0], &[3, 5]], &[&[0, 2], &[0, 1]]], large: &[&[9000, 3], &[9000, 0], &[9000, 14]],
    },
    Case {
        name: "index_add of rows", dtypes: FLOATS, call: add_rows_in_turn,
        small: &[&[&[5, 520], &[70, 520]], &[&[4, 3], &[2, 3]], &[&[3, 0], &[6, 0]]], large: &[&[9, 2], &[70_000, 2]],
    },
    Case {
        name: "embedding_bag of weighted sums", dtypes: FLOATS, small: BAGS, large: LARGE_BAGS,
        call: |x| drawn_rows(x)?.embedding_bag(&x[0], None, Some(&x[1]), EmbeddingBagOptions::new().mode(BagMode::Sum)),
    },
    Case {
        name: "embedding_bag of padded maxima", dtypes: FLOATS, small: BAGS, large: LARGE_BAGS,
        call: |x| {
            let options = EmbeddingBagOptions::new().mode(BagMode::Max).padding_idx(1);
            drawn_rows(x)?.embedding_bag(&x[0], None, None, options)? + x[1].sum_keepdim(1)?
        },
    },
    Case {
        name: "randperm", dtypes: &[], small: &[&[&[1, 1]], &[&[3, 90]], &[&[0, 1]]], large: &[&[300, 500]],
        call: |x| Generator::new(4).scope(|| DynTensor::randperm(x[0].numel(), DType::I64, x[0].device())),
    },
    Case {
        name: "causal attention", dtypes: FLOATS,
        call: |x| x[0].scaled_dot_product_attention(&x[1], &x[2], None, AttentionOptions::new().is_causal(true)),
        small: &[&[&[2, 9, 4], &[1, 11, 4], &[2, 11, 3]], &[&[0, 3, 2], &[0, 3, 2], &[0, 3, 2]]],
        large: &[&[4, 150, 8], &[4, 150, 8], &[4, 150, 8]],
    },
    Case {
        name: "ctc_loss", dtypes: FLOATS, call: ctc_of_one_label, small: &[&[&[3, 5, 4]], &[&[2, 40, 3]]], large: &[&[3, 3000, 3]],
    },
    Case {
        name: "lstm", dtypes: &[DType::F32], call: lstm, small: &[&[&[3, 5, 7]], &[&[0, 3, 4]]], large: &[&[40, 6, 8]],
    },
    Case {
        name: "interpolate of signals", dtypes: FLOATS, call: |x| x[0].interpolate_scaled(&[1.7], InterpolateMode::Linear),
        small: ROWS, large: &[&[3, 15, 1000]],
    },
    Case {
        name: "interpolate far down", dtypes: FLOATS, call: |x| x[0].interpolate(&[2], InterpolateMode::Linear),
        small: ROWS, large: &[&[2, 9, 4000]],
    },
    Case {
        name: "interpolate up", dtypes: FLOATS, call: |x| x[0].interpolate_scaled(&[3.0, 2.0], InterpolateMode::Bicubic),
        small: PICTURES, large: &[&[1, 2, 70, 66]],
    },
    Case {
        name: "interpolate down and up, channels last", dtypes: FLOATS, small: PICTURES, large: &[&[2, 19, 50, 30]],
        call: |x| {
            let options = InterpolateOptions::new().mode(InterpolateMode::Bilinear).antialias(true);
            channels_last(&x[0])?.interpolate_scaled(&[1.5, 0.4], options)
        },
    },
    Case {
        name: "interpolate of photos, channels last", dtypes: FLOATS, small: PICTURES, large: &[&[1, 3, 150, 200]],
        call: |x| channels_last(&x[0])?.interpolate(&[41, 37], InterpolateMode::Bilinear),
    },
    Case {
        name: "interpolate of volumes", dtypes: FLOATS, call: |x| x[0].interpolate_scaled(&[0.3, 1.0, 2.5], InterpolateMode::Nearest),
        small: &[&[&[2, 2, 7, 3, 4]], &[&[0, 1, 4, 1, 1]]], large: &[&[1, 2, 20, 50, 40]],
    },
    Case {
        name: "grid_sample", dtypes: FLOATS, call: |x| x[0].grid_sample(&x[1], GridSampleMode::Bilinear),
        small: WARPS, large: &[&[2, 4, 20, 30], &[2, 50, 31, 2]],
    },
    Case {
        name: "grid_sample of the nearest pixels", dtypes: FLOATS, small: WARPS, large: &[&[2, 4, 20, 30], &[2, 20, 31, 2]],
        call: |x| x[0].grid_sample(&x[1], GridSampleOptions::from(GridSampleMode::Nearest).padding_mode(GridPadding::Border)),
    },
    Case {
        name: "grid_sample, channels last", dtypes: FLOATS, small: WARPS, large: &[&[1, 37, 9, 8], &[1, 12, 25, 2]],
        call: |x| {
            let options = GridSampleOptions::new().mode(GridSampleMode::Bicubic).padding_mode(GridPadding::Reflection);
            channels_last(&x[0])?.grid_sample(&x[1], options)
        },
    },
    Case {
        name: "rotary embedding", dtypes: FLOATS, call: |x| x[0].rotary_embedding(&x[1], &x[2], false), small: HEADS, large: LARGE_HEADS,
    },
    Case {
        name: "interleaved rotary embedding", dtypes: FLOATS, call: |x| x[0].rotary_embedding(&x[1], &x[2], true),
        small: HEADS, large: LARGE_HEADS,
    },
    #[cfg(feature = "fft")]
    Case {
        name: "stft", dtypes: &[DType::F32, DType::F64], large: &[&[3, 5000], &[16]],
        small: &[&[&[2, 3, 37], &[16]], &[&[50], &[11]], &[&[0, 20], &[16]]],
        call: |x| x[0].stft(16, Some(5), None, Some(&x[1]), tenshape::fft::StftOptions::new().uncentered())?.view_as_real(),
    },
    Case { name: "linear", dtypes: NUMBERS, call: |x| x[0].linear(&x[1], Some(&x[2])), small: LAYERS, large: LARGE_LAYER },
    Case {
        name: "linear with relu", dtypes: FLOATS, small: LAYERS, large: LARGE_LAYER,
        call: |x| x[0].linear_activated(&x[1], Some(&x[2]), Activation::Relu),
    },
    Case {
        name: "linear with gelu_tanh", dtypes: FLOATS, small: LAYERS, large: LARGE_LAYER,
        call: |x| x[0].linear_activated(&x[1], Some(&x[2]), Activation::GeluTanh),
    },
    Case {
        name: "conv1d", dtypes: NUMBERS, call: |x| x[0].conv1d(&x[1], None, ConvOptions::new().stride([3]).padding([4])),
        small: &[&[&[2, 3, 20], &[5, 3, 4]], &[&[2, 0, 6], &[3, 0, 2]]], large: &[&[4, 8, 2000], &[20, 8, 5]],
    },
    Case {
        name: "conv2d in groups", dtypes: NUMBERS,
        call: |x| x[0].conv2d(&x[1], Some(&x[2]), ConvOptions::new().stride([2, 1]).padding([1, 2]).dilation([1, 2]).groups(2)),
        small: &[&[&[2, 4, 9, 8], &[6, 2, 3, 2], &[6]], &[&[0, 2, 5, 5], &[2, 1, 3, 3], &[2]]],
        large: &[&[4, 8, 40, 36], &[40, 4, 3, 3], &[40]],
    },
    Case {
        name: "conv2d of many channels", dtypes: FLOATS, call: |x| x[0].conv2d(&x[1], Some(&x[2]), ConvOptions::new().padding([1, 1])),
        small: &[&[&[2, 16, 6, 5], &[32, 16, 3, 3], &[32]], &[&[0, 16, 4, 4], &[16, 16, 3, 3], &[16]]],
        large: &[&[3, 32, 13, 18], &[48, 32, 3, 3], &[48]],
    },
    Case {
        name: "conv3d", dtypes: NUMBERS,
        call: |x| x[0].conv3d(&x[1], Some(&x[2]), ConvOptions::new().stride([2, 1, 2]).padding([2, 1, 0]).dilation([2, 1, 1])),
        small: &[&[&[2, 2, 5, 4, 7], &[3, 2, 3, 2, 3], &[3]], &[&[0, 1, 3, 3, 3], &[2, 1, 2, 2, 2], &[2]]],
        large: &[&[2, 4, 7, 12, 21], &[20, 4, 3, 3, 3], &[20]],
    },
    Case {
        name: "conv_transpose2d", dtypes: NUMBERS,
        call: |x| {
            let options = ConvTransposeOptions::new().stride([3, 2]).padding([1, 1]).output_padding([2, 0]).groups(2);
            x[0].conv_transpose2d(&x[1], Some(&x[2]), options)
        },
        small: &[&[&[2, 4, 3, 5], &[4, 3, 2, 3], &[6]], &[&[2, 32, 2, 6], &[32, 2, 3, 4], &[4]], &[&[0, 2, 2, 2], &[2, 1, 3, 3], &[2]]],
        large: &[&[3, 40, 18, 17], &[40, 6, 4, 4], &[12]],
    },
    Case { name: "adaptive_max_pool2d", dtypes: FLOATS, call: |x| x[0].adaptive_max_pool2d([4, 5]), small: IMAGES, large: LARGE_IMAGES },
    Case {
        name: "max_pool2d", dtypes: NUMBERS, small: IMAGES, large: LARGE_IMAGES,
        call: |x| x[0].max_pool2d(PoolOptions::new([3, 2]).stride([2, 1]).padding([1, 1]).dilation([1, 2]).ceil_mode(true)),
    },
    Case {
        name: "avg_pool2d", dtypes: NUMBERS, small: IMAGES, large: LARGE_IMAGES,
        call: |x| x[0].avg_pool2d(PoolOptions::new([3, 2]).stride([2, 2]).padding([1, 0]).ceil_mode(true)),
    },
    Case { name: "adaptive_avg_pool2d", dtypes: FLOATS, call: |x| x[0].adaptive_avg_pool2d([4, 5]), small: IMAGES, large: LARGE_IMAGES },
    Case {
        name: "layer_norm", dtypes: FLOATS, call: |x| x[0].layer_norm(x[1].size(), Some(&x[1]), Some(&x[2]), 0.01),
        small: &[&[&[7, 3, 23], &[3, 23], &[3, 23]], &[&[40, 5], &[5], &[5]], &[&[0, 4], &[4], &[4]]],
        large: &[&[300, 500], &[500], &[500]],
    },
    Case { name: "rms_norm", dtypes: FLOATS, call: |x| x[0].rms_norm(&x[0].size()[2..], None, 0.01), small: ROWS, large: LARGE_ROWS },
    Case {
        name: "batch_norm", dtypes: FLOATS, call: batch_norm_and_its_statistics,
        small: &[&[&[3, 4, 40], &[4], &[4]], &[&[9, 4, 2], &[4], &[4]], &[&[9, 4], &[4], &[4]], &[&[0, 4], &[4], &[4]]],
        large: &[&[8, 20, 900], &[20], &[20]],
    },
    Case {
        name: "group_norm", dtypes: FLOATS, call: |x| x[0].group_norm(2, Some(&x[1]), Some(&x[2]), 0.01),
        small: &[&[&[3, 4, 40], &[4], &[4]], &[&[5, 6], &[6], &[6]], &[&[0, 4], &[4], &[4]]],
        large: &[&[8, 20, 500], &[20], &[20]],
    },
    Case {
        name: "cross_entropy of labels", dtypes: FLOATS, small: ROWS, large: LARGE_ROWS,
        call: |x| {
            let labels = Generator::new(2).scope(|| {
                let &[batch, classes, length] = x[0].size() else { unreachable!() };
                DynTensor::randint(-1, classes as i64, &[batch, length], DType::I64, x[0].device())
            })?;
            x[0].cross_entropy_using(&labels, None, LossOptions::new().ignore_index(-1).reduction(Reduction::None))
        },
    },
    Case {
        name: "dropout", dtypes: FLOATS, call: |x| Generator::new(3).scope(|| x[0].dropout(0.3, true)),
        small: ROWS, large: LARGE_ROWS,
    },
];

fn channels_last(x: &DynTensor) -> Result<DynTensor> {
    x.movedim(&[1], &[-1])?.contiguous()?.movedim(&[-1], &[1])
}

fn add_rows_in_turn(x: &[DynTensor]) -> Result<DynTensor> {
    let rows = DynTensor::arange(0, x[1].size()[0] as i64, 1, DType::I64, x[0].device())?.remainder(3)?;
    x[0].index_add(0, &rows, &x[1])
}

fn ctc_of_one_label(x: &[DynTensor]) -> Result<DynTensor> {
    let (time, batch) = (x[0].size()[0], x[0].size()[1]);
    let (targets, options) = (vector(&vec![1_i64; batch]), CtcOptions::new().reduction(Reduction::None));
    x[0].log_softmax(2)?.ctc_loss_using(&targets, &list(batch, |sample| time - sample % 2), &vec![1; batch], options)
}

fn lstm(x: &[DynTensor]) -> Result<DynTensor> {
    let mut layer: Lstm<usize, usize> = Generator::new(4).scope(|| Lstm::new(x[0].size()[2], 36));
    layer.to(x[0].device())?;
    layer.requires_grad_(false);
    Ok(layer.forward::<usize, usize>(&x[0].typed()?).0.into_dyn())
}

/// An index into the first operand for each element of the second.
fn drawn_rows(x: &[DynTensor]) -> Result<DynTensor> {
    Generator::new(5).scope(|| DynTensor::randint(0, x[0].size()[0] as i64, x[1].size(), DType::I64, x[0].device()))
}

fn batch_norm_and_its_statistics(x: &[DynTensor]) -> Result<DynTensor> {
    let (mut mean, mut variance) = (x[1].new_zeros(x[1].size())?, x[1].new_ones(x[1].size())?);
    let out = x[0].batch_norm(Some((&mut mean, &mut variance)), Some(&x[1]), Some(&x[2]), true, 0.5, 0.01)?;
    DynTensor::cat(&[out.flatten(0, -1)?, mean, variance], 0)
}

#[derive(Clone, Copy, Debug)]
enum Layout {
    Contiguous,
    Offset,
    Transposed,
    /// Every other element of the last dim, backwards.
    Stepped,
    /// One slice, repeated along the first dim.
    Broadcast,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Values {
    Smooth,
    /// A few small integers, so that there are ties and zeros.
    Tied,
    /// About one in a hundred is NaN or infinite.
    NonFinite,
}

fn draw(sizes: &[usize], dtype: DType, values: Values, layout: Layout, device: Device) -> Result<DynTensor> {
    let mut x = match (values, dtype.is_floating_point()) {
        (Values::Tied, _) | (_, false) => DynTensor::randint(0, 4, sizes, DType::I64, CPU)?,
        _ => DynTensor::randn(sizes, DType::F64, CPU)?,
    };
    if values == Values::NonFinite {
        for special in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            x.masked_fill_(&DynTensor::rand(sizes, DType::F32, CPU)?.lt(0.003)?, special)?;
        }
    }
    let x = x.to_dtype(dtype)?.to(device)?;
    let every_other = Index::Range { start: None, end: None, step: 2 };
    match layout {
        _ if x.numel() == 0 => Ok(x),
        Layout::Contiguous => Ok(x),
        Layout::Offset => {
            let sizes = Vec::from_iter(sizes.iter().map(|&size| size as isize));
            x.flatten(0, -1)?.constant_pad_nd(&[1, 0], 0)?.narrow(0, 1, x.numel())?.view(&sizes)
        }
        Layout::Transposed => x.transpose(0, -1)?.contiguous()?.transpose(0, -1),
        Layout::Stepped => {
            DynTensor::stack(&[&x, &x], -1)?.flatten(-2, -1)?.slice(&[Index::Ellipsis, every_other])?.flip(&[-1])
        }
        Layout::Broadcast => x.narrow(0, 0, 1)?.expand(&Vec::from_iter(sizes.iter().map(|&size| size as isize))),
    }
}

/// The result without tracking, and for floats also the result with tracking and each operand's gradient.
fn results(case: &Case, operands: &[DynTensor], layout: Layout) -> Result<Vec<DynTensor>> {
    let mut results = vec![(case.call)(operands)?];
    if results[0].dtype().is_floating_point() {
        let leaves = Vec::from_iter(operands.iter().map(|operand| tracked(operand.detach())));
        let out = (case.call)(&leaves)?;
        let g = Generator::new(1).scope(|| draw(out.size(), out.dtype(), Values::Smooth, layout, out.device()))?;
        results.extend(grad_using(&out, &leaves, Some(&g), GradOptions::new())?);
        results.push(out);
    }
    Ok(results)
}

/// Floats may differ by a few roundings of the largest element. Infinities, NaNs and integers must be the same.
#[track_caller]
fn assert_agree(fast: &DynTensor, default: &DynTensor, what: &str) {
    assert_eq!((fast.size(), fast.dtype()), (default.size(), default.dtype()), "{what}");
    let (dtype, expected) = (default.dtype(), values(default));
    let summed_in = if epsilon(dtype) > epsilon(DType::F32) { DType::F32 } else { dtype };
    let largest = expected.iter().filter(|x| x.is_finite()).fold(1.0, |largest, x| x.abs().max(largest));
    let tolerance = (2.0 * epsilon(dtype) + 16.0 * epsilon(summed_in)) * largest;
    for (position, (found, expected)) in values(fast).into_iter().zip(expected).enumerate() {
        let agrees =
            (found - expected).abs() <= tolerance || found == expected || (found.is_nan() && expected.is_nan());
        assert!(agrees, "{what}: element {position} is {found}, but the default gives {expected}");
    }
}

/// The methods in the device's `impl FastPaths`.
fn implemented(device: Device) -> BTreeSet<&'static str> {
    let source = match device {
        Device::Cpu => include_str!("../../tensor-core/src/device/cpu/backend.rs"),
        _ => include_str!("../../tensor-core/src/device/cuda/backend.rs"),
    };
    let methods = source.split_once("impl FastPaths").expect("the device has fast paths").1;
    let names = methods.split("\n    fn ").skip(1).map(|method| method.split('(').next().unwrap());
    let names = names.filter(|&name| cfg!(feature = "fft") || name != "windowed_rfft");
    // That one needs a feature, so `tests/quantized` compares it with its default.
    names.filter(|&name| name != "quantized_linear").collect()
}

pub fn agree_with_their_defaults(device: Device) -> Result<()> {
    use {Layout::*, Values::*};
    let mut reached = BTreeSet::new();
    let _settings = kernel_settings();
    tenshape::set_num_threads(3);
    for case in CASES {
        // Its own, so that a new case leaves the values of the others alone.
        let mut generator = Generator::new(0);
        let mut runs = vec![(case.large, DType::F32, Smooth, Contiguous), (case.large, DType::F32, Tied, Transposed)];
        for &sizes in case.small {
            runs.extend([Offset, Transposed, Stepped, Broadcast].map(|layout| (sizes, DType::F32, Smooth, layout)));
            runs.extend([Tied, NonFinite].map(|values| (sizes, DType::F32, values, Contiguous)));
            runs.extend(case.dtypes.iter().map(|&dtype| (sizes, dtype, Smooth, Contiguous)));
        }
        runs.extend(case.dtypes.iter().map(|&dtype| (case.small[0], dtype, Tied, Stepped)));
        for (sizes, dtype, values, layout) in runs {
            let operands = sizes.iter().map(|sizes| generator.scope(|| draw(sizes, dtype, values, layout, device)));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let (fast, used) = with_fast_paths(true, || results(case, &operands, layout));
            let (default, _) = with_fast_paths(false, || results(case, &operands, layout));
            for (number, (fast, default)) in fast?.iter().zip(&default?).enumerate() {
                let what = format!("result {number} of {} for {dtype} {sizes:?}, {values:?}, {layout:?}", case.name);
                assert_agree(fast, default, &what);
            }
            reached.extend(used);
        }
    }
    assert_eq!(reached, implemented(device), "every fast path needs a case that reaches it");
    Ok(())
}
