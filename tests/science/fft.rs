//! Fourier transforms at the sizes, strides and thread counts that the conformance cases are too small to reach.

use approx::assert_abs_diff_eq;
use std::f64::consts::TAU;
use tenshape::{
    Complex, ErrorKind, Result,
    autograd::{GradOptions, grad_using, gradcheck},
    fft::{self, Norm, StftOptions},
    prelude::*,
    set_num_threads,
};

type Transform = fn(&DynTensor, Option<usize>, isize, Norm) -> Result<DynTensor>;

fn noise(sizes: &[usize], dtype: DType) -> DynTensor {
    let parts = |sizes: &[usize]| DynTensor::randn(sizes, dtype.to_real(), Device::Cpu).unwrap();
    if dtype.is_complex() { parts(&[sizes, &[2]].concat()).view_as_complex().unwrap() } else { parts(sizes) }
}

fn numbers(x: &DynTensor) -> Vec<Complex<f64>> {
    x.to_dtype(DType::ComplexF64).unwrap().to_vec().unwrap()
}

/// One bin, by the definition.
fn bin_of(signal: &[Complex<f64>], bin: usize) -> Complex<f64> {
    let turn = |at: usize| -TAU * (at * bin % signal.len()) as f64 / signal.len() as f64;
    signal.iter().enumerate().map(|(at, sample)| sample * Complex::cis(turn(at))).sum()
}

fn tolerance(dtype: DType) -> f64 {
    if dtype.to_real() == DType::F32 { 1e-5 } else { 1e-12 }
}

#[track_caller]
fn assert_near(found: &DynTensor, expected: &DynTensor, what: &str) {
    let error = found.sub(expected).and_then(|difference| difference.abs()?.max()?.to_dtype(DType::F64)?.item::<f64>());
    assert!(
        found.size() == expected.size() && *error.as_ref().unwrap() < tolerance(found.dtype()),
        "{what}: {error:?}"
    );
}

/// Checks some `bins` of the last of two signals against the definition, and that the inverse gives both back.
fn check_length(length: usize, dtype: DType, bins: &[usize]) -> Result<DynTensor> {
    let [forward, inverse]: [Transform; 2] =
        if dtype.is_complex() { [DynTensor::fft, DynTensor::ifft] } else { [DynTensor::rfft, DynTensor::irfft] };
    let x = noise(&[2, length], dtype);
    let spectra = forward(&x, None, -1, Norm::Ortho)?;
    let (signal, found) = (numbers(&x.select(0, 1)?), numbers(&spectra.select(0, 1)?));
    for bin in bins.iter().map(|bin| bin % found.len()) {
        let error = (found[bin] - bin_of(&signal, bin) / (length as f64).sqrt()).norm();
        assert!(error < tolerance(dtype), "bin {bin} of {length} in {dtype} is off by {error}");
    }
    assert_near(&inverse(&spectra, Some(length), -1, Norm::Ortho)?, &x, &format!("{length} in {dtype}"));
    Ok(spectra)
}

#[test]
fn every_kind_of_length_follows_the_definition() -> Result<()> {
    manual_seed(0);
    // More lengths than the cache keeps plans for, and then powers, composites, and primes of Rader's and Bluestein's kinds.
    for length in (1..=70).chain([100, 140, 196, 256, 400, 1000, 1400, 1125, 1009, 1031, 2062]) {
        for dtype in [DType::F32, DType::F64, DType::ComplexF32, DType::ComplexF64] {
            _ = check_length(length, dtype, &[0, 1, 6, length / 4, length / 2, length - 1])?;
        }
    }
    Ok(())
}

#[test]
fn a_long_signal_follows_the_definition_with_the_same_bits_on_any_number_of_threads() -> Result<()> {
    // Its matrix is 363 by 375, which no vector and no tile divides.
    const NUMBERS: usize = 136_125;
    for (length, dtype) in [(NUMBERS, DType::ComplexF64), (2 * NUMBERS, DType::F32)] {
        _ = check_length(length, dtype, &[0, 4099, NUMBERS / 2, NUMBERS - 1, NUMBERS])?;
    }
    let (long, image) = (noise(&[2 * NUMBERS], DType::F32), noise(&[3, 90, 150], DType::F32));
    let [first, second] = [1, 3].map(|threads| {
        set_num_threads(threads);
        [&long, &image].map(|x| numbers(&x.rfftn(None, None, Norm::Backward).unwrap()))
    });
    set_num_threads(0);
    assert!(first == second);
    Ok(())
}

