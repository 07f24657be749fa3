//! What happens when cuFFT is missing, unfit or short of memory, and how many plans it is asked for.

use super::{NO_INSTALLATIONS, count_of, neighbours::leave_free, standin};
use crate::harness::*;
use std::{env, os::unix::fs::symlink};
use tenshape::{DType::F32, DynTensor, ErrorKind, fft::Norm};

#[test]
#[ignore = "needs the stand-in"]
fn a_missing_or_unfit_cufft_is_named_and_cuda_12_has_version_11() {
    if is_child() {
        let spectrum = on_gpu(&drawn(&[4], F32)).rfft(None, 0, Norm::Backward);
        return eprint!("{}", spectrum.map_or_else(|why| why.to_string(), |bins| format!("{} bins", bins.numel())));
    }
    let folders = [&[][..], &["libcufft.so.11"]].map(|extra| {
        let folder = tempfile::tempdir().unwrap();
        for name in ["libcuda.so", "libnvrtc.so", "libcublasLt.so"].iter().chain(extra) {
            symlink(standin(), folder.path().join(name)).unwrap();
        }
        folder
    });
    let [without, of_cuda_12] = folders.each_ref().map(|folder| folder.path().to_str().unwrap());
    let everything = env::var("LD_LIBRARY_PATH").unwrap();
    for (folder, version, words) in [
        (without, "12000", ["rfft: NVIDIA's library cuFFT was not found", "nvidia-cufft"]),
        (&everything, "10900", ["libcufft.so", "is for CUDA 11"]),
        (of_cuda_12, "11401", ["3 bins", "3 bins"]),
    ] {
        let variables = [("LD_LIBRARY_PATH", folder), ("STANDIN_CUFFT_VERSION", version)];
        let said = run_child(&[&NO_INSTALLATIONS[..], &variables].concat());
        assert!(words.iter().all(|word| said.contains(word)), "with {variables:?}: {said}");
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn plans_are_reused_bounded_and_made_again_after_memory_ran_out() {
    alone(&[], || {
        let x = DynTensor::ones(&[4200, 2], F32, GPU)?;
        let transform = |batch: usize| x.narrow(0, 0, batch)?.rfft(None, 1, Norm::Backward).map(drop);
        leave_free(1000);
        let refusal = transform(1).unwrap_err();
        assert!(refusal.kind() == ErrorKind::OutOfMemory && refusal.to_string().contains("libcufft.so"), "{refusal}");
        leave_free(u64::MAX);
        [1, 1, 2, 1].into_iter().try_for_each(transform)?;
        assert_eq!([c"standin_fft_plans_made", c"standin_fft_plans_alive"].map(count_of), [2, 2]);
        // Each pair of sizes is another plan, and all are small.
        for (batch, length) in (1..=700).flat_map(|batch| (1..=6).map(move |length| (batch, length))) {
            _ = x.view(&[-1])?.narrow(0, 0, batch * length)?.view(&[batch as isize, -1])?.rfft(
                None,
                1,
                Norm::Backward,
            )?;
        }
        assert!(count_of(c"standin_fft_plans_alive") <= 4096);
        Ok(())
    });
}
