//! The files of `torch.save`, which `scripts/make_pytorch_fixtures.py` wrote.

use super::{Scratch, assert_refused, caps, counting, fixture, limits, npz::zip};
use std::{fs, io::Read, path::Path};
use tenshape::{
    ErrorKind, Result,
    io::Archive,
    nn::{Linear, Module},
    prelude::*,
};

fn load_all(path: &Path) -> Result<()> {
    Archive::open_pytorch(path)?.load_all().map(drop)
}

#[test]
fn every_dtype_and_layout_loads_from_both_formats() -> Result<()> {
    use DType::*;
    for file in ["every_form.pt", "every_form_legacy.bin"] {
        let mut tensors = Archive::open_pytorch(fixture(file))?.load_all()?;
        let mut take = |name: &str| tensors.remove(name).unwrap();
        let floats = [("float32", F32), ("float64", F64), ("float16", F16), ("bfloat16", BF16)];
        let others = [("int64", I64), ("int32", I32), ("int16", I32), ("int8", I32), ("uint8", U8), ("bool", Bool)];
        let views = ["parameter", "tied", "strided", "offset"].map(|name| (name, F32));
        for (name, dtype) in floats.into_iter().chain(others).chain(views) {
            assert_eq!(take(name), counting(dtype), "{name} of {file}");
        }
        assert_eq!(take("expanded"), tensor![[0.0, 1.0], [0.0, 1.0], [0.0, 1.0]].into_dyn());
        assert_eq!(take("scalar"), DynTensor::scalar(2.5_f32));
        assert_eq!(take("empty").size(), [0, 3]);
        assert!(tensors.is_empty());
    }
    Ok(())
}

#[test]
fn a_model_loads_whole_or_not_at_all() -> Result<()> {
    let mut layer = Linear::<dim![3], dim![2], f64>::default();
    layer.load_pytorch(fixture("linear.pt"))?;
    assert_eq!(layer.forward(&ones![3, dtype = f64]).to_vec(), [2.0, 13.0]);

    let mut other = Linear::<dim![4], dim![2]>::default();
    let before = other.state_dict();
    assert_refused(other.load_pytorch(fixture("linear.pt")), &fixture("linear.pt"), "is [2, 3] but should be [2, 4]");
    assert_eq!(other.state_dict(), before);
    Ok(())
}

#[test]
fn one_dict_of_a_checkpoint_opens() -> Result<()> {
    let path = fixture("training.pt");
    assert_eq!(Archive::open_pytorch_entry(&path, "model")?.load::<shape![2], f32>("bias")?, tensor![-1.0, 1.0]);
    assert_refused(Archive::open_pytorch_entry(&path, "net"), &path, r#"["epoch", "model", "optimizer"]"#);
    assert_refused(Archive::open_pytorch_entry(&path, "epoch"), &path, "does not hold a dictionary");
    assert_refused(Archive::open_pytorch_entry(&path, "optimizer"), &path, "more than tensors");
    Ok(())
}

#[test]
fn more_than_tensors_is_refused_and_not_run() {
    for (file, cause) in [
        ("training.pt", r#""epoch" (int), "model" (dict), "optimizer" (dict); open one dict with"#),
        ("whole_model.pt", "save the model's `state_dict()` alone"),
        ("code.pt", r#"more than tensors: "hook" (posix.mkdir)"#),
        ("one_tensor.pt", "Expected a dictionary"),
        ("complex.pt", "torch.ComplexFloatStorage"),
        ("negated.pt", "resolve_neg"),
        ("sparse.pt", "_rebuild_sparse_tensor"),
        ("huge_view.pt", "but claims 4294967296"),
        ("version1.npy", "it is an npy file, not a PyTorch file"),
        ("limits.npz", "it is an npz file"),
        ("every_dtype.safetensors", "it is a safetensors file"),
    ] {
        let outcome = caps::capped(|| Archive::open_pytorch(fixture(file)));
        assert_eq!(outcome.as_ref().unwrap_err().kind(), ErrorKind::Format, "{file}");
        assert_refused(outcome, &fixture(file), cause);
    }
    assert!(!Path::new("made-by-a-pickle").exists());
}

#[test]
fn a_storage_that_is_short_or_missing_is_refused() {
    let mut pickle = Vec::new();
    let mut good = zip::ZipArchive::new(fs::File::open(fixture("linear.pt")).unwrap()).unwrap();
    good.by_name("linear/data.pkl").unwrap().read_to_end(&mut pickle).unwrap();
    let scratch = Scratch::new("model.pt");
    let short = zip(&[("m/data.pkl", &pickle), ("m/data/0", &[0; 20]), ("m/data/1", &[0; 8])]);
    assert_refused(load_all(scratch.holding(&short)), &scratch.path, "claims more than the file holds");
    let missing = zip(&[("m/data.pkl", &pickle), ("m/data/1", &[0; 8])]);
    assert_refused(load_all(scratch.holding(&missing)), &scratch.path, "not found in archive");
}

#[test]
fn damage_is_survived() {
    limits::survives_damage(&fs::read(fixture("linear.pt")).unwrap(), load_all);
}

#[test]
fn shards_load_by_their_index() -> Result<()> {
    let index = Scratch::new("pytorch_model.bin.index.json");
    fs::copy(fixture("linear.pt"), index.path.with_file_name("1.bin")).unwrap();
    fs::copy(fixture("every_form_legacy.bin"), index.path.with_file_name("2.bin")).unwrap();
    let archive = Archive::open_pytorch(index.holding(br#"{"weight_map": {"bias": "1.bin", "int64": "2.bin"}}"#))?;
    assert_eq!(Vec::from_iter(archive.load_all()?.into_values()), [tensor![-1.0, 1.0].into(), counting(DType::I64)]);
    Ok(())
}
