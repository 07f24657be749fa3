//! The programs as a user runs them, on small files and with no network.

use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::{fs, net::TcpListener, path::Path, process::Command, thread};
use tempfile::{TempDir, tempdir};
use tenshape::{io::save_safetensors, nn::Module, prelude::*};

const FASHION_MNIST: &str = env!("CARGO_BIN_EXE_fashion-mnist");
const GPT2: &str = env!("CARGO_BIN_EXE_gpt2");
const RESNET18: &str = env!("CARGO_BIN_EXE_resnet18");

/// Runs a program in `folder`, and checks its exit status and what it prints. It gives back the standard output.
#[track_caller]
fn run(program: &str, folder: &TempDir, arguments: &str, status: i32, expected: &[&str]) -> String {
    let output = Command::new(program).current_dir(folder).args(arguments.split(' ')).output().unwrap();
    let (out, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status.code(), Some(status), "{out}{errors}");
    assert!(expected.iter().all(|text| out.contains(text) || errors.contains(text)), "{out}{errors}");
    out.into_owned()
}

fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) {
    fs::write(folder.path().join(name), contents).unwrap();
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

/// The tiny recorded model, whose tokens are the first letters of the alphabet. Its vocabulary ends before `t`.
fn tiny_gpt2() -> TempDir {
    let folder = tempdir().unwrap();
    let weights = Path::new(env!("CARGO_MANIFEST_DIR")).join("networks/tests/tiny/recorded/gpt2.safetensors");
    write(&folder, "model.safetensors", fs::read(weights).unwrap());
    let config = json!({ "vocab_size": 19, "n_positions": 16, "n_embd": 12, "n_layer": 2, "n_head": 3 });
    write(&folder, "config.json", config.to_string());
    let letters: serde_json::Value = ('a'..='z').map(String::from).zip(0..).collect();
    let model = json!({ "type": "BPE", "vocab": letters, "merges": [] });
    write(&folder, "tokenizer.json", json!({ "model": model, "decoder": { "type": "Fuse" } }).to_string());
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
fn resnet18_reports_each_bad_image_and_classifies_the_rest() {
    let folder = tempdir().unwrap();
    let model = networks::resnet::ResNet18::new(size![64, 128, 256, 512], networks::resnet::Classes(2));
    model.save_safetensors(folder.path().join("model.safetensors")).unwrap();
    let preprocessing = json!({
        "input_size": [3, 32, 32], "crop_pct": 0.9, "interpolation": "bilinear", "mean": [0, 0, 0], "std": [1, 1, 1]
    });
    let config = json!({ "num_classes": 2, "label_names": ["cat", "dog"], "pretrained_cfg": preprocessing });
    write(&folder, "config.json", config.to_string());
    image::GrayImage::new(1, 50_000).save(folder.path().join("strip.png")).unwrap();
    image::RgbImage::new(40, 30).save(folder.path().join("photo.jpg")).unwrap();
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

#[test]
fn a_failed_download_names_the_file_and_what_to_do() {
    let hub = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", hub.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in hub.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            stream.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n").unwrap();
        }
    });
    let cache = tempdir().unwrap();
    let mut gpt2 = Command::new(GPT2);
    gpt2.env_clear().env("HF_ENDPOINT", endpoint).env("HF_HOME", cache.path());
    let message = String::from_utf8(gpt2.args(["a", "--model", "no/body"]).output().unwrap().stderr).unwrap();
    assert!(
        message.contains("cannot download config.json of no/body") && message.contains("Check --model"),
        "{message}"
    );
}
