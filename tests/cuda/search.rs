//! Where NVIDIA's libraries are looked for, on either platform. The files are empty, and nothing is loaded.

#[expect(dead_code, reason = "parts serve only the loading")]
#[path = "../../tensor-core/src/device/cuda/runtime/driver/search.rs"]
mod code;

use code::{CUBLAS_LT, CUDNN, Component, NVRTC, Platform, Search};
use std::{fs, path::PathBuf};

/// The `files` that are found, in order, each after its dependencies. The paths are relative to a made-up root.
fn found(component: &Component, platform: Platform, variables: &[(&str, &str)], files: &[&str]) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    for file in files.iter().map(|file| root.path().join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    let variable = |name: &str| -> Vec<PathBuf> {
        variables.iter().filter(|(set, _)| *set == name).map(|(_, folder)| root.path().join(folder)).collect()
    };
    let own_file = Some(root.path().join("own/site-packages/package/extension.so"));
    let candidates = Search { component, platform, majors: &[13, 12], own_file, variable: &variable }.candidates();
    let files = candidates.into_iter().flat_map(|candidate| candidate.dependencies.into_iter().chain([candidate.file]));
    files.filter_map(|file| Some(file.strip_prefix(root.path()).ok()?.to_str()?.replace('\\', "/"))).collect()
}

#[test]
fn the_users_folders_come_before_wheels_and_those_before_a_toolkit() {
    let variables = [
        ("LD_LIBRARY_PATH", "chosen"),
        ("VIRTUAL_ENV", "venv"),
        ("PATH", "usr/local/bin"),
        ("HOME", "home"),
        ("CONDA_PREFIX", "conda"),
        ("CUDA_HOME", "toolkit"),
    ];
    let files = [
        "chosen/libnvrtc.so.13",
        "chosen/libnvrtc.so",
        "own/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc-builtins.so.13.2",
        "venv/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13",
        "usr/local/lib/python3.10/dist-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "home/.local/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
        "conda/lib/libnvrtc.so.12",
        "toolkit/lib64/libnvrtc.so.13",
    ];
    assert_eq!(found(&NVRTC, Platform::Unix, &variables, &files), files);
}

#[test]
fn windows_has_names_and_folders_of_its_own() {
    let variables = [("VIRTUAL_ENV", "venv"), ("CUDA_PATH", "toolkit")];
    let nvrtc = [
        "venv/Lib/site-packages/nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll",
        "venv/Lib/site-packages/nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll",
        "venv/Lib/site-packages/torch/lib/nvrtc-builtins64_128.dll",
        "venv/Lib/site-packages/torch/lib/nvrtc64_120_0.dll",
        "toolkit/bin/x64/nvrtc64_130_0.dll",
    ];
    assert_eq!(found(&NVRTC, Platform::Windows, &variables, &nvrtc), nvrtc);
    let cublas = ["toolkit/bin/cublasLt64_12.dll"];
    assert_eq!(found(&CUBLAS_LT, Platform::Windows, &variables, &cublas), cublas);
}

#[test]
fn cudnn_has_a_version_and_a_wheel_of_its_own() {
    let wheel = "venv/lib/python3.12/site-packages/nvidia/cudnn/lib";
    let [graph, new, old] = ["_graph.so.9", ".so.9", ".so.8"].map(|ending| format!("{wheel}/libcudnn{ending}"));
    assert_eq!(found(&CUDNN, Platform::Unix, &[("VIRTUAL_ENV", "venv")], &[&graph, &new, &old]), [graph, new]);
}

#[test]
#[cfg(feature = "linalg")]
fn cusolver_is_one_version_behind_cuda() {
    let wheels = "venv/lib/python3.12/site-packages/nvidia";
    let files = ["cu13/lib/libcusolver.so.12", "cusolver/lib/libcusolver.so.11", "cusolver/lib/libcusolver.so.10"];
    let files = files.map(|file| format!("{wheels}/{file}"));
    let files = files.each_ref().map(String::as_str);
    assert_eq!(found(&code::CUSOLVER, Platform::Unix, &[("VIRTUAL_ENV", "venv")], &files), files[..2]);
}
