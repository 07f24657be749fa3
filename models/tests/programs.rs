//! The programs as a user runs them, on small files and with no network.

mod common;

use common::{GPT2, expect, tiny_gpt2_files};
use networks::resnet::{Classes, ResNet18};
use serde_json::{Value, json};
use std::{fs, io::Write, process::Command};
use tempfile::{TempDir, tempdir};
use tenshape::{io::save_safetensors, nn::Module, prelude::*};

const FASHION_MNIST: &str = env!("CARGO_BIN_EXE_fashion-mnist");
const RESNET18: &str = env!("CARGO_BIN_EXE_resnet18");

/// Files that a failed download or a wrong name may leave, and what each must be called.
const OTHER_KINDS: [(&[u8], &str); 6] = [
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:c7c7\nsize 665\n", "it is a Git LFS pointer"),
    (b"<!DOCTYPE html><html>Not Found</html>", "it is an HTML page"),
    (br#"{"error": "Invalid credentials"}"#, "it is a server's error message"),
    (br#"{"metadata": {}, "weight_map": {}}"#, "it is an index of shards"),
    (b"GGUF\x03\0\0\0\0\0\0\0", "it is a GGUF file"),
    (b"", "it is empty"),
];

/// As [`expect`], for a program that runs in `folder`.
#[track_caller]
fn run(program: &str, folder: &TempDir, arguments: &str, status: i32, expected: &[&str]) -> String {
    expect(Command::new(program).current_dir(folder).args(arguments.split(' ')), status, expected)
}

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    fs::write(folder.path().join(name), contents).unwrap();
}

/// Sets one key of a JSON file.
fn edit(folder: &TempDir, name: &str, key: &str, value: Value) {
    let mut json: Value = serde_json::from_slice(&fs::read(folder.path().join(name)).unwrap()).unwrap();
    json[key] = value;
    write(folder, name, json.to_string());
}

fn idx(sizes: &[u32], elements: &[u8]) -> Vec<u8> {
    let header = [0, 0, 8, sizes.len() as u8].into_iter().chain(sizes.iter().flat_map(|size| size.to_be_bytes()));
    header.chain(elements.iter().copied()).collect()
}

fn four_images() -> TempDir {
    let folder = tempdir().unwrap();
    for split in ["train", "t10k"] {
        let pixels = randint!(256, [4, 28, 28], dtype = u8).to_vec();
        write(&folder, &format!("{split}-images-idx3-ubyte"), idx(&[4, 28, 28], &pixels));
        write(&folder, &format!("{split}-labels-idx1-ubyte"), idx(&[4], &[0, 1, 2, 9]));
    }
    folder
}

#[test]
fn the_classifier_trains_plots_and_reloads() {
    let folder = four_images();
    let trained = run(FASHION_MNIST, &folder, "--data . --out . --epochs 2", 0, &["epoch 2"]);
    let loaded = run(FASHION_MNIST, &folder, "--data . --out . --load ./classifier.safetensors", 0, &["accuracy"]);
    assert!(trained.ends_with(&loaded));
    assert!(["loss.svg", "predictions.svg"].iter().all(|plot| folder.path().join(plot).is_file()));
}

#[test]
fn the_classifier_explains_bad_data() {
    run(FASHION_MNIST, &four_images(), "--data nowhere", 1, &["no data folder at nowhere", "apt install"]);
    run(FASHION_MNIST, &tempdir().unwrap(), "--data .", 1, &["t10k-images-idx3-ubyte.gz", "apt install"]);
    for (file, contents, expected) in [
        ("train-labels-idx1-ubyte", idx(&[4], &[0, 1, 10, 2]), "example 2 has the label 10"),
        ("train-labels-idx1-ubyte", idx(&[3], &[0, 1, 2]), "4 images and 3 labels"),
        ("train-labels-idx1-ubyte", Vec::new(), "no whole header"),
        ("train-labels-idx1-ubyte", "<html>".into(), "not an IDX file"),
        ("t10k-images-idx3-ubyte", idx(&[u32::MAX; 3], &[1]), "does not match the shape"),
        ("t10k-images-idx3-ubyte", idx(&[1, 2, 2], &[0; 4]), "[1, 2, 2]"),
    ] {
        let folder = four_images();
        write(&folder, file, contents);
        run(FASHION_MNIST, &folder, "--data .", 1, &[expected]);
    }
}

#[test]
fn the_classifier_goes_by_the_contents_of_a_file() {
    let (folder, name) = (four_images(), "t10k-labels-idx1-ubyte");
    let gzip = |contents: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(contents).and_then(|()| encoder.finish()).unwrap()
    };
    for (contents, kind) in OTHER_KINDS {
        for contents in [contents, &gzip(contents)] {
            write(&folder, name, contents);
            run(FASHION_MNIST, &folder, "--data .", 1, &[name, kind]);
        }
    }
    let labels = idx(&[4], &[0, 1, 2, 9]);
    write(&folder, name, gzip(&labels));
    fs::remove_file(folder.path().join("train-labels-idx1-ubyte")).unwrap();
    write(&folder, "train-labels-idx1-ubyte.gz", labels);
    run(FASHION_MNIST, &folder, "--data . --out . --epochs 1", 0, &["accuracy"]);
}

