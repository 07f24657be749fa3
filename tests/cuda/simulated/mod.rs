//! Machines that only the stand-in can show: with a library missing, of other versions, or with little memory.

use crate::{absent::reason_for_refusal, harness::*, support::*};
use std::{env, ffi::c_void, fs, path::PathBuf};
use tenshape::{DType, DynTensor, ErrorKind, Result, cuda};

fn standin() -> PathBuf {
    let folders = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut libraries = env::split_paths(&folders).map(|folder| folder.join("libstandin.so"));
    libraries.find(|library| library.exists()).expect("scripts/check-cuda supplies the stand-in")
}

#[track_caller]
fn assert_refusal_says(variables: &[(&str, &str)], words: &[&str]) {
    let reason = run_child(variables);
    assert!(words.iter().all(|word| reason.contains(word)) && reason.starts_with("to: "), "{reason}");
}

fn use_each_library() -> Result<()> {
    let x = on_gpu(&ones(&[2, 3]));
    assert_eq!(values(&downloaded(&x.matmul(&x.neg()?.t()?)?)), [-3.0; 4]);
    Ok(())
}

/// This needs a machine that has none of NVIDIA's libraries on its own search path.
#[test]
#[ignore = "needs the stand-in"]
fn a_missing_library_is_named_with_the_way_to_get_it() {
    if is_child() {
        return eprint!("{}", reason_for_refusal());
    }
    for (present, words) in [
        (["nvrtc", "cublas"], ["driver", "install"]),
        (["cuda", "cublas"], ["NVRTC", "nvidia-cuda-nvrtc"]),
        (["cuda", "nvrtc"], ["cuBLAS", "nvidia-cublas"]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        for name in present {
            fs::copy(standin(), folder.path().join(format!("lib{name}.so"))).unwrap();
        }
        assert_refusal_says(&[("LD_LIBRARY_PATH", folder.path().to_str().unwrap())], &words);
    }
}

#[test]
#[ignore = "needs the stand-in"]
fn a_machine_that_cannot_work_says_why() {
    if is_child() {
        return eprint!("{}", reason_for_refusal());
    }
    assert_refusal_says(&[("STANDIN_DEVICES", "0")], &["no GPU"]);
    assert_refusal_says(&[("STANDIN_DRIVER_VERSION", "12040")], &["NVRTC 13.0", "serves CUDA 12"]);
    assert_refusal_says(&[("STANDIN_DRIVER_VERSION", "11080")], &["CUDA 11", "install version 525"]);
    assert_refusal_says(&[("STANDIN_CAPABILITY", "70")], &["sm_70", "CUDA 12"]);
}

#[test]
#[ignore = "needs the stand-in"]
fn other_machines_work_and_share_one_kernel_cache() {
    if is_child() {
        return use_each_library().unwrap();
    }
    let (driver, nvrtc, capability) = ("STANDIN_DRIVER_VERSION", "STANDIN_NVRTC_VERSION", "STANDIN_CAPABILITY");
    let machines: [&[_]; 6] = [
        &[],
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
    unsafe extern "C" {
        fn dlopen(name: *const u8, flags: i32) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const u8) -> Option<extern "C" fn(device: i32, event: i32) -> u64>;
    }
    alone(&[], || {
        const RTLD_LAZY: i32 = 1;
        cuda::synchronize(0)?;
        // SAFETY: both names end in a zero, and the stand-in defines the function with this signature.
        let count =
            unsafe { dlsym(dlopen(c"libcuda.so".as_ptr().cast(), RTLD_LAZY), c"standin_count".as_ptr().cast()) };
        let counts = || [0, 1, 2, 3, 4].map(|event| count.expect("the stand-in")(0, event));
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