#[test]
fn any_axis_in_any_layout_gives_the_transform_of_contiguous_lines() -> Result<()> {
    let transforms: [(Transform, _); 3] = [(DynTensor::fft, true), (DynTensor::rfft, false), (DynTensor::irfft, true)];
    for ((transform, is_complex), part) in transforms.into_iter().flat_map(|it| [(it, DType::F32), (it, DType::F64)]) {
        let x = noise(&[3, 36, 41], if is_complex { part.to_complex().unwrap() } else { part });
        let views = [
            x.permute(&[2, 0, 1])?,
            x.flip(&[1, 2])?,
            x.narrow(1, 1, 1)?.expand(&[3, 20, 41])?,
            x.narrow(2, 1, 38)?,
            x,
        ];
        for (view, dim) in views.iter().flat_map(|view| [(view, 1), (view, 2)]) {
            let expected =
                transform(&view.transpose(dim, 2)?.contiguous()?, None, 2, Norm::Ortho)?.transpose(dim, 2)?;
            assert_near(
                &transform(view, None, dim, Norm::Ortho)?,
                &expected,
                &format!("dim {dim} of {:?}", view.stride()),
            );
        }
    }
    Ok(())
}

#[test]
fn many_lines_give_what_each_gives_alone() -> Result<()> {
    manual_seed(0);
    let transforms: [(Transform, _); 4] =
        [(DynTensor::fft, true), (DynTensor::ifft, true), (DynTensor::rfft, false), (DynTensor::irfft, true)];
    for ((transform, is_complex), part) in transforms.into_iter().flat_map(|it| [(it, DType::F32), (it, DType::F64)]) {
        // Seven lines leave a lane spare. The lengths have every radix, first and last.
        for length in (1..=66).chain([100, 125, 143, 169, 196, 343, 1000, 1001, 1125, 4095]) {
            let x = noise(&[7, length], if is_complex { part.to_complex().unwrap() } else { part });
            let found = transform(&x, Some(length), 1, Norm::Ortho)?;
            for line in 0..7 {
                let expected = transform(&x.select(0, line)?, Some(length), 0, Norm::Ortho)?;
                assert_near(&found.select(0, line)?, &expected, &format!("line {line} of length {length}"));
            }
        }
    }
    Ok(())
}

#[test]
fn a_nan_stays_in_its_own_signal() {
    let spectra = fft::rfft(&tensor![[1.0, f32::NAN, 1.0, 1.0], [1.0, 1.0, 1.0, 1.0]]).abs();
    assert_eq!(spectra.select::<0>(1), tensor![4.0, 0.0, 0.0]);
    assert!(spectra.select::<0>(0).isnan().all().item());

    let mut signals = ones![6, 15];
    slice!(signals[4, 2] = f32::NAN);
    let spoiled = fft::rfft(&signals).abs().isnan().any_dim::<1>();
    assert_eq!(spoiled, tensor![false, false, false, false, true, false]);
}

#[test]
fn second_derivatives_match_finite_differences() -> Result<()> {
    let functions: [fn(&DynTensor) -> Result<DynTensor>; 3] = [
        |x| x.rfft2(None, [1, 0], Norm::Forward)?.sin()?.irfft(Some(5), 0, Norm::Ortho),
        |x| x.ihfft(None, 1, Norm::Backward)?.sin()?.ifft(Some(3), 0, Norm::Backward)?.hfft(None, 1, Norm::Ortho),
        |x| {
            let (window, options) = (x.select(0, 0)?.exp()?, StftOptions::new().normalized(true));
            let spectra = x.flatten(0, 1)?.stft(5, Some(2), None, Some(&window), options)?;
            spectra.square()?.istft(5, Some(2), None, Some(&window), options, None)
        },
    ];
    manual_seed(1);
    let mut x = (randn![2, 4, dtype = f64] * 0.3).into_dyn();
    x.requires_grad_(true)?;
    for function in functions {
        let gradient = |x: &DynTensor| {
            let loss = function(x)?.square()?.sum()?;
            grad_using(loss, x, None, GradOptions::new().create_graph(true))
        };
        gradcheck(gradient, &x)?;
    }
    Ok(())
}

