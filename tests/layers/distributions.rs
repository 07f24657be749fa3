//! Distributions give PyTorch's values and gradients, and draw what those say.

use tenshape::{distributions::*, prelude::*};

use crate::{Tensors, assert_close, assert_refused, recorded};

type Parameters = Tensor<shape![2, 3], f64>;

/// `results` gets the parameters of two distributions, and a value.
#[track_caller]
fn check<S: Shape, T: Element>(
    name: &str,
    results: impl Fn(&Parameters, &Parameters, &Tensor<S, T>) -> Vec<(&'static str, DynTensor)>,
) {
    let case = recorded(name);
    let (x, y): (Parameters, Parameters) = (case["x"].typed().unwrap(), case["y"].typed().unwrap());
    let x = x.with_requires_grad(true);
    let (mut outputs, mut gradients) = (Tensors::new(), Tensors::new());
    for (name, output) in results(&x, &y, &case["value"].typed().unwrap()) {
        let options = tenshape::autograd::GradOptions::new().retain_graph(true);
        output.sin().and_then(|loss| loss.sum()?.backward_using(None, options)).unwrap();
        gradients.insert(name.into(), x.grad().unwrap().into_dyn());
        outputs.insert(name.into(), output);
        x.zero_grad();
    }
    assert_close(&outputs, &recorded(&format!("{name}.out")), 1e-11);
    assert_close(&gradients, &recorded(&format!("{name}.grad")), 1e-11);
}

macro_rules! results {
    ($p:expr, $q:expr, $value:expr; $($property:ident),*) => {{
        let p = $p;
        vec![
            ("log_prob", p.log_prob($value).into_dyn()),
            ("kl", p.kl_divergence(&$q).into_dyn()),
            $((stringify!($property), p.$property().into_dyn()),)*
        ]
    }};
}

#[test]
fn values_and_gradients_are_pytorchs() {
    let ways: [(_, fn(&Parameters) -> _); 2] =
        [("logits", Categorical::from_logits), ("probs", Categorical::from_probs)];
    for (way, make) in ways {
        let name = format!("categorical_{way}");
        check::<shape![2, 2], i64>(&name, |x, y, value| results!(make(x), make(y), value; entropy, probs, logits));
    }
    let ways: [(_, fn(&Parameters) -> _); 2] = [("logits", Bernoulli::from_logits), ("probs", Bernoulli::from_probs)];
    for (way, make) in ways {
        let name = format!("bernoulli_{way}");
        check::<shape![3], f64>(&name, |x, y, value| results!(make(x), make(y), value; entropy, probs, logits, stddev));
    }
    let make = |x: &Parameters| Normal::new(slice!(x[0]), slice!(x[1]));
    check::<shape![2, 3], f64>("normal", |x, y, value| results!(make(x), make(y), value; entropy, mean, variance));
    assert!(Normal::new(1.0, 2.0).cdf(&tensor![1.0, 3.0]).allclose(&tensor![0.5, 0.841_344_7], 1e-6, 0.0));
    assert!(Normal::new(1.0, 2.0).icdf(&tensor![0.5, 0.841_344_7]).allclose(&tensor![1.0, 3.0], 1e-5, 0.0));
}

#[test]
fn draws_have_the_right_frequencies() {
    manual_seed(0);
    // Five standard errors of a frequency of a half.
    let is_near = |found: Tensor<shape![3]>, expected: &Tensor<shape![3]>| found.allclose(expected, 0.0, 0.04);
    let (count, probs) = (dim![4000], tensor![0.0, 0.25, 0.75]);
    let frequencies = |classes: Tensor<shape![4000], i64>| classes.one_hot(dim![3]).to_dtype::<f32>().mean_dim::<0>();
    assert!(is_near(frequencies(Categorical::from_probs(&(&probs * 3)).sample_n(count)), &probs));
    assert!(is_near(frequencies(Categorical::from_logits(&expand!(probs.log(), count, 3)).sample()), &probs));
    assert!(is_near(Bernoulli::from_probs(&probs).sample_n(count).mean_dim::<0>(), &probs));
    assert!(is_near(expand!(probs, count, 3).bernoulli().mean_dim::<0>(), &probs));
    let draws = Normal::new(&probs, 0.5).sample_n(count);
    assert!(is_near(draws.mean_dim::<0>(), &probs) && is_near(draws.std_dim::<0>(), &full!([3], 0.5)));
}

#[test]
fn only_a_reparameterised_draw_has_a_gradient() {
    let (loc, scale) = (tensor![1.0, requires_grad = true], tensor![2.0, requires_grad = true]);
    let normal = Normal::new(&loc, &scale);
    assert!(!normal.sample().requires_grad() && !loc.bernoulli().requires_grad());
    let draw = normal.rsample();
    draw.backward();
    assert_eq!(loc.grad().unwrap(), tensor![1.0]);
    assert!(scale.grad().unwrap().allclose(&((draw - 1.0) / 2.0), 1e-5, 1e-6));
}

#[test]
fn a_class_that_is_ruled_out_spoils_no_gradient() {
    let logits = tensor![[0.0, f32::NEG_INFINITY, 1.0], requires_grad = true];
    let (masked, even) = (Categorical::from_logits(&logits), Categorical::from_logits(&zeros![3]));
    ((masked.entropy() + masked.kl_divergence(&even) * 3 + masked.log_prob(&tensor![2])) * 100).backward();
    assert!(logits.grad().unwrap().isfinite().all().item());
    assert_eq!(even.kl_divergence(&masked).item(), f32::INFINITY);
    assert_eq!(even.kl_divergence(&Categorical::from_probs(&tensor![1.0, 0.0, 1.0])).item(), f32::INFINITY);
    assert!(even.kl_divergence(&Categorical::from_logits(&tensor![0.0, -300.0, 0.0])).item().is_finite());
    assert_eq!(masked.mode(), tensor![2]);
}

#[test]
fn halves_keep_their_dtype() {
    let logits = zeros![2, 4, dtype = bf16];
    assert_eq!(Categorical::from_logits(&logits).perplexity(), full!([2], 4.0, dtype = bf16));
    assert_eq!(Bernoulli::from_logits(&logits).variance(), full!([2, 4], 0.25, dtype = bf16));
    assert_eq!(Normal::new(&logits, 1).rsample_n(dim![3]).as_dyn().dtype(), DType::BF16);
}

#[test]
fn parameters_and_values_that_are_not_valid_are_named() {
    assert_refused("Normal: the standard deviation must be above 0, not -0.1", || Normal::new(0, tensor![1.0, -0.1]));
    assert_refused("must be finite, not NaN", || Categorical::from_logits(&tensor![0.0, f32::NAN]));
    assert_refused("must be finite, not -inf", || Categorical::from_logits(&tensor![f32::NEG_INFINITY]));
    assert_refused("must be at least 0, not -1", || Categorical::from_probs(&tensor![2.0, -1.0]));
    assert_refused("a finite sum above 0, not 0", || Categorical::from_probs(&zeros![2]));
    assert_refused("at least one class", || Categorical::from_logits(&zeros![2, 0]));
    assert_refused("log_prob: index 2 is out of range", || Categorical::from_logits(&zeros![2]).log_prob(&tensor![2]));
    assert_refused("from 0 to 1, not 1.5", || Bernoulli::from_probs(&tensor![1.5]));
    assert_refused("bernoulli: a probability must be from 0 to 1, not NaN", || tensor![f32::NAN].bernoulli());
    assert_refused("must be 0 or 1, not 0.5", || Bernoulli::from_logits(&zeros![1]).log_prob(&tensor![0.5]));
}
