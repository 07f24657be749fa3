//! `train_gpt` under the `mpirun` command in `MPIRUN`, which has a word on each line. `scripts/check-distributed` runs these.

use crate::{Place, TINY, TRAIN_GPT, common::expect, verse};
use std::{env, fs, process::Command, process::Stdio};

fn on_ranks(place: &Place, ranks: usize, options: &str) -> Command {
    let mpirun = env::var("MPIRUN").expect("scripts/check-distributed sets it");
    let mut words = mpirun.lines();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["-n", &ranks.to_string(), TRAIN_GPT]).stdin(Stdio::null());
    place.launched(command, options)
}

#[test]
#[ignore = "needs MPI"]
fn any_number_of_ranks_continues_a_run_with_the_losses_of_one() {
    // Three ranks get 1, 2 and 2 of a step's 5 sequences, and so take different numbers of batches.
    let (place, options) = (Place::new(verse()), format!("{TINY} --batch-size 1 --accumulate 5 --steps 8"));
    let options = format!("{options} --learning-rate 0.01 --validate-every 2");
    place.train(&format!("{options} --out alone"));
    for (ranks, stop, flag) in [(3, 2, "--shard-optimizer"), (2, 4, ""), (4, 6, "--shard-optimizer --recompute")] {
        let printed = expect(&mut on_ranks(&place, ranks, &format!("{options} --stop-after {stop} {flag}")), 0, &[]);
        assert_eq!([" ranks, and ", "saved step"].map(|text| printed.matches(text).count()), [1, 1], "{printed}");
    }
    assert!(place.train(&options).contains("resuming after step 6"));
    for name in ["loss", "gradient_norm", "validation_loss"] {
        let (found, expected) = (place.column("run", name), place.column("alone", name));
        let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(found.len() == expected.len() && is_close, "{found:?} {expected:?}");
    }
}

/// The processes whose working folder is that of `place`, and which are not the launcher's.
fn ranks_in(place: &Place) -> Vec<String> {
    let links =
        [("cwd", place.path("")), ("exe", TRAIN_GPT.into())].map(|(link, to)| (link, fs::canonicalize(to).ok()));
    let ids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    ids.filter(|id| links.iter().all(|(link, to)| fs::read_link(format!("/proc/{id}/{link}")).ok() == *to)).collect()
}

#[test]
#[ignore = "needs MPI"]
fn a_killed_rank_ends_the_job_which_resumes_to_the_same_bits() {
    let place = Place::new(verse());
    let options = format!("{TINY} --steps 60 --accumulate 2 --dropout 0.2 --dtype bf16 --shard-optimizer");
    expect(&mut on_ranks(&place, 3, &format!("{options} --out unbroken")), 0, &[]);
    let mut command = on_ranks(&place, 3, &format!("{options} --save-every 1"));
    let mut job = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !(place.path("run/checkpoint.safetensors").exists() && place.path("run/.saving").exists()) {
        assert!(job.try_wait().unwrap().is_none(), "it ended before a save was seen");
    }
    let victim = ranks_in(&place).pop().unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -KILL {victim}")]).status().unwrap().success());
    assert!(!job.wait().unwrap().success());
    expect(&mut on_ranks(&place, 3, &options), 0, &["resuming after step"]);
    assert!(place.files("run") == place.files("unbroken"));
}

#[test]
#[ignore = "needs MPI"]
fn a_refusal_is_printed_once() {
    let output = on_ranks(&Place::new(verse()), 3, TINY).output().unwrap();
    let refusals = String::from_utf8_lossy(&output.stderr).matches("2 sequences, which is too few for 3 ranks").count();
    assert!(!output.status.success() && refusals == 1, "{output:?}");
}
