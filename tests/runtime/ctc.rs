//! The loss of connectionist temporal classification, beyond the small cases that PyTorch's results cover.

use crate::support::*;
use tenshape::{
    __testing::with_fast_paths,
    DType, Device, DynTensor, Result,
    autograd::{GradOptions, grad, grad_using, gradcheck},
    nn::{CtcOptions, Reduction},
};

device_tests!(derivatives_match_differences, impossible_paths_give_no_nan, bad_arguments_are_refused);

mod long {
    use super::*;

    device_tests!(with_fast_paths_only: the_kernels_give_what_the_default_gives);

    /// A GPU's block has fewer threads than the first target has states.
    fn the_kernels_give_what_the_default_gives(device: Device) -> Result<()> {
        let log_probs = tracked(eighths(&[150, 2, 6], DType::F64, device).log_softmax(2)?);
        let targets = vector(&list(140, |i| 1 + (i - i / 20) as i64 % 5));
        let run = || -> Result<_> {
            let losses = log_probs.ctc_loss_using(&targets, &[150, 37], &[130, 10], unreduced())?;
            Ok([values(&losses), values(&grad(&losses.sum()?, &log_probs)?)].concat())
        };
        let ((fast, used), (default, _)) = (with_fast_paths(true, run), with_fast_paths(false, run));
        let fast = fast?;
        assert!(used.contains(&"ctc_gradient") && fast[0].is_finite());
        assert_close(&fast, &default?, 1e-11, "the losses and their gradient");
        Ok(())
    }
}

fn unreduced() -> CtcOptions {
    CtcOptions::new().reduction(Reduction::None)
}

/// The input is not normalised, so this is the derivative of the op alone.
fn derivatives_match_differences(device: Device) -> Result<()> {
    let (x, targets) = (tracked(eighths(&[4, 2, 3], DType::F64, device)), vector(&[1_i64, 1, 2]).to(device)?);
    let loss = |x: &DynTensor| x.ctc_loss(&targets, &[4, 2], &[2, 1]);
    gradcheck(loss, &x)?;
    let slope = |x: &DynTensor| grad_using(&loss(x)?, x, None, GradOptions::new().create_graph(true));
    gradcheck(slope, &x)
}

fn impossible_paths_give_no_nan(device: Device) -> Result<()> {
    // The first sample can only give a label and then a blank. The second is too short, and its padding is NaN.
    let (never, nan) = (f64::NEG_INFINITY, f64::NAN);
    for &dtype in FLOATS {
        let x = tracked(shaped(&[never, -1.0, -1.0, -1.0, -2.0, never, nan, nan], &[2, 2, 2], dtype, device));
        let losses = x.ctc_loss_using(&vector(&[1_i32, 1, 1]), &[2, 1], &[1, 2], unreduced())?;
        assert_eq!((values(&losses), losses.dtype()), (vec![3.0, f64::INFINITY], dtype));
        assert_eq!(values(&grad(&losses.sum()?, &x)?), [0.0, -1.0, 0.0, 0.0, -1.0, 0.0, 0.0, 0.0]);
    }
    Ok(())
}

fn bad_arguments_are_refused(device: Device) -> Result<()> {
    let x = eighths(&[4, 2, 3], DType::F32, device);
    for (labels, input_lengths, target_lengths, words) in [
        ([1, 3_i64], &[4, 4][..], [1, 1], "label 3 is out of range for 3 classes"),
        ([1, 0], &[4, 4], [1, 1], "a target holds the blank, 0"),
        ([1, 2], &[4, 5], [1, 1], "an input length is 5, but there are only 4 time steps"),
        ([1, 2], &[4], [1, 1], "there are 1 input lengths for a batch of 2"),
        ([1, 2], &[4, 4], [1, 0], "the target lengths add up to 1, but there are 2 labels"),
        ([1, 2], &[4, 4], [1, usize::MAX], "the targets hold at most 2 labels"),
    ] {
        let message = message(x.ctc_loss(&vector(&labels).to(device)?, input_lengths, &target_lengths));
        assert!(message.starts_with("ctc_loss: ") && message.contains(words), "{message}");
    }
    Ok(())
}
