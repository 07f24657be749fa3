//! Complex tensors in each format.

use crate::{counting, fixture};
use std::fs;
use tenshape::{Result, io, prelude::*};

fn expected(dtype: DType) -> Result<DynTensor> {
    counting(dtype) * Complex::new(1.0, -2.0)
}

#[test]
fn numpys_files_load_and_ours_come_back() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (single, double) = (expected(DType::ComplexF32)?, expected(DType::ComplexF64)?);
    assert_eq!(DynTensor::load_npy(fixture("complex64.npy"))?, single);
    assert_eq!(DynTensor::load_npy(fixture("complex128_big_endian.npy"))?, double);
    single.save_npy(folder.path().join("z.npy"))?;
    assert_eq!(DynTensor::load_npy(folder.path().join("z.npy"))?, single);

    let (path, transposed) = (folder.path().join("z.npz"), double.transpose(0, 2)?);
    io::save_npz(&path, [("z", &transposed)])?;
    assert_eq!(io::Archive::open_npz(&path)?.load_all()?["z"], transposed);
    Ok(())
}

#[test]
fn safetensors_has_only_single_precision() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, single) = (folder.path().join("z.safetensors"), expected(DType::ComplexF32)?);
    io::save_safetensors(&path, [("z", &single)])?;
    let refusal = io::save_safetensors(&path, [("z", expected(DType::ComplexF64)?)]).unwrap_err();
    assert!(refusal.to_string().contains("the format has no Complex<f64>"), "{refusal}");
    assert!(fs::read(&path).unwrap() == fs::read(fixture("complex64.safetensors")).unwrap());
    assert_eq!(io::Archive::open_safetensors(&path)?.load_all()?["z"], single);
    Ok(())
}
