//! Machines that only the stand-in can show: of other versions, or with little memory.

#[cfg(feature = "fft")]
mod cufft;
mod fallbacks;
mod libraries;
mod neighbours;
#[cfg(feature = "linalg")]
mod solvers;

use crate::{absent::reason_for_refusal, harness::*, support::*};
use std::{env, ffi::CStr, path::PathBuf};
use tenshape::{DType, Device, DynTensor, ErrorKind, Result, cuda};

fn standin() -> PathBuf {
    let folders = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut libraries = env::split_paths(&folders).map(|folder| folder.join("libstandin.so"));
    libraries.find(|library| library.exists()).expect("scripts/check-cuda supplies the stand-in")
}

/// A function of the stand-in, which the back end need not have loaded yet.
///
/// # Safety
/// `F` is the type of a pointer to it.
unsafe fn function<F: Copy>(name: &CStr) -> F {
    // SAFETY: both names end in a zero, and the caller's promise.
    unsafe {
        let address = libc::dlsym(libc::dlopen(c"libcuda.so".as_ptr(), libc::RTLD_LAZY), name.as_ptr());
        assert!(!address.is_null(), "the stand-in has no {name:?}");
        std::mem::transmute_copy(&address)
    }
}

/// Reads one of the stand-in's counters.
pub fn count_of(name: &CStr) -> u64 {
    // SAFETY: the stand-in defines its counters so.
    unsafe { function::<extern "C" fn() -> u64>(name)() }
}

/// Hides the libraries of any Python or toolkit that the environment names.
const NO_INSTALLATIONS: [(&str, &str); 7] = [
    ("CONDA_PREFIX", ""),
    ("CUDA_HOME", ""),
    ("CUDA_PATH", ""),
    ("HOME", ""),
    ("PATH", ""),
    ("PYTHONPATH", ""),
    ("VIRTUAL_ENV", ""),
];

/// This needs a machine that has none of NVIDIA's libraries on its own search path.
#[track_caller]
fn assert_refusal_says(variables: &[(&str, &str)], words: &[&str]) {
    let reason = run_child(&[&NO_INSTALLATIONS, variables].concat());
    assert!(words.iter().all(|word| reason.contains(word)) && reason.starts_with("to: "), "{reason}");
}

fn use_each_library() -> Result<()> {
    let x = on_gpu(&ones(&[2, 3]));
    assert_eq!(values(&downloaded(&x.matmul(&x.neg()?.t()?)?)), [-3.0; 4]);
    Ok(())
}

#[test]
#[ignore = "needs the stand-in"]
fn a_machine_that_cannot_work_says_why() {
    if is_child() {
        return eprint!("{}", reason_for_refusal());
    }
    assert_refusal_says(&[("STANDIN_DEVICES", "0")], &["no GPU"]);
    assert_refusal_says(&[("STANDIN_DRIVER_VERSION", "12040")], &["libnvrtc.so", "13.0", "serves CUDA 12"]);
    assert_refusal_says(&[("STANDIN_DRIVER_VERSION", "11080")], &["CUDA 11", "install version 525"]);
    assert_refusal_says(&[("STANDIN_CAPABILITY", "70")], &["libnvrtc.so", "sm_70", "CUDA 12"]);
    assert_refusal_says(&[("STANDIN_CUBLAS_VERSION", "11110")], &["libcublasLt.so", "11.11", "serves CUDA 13"]);
    assert_refusal_says(&[("STANDIN_CUBLAS_VERSION", "14000")], &["libcublasLt.so", "14.0", "serves CUDA 13"]);
    let old_card = [("STANDIN_CAPABILITY", "70"), ("STANDIN_NVRTC_VERSION", "12040")];
    assert_refusal_says(&[old_card[0], old_card[1], ("STANDIN_CUBLAS_VERSION", "13000")], &["libcublasLt.so", "sm_70"]);
}

