//! A run that is saved and loaded goes on as if it had not stopped.

use tenshape::{Generator, io, nn::*, optim::*, prelude::*};

use crate::Tensors;

type Model = (Conv2d<dim![1], dim![2], 3>, BatchNorm2d<dim![2]>, Dropout, Linear<usize, dim![3]>);

fn model(features: usize) -> Model {
    (Conv2d::new(dim![1], dim![2]), BatchNorm2d::new(dim![2]), Dropout::new(0.3), Linear::new(features, dim![3]))
}

/// The data, the dropout, the statistics and the schedule all depend on what came before.
fn train(model: &mut Model, optimizer: &mut dyn Optimizer, until: usize) {
    let schedule = Schedule::cosine(0.05, 12).warmup(3);
    while optimizer.steps() < until {
        let (conv, norm, dropout, head) = &*model;
        let features = dropout.forward(&norm.forward(&conv.forward(&randn![4, 1, 4, 4])));
        model.zero_grad();
        head.forward(&view!(features, 4, -1)).cross_entropy(&randint!(3, [4])).backward();
        clip_grad_norm_(model, 1.0);
        optimizer.set_learning_rate(schedule.at(optimizer.steps()));
        optimizer.step(model);
    }
}

fn everything(model: &Model, optimizer: &dyn Optimizer) -> (Tensors, Tensors, Generator) {
    (model.state_dict(), optimizer.state_dict(), Generator::current())
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    fn check<O: Optimizer + Clone>(configured: O, fresh: O) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.safetensors");
        let run = |until| {
            manual_seed(5);
            let (mut model, mut optimizer) = (model(8), configured.clone());
            train(&mut model, &mut optimizer, until);
            (model, optimizer)
        };
        let (model, optimizer) = run(12);
        let unbroken = everything(&model, &optimizer);
        for stop in [0, 1, 7] {
            let (model, optimizer) = run(stop);
            save_checkpoint(&path, &model, &optimizer).unwrap();
            manual_seed(6);
            let (mut model, mut optimizer) = (self::model(8), fresh.clone());
            load_checkpoint(&path, &mut model, &mut optimizer).unwrap();
            train(&mut model, &mut optimizer, 12);
            assert_eq!(everything(&model, &optimizer), unbroken, "stopped after {stop}");
        }
    }
    check(Sgd::new(0.1), Sgd::new(1.0).momentum(0.5));
    check(Sgd::new(0.1).momentum(0.9).dampening(0.1).weight_decay(0.01), Sgd::new(1.0));
    check(Adam::new(0.1).betas(0.8, 0.9).amsgrad(true), Adam::new(1.0));
    check(AdamW::new(0.1).eps(1e-6), AdamW::new(1.0));
}

/// Files that users hold depend on every name here.
#[test]
fn the_format_without_halves_is_version_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.safetensors");
    let (mut model, mut adam) = (Linear::new(dim![1], dim![1]).without_bias(), Adam::new(0.5).amsgrad(true));
    model.forward(&ones![1]).backward();
    adam.step(&mut model);
    manual_seed(u64::MAX);
    save_checkpoint(&path, &model, &adam).unwrap();

    let saved = io::Archive::open_safetensors(&path).unwrap().load_all().unwrap();
    let listed = saved.iter().map(|(name, tensor)| format!("{} {}", name.replace("optimizer", ""), tensor.dtype()));
    let expected = "generator i64, model.weight f32, .adam.amsgrad bool, .adam.beta1 f64, .adam.beta2 f64, \
        .adam.eps f64, .adam.lr f64, .adam.weight_decay f64, .state.weight.exp_avg f32, .state.weight.exp_avg_sq f32, \
        .state.weight.max_exp_avg_sq f32, .state.weight.step i64, .steps i64, .version i64, version i64";
    assert_eq!(Vec::from_iter(listed).join(", "), expected);
    assert_eq!(saved["generator"], tensor![-1, 0].into_dyn());
    assert_eq!([&saved["version"], &saved["optimizer.version"]], [&DynTensor::scalar(1_i64); 2]);

    let mut sgd = Sgd::new(0.5).momentum(0.9);
    sgd.step(&mut model);
    let expected = "sgd.dampening sgd.lr sgd.momentum sgd.nesterov sgd.weight_decay state.weight.momentum_buffer \
        state.weight.step steps version";
    assert_eq!(Vec::from_iter(sgd.state_dict().into_keys()).join(" "), expected);
}

#[test]
fn a_checkpoint_that_does_not_fit_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.safetensors");
    let (mut saved, mut adam) = (model(8), Adam::new(0.1));
    train(&mut saved, &mut adam, 2);
    save_checkpoint(&path, &saved, &adam).unwrap();
    let good = io::Archive::open_safetensors(&path).unwrap().load_all().unwrap();

    let refuses = |mut model: Model, optimizer: &mut dyn Optimizer, words: &str| {
        let before = everything(&model, optimizer);
        let error = load_checkpoint(&path, &mut model, optimizer).unwrap_err().to_string();
        assert!(error.starts_with("load_checkpoint: ") && error.contains(words), "{error}");
        assert_eq!(everything(&model, optimizer), before);
    };
    refuses(model(9), &mut Adam::new(0.5), r#""3.weight" is [3, 8] but should be [3, 9]"#);
    refuses(model(8), &mut AdamW::new(0.5), r#"the state is that of "adam", not of "adamw""#);

    let one = |value: i64| Some(DynTensor::scalar(value));
    for (name, tensor, words) in [
        ("version", one(2), "in version 2, but this release reads version 1"),
        ("version", None, "it is not a checkpoint of a training run"),
        ("optimizer.version", one(3), "an optimiser's state in version 3"),
        ("optimizer.state.3.bias.master_weight", Some(ones![3].into_dyn()), "1 extra"),
        ("generator", None, r#"1 missing: "generator""#),
        ("notes", one(0), r#"1 extra: "notes""#),
        ("optimizer.steps", one(-1), "no count of steps"),
        ("optimizer.adam.beta1", Some(DynTensor::scalar(1.5_f64)), "`beta1` must be"),
        ("optimizer.state.3.bias.exp_avg", None, r#"1 missing: "state.3.bias.exp_avg""#),
        ("optimizer.state.3.bias.exp_avg_sq", Some(ones![2].into_dyn()), "is [2] but should be [3]"),
    ] {
        let mut spoiled = good.clone();
        spoiled.remove(name);
        spoiled.extend(tensor.map(|tensor| (name.to_owned(), tensor)));
        io::save_safetensors(&path, spoiled).unwrap();
        refuses(model(8), &mut Adam::new(0.5), words);
    }
}
