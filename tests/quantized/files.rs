//! Sound GGUF files.

use crate::{assert_fails, fixture, writer::GgufWriter};
use std::fs;
use tenshape::{
    Result,
    io::Gguf,
    nn::Module,
    prelude::*,
    quantized::{QuantizedLinear, WeightFormat},
};

pub fn open(bytes: &[u8]) -> Result<Gguf> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Gguf::open(&file)
}

#[test]
fn it_reads_what_the_gguf_package_wrote() -> Result<()> {
    let file = fixture();
    assert_eq!(file.keys().next(), Some("general.architecture"));
    assert_eq!(file.require::<u8>("test.block_count")?, 30);
    assert_eq!(file.require::<f32>("test.attention.layer_norm_rms_epsilon")?, 1e-5);
    assert!(file.require::<bool>("tokenizer.ggml.add_bos_token")?);
    assert_eq!(file.require::<Vec<&str>>("tokenizer.ggml.tokens")?, ["a", "", "é"]);
    assert_eq!(file.require::<Vec<i64>>("tokenizer.ggml.token_type")?, [1, -3, 2]);
    assert_eq!(
        (file.names().len(), file.size("source")?, file.format("source.BF16")?),
        (21, &[10, 64][..], WeightFormat::BF16)
    );
    Ok(())
}

#[test]
fn values_convert_only_where_they_fit() -> Result<()> {
    let writer = GgufWriter::new().value("small", -2_i8).value("large", u64::MAX).value("wide", 1e300_f64);
    let file = open(&writer.value("text", "7").value("list", &[1_u16, 300][..]).to_bytes())?;
    assert_eq!((file.get::<i64>("small")?, file.get::<f32>("small")?), (Some(-2), Some(-2.0)));
    assert_eq!((file.get::<u64>("large")?, file.get::<f64>("wide")?), (Some(u64::MAX), Some(1e300)));
    assert_eq!(file.get::<u64>("absent")?, None);
    assert_fails(file.require::<u64>("absent"), "it has no key \"absent\"");
    assert_fails(file.get::<usize>("small"), "key \"small\": -2 does not fit in usize");
    assert_fails(file.get::<f32>("wide"), "1e300 does not fit in f32");
    assert_fails(file.get::<u32>("wide"), "expected an integer, found a float");
    assert_fails(file.get::<u32>("text"), "expected an integer, found a string");
    assert_fails(file.get::<Vec<&str>>("text"), "expected an array, found a string");
    assert_fails(file.get::<bool>("list"), "expected a bool, found an array");
    assert_fails(file.get::<Vec<u8>>("list"), "item 1: 300 does not fit in u8");
    Ok(())
}

#[test]
fn tensors_of_any_rank_load_with_their_shapes_checked() -> Result<()> {
    let halves = [1.0, 2.0, 3.0, 4.0].map(|value| f16::from_f32(value).to_le_bytes()).concat();
    let writer = GgufWriter::new().floats("scalar", &[], &[7.0]).floats("empty", &[0, 3], &[]);
    let file = open(&writer.tensor("cube", &[2, 1, 2], 1, &halves).to_bytes())?;
    assert_eq!((file.load::<()>("scalar")?.item(), file.load_dyn("empty")?.size()), (7.0, &[0, 3][..]));
    assert_eq!(file.load::<shape![2, 1, 2]>("cube")?, tensor![[[1.0, 2.0]], [[3.0, 4.0]]]);
    assert_fails(file.load::<shape![4]>("cube"), "tensor \"cube\": expected shape [4], found [2, 1, 2]");
    assert_fails(file.load_matrix("cube", size![2, 2]), "expected shape [2, 2], found [2, 1, 2]");
    assert_fails(file.load_dyn("ball"), "it has no tensor named \"ball\"");
    Ok(())
}

#[test]
fn weights_are_never_copied_until_they_are_written() -> Result<()> {
    let file = fixture();
    let address = file.load_matrix("Q4_K", size![12, 256])?.to_dyn().data_ptr();
    let layer = QuantizedLinear::<_, _> { weight: file.load_matrix("Q4_K", size![12, 256])?, bias: None };
    assert_eq!(layer.clone().state_dict()["weight"].data_ptr(), address);

    let (mut norm, mapped) = (file.load::<shape![3]>("norm")?, file.load_dyn("norm")?.data_ptr());
    drop((file, layer));
    assert_eq!(norm.as_dyn().data_ptr(), mapped);
    norm += 1.0;
    assert_ne!(norm.as_dyn().data_ptr(), mapped);
    assert_eq!((norm, fixture().load::<shape![3]>("norm")? * 2.0), (tensor![1.5, 2.0, 3.0], tensor![1.0, 2.0, 4.0]));
    Ok(())
}

#[cfg(unix)]
#[test]
fn a_file_may_be_replaced_but_not_overwritten() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, other) = (folder.path().join("model.gguf"), folder.path().join("new.gguf"));
    let holding = |value| GgufWriter::new().floats("x", &[], &[value]).to_bytes();
    fs::write(&path, holding(1.0)).and_then(|()| fs::write(&other, holding(2.0))).unwrap();
    let (replaced, overwritten) = (Gguf::open(&path)?, Gguf::open(&other)?);
    fs::rename(&other, &path).and_then(|()| fs::write(&path, holding(3.0))).unwrap();
    assert_eq!(replaced.load::<()>("x")?.item(), 1.0);
    assert_fails(overwritten.load_dyn("x"), "the file was overwritten or truncated after it was opened");
    Ok(())
}
