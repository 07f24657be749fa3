//! `llama-measure`, on a model that always expects `H`.

use crate::{common::expect, model::Model};
use serde_json::Value;
use std::process::Command;

fn measure(arguments: &str, status: i32, expected: &str) -> Option<Value> {
    let model = Model::new(&["H"]);
    model.write("model", model.bare_gguf().to_bytes());
    // Of a chunk of eight tokens, only the last three are scored. What is left over is not.
    model.write("text", "ZZZZZHHHZZZZZHHZZZZZZZZ\n");
    let mut command = Command::new(env!("CARGO_BIN_EXE_llama-measure"));
    command.current_dir(&model.folder).args(["--model", "model", "--threads", "1"]).args(arguments.split(' '));
    expect(&mut command, status, &[expected]).parse().ok()
}

#[test]
fn perplexity_scores_the_second_half_of_each_whole_chunk() {
    let usual_loss = (1.0 + (-8.0_f64).exp() + 398.0 * (-16.0_f64).exp()).ln();
    for (arguments, scored, loss) in [("", 6, usual_loss + 16.0 / 6.0), (" --chunks 1", 3, usual_loss)] {
        let figures = measure(&format!("perplexity text --context 8{arguments}"), 0, "").unwrap();
        assert_eq!(figures["scored_tokens"], scored);
        assert!((figures["perplexity"].as_f64().unwrap().ln() - loss).abs() < 1e-4, "{figures}");
    }
    measure("perplexity text --context 12", 1, "23 tokens, fewer than two chunks");
    measure("perplexity text", 1, "--context must be from 3 to 96");
}

#[test]
#[cfg(target_os = "linux")]
fn speed_gives_a_rate_for_each_repetition_and_the_memory() {
    let figures = measure("speed --prompt 70 --generate 0 --repetitions 2", 0, "").unwrap();
    let counts =
        ["prompt_tokens_per_second", "generated_tokens_per_second"].map(|key| figures[key].as_array().unwrap().len());
    assert_eq!(counts, [2, 0]);
    // Room for 128 tokens, each with a key and a value of 16 floats.
    assert_eq!(figures["cache_bytes"], 128 * 2 * 16 * 4);
    assert!(figures["peak_resident_bytes"].as_u64() > figures["weight_bytes"].as_u64());
    measure("speed --prompt 96", 1, "holds only 96 tokens");
}
