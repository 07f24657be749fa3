//! Convolution of volumes and transposed convolution, at sizes that reach each of the CPU's algorithms.

use crate::support::*;
use tenshape::{
    __testing::with_fast_paths,
    DType, DynTensor, Generator, Index, Result,
    autograd::{GradOptions, grad_using},
    nn::{ConvOptions, ConvTransposeOptions},
    set_num_threads,
};

type Call<'a> = &'a dyn Fn(&[DynTensor]) -> Result<DynTensor>;

/// The result, and each operand's gradient.
fn results(operands: &[DynTensor], call: Call<'_>) -> Result<Vec<Vec<f64>>> {
    let leaves = Vec::from_iter(operands.iter().map(|operand| tracked(operand.detach())));
    let out = call(&leaves)?;
    let g = Generator::new(0).scope(|| DynTensor::randint(-2, 3, out.size(), out.dtype(), CPU))?;
    Ok([&out].into_iter().chain(&grad_using(&out, &leaves, Some(&g), GradOptions::new())?).map(values).collect())
}

/// Small integers make the sums exact in any order. Other values show an order that depends on the threads.
fn check(sizes: [&[usize]; 3], call: Call<'_>) -> Result<()> {
    let integers = sizes.map(|sizes| DynTensor::randint(-3, 4, sizes, DType::F32, CPU).unwrap());
    let expected = with_fast_paths(false, || results(&integers, call)).0?;
    on_each_instruction_set(|set| assert!(results(&integers, call).unwrap() == expected, "{sizes:?} with {set:?}"));

    let (floats, _settings) = (sizes.map(|sizes| DynTensor::randn(sizes, DType::F32, CPU).unwrap()), kernel_settings());
    let [one, three] = [1, 3].map(|threads| {
        set_num_threads(threads);
        results(&floats, call)
    });
    assert!(one? == three?, "{sizes:?} depends on the threads");
    Ok(())
}

#[test]
fn convolutions_of_volumes_are_exact() -> Result<()> {
    let same = ConvOptions::new().padding([1, 1, 1]);
    let cases: [([usize; 5], [usize; 5], ConvOptions<3>); 8] = [
        // Winograd's algorithm, also with other windows along the depth.
        ([2, 16, 3, 6, 7], [32, 16, 3, 3, 3], same),
        ([1, 32, 7, 4, 9], [16, 32, 2, 3, 3], same.stride([2, 1, 1]).dilation([3, 1, 1]).padding([4, 0, 1])),
        ([2, 16, 2, 5, 6], [16, 16, 1, 3, 3], same),
        // Packed weights, also with slices that are all padding. Then im2col, and the direct kernel.
        ([1, 17, 2, 9, 30], [35, 17, 2, 1, 2], same.padding([3, 0, 2]).dilation([2, 1, 1])),
        ([1, 5, 7, 23, 24], [64, 5, 3, 3, 3], same.stride([2, 2, 2])),
        ([2, 12, 3, 4, 5], [130, 12, 3, 1, 2], same.padding([2, 0, 1])),
        ([2, 6, 4, 9, 20], [6, 1, 3, 3, 3], same.groups(6)),
        ([1, 1, 3, 70, 66], [3, 1, 2, 2, 3], same.dilation([2, 1, 1])),
    ];
    cases.into_iter().try_for_each(|(volume, weight, options)| {
        check([&volume, &weight, &weight[..1]], &|x| x[0].conv3d(&x[1], Some(&x[2]), options))
    })
}

#[test]
fn transposed_convolutions_are_exact() -> Result<()> {
    let (plain, doubling) = (ConvTransposeOptions::new(), ConvTransposeOptions::new().stride([1, 2, 2]));
    let cases: [([usize; 5], [usize; 5], usize, ConvTransposeOptions<3>); 13] = [
        // Packed weights: several tiles, phases past the edge, phases with no taps, and a stride of 1.
        ([1, 9, 1, 21, 23], [9, 33, 1, 4, 4], 33, doubling.padding([0, 1, 1])),
        (
            [2, 8, 3, 8, 9],
            [8, 32, 3, 3, 3],
            64,
            plain.stride([2, 2, 3]).padding([1, 1, 2]).output_padding([1, 0, 0]).groups(2),
        ),
        ([1, 16, 2, 2, 400], [16, 32, 1, 1, 2], 32, plain.stride([2, 3, 3]).output_padding([1, 2, 2])),
        ([2, 5, 2, 14, 15], [5, 40, 2, 2, 2], 40, plain.dilation([1, 1, 2])),
        // col2im: blocks that end inside a row, blocks of several samples, and taps that leave gaps.
        ([1, 32, 1, 37, 35], [32, 5, 1, 4, 4], 5, doubling.padding([0, 1, 1])),
        ([23, 64, 1, 4, 5], [64, 3, 1, 3, 3], 6, doubling.padding([0, 1, 1]).output_padding([0, 1, 1]).groups(2)),
        ([2, 32, 3, 9, 11], [32, 3, 2, 2, 2], 3, plain.stride([3, 2, 5]).dilation([1, 3, 2]).output_padding([2, 2, 4])),
        ([2, 33, 4, 9, 9], [33, 10, 3, 3, 3], 10, plain.stride([2, 2, 2]).padding([3, 0, 4])),
        ([9, 40, 1, 1, 1], [40, 20, 1, 4, 4], 20, plain),
        // A convolution for each phase, and Winograd's algorithm.
        ([2, 4, 3, 7, 12], [4, 3, 3, 4, 2], 3, plain.stride([2, 2, 3]).padding([1, 1, 0])),
        ([2, 6, 2, 5, 9], [6, 1, 1, 4, 4], 6, doubling.padding([0, 1, 1]).groups(6)),
        ([2, 3, 2, 5, 9], [3, 2, 2, 2, 3], 2, plain.dilation([2, 3, 2]).output_padding([1, 2, 1])),
        ([2, 16, 3, 6, 7], [16, 32, 2, 3, 3], 32, plain.padding([1, 1, 0])),
    ];
    cases.into_iter().try_for_each(|(volume, weight, filters, options)| {
        check([&volume, &weight, &[filters]], &|x| x[0].conv_transpose3d(&x[1], Some(&x[2]), options))
    })
}

#[test]
fn an_infinite_weight_over_a_slice_of_padding_gives_nan() -> Result<()> {
    let mut weight = ones(&[32, 16, 3, 1, 1]);
    weight.slice_assign(&[Index::At(0), Index::At(0), Index::At(0)], f64::INFINITY)?;
    let y = ones(&[1, 16, 2, 12, 12]).conv3d(&weight, None, ConvOptions::new().padding([1, 0, 0]))?;
    let corners = values(&y.narrow(1, 0, 2)?.select(4, 0)?.select(3, 0)?);
    assert!(corners[0].is_nan() && corners[1..] == [f64::INFINITY, 32.0, 32.0], "{corners:?}");
    Ok(())
}
