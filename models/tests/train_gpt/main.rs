//! `train_gpt` as a user runs it, on a small text and with no network.

#[path = "../common/mod.rs"]
mod common;
mod ranks;

use common::{GPT2, expect, tiny_gpt2_files};
use std::process::{Child, Command, Stdio};
use std::{fs, path::PathBuf};
use tempfile::{TempDir, tempdir};
use tenshape::{io::save_safetensors, prelude::*};

const TRAIN_GPT: &str = env!("CARGO_BIN_EXE_train_gpt");
const FILES: [&str; 6] =
    ["checkpoint.safetensors", "model.safetensors", "config.json", "tokenizer.json", "losses.csv", "loss.svg"];
const TINY: &str = "--tokenizer bytes --layers 1 --heads 2 --width 8 --context 8 --batch-size 2";

/// A folder with `text.txt`, in which the program runs.
struct Place(TempDir);

impl Place {
    fn new(text: impl AsRef<[u8]>) -> Self {
        let place = Self(tempdir().unwrap());
        fs::write(place.path("text.txt"), text).unwrap();
        place
    }

    fn with_pretrained_model() -> Self {
        let place = Self::new("abcdefg".repeat(30));
        fs::create_dir(place.path("base")).unwrap();
        for (name, contents) in tiny_gpt2_files() {
            fs::write(place.path("base").join(name), contents).unwrap();
        }
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A later option overrides an earlier one.
    fn command(&self, options: &str) -> Command {
        self.launched(Command::new(TRAIN_GPT), options)
    }

    fn launched(&self, mut command: Command, options: &str) -> Command {
        command.current_dir(&self.0).env("HF_HUB_OFFLINE", "1").env("HF_HOME", self.path("hub"));
        command.args(["text.txt", "--out", "run"]).args(options.split_whitespace());
        command
    }

    #[track_caller]
    fn train(&self, options: &str) -> String {
        expect(&mut self.command(options), 0, &["saved step"])
    }

    /// A refusal comes before any work, so nothing is printed on standard output.
    #[track_caller]
    fn refuses(&self, options: &str, expected: &[&str]) {
        assert_eq!(expect(&mut self.command(options), 1, expected), "");
    }

    /// Starts a run, and returns as soon as it has made `file` after its first checkpoint.
    fn run_until(&self, options: &str, file: &str) -> Child {
        let mut child = self.command(options).stdout(Stdio::null()).spawn().unwrap();
        while !(self.path("run/checkpoint.safetensors").exists() && self.path(file).exists()) {
            assert!(child.try_wait().unwrap().is_none(), "it ended before {file} was seen");
        }
        child
    }

    fn files(&self, out: &str) -> [Vec<u8>; 6] {
        FILES.map(|file| fs::read(self.path(out).join(file)).unwrap())
    }

    /// The cells of a column of `losses.csv` that are not empty.
    fn column(&self, out: &str, name: &str) -> Vec<f64> {
        let table = fs::read_to_string(self.path(out).join("losses.csv")).unwrap();
        let index = table.lines().next().unwrap().split(',').position(|heading| heading == name).unwrap();
        table.lines().skip(1).filter_map(|line| line.split(',').nth(index)?.parse().ok()).collect()
    }
}

fn verse() -> String {
    "Größe, café\nnaïve\n".repeat(20)
}

#[test]
fn it_learns_a_text_and_gpt2_continues_it() {
    let place = Place::new("abcd".repeat(100));
    let printed =
        place.train(&format!("{TINY} --width 32 --steps 40 --learning-rate 0.01 --validate-every 25 --peak-tflops 1"));
    assert!(printed.contains("tokens/s") && printed.contains("% of peak"), "{printed}");
    let validation = place.column("run", "validation_loss");
    assert!(validation.len() == 3 && validation[0] > 5.0 && validation[2] < 0.5, "{validation:?}");
    let rates = place.column("run", "learning_rate");
    assert_eq!([rates[0], rates[3], rates[39]], [0.0025, 0.01, 0.001]);
    expect(Command::new(GPT2).current_dir(&place.0).args("ab --model run --greedy -n 5".split(' ')), 0, &["abcdabc"]);
}

#[test]
fn accumulating_gives_the_losses_of_a_larger_batch() {
    let place = Place::new(verse());
    place.train(&format!("{TINY} --steps 4 --learning-rate 0.01 --accumulate 3"));
    place.train(&format!("{TINY} --steps 4 --learning-rate 0.01 --batch-size 6 --out whole"));
    for name in ["loss", "gradient_norm"] {
        let (parts, whole) = (place.column("run", name), place.column("whole", name));
        assert!(parts.len() == 4 && parts.iter().zip(&whole).all(|(a, b)| (a - b).abs() < 1e-4), "{parts:?} {whole:?}");
    }
}

#[test]
fn a_run_that_is_killed_in_the_middle_of_a_save_resumes_to_the_same_bits() {
    for dtype in ["f32", "bf16"] {
        let place = Place::new(verse());
        let options = format!("{TINY} --steps 16 --accumulate 2 --dropout 0.2 --validate-every 5 --dtype {dtype}");
        place.train(&format!("{options} --out unbroken"));
        // On a busy machine the save may end before the kill arrives.
        let is_killed_in_a_save = || {
            _ = fs::remove_dir_all(place.path("run"));
            let mut child = place.run_until(&format!("{options} --save-every 1"), "run/.saving/model.safetensors");
            child.kill().and_then(|()| child.wait()).unwrap();
            place.path("run/.saving").exists()
        };
        assert!((0..20).any(|_| is_killed_in_a_save()));
        let printed = place.train(&format!("{options} --recompute"));
        assert!(printed.contains("resuming after step") && printed.contains("step 16, loss"), "{printed}");
        assert!(place.files("run") == place.files("unbroken") && !place.path("run/.saving").exists());
    }
}

#[test]
fn tuning_starts_from_the_models_weights_and_resumes_to_the_same_bits() {
    let (place, options) = (Place::with_pretrained_model(), "--model base --batch-size 2 --steps 4 --dropout 0.1");
    let generate = |model| {
        expect(Command::new(GPT2).current_dir(&place.0).args(["abc", "-n", "9", "--greedy", "--model", model]), 0, &[])
    };
    place.train(&format!("{options} --stop-after 0"));
    assert_eq!(generate("run"), generate("base"));
    place.train(&format!("{options} --stop-after 2"));
    place.train(&format!("{options} --model ./base/"));
    place.train(&format!("{options} --out unbroken"));
    assert!(place.files("run") == place.files("unbroken"));
    assert_eq!(place.column("run", "learning_rate")[3], 5e-6);
}

#[test]
fn a_text_reads_the_same_however_it_was_saved() {
    let utf16 = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let (place, options) = (Place::new(verse()), format!("{TINY} --steps 1"));
    place.train(&options);
    for (contents, encoding) in [
        (format!("\u{feff}{}", verse().replace('\n', "\r\n")).into_bytes(), "utf-8"),
        (verse().replace('\n', "\r").into_bytes(), "utf-8"),
        (utf16(format!("\u{feff}{}", verse())), "utf-8"),
        (utf16(verse()), "utf-16le"),
        (verse().chars().map(|letter| letter as u8).collect(), "latin1"),
    ] {
        fs::write(place.path("text.txt"), contents).unwrap();
        // Any other text would be refused.
        assert!(place.train(&format!("{options} --encoding {encoding}")).contains("resuming after step 1"));
    }
}

#[test]
fn a_bad_text_is_refused_before_any_work() {
    for (contents, expected) in [
        (&b"seventeen letters"[..], "too short for one batch: it has 17 tokens, of which 2 are held out"),
        (b"a", "too short for one batch"),
        (b" \r\n", "it is empty"),
        (b"tea\ncaf\xe9\n", "line 2 is not UTF-8"),
        (b"t\0e\0a\0", "--encoding utf-16le"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "it is a gzip file"),
    ] {
        let place = Place::new(contents);
        place.refuses(TINY, &["text.txt", expected]);
        assert!(!place.path("run").exists());
    }
    Place::new("seventeen letters").train(&format!("{TINY} --steps 2 --validation-share 0"));
}

#[test]
fn bad_options_are_refused_before_any_work() {
    let place = Place::with_pretrained_model();
    place.refuses(&format!("{TINY} --heads 3"), &["3 heads do not divide a width of 8"]);
    place.refuses(&format!("{TINY} --width 40000"), &["1.9e10 parameters"]);
    place.refuses(&format!("{TINY} --steps 5 --warmup 6"), &["--warmup is 6"]);
    place.refuses(&format!("{TINY} --accumulate 999999999"), &["lower --accumulate"]);
    place.refuses(&format!("{TINY} --out text.txt"), &["cannot write to the folder text.txt"]);
    place.refuses("", &["--tokenizer bytes", "HF_HUB_OFFLINE"]);
    place.refuses("--model base --context 17", &["takes at most 16"]);
    place.refuses("--model base --out base", &["would replace its model.safetensors"]);
    for options in ["--model base --layers 2", "--dropout 1", "--batch-size 0", "--learning-rate -1", "--encoding x"] {
        expect(&mut place.command(options), 2, &[]);
    }
    fs::write(place.path("text.txt"), "abct".repeat(99)).unwrap();
    place.refuses("--model base", &["the token 19", "vocabulary of 19"]);
    assert!(!place.path("run").exists());
}

#[test]
fn a_checkpoint_of_another_run_is_refused_and_kept() {
    let (place, options) = (Place::new(verse()), format!("{TINY} --steps 2 --stop-after 1"));
    place.train(&options);
    let before = place.files("run");
    // Other heads leave every tensor's shape as it is.
    place.refuses(&format!("{options} --heads 4"), &["another run", "--heads was 2, and is now 4"]);
    place.refuses(&format!("{options} --layers 2 --dtype bf16"), &["--layers was 1", "--dtype was f32"]);
    place.refuses(&format!("{options} --steps 9"), &["--steps was 2, and is now 9", "--model"]);
    fs::write(place.path("text.txt"), verse().replacen('G', "g", 1)).unwrap();
    place.refuses(&options, &["the text was"]);
    assert!(place.files("run") == before);

    let checkpoint = place.path("run/checkpoint.safetensors");
    fs::write(&checkpoint, &before[0][..before[0].len() / 2]).unwrap();
    place.refuses(&options, &["cannot resume from", "checkpoint.safetensors"]);
    save_safetensors(&checkpoint, [("weight", ones![2].into_dyn())]).unwrap();
    place.refuses(&options, &["train_gpt did not write it"]);
}

#[test]
fn a_folder_serves_one_run_at_a_time() {
    let (place, options) = (Place::new(verse()), format!("{TINY} --steps 5000 --save-every 1"));
    let mut first = place.run_until(&options, "run/loss.svg");
    let second = place.command(&options).output().unwrap();
    first.kill().and_then(|()| first.wait()).unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another run is using run"), "{second:?}");
}

#[test]
fn a_run_that_diverges_stops_and_keeps_its_checkpoint() {
    let (place, options) = (Place::new(verse()), format!("{TINY} --steps 9 --learning-rate 1e30"));
    place.train(&format!("{options} --stop-after 0"));
    let before = place.files("run");
    expect(&mut place.command(&options), 1, &["lower --learning-rate"]);
    assert!(place.files("run") == before);
}