fn tiny_gpt2() -> TempDir {
    let folder = tempdir().unwrap();
    tiny_gpt2_files().into_iter().for_each(|(name, contents)| write(&folder, name, contents));
    folder
}

#[test]
fn gpt2_continues_a_prompt_and_repeats_a_seed() {
    let folder = tiny_gpt2();
    let sample = |seed| run(GPT2, &folder, &format!("abc --model . -n 12 --temperature 9 --seed {seed}"), 0, &["abc"]);
    assert_eq!(sample(1).trim().len(), 15);
    assert_eq!(sample(1), sample(1));
    assert_ne!(sample(1), sample(2));
}

#[test]
fn gpt2_explains_bad_input() {
    let folder = tiny_gpt2();
    run(GPT2, &folder, "abcabcabcabcabcabc --model .", 1, &["18 tokens", "shorten the prompt"]);
    run(GPT2, &folder, "at --model . -n 1", 1, &["token 19", "tokenizer"]);
    run(GPT2, &folder, "a --model ./nowhere", 1, &["is not a folder"]);
    fs::remove_file(folder.path().join("tokenizer.json")).unwrap();
    run(GPT2, &folder, "a --model .", 1, &["has no tokenizer.json"]);
}

#[test]
fn gpt2_names_a_file_of_another_kind() {
    for (name, _) in tiny_gpt2_files() {
        let folder = tiny_gpt2();
        for (contents, kind) in OTHER_KINDS {
            write(&folder, name, contents);
            run(GPT2, &folder, "a --model .", 1, &[name, kind]);
        }
    }
    let folder = tiny_gpt2();
    fs::rename(folder.path().join("model.safetensors"), folder.path().join("pytorch_model.bin")).unwrap();
    run(GPT2, &folder, "a --model .", 1, &["has no model.safetensors", "PyTorch's pickle"]);
    fs::copy(folder.path().join("tokenizer.json"), folder.path().join("config.json")).unwrap();
    run(GPT2, &folder, "a --model .", 1, &["config.json", "not a GPT-2 config"]);
}

