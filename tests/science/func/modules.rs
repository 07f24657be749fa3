//! Transforms over a module's parameters.

use super::{assert_near, looped};
use tenshape::{
    ErrorKind, Result, func,
    nn::{Conv2d, Embedding, GroupNorm, Linear, Lstm, Module, TransformerEncoderLayer},
    prelude::*,
};

/// One of each kind of layer that has a kernel of its own.
#[derive(Clone, Module)]
struct Mixed {
    embedding: Embedding<dim![7], dim![4]>,
    encoder: TransformerEncoderLayer<dim![4], dim![8]>,
    lstm: Lstm<dim![4], dim![4]>,
    conv: Conv2d<dim![1], dim![2], 3, 1, 1>,
    norm: GroupNorm<dim![2]>,
    head: Linear<dim![4], dim![3]>,
}

impl Mixed {
    fn new() -> Self {
        Self {
            embedding: Embedding::default(),
            encoder: TransformerEncoderLayer::new(dim![4], dim![2], dim![8]).dropout(0.0),
            lstm: Lstm::new(dim![4], dim![4]),
            conv: Conv2d::default(),
            norm: GroupNorm::new(1, dim![2]),
            head: Linear::default(),
        }
    }

    fn loss(&self, tokens: &Tensor<shape![5], i64>, label: &Tensor<(), i64>) -> Tensor<()> {
        let (states, _) = self.lstm.forward(&self.encoder.forward(&self.embedding.forward(tokens).unsqueeze::<0>()));
        let features = self.norm.forward(&self.conv.forward(&states.unsqueeze::<0>())).gelu();
        self.head.forward(&features.flatten::<0, 2>().mean_dim::<0>()).cross_entropy(label)
    }
}

#[test]
fn each_example_gets_the_gradient_that_backward_gives_it() {
    manual_seed(0);
    let (model, tokens, labels) = (Mixed::new(), randint!(0, 7, [3, 5]), tensor![2, 0, 1]);
    let map = || func::vmap(|(x, y)| func::grad(|model| model.loss(x, y), &model), (&tokens, &labels));
    let (recorded, plain) = (map(), no_grad(map));
    assert!(model.parameters().iter().all(|parameter| parameter.grad().is_none()));
    assert_eq!(plain.len(), model.parameters().len());

    func::vmap(|(x, y)| model.loss(x, y), (&tokens, &labels)).sum().backward();
    for (name, parameter) in model.named_parameters() {
        assert_near(&parameter.grad().unwrap(), &plain[&name].sum_dim(0).unwrap());
        assert_near(&recorded[&name], &plain[&name]);
    }
    for i in 0..3 {
        model.zero_grad();
        model.loss(&slice!(tokens[i]), &slice!(labels[i])).backward();
        for (name, parameter) in model.named_parameters() {
            assert_near(&plain[&name].select(0, i).unwrap(), &parameter.grad().unwrap());
        }
    }
}

#[test]
fn an_ensemble_runs_and_learns_at_once() -> Result<()> {
    manual_seed(0);
    let (models, tokens, label) = ([Mixed::new(), Mixed::new()], randint!(0, 7, [5]), Tensor::scalar(1));
    let stacked = func::stack_parameters(&models)?;
    let losses = func::vmap(|own| Ok(func::with_parameters(&models[0], own)?.loss(&tokens, &label)), &stacked)?;
    assert_near(losses.as_dyn(), &looped(2, |i| models[i as usize].loss(&tokens, &label).into_dyn()));
    losses.sum().backward();
    for model in &models {
        let expected = func::grad(|model| model.loss(&tokens, &label), model);
        model.named_parameters().iter().for_each(|(name, own)| assert_near(&own.grad().unwrap(), &expected[name]));
    }
    Ok(())
}

#[test]
fn a_step_of_training_can_be_differentiated() -> Result<()> {
    let mut layer = Linear::<dim![1], dim![1]>::default();
    layer.load_state_dict([("weight".into(), tensor![[3.0]].into_dyn()), ("bias".into(), zeros![1].into_dyn())])?;
    let loss = |layer: &Linear<dim![1], dim![1]>| layer.forward(&ones![1]).square().sum();
    // The step takes the output from 3 to 0.6 * 3, so the loss is then (0.6 * (weight + bias))².
    let mut stepped = func::grad(loss, &layer);
    for (name, parameter) in layer.named_parameters() {
        stepped.insert(name.clone(), parameter.sub_scaled(&stepped[&name], 0.1)?);
    }
    loss(&func::with_parameters(&layer, &stepped)?).backward();
    assert_near(layer.weight.grad().unwrap().as_dyn(), tensor![[2.16]].as_dyn());

    let x = tensor![2.0];
    assert_eq!(func::jvp(|layer| layer.forward(&x), &layer, &layer.state_dict()).1, tensor![6.0]);
    assert_eq!(func::hessian(loss, &layer)["weight"]["bias"], tensor![[[2.0]]].into_dyn());
    assert_eq!(func::grad(|(layer, x)| layer.forward(x).sum(), (&layer, &x)).1, tensor![3.0]);

    stepped.insert("bias".into(), zeros![2].into_dyn());
    assert_eq!(func::with_parameters(&layer, &stepped).unwrap_err().kind(), ErrorKind::Shape);
    stepped.insert("biases".into(), zeros![1].into_dyn());
    let error = func::with_parameters(&layer, &stepped).unwrap_err();
    assert_eq!(error.to_string(), r#"with_parameters: the module has no parameter named "biases""#);
    Ok(())
}
