//! L-BFGS. `scripts/make_lbfgs_fixtures.py` records what PyTorch's gives.

use tenshape::{
    Error, ErrorKind,
    io::Archive,
    nn::{Linear, Module},
    optim::{self, Adam, Lbfgs, Optimizer},
    prelude::*,
};

use crate::{Tensors, assert_close, assert_refused, within};

type Network = (Linear<dim![3], dim![4], f64>, Linear<dim![4], dim![1], f64>);
type Loss = Tensor<shape![], f64>;

fn archive() -> Archive {
    Archive::open_safetensors(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layers/lbfgs.safetensors")).unwrap()
}

fn network() -> Network {
    let mut network = Network::default();
    network.load_state_dict(within(&archive(), "start")).unwrap();
    network
}

fn backward<T: Float>(loss: Tensor<shape![], T>) -> Tensor<shape![], T> {
    loss.backward();
    loss
}

fn regression() -> impl Fn(&Network) -> Loss {
    let x: Tensor<shape![16, 3], f64> = archive().load("data.x").unwrap();
    let y: Tensor<shape![16, 1], f64> = archive().load("data.y").unwrap();
    move |(hidden, output)| backward(output.forward(&hidden.forward(&x).tanh()).mse_loss(&y))
}

#[test]
fn every_point_that_it_tries_is_pytorchs() {
    let wolfe = |lr| Lbfgs::new(lr).strong_wolfe(true);
    let cases = [
        ("plain", Lbfgs::new(0.5).max_iter(6)),
        ("short_history", Lbfgs::new(0.3).max_iter(5).history_size(2)),
        ("wolfe", wolfe(1.0).max_iter(8)),
        ("wolfe_from_too_far", wolfe(50.0).max_eval(40).max_iter(6)),
        ("wolfe_from_too_near", wolfe(0.001).max_iter(6).max_eval(40)),
        ("few_evaluations", wolfe(20.0).max_eval(4)),
        ("loose_gradient", wolfe(1.0).tolerance_grad(0.05)),
        ("loose_change", wolfe(1.0).tolerance_change(0.01)),
    ];
    for (case, mut lbfgs) in cases {
        let (mut network, loss, mut losses) = (network(), regression(), Vec::new());
        for _ in 0..3 {
            let first = losses.len();
            let returned = lbfgs.step(&mut network, |network| {
                let loss = loss(network);
                losses.push(loss.item());
                loss
            });
            assert_eq!(returned, losses[first]);
        }
        let mut found = Tensors::from([("losses".into(), DynTensor::from_slice(&losses, &[losses.len()]).unwrap())]);
        found.extend(network.state_dict().into_iter().map(|(name, value)| (format!("end.{name}"), value)));
        println!("{case}");
        assert_close(&found, &within(&archive(), case), 1e-8);
    }
}

#[test]
fn a_checkpoint_resumes_bit_for_bit() {
    let (mut network, loss, file) = (network(), regression(), tempfile::NamedTempFile::new().unwrap());
    let mut lbfgs = Lbfgs::new(0.9).max_iter(13).history_size(11).strong_wolfe(true);
    lbfgs.step(&mut network, &loss);
    optim::save_checkpoint(file.path(), &network, &lbfgs).unwrap();
    lbfgs.step(&mut network, &loss);

    let (mut resumed, mut other) = (Network::default(), Lbfgs::new(1.0));
    optim::load_checkpoint(file.path(), &mut resumed, &mut other).unwrap();
    other.step(&mut resumed, &loss);
    assert_close(&resumed.state_dict(), &network.state_dict(), 0.0);
    assert_close(&other.state_dict(), &lbfgs.state_dict(), 0.0);
    assert_eq!(other.steps(), 2);

    let refusal = |optimizer: &mut dyn Optimizer, state| optimizer.load_state_dict(state).unwrap_err().to_string();
    assert!(refusal(&mut Adam::new(0.1), lbfgs.state_dict()).contains("\"lbfgs\""));
    assert!(refusal(&mut other, Adam::new(0.1).state_dict()).contains("\"adam\""));
    let mut cut = lbfgs.state_dict();
    cut.remove("history.3.step");
    assert!(refusal(&mut other, cut).contains("history.4.step"));
}

#[test]
fn the_line_search_backs_away_from_a_loss_that_is_not_finite() {
    let loss = |x: &Loss| backward(x - x.log());
    let mut x = full![[], 30.0, dtype = f64, requires_grad = true];
    Lbfgs::new(1.0).max_iter(50).strong_wolfe(true).step(&mut x, loss);
    assert!((x.item() - 1.0).abs() < 1e-4, "{x}");

    let mut x = full![[], 30.0, dtype = f64, requires_grad = true];
    assert_refused("strong_wolfe", || Lbfgs::new(1.0).step(&mut x, loss));
    assert_eq!(x.item(), 30.0);
}

#[test]
fn a_step_that_fails_changes_nothing() {
    let (mut network, loss, mut lbfgs) = (network(), regression(), Lbfgs::new(0.5).max_iter(6));
    lbfgs.step(&mut network, &loss);
    let (weights, state, mut calls) = (network.state_dict(), lbfgs.state_dict(), 0);
    let outcome = lbfgs.try_step(&mut network, |network| {
        calls += 1;
        if calls == 4 { Err(Error::new(ErrorKind::Value, "the data ran out")) } else { Ok(loss(network)) }
    });
    assert_eq!(outcome.unwrap_err().to_string(), "the data ran out");
    assert_close(&network.state_dict(), &weights, 0.0);
    assert_close(&lbfgs.state_dict(), &state, 0.0);
}

#[test]
fn frozen_and_unused_parameters_stay_and_dtypes_may_differ() {
    let leaf = || tensor![2.0, -1.0, requires_grad = true];
    let mut model = (leaf(), leaf(), leaf(), full![[], 5.0, dtype = f64, requires_grad = true]);
    model.1.requires_grad_(false);
    no_grad(|| {
        Lbfgs::new(1.0).step(&mut model, |(w, frozen, _, v)| {
            backward((w - 3.0 * frozen).square().sum().to_dtype::<f64>() + (v - 1.0).square())
        })
    });
    approx::assert_abs_diff_eq!(model.0, tensor![6.0, -3.0], epsilon = 1e-5);
    assert_eq!((&model.1, &model.2), (&leaf(), &leaf()));
    approx::assert_abs_diff_eq!(model.3.item(), 1.0, epsilon = 1e-5);
}

#[test]
fn what_would_not_learn_is_refused() {
    let (mut first, loss, mut lbfgs) = (network(), regression(), Lbfgs::new(0.5).max_iter(2));
    assert_refused("call `backward`", || lbfgs.step(&mut first, |network| network.0.weight.sum()));
    assert_refused("is a clone", || lbfgs.step(&mut first.clone(), &loss));
    assert_refused("with a closure", || Optimizer::step(&mut lbfgs, &mut first));
    assert_refused("`history_size` must be at least 1", || Lbfgs::new(1.0).history_size(0));
    let mut half = ones![2, dtype = bf16, requires_grad = true];
    assert_refused("need f32 or f64", || lbfgs.step(&mut half, |w| backward(w.sum())));

    lbfgs.step(&mut first, &loss);
    assert_refused("not those of the history", || lbfgs.step(&mut network(), &loss));
    let mut copy = first.deep_clone();
    assert_eq!(lbfgs.clone().step(&mut copy, &loss), lbfgs.step(&mut first, &loss));
    assert_close(&copy.state_dict(), &first.state_dict(), 0.0);
}

#[test]
fn a_complex_parameter_counts_as_its_two_parts() {
    let target = tensor![[Complex::<f64>::new(1.0, -2.0)], [Complex::new(0.5, 3.0)]];
    let mut z = zeros_like!(target).with_requires_grad(true);
    Lbfgs::new(1.0).step(&mut z, |z| backward((z - &target).abs().square().sum()));
    assert!((z - target).abs().max().item() < 1e-8);
}