#[test]
fn sizes_are_in_the_types() {
    dims!(Batch, Time);
    type Spectra<B, N> = Tensor<shape![B, floor(N / 2) + 1], Complex<f32>>;
    fn spectra<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> Spectra<B, N> {
        fft::rfft(x)
    }
    fn smoothed<B: Dim, N: Dim>(x: &Tensor<shape![B, N]>) -> Tensor<shape![B, N]> {
        fft::irfft(&spectra(x), x.shape().1)
    }
    let x = randn![Batch(2), Time(9)];
    let _: Tensor<shape![Batch, usize], _> = spectra(&x);
    let _: Tensor<shape![Batch, 1025], _> = spectra(&zeros![Batch(1), 2048]);
    assert_abs_diff_eq!(smoothed(&x), x, epsilon = 1e-5);

    let spectrum: Tensor<shape![3, Time], _> = fft::rfft_using(&x, dim![4], axes![Batch], Norm::Ortho);
    let _: Tensor<shape![4, Time]> = fft::irfft_using(&spectrum, None, axes![0], Norm::Ortho);
    let planes: Tensor<shape![4, 5], _> = fft::rfft2_using(&x, size![5, 6], axes![Time, Batch], Norm::Backward);
    let _: Tensor<shape![6, 5]> = fft::irfftn_using(&planes, None, axes![1, 0], Norm::Backward);
    let _: Tensor<shape![4, 8]> = fft::irfft2(&planes, None);
    let _: Tensor<shape![4, 7]> = fft::irfftn(&planes, size![7]);

    let (audio, window) = (randn![2, 3, 50, dtype = f64], fft::hamming_window(dim![7]));
    let frames: Tensor<shape![2, 3, 4, 17], _> = fft::stft(&audio, dim![7], dim![3], &window);
    let _: Tensor<shape![2, 3, 49], f64> = fft::istft(&frames, dim![7], dim![3], &window, None);
    let options = StftOptions::new().uncentered().twosided();
    let frames: Tensor<shape![2, 3, 7, 15], _> = fft::stft_using(&audio, dim![7], dim![3], &window, options);
    let restored: Tensor<shape![2, 3, 49], f64> = fft::istft_using(&frames, dim![7], dim![3], &window, options, None);
    assert_abs_diff_eq!(restored, slice!(audio[.., .., ..49]), epsilon = 1e-12);
}

#[test]
fn an_empty_batch_has_an_empty_transform_and_gradient() -> Result<()> {
    let x = zeros![0, 16, requires_grad = true];
    let restored = fft::istft(&fft::stft(&x, dim![4], dim![2], &ones![4]), dim![4], dim![2], &ones![4], None);
    (restored + fft::irfft2(&fft::rfft2(&x.unsqueeze::<1>()), None).squeeze::<1>()).sum().backward();
    assert_eq!(x.grad().unwrap().size(), [0, 16]);
    assert_eq!(x.as_dyn().fft(Some(1 << 28), 1, Norm::Backward)?.size(), [0, 1 << 28]);
    Ok(())
}

#[test]
fn bad_input_is_refused_with_its_cause() -> Result<()> {
    let (x, norm, options) = (ones![16].into_dyn(), Norm::Backward, StftOptions::new());
    let hann = DynTensor::hann_window(8, true, DType::F32, Device::Cpu)?;
    let spectra = x.stft(8, Some(2), None, Some(&hann), options)?;
    for (outcome, kind, words) in [
        (x.to_dtype(DType::F16)?.fft(None, 0, norm), ErrorKind::DType, "fft: needs f32, f64 or complex, not f16"),
        (spectra.rfft(None, 0, norm), ErrorKind::DType, "rfft: needs a real input"),
        (x.narrow(0, 0, 1)?.irfft(None, 0, norm), ErrorKind::Value, "irfft: the signal would have no points"),
        (x.fft(Some(usize::MAX), 0, norm), ErrorKind::Shape, "overflows"),
        (x.rfft(Some(1 << 60), 0, norm), ErrorKind::OutOfMemory, "rfft: cannot allocate"),
        (x.stft(usize::MAX, None, None, None, options), ErrorKind::Shape, "stft: "),
        (x.stft(8, None, None, Some(&hann.to_dtype(DType::F64)?), options), ErrorKind::DType, "must hold f32"),
        (spectra.istft(8, Some(8), None, Some(&hann), options, None), ErrorKind::Value, "add up to 0"),
        (spectra.istft(8, Some(2), None, Some(&hann), options.uncentered(), None), ErrorKind::Value, "add up to 0"),
        (spectra.istft(8, Some(2), None, Some(&hann), options, Some(usize::MAX)), ErrorKind::Shape, "overflows"),
        (spectra.istft(16, None, None, None, options, None), ErrorKind::Shape, "has 9 bins, not 5"),
        (DynTensor::kaiser_window(8, true, f64::NAN, DType::F32, Device::Cpu), ErrorKind::Value, "beta must be"),
        (DynTensor::hann_window(usize::MAX, true, DType::F32, Device::Cpu), ErrorKind::OutOfMemory, "hann_window: "),
        (DynTensor::fftfreq(usize::MAX, 1.0, DType::F32, Device::Cpu), ErrorKind::Shape, "fftfreq: "),
    ] {
        let error = outcome.expect_err(words);
        assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
    }
    Ok(())
}
