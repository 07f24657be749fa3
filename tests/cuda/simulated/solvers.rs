//! Machines on which cuSOLVER or cuBLAS is missing or unfit, or on which Jacobi's method does not converge.

use super::{NO_INSTALLATIONS, standin};
use crate::{harness::*, linalg::check_spectra, support::*};
use std::os::unix::fs::symlink;

#[test]
#[ignore = "needs the stand-in"]
fn a_missing_or_unfit_library_is_named() {
    if is_child() {
        let a = on_gpu(&ones(&[1, 1]));
        assert_eq!(cost_of(|| eprint!("{}", message(a.qr()))).downloads, 0);
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let install = |name: &str| symlink(standin(), folder.path().join(format!("lib{name}.so"))).unwrap();
    let assert_says = |variables: &[(&str, &str)], words: [&str; 2]| {
        let path = [("LD_LIBRARY_PATH", folder.path().to_str().unwrap())];
        let said = run_child(&[&NO_INSTALLATIONS[..], &path, variables].concat());
        assert!(said.starts_with("qr") && words.iter().all(|word| said.contains(word)), "{said}");
    };
    ["cuda", "nvrtc", "cublasLt"].into_iter().for_each(install);
    assert_says(&[], ["cuBLAS was not found", "`pip install nvidia-cublas`"]);
    install("cublas");
    assert_says(&[], ["cuSOLVER was not found", "`pip install nvidia-cusolver`"]);
    let cuda_12 = ("STANDIN_NVRTC_VERSION", "12090");
    assert_says(&[cuda_12], ["cuSOLVER was not found", "`pip install nvidia-cusolver-cu12`"]);
    install("cusolver");
    let too_new = [cuda_12, ("STANDIN_DRIVER_VERSION", "12090"), ("STANDIN_CUSOLVER_VERSION", "12000")];
    assert_says(&too_new, ["libcusolver.so) is version 12.0", "install cuSOLVER 11"]);
}

#[test]
#[ignore = "needs the stand-in"]
fn a_matrix_on_which_jacobi_fails_is_decomposed_again() {
    alone(&[("STANDIN_JACOBI_CONVERGES", "0")], check_spectra);
}
