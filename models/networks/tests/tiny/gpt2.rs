use crate::{assert_gradients_match, device, recorded, results};
use approx::{assert_abs_diff_eq, assert_relative_eq};
use networks::Batch;
use networks::gpt2::{Config, Gpt2, Seq, Tokens, Vocab};
use serde_json::json;
use tenshape::nn::{self, Module, Sampling};
use tenshape::{Result, io, prelude::*};

fn config() -> Config {
    let sizes = json!({ "vocab_size": 19, "n_positions": 16, "n_embd": 12, "n_layer": 2, "n_head": 3 });
    serde_json::from_value(sizes).unwrap()
}

fn tiny() -> (Gpt2, Tokens) {
    let mut model = Gpt2::load(&config(), &recorded("gpt2")).unwrap();
    model.to(device()).unwrap();
    let tokens: Tokens = results("gpt2").load("tokens").unwrap();
    (model, tokens.to(device()))
}

#[test]
fn logits_and_gradients_are_those_of_transformers() -> Result<()> {
    let ((model, tokens), results) = (tiny(), results("gpt2"));
    let logits = model.forward(&tokens);
    assert_abs_diff_eq!(logits, results.load::<shape![Batch, Seq, Vocab], f32>("logits")?.to(device()), epsilon = 1e-4);

    let (guesses, answers) = (slice!(logits[.., ..-1]), slice!(tokens[.., 1..]));
    guesses.flatten::<0, 1>().cross_entropy(&answers.flatten::<0, 1>()).backward();
    assert_gradients_match(&model, &results);
    Ok(())
}

#[test]
fn the_loss_in_bf16_is_close_to_that_of_transformers_logits() -> Result<()> {
    let (_, tokens) = tiny();
    let mut model = Gpt2::<bf16>::load(&config(), &recorded("gpt2"))?;
    model.to(device())?;
    let (inputs, targets) = (narrow!(tokens, 1, 0, Seq(6)), narrow!(tokens, 1, 1, Seq(6)));
    let logits = results("gpt2").load::<shape![Batch, Seq, Vocab], f32>("logits")?.to(device());
    let expected = narrow!(logits, 1, 0, Seq(6)).flatten::<0, 1>().cross_entropy(&targets.flatten::<0, 1>());
    assert_relative_eq!(model.loss(&inputs, &targets), expected, max_relative = 1e-2);
    Ok(())
}

#[test]
fn each_dropout_acts_in_training_only() -> Result<()> {
    manual_seed(0);
    let (_, tokens) = tiny();
    for name in ["embd_pdrop", "attn_pdrop", "resid_pdrop"] {
        let mut settings = serde_json::to_value(config().with_dropout(0.0)).unwrap();
        settings[name] = json!(0.5);
        let mut model = <Gpt2>::new(&serde_json::from_value(settings).unwrap())?;
        model.to(device())?;
        assert_ne!(model.forward(&tokens), model.forward(&tokens), "{name}");
        model.eval();
        assert_eq!(model.forward(&tokens), model.forward(&tokens), "{name}");
    }
    Ok(())
}

#[test]
fn the_initial_weights_are_those_of_gpt2() -> Result<()> {
    manual_seed(0);
    let mut config = config();
    (config.n_embd, config.n_layer) = (48, 2);
    for (name, parameter) in <Gpt2>::new(&config)?.named_parameters() {
        let expected = match () {
            () if name.ends_with("bias") => 0.0,
            () if name.contains("ln_") => 1.0,
            () if name.contains("c_proj") => 0.01,
            () => 0.02,
        };
        assert_relative_eq!(parameter.square()?.mean()?.item::<f32>()?.sqrt(), expected, max_relative = 0.1);
    }
    Ok(())
}

#[test]
fn greedy_tokens_are_those_of_transformers_to_the_end_of_the_context() -> Result<()> {
    let (model, prompt) = tiny();
    let added = model.generate(&prompt, 9, Sampling::greedy())?.collect::<Result<Vec<_>>>()?;
    assert_eq!(stack!(added, dim = 1), results("gpt2").load::<shape![Batch, usize], i64>("greedy")?.to(device()));
    Ok(())
}

#[test]
fn the_cache_gives_the_same_logits_in_pieces_of_any_length() {
    let (model, tokens) = tiny();
    let whole = model.forward(&tokens);
    let mut caches = model.caches();
    for length in [2, 1, 3, 1] {
        let logits = model.next_logits(&narrow!(tokens, 1, caches[0].len(), Seq(length)), &mut caches);
        assert_abs_diff_eq!(logits, slice!(whole[.., caches[0].len() - 1]), epsilon = 1e-5);
    }
}

#[test]
fn a_request_that_cannot_be_met_says_why() {
    let (model, _) = tiny();
    let refusal = |length, token: i64, count, sampling| {
        model.generate(&full!([Batch(1), Seq(length)], token), count, sampling).err().unwrap().to_string()
    };
    for (message, expected) in [
        (refusal(0, 1, 1, Sampling::greedy()), "the prompt is empty"),
        (refusal(17, 1, 1, Sampling::greedy()), "has 17 tokens, and the model's context holds 16"),
        (refusal(10, 1, 7, Sampling::greedy()), "ask for at most 6"),
        (refusal(10, 1, usize::MAX, Sampling::greedy()), "ask for at most 6"),
        (refusal(2, 19, 1, Sampling::greedy()), "token 19 is outside the model's vocabulary of 19"),
        (refusal(2, -1, 1, Sampling::greedy()), "token -1 is outside"),
        (refusal(2, 1, 1, Sampling::new().top_k(0)), "a k of at least 1"),
        (refusal(2, 1, 1, Sampling::new().temperature(f64::NAN)), "the temperature is NaN"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_config_that_would_give_wrong_results_is_refused() {
    let config = serde_json::from_value(json!({ "n_head": 7, "activation_function": "relu" })).unwrap();
    let message = <Gpt2>::new(&config).err().unwrap().to_string();
    assert!(message.contains("a multiple of n_head") && message.contains("activation_function"), "{message}");
}

#[test]
fn stored_masks_are_ignored_and_every_other_misfit_is_listed() -> Result<()> {
    let mut tensors = io::Archive::open_safetensors(recorded("gpt2"))?.load_all()?;
    tensors.remove("transformer.ln_f.bias");
    for name in ["h.0.attn.bias", "stray", "transformer.wpe.weight"] {
        tensors.insert(name.into(), zeros![3].into_dyn());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    io::save_safetensors(file.path(), tensors)?;

    let message = <Gpt2>::load(&config(), file.path()).err().unwrap().to_string();
    assert!(["ln_f.bias", "stray", "wpe.weight"].iter().all(|name| message.contains(name)), "{message}");
    assert!(!message.contains("attn.bias"), "{message}");
    Ok(())
}

#[test]
fn the_full_model_has_the_published_size() -> Result<()> {
    assert_eq!(nn::skip_init(|| <Gpt2>::new(&Config::default()))?.num_parameters(), 124_439_808);
    Ok(())
}
