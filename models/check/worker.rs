//! tenshape's side of `scripts/check-models`. `compare.py` describes the protocol, and `worker.py` is PyTorch's side.

use anyhow::{Result, bail};
use models::fashion_mnist::{self, Split};
use models::source::{CONFIG, Source, WEIGHTS};
use models::{gpt2, memory::resident_bytes, resnet};
use networks::Batch;
use networks::classifier::{Classifier, Recipe, Trainer};
use networks::gpt2::Seq;
use networks::llama::{Config, Llama, Session};
use std::{env, hint::black_box, io, iter, path::Path, time::Instant};
use tenshape::io::{Archive, save_safetensors};
use tenshape::nn::{AttentionOptions, Module, Sampling};
use tenshape::prelude::*;

const GREEDY_TOKENS: usize = 50;

fn reply(seconds: f64) -> Result<()> {
    let ([resident, peak], threads) = (resident_bytes()?, tenshape::get_num_threads());
    println!("{}", serde_json::json!({ "seconds": seconds, "resident": resident, "peak": peak, "threads": threads }));
    Ok(())
}

/// Times `work` for each amount on standard input.
fn serve(mut work: impl FnMut(usize) -> Result<()>) -> Result<()> {
    reply(0.0)?;
    for line in io::stdin().lines() {
        let (amount, start) = (line?.parse()?, Instant::now());
        work(amount)?;
        reply(start.elapsed().as_secs_f64())?;
    }
    Ok(())
}

/// An amount is a number of training steps.
fn classifier(data: &Path) -> Result<()> {
    let (recipe, data) = (Recipe::FASHION_MNIST, fashion_mnist::load(data, Split::Train, Device::Cpu)?);
    let (mut model, mut trainer) = (Classifier::default(), Trainer::new(recipe, data.examples()));
    let loader = data.loader(recipe.batch_size).shuffle(0);
    let mut batches = iter::repeat(&loader).flatten();
    serve(|steps| {
        for batch in batches.by_ref().take(steps) {
            let (images, labels) = batch?;
            trainer.step(&mut model, &images, &labels);
        }
        Ok(())
    })
}

/// An amount is a number of tokens to add to the first prompt. Its logits include those of its greedy tokens.
fn gpt2(results: &Path, first: &str, others: &[&str]) -> Result<()> {
    let model = gpt2::Pretrained::load(gpt2::DEFAULT_MODEL, Device::Cpu)?;
    let prompt = model.encode(first)?;
    let generate = |count| model.network.generate(&prompt, count, Sampling::greedy())?.collect::<Result<Vec<_>, _>>();
    serve(|count| Ok(generate(count).map(drop)?))?;

    let added = stack!(generate(GREEDY_TOKENS)?, dim = 1);
    let continued = cat!([prompt, added], dim = 1).with_shape::<shape![Batch, Seq]>()?;
    let weight_bytes = (size_of::<f32>() * model.network.num_parameters()) as i64;
    let mut tensors = vec![("weight_bytes".to_owned(), DynTensor::scalar(weight_bytes))];
    for (index, tokens) in iter::once(Ok(continued)).chain(others.iter().map(|text| model.encode(text))).enumerate() {
        let tokens = tokens?;
        tensors.push((format!("logits.{index}"), no_grad(|| model.network.forward(&tokens)).into_dyn()));
        tensors.push((format!("tokens.{index}"), tokens.into_dyn()));
    }
    Ok(save_safetensors(results, tensors)?)
}

/// Answers each prompt that `llama_reference.py` has recorded, all in one session. It takes no amounts.
fn llama(model: &str, recorded: &Path, results: &Path) -> Result<()> {
    let mut source = Source::new("LLAMA_MODEL", model, &[CONFIG, WEIGHTS])?;
    let model = Llama::load(&Config::from_json(&source.config()?)?, &source.weights()?, Device::Cpu)?;
    let (recorded, mut session, mut tensors) = (Archive::open_safetensors(recorded)?, Session::new(&model), Vec::new());
    for turn in 0..recorded.names().filter(|name| name.starts_with("prompt.")).count() {
        let tokens = |name| recorded.load_dyn(&format!("{name}.{turn}"))?.to_vec::<i64>();
        let (prompt, theirs) = (tokens("prompt")?, tokens("answer")?);
        let answer = session.generate(&prompt, Sampling::greedy())?.take(theirs.len()).collect::<Result<_, _>>()?;
        // The logits follow transformers' answer, so that they can be compared even where the answers part.
        let logits = (0..theirs.len()).map(|count| session.read(&[&prompt, &theirs[..count]].concat()));
        let logits = logits.collect::<Result<Vec<_>, _>>()?;
        tensors.push((format!("answer.{turn}"), DynTensor::from_vec::<i64>(answer, &[theirs.len()])?));
        tensors.push((format!("logits.{turn}"), stack!(logits, dim = 0).into_dyn()));
    }
    save_safetensors(results, tensors)?;
    serve(|_| Ok(()))
}

/// An amount is the size of one batch.
fn resnet18(image: &Path, results: &Path) -> Result<()> {
    let model = resnet::Pretrained::load(resnet::DEFAULT_MODEL, Device::Cpu)?;
    let input = model.preprocessing.load(image)?;
    let logits = no_grad(|| model.network.forward(&input));
    save_safetensors(results, [("input", input.as_dyn()), ("logits", logits.as_dyn())])?;
    serve(|batch| {
        let images = expand!(slice!(input[0]), Batch(batch), -1, -1, -1).contiguous();
        drop(black_box(no_grad(|| model.network.forward(&images))));
        Ok(())
    })
}

/// An amount is the length of a sequence.
fn attention() -> Result<()> {
    serve(|length| {
        let [query, key, value] = [(); 3].map(|()| randn![1, 2, Seq(length), 64]);
        drop(black_box(query.scaled_dot_product_attention(
            &key,
            &value,
            None,
            AttentionOptions::new().is_causal(true),
        )));
        Ok(())
    })
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    reply(0.0)?;
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["fashion-mnist", data] => classifier(data.as_ref()),
        ["gpt2", results, first, ref others @ ..] => gpt2(results.as_ref(), first, others),
        ["llama", model, recorded, results] => llama(model, recorded.as_ref(), results.as_ref()),
        ["resnet18", image, results] => resnet18(image.as_ref(), results.as_ref()),
        ["attention"] => attention(),
        _ => bail!(
            "usage: check-worker fashion-mnist DATA | gpt2 RESULTS TEXT.. | llama MODEL RECORDED RESULTS \
             | resnet18 IMAGE RESULTS | attention"
        ),
    }
}