#[test]
fn gpt2_refuses_a_config_of_another_or_an_absurd_model() {
    for (key, value, cause) in [
        ("model_type", json!("bert"), r#"model_type is "bert""#),
        ("n_layer", json!(1_u64 << 40), "the file has only"),
        ("vocab_size", json!(u64::MAX), "the file has only"),
        ("n_layer", json!(3), "h.2.ln_1.weight"),
    ] {
        let folder = tiny_gpt2();
        edit(&folder, "config.json", key, value);
        run(GPT2, &folder, "a --model .", 1, &[cause]);
    }
}

#[test]
fn gpt2_neither_cuts_nor_pads_a_prompt() {
    let continuation = |folder: &TempDir| run(GPT2, folder, "abcde --model . -n 6 --seed 1", 0, &[]);
    let truncation = json!({ "max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right" });
    let padding = json!({
        "strategy": { "Fixed": 12 }, "direction": "Right", "pad_id": 7, "pad_type_id": 0, "pad_token": "h"
    });
    let expected = continuation(&tiny_gpt2());
    for (key, value) in [("truncation", truncation), ("padding", padding)] {
        let folder = tiny_gpt2();
        edit(&folder, "tokenizer.json", key, value);
        assert_eq!(continuation(&folder), expected, "{key}");
        run(GPT2, &folder, "abcabcabcabcabcabc --model .", 1, &["18 tokens"]);
    }
}

/// A ResNet-18 that takes every image for the second of its two classes, and `photo.jpg`.
fn dog_spotter() -> TempDir {
    let folder = tempdir().unwrap();
    let model = tenshape::nn::skip_init(|| <ResNet18>::new(dim![64], Classes(2)));
    let weights = model.state_dict().into_iter().map(|(name, tensor)| match &*name {
        "fc.bias" => (name, tensor![0.0, 1.0].into_dyn()),
        _ => (name, DynTensor::zeros(tensor.size(), tensor.dtype(), Device::Cpu).unwrap()),
    });
    save_safetensors(folder.path().join("model.safetensors"), weights).unwrap();
    let preprocessing = json!({
        "input_size": [3, 32, 32], "crop_pct": 0.9, "interpolation": "bilinear", "mean": [0, 0, 0], "std": [1, 1, 1]
    });
    let config = json!({ "num_classes": 2, "label_names": ["cat", "dog"], "pretrained_cfg": preprocessing });
    write(&folder, "config.json", config.to_string());
    image::RgbImage::new(40, 30).save(folder.path().join("photo.jpg")).unwrap();
    folder
}

#[test]
fn resnet18_follows_timms_configs() {
    let folder = dog_spotter();
    image::GrayImage::new(50_000, 1).save(folder.path().join("strip.png")).unwrap();
    let run_with = |key, value, status, expected| {
        edit(&folder, "config.json", key, value);
        run(RESNET18, &folder, "--model . strip.png", status, &[expected]);
    };
    run_with("label_names", json!({ "1": "wolf" }), 0, "73.1%  wolf\n   26.9%  class 0");
    run_with("label_names", json!({ "2": "wolf" }), 1, r#"the key "2""#);
    run_with("label_names", json!(["wolf"]), 1, "1 label_names for 2 classes");
    edit(&folder, "config.json", "label_names", json!(["cat", "dog"]));
    for mode in [json!("squash"), json!("border"), Value::Null] {
        run_with("pretrained_cfg", json!({ "input_size": [3, 8, 8], "crop_mode": mode }), 0, "73.1%  dog");
    }
    run_with("pretrained_cfg", json!({ "crop_mode": "tile" }), 1, "`tile`");
    run_with("pretrained_cfg", json!({ "input_size": [3, 65535, 65535] }), 1, "at most 4096");
    run_with("num_classes", json!(u64::MAX), 1, "num_classes is");
    run_with("pretrained_cfg", Value::Null, 1, "not one of timm's configs");
}

#[test]
fn resnet18_reports_each_bad_image_and_classifies_the_rest() {
    let folder = dog_spotter();
    for (contents, kind) in OTHER_KINDS.into_iter().chain([(&b"RIFF\x10\0\0\0WEBPVP8 "[..], "it is a WebP image")]) {
        write(&folder, "other.jpg", contents);
        run(RESNET18, &folder, "--model . other.jpg", 1, &["cannot read other.jpg", kind]);
    }
    image::GrayImage::new(1, 50_000).save(folder.path().join("strip.png")).unwrap();
    write(&folder, "text.png", "not an image");
    let photo = fs::read(folder.path().join("photo.jpg")).unwrap();
    write(&folder, "cut.jpg", &photo[..photo.len() - 10]);
    run(RESNET18, &folder, "--model . cut.jpg", 1, &["cannot read cut.jpg: it is cut short"]);

    let expected = ["cannot read text.png", "cannot read gone.jpg", "JPEG or PNG", "2 of 4 images"];
    let printed = run(RESNET18, &folder, "--model . text.png strip.png gone.jpg photo.jpg", 1, &expected);
    assert_eq!(printed.matches("dog").count(), 2);

    save_safetensors(folder.path().join("model.safetensors"), [("stray", ones![1].as_dyn())]).unwrap();
    run(RESNET18, &folder, "--model . photo.jpg", 1, &["as ResNet-18", "stray", "conv1.weight"]);
}
