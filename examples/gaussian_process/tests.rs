use super::*;
use approx::assert_abs_diff_eq;
use tenshape::io::Archive;

/// Runs the program on these files, and gives its plot.
fn plot_of(x: DynTensor, y: DynTensor) -> Result<String> {
    let folder = tempfile::tempdir()?;
    let [x_path, y_path, plot] = ["x.npy", "y.npy", "plot.svg"].map(|name| folder.path().join(name));
    x.save_npy(&x_path)?;
    y.save_npy(&y_path)?;
    run(&Options { x: Some(x_path), y: Some(y_path), plot: plot.clone(), device: Device::Cpu })?;
    Ok(std::fs::read_to_string(plot)?)
}

/// `scripts/make_lbfgs_fixtures.py` records these.
#[test]
fn the_kernel_and_the_prediction_are_pytorchs() -> Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gaussian_process/pytorch.safetensors");
    let recorded = Archive::open_safetensors(path)?;
    let process = Process::fit(&recorded.load("x")?, &recorded.load("y")?)?;
    let expected = |name| recorded.load_dyn(name)?.to_vec::<f64>();
    assert_abs_diff_eq!(process.kernel.scales()[..], expected("scales")?[..], epsilon = 1e-8);
    assert_abs_diff_eq!(process.loss()?, expected("loss")?[0], epsilon = 1e-10);
    let (mean, deviation) = process.predict::<usize>(&recorded.load("grid")?)?;
    assert_abs_diff_eq!(mean.to_vec()[..], expected("mean")?[..], epsilon = 1e-8);
    assert_abs_diff_eq!(deviation.to_vec()[..], expected("deviation")?[..], epsilon = 1e-8);
    Ok(())
}

#[test]
fn noisy_exact_and_badly_scaled_data_are_fitted_and_plotted() -> Result<()> {
    let (x, y) = noisy_wave();
    for (x, y) in [(x.clone(), y.clone()), (x.clone(), x.sin()), (x.clone(), 2.0 * &x), (1e6 * x + 1e9, 1e-6 * &y)] {
        let (mean, _) = Process::fit(&x, &y)?.predict(&x)?;
        assert!((mean - &y).std().item() < 0.25 * y.std().item());
        let plot = plot_of(x.into_dyn(), y.into_dyn())?;
        assert!(plot.contains("<polygon") && plot.matches("<circle").count() >= 40);
    }
    Ok(())
}

#[test]
fn bad_data_gets_a_message_that_names_the_cause() {
    let check = |x: DynTensor, cause: &str| {
        let message = plot_of(x, tensor![1.0, 3.0, 2.0].into_dyn()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    };
    check(ones![3, 2].into_dyn(), "x.npy has shape [3, 2]");
    check(ones![5001].into_dyn(), "from 2 to 5000");
    check(ones![3].into_dyn(), "one value throughout");
    check(tensor![1.0, f32::NAN, 2.0].into_dyn(), "first at index 1");
    check(tensor![1.0, 2.0].into_dyn(), "2 positions, but 3 values");
}
