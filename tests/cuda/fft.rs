//! Fourier transforms through cuFFT, beyond what the conformance cases reach.

use crate::{harness::*, support::*};
use tenshape::{
    DType::{F32, F64},
    DynTensor, Result,
    cuda::Graph,
    fft::Norm,
};

#[test]
#[ignore = "needs a GPU"]
fn more_axes_than_cufft_takes_are_transformed_in_groups() {
    let x = [drawn(&[2, 3, 2, 3, 4], F64)];
    assert_same_result("rfftn", &x, |x| x[0].rfftn(None, Some(&[4, 0, 2, 1, 3]), Norm::Ortho)?.view_as_real());
    assert_same_result("irfftn", &x, |x| x[0].irfftn(None, None, Norm::Ortho));
}

#[test]
#[ignore = "needs a GPU"]
fn a_real_signal_may_start_at_an_odd_element() {
    assert_same_result("rfft", &[drawn(&[9], F32)], |x| {
        x[0].narrow(0, 1, 8)?.rfft(None, 0, Norm::Ortho)?.view_as_real()
    });
}

#[test]
#[ignore = "needs a GPU"]
fn an_inverse_real_transform_leaves_its_input_as_it_was() -> Result<()> {
    let parts = drawn(&[3, 5, 2], F32);
    let spectra = on_gpu(&parts).view_as_complex()?;
    let expected = parts.view_as_complex()?.irfft(None, -1, Norm::Backward)?;
    assert_agrees(&spectra.irfft(None, -1, Norm::Backward)?, &expected, 8, "irfft");
    assert!(bits(&downloaded(&spectra.view_as_real()?)) == bits(&parts));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_replays_transforms_in_either_direction_as_one_launch() {
    alone(&[], || {
        // The two directions share a plan, so the graph must tell them apart by their arguments.
        let filter = |x: &DynTensor, step: usize| {
            let transform = if step.is_multiple_of(3) { DynTensor::ifft } else { DynTensor::fft };
            transform(&x.rfft(None, -1, Norm::Ortho)?, None, 0, Norm::Ortho)?.irfft(Some(7), -1, Norm::Ortho)
        };
        let mut graph = Graph::new(GPU);
        for step in 0..7 {
            let (x, mut replayed) = (on_gpu(&drawn(&[3, 7], F32)), None);
            let cost = cost_of(|| replayed = graph.run(|| filter(&x, step)).ok());
            assert!(bits(&replayed.expect("a run")?) == bits(&filter(&x, step)?), "step {step}");
            assert!(step == 0 || (cost.launches, cost.synchronizations) == (1, 0), "{cost:?}");
        }
        Ok(())
    });
}