#[test]
#[ignore = "needs the stand-in"]
fn a_first_gpu_that_is_too_old_does_not_hide_the_second() {
    alone(&[("STANDIN_FIRST_CAPABILITY", "61")], || {
        assert_eq!((cuda::is_available(), cuda::device_count()), (true, 2));
        let refusal = message(ones(&[2]).to(GPU));
        assert!(refusal.contains("sm_61") && refusal.contains("cuda:1 can be used"), "{refusal}");
        assert_eq!(values(&ones(&[2]).to(Device::Cuda(1))?.sum()?), [2.0]);
        Ok(())
    });
}

#[test]
#[ignore = "needs the stand-in"]
fn other_machines_work_and_share_one_kernel_cache() {
    if is_child() {
        return use_each_library().unwrap();
    }
    let (driver, nvrtc, capability) = ("STANDIN_DRIVER_VERSION", "STANDIN_NVRTC_VERSION", "STANDIN_CAPABILITY");
    let machines: [&[_]; 7] = [
        &[],
        &[("STANDIN_PINNED_MEMORY", "0")],
        &[(capability, "75")],
        &[("STANDIN_POOLS", "0")],
        &[(driver, "12020"), (nvrtc, "12090")],
        &[(nvrtc, "12040"), (capability, "70")],
        // The card is newer than NVRTC.
        &[(nvrtc, "12040"), (capability, "120")],
    ];
    machines.into_iter().for_each(|machine| assert_eq!(run_child(machine), "", "{machine:?}"));
}

#[test]
#[ignore = "needs the stand-in"]
fn a_full_gpu_works_again_once_something_is_dropped() {
    if !is_child() {
        return ["0", "1"]
            .into_iter()
            .for_each(|pools| _ = run_child(&[("STANDIN_MEMORY", "4000000"), ("STANDIN_POOLS", pools)]));
    }
    let mut kept = on_gpu(&ones(&[1000]));
    let shared = kept.clone();
    let mut blocks = Vec::new();
    for size in [1 << 20, 1 << 10] {
        blocks.extend(std::iter::from_fn(|| DynTensor::empty(&[size], DType::U8, GPU).ok()));
    }
    let results = [kept.exp().map(drop), kept.add_(1).map(drop), ones(&[1000]).to(GPU).map(drop)];
    assert_eq!(results.map(|result| result.unwrap_err().kind()), [ErrorKind::OutOfMemory; 3]);

    drop(blocks.swap_remove(0));
    assert_eq!(values(&kept.add_(&shared).unwrap().sum().unwrap()), [2000.0]);
}

#[test]
#[ignore = "needs the stand-in"]
fn the_back_end_counts_what_the_driver_sees() {
    alone(&[], || {
        cuda::synchronize(0)?;
        // SAFETY: the stand-in defines it so.
        let count: extern "C" fn(device: i32, event: i32) -> u64 = unsafe { function(c"standin_count") };
        let counts = || [0, 1, 2, 3, 4].map(|event| count(0, event));
        let before = counts();
        let cost = cost_of(|| {
            use_each_library().unwrap();
            on_gpu(&ones(&[9000])).nonzero().unwrap().sum().unwrap().item::<i64>().unwrap();
            cuda::synchronize(0).unwrap();
        });
        let seen = Vec::from_iter(counts().into_iter().zip(before).map(|(after, before)| after - before));
        assert_eq!(seen, [cost.launches, seen[1], cost.synchronizations, cost.uploads, cost.downloads]);
        // The back end reuses some buffers itself.
        assert!((1..=cost.allocations).contains(&seen[1]), "{seen:?}, {cost:?}");
        Ok(())
    });
}

#[test]
#[ignore = "needs the stand-in"]
fn an_upload_waits_if_there_is_no_page_locked_memory() {
    alone(&[("STANDIN_PINNED_MEMORY", "0")], crate::runtime::overwrite_the_sources_of_uploads);
}
