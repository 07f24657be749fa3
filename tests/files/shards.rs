//! Models in several safetensors files.

use super::{Scratch, assert_refused};
use std::fs;
use tenshape::{
    Result,
    io::{self, Archive},
    nn::{Linear, Module},
    prelude::*,
};

type Layer = Linear<dim![3], dim![2]>;

const INDEX: &str =
    r#"{"metadata": {"total_size": 32}, "weight_map": {"weight": "1.safetensors", "bias": "2.safetensors"}}"#;

fn sharded(layer: &Layer) -> Result<Scratch> {
    let index = Scratch::new("model.safetensors.index.json");
    for (name, file) in [("weight", "1.safetensors"), ("bias", "2.safetensors")] {
        io::save_safetensors(index.path.with_file_name(file), [(name, &layer.state_dict()[name])])?;
    }
    Ok(index)
}

#[test]
fn a_model_loads_by_its_index() -> Result<()> {
    let saved = Layer::default();
    let index = sharded(&saved)?;
    for start in ["", "\u{feff}"] {
        let mut loaded = Layer::default();
        loaded.load_safetensors(index.holding(format!("{start}{INDEX}\r\n").as_bytes()))?;
        assert_eq!(loaded.state_dict(), saved.state_dict());
    }
    let archive = Archive::open_safetensors(&index.path)?;
    assert!(archive.names().eq(["bias", "weight"]));
    assert_refused(archive.load::<shape![3], f32>("bias"), &index.path, r#"tensor "bias": 2.safetensors: expected"#);
    fs::write(index.path.with_file_name("2.safetensors"), "overwritten").unwrap();
    assert_refused(archive.load_dyn("bias"), &index.path, "overwritten or truncated");
    Ok(())
}

#[test]
fn a_bad_index_or_shard_is_named() -> Result<()> {
    let index = sharded(&Layer::default())?;
    fs::write(index.path.with_file_name("lfs"), "version https://git-lfs.github.com/spec/v1\n").unwrap();
    for (text, cause) in [
        (INDEX.replace("2.safe", "3.safe"), "3.safetensors: "),
        (INDEX.replace("2.safe", "1.safe"), r#"it puts "bias" in "1.safetensors", which has no such tensor"#),
        (INDEX.replace("2.safetensors", "lfs"), "lfs: it is a Git LFS pointer"),
        (INDEX.replace("2.safe", "../2.safe"), "not a file in the index's folder"),
        (INDEX.replace("2.safe", "/2.safe"), "not a file in the index's folder"),
        (INDEX.replace("\"2.safetensors\"", "2"), "not a file in the index's folder"),
        (INDEX.replace("2.safetensors", "model.safetensors.index.json"), "it is an index of shards, not a safetensors"),
        (INDEX[..60].into(), "it is damaged"),
        ("[1]".into(), "it has no \"weight_map\""),
        ("<html>".into(), "it is an HTML page, not an index of shards"),
    ] {
        assert_refused(Archive::open_safetensors(index.holding(text.as_bytes())), &index.path, cause);
    }
    Ok(())
}
