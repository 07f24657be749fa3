//! Training steps of the networks in `models/networks`. `torch_models.py` is PyTorch's side.

use crate::{DEVICE, Tenshape, index_tensor, make, time, tracked};
use contestants::{Case, indices, serve_steps, uniform};
use networks::{
    Batch,
    gpt2::{Config, Gpt2, Seq, Tokens},
    resnet::{Classes, Maps, ResNet18},
};
use tenshape::nn::{self, Module};
use tenshape::optim::{self, AdamW, Optimizer};
use tenshape::{Result, prelude::*};

pub const LEARNING_RATE: f64 = 3e-4;

pub fn time_step<T: Float>(case: &Case) -> Result<()> {
    let [batch] = &case.operands[..] else { panic!("a step takes one batch") };
    match (&*case.op, &numbers(case)[..], &batch.sizes[..]) {
        ("gpt", ..) => gpt::<T>(case, 0).and_then(|(model, [x, y])| train(case, model, |model| model.loss(&x, &y))),
        ("resnet18", &[classes], &[count, ..]) => {
            let images: Maps<dim![3], T> = make(batch, T::DTYPE)?.try_into()?;
            let labels: Tensor<shape![Batch], i64> = index_tensor(count, classes)?.try_into()?;
            let model = nn::skip_init(|| ResNet18::<T>::new(dim![64], Classes(classes)));
            train(case, model, |model| model.forward(&images).cross_entropy(&labels).to_dtype())
        }
        _ => panic!("a step is `gpt:LAYERSxHEADSxWIDTHxVOCAB DTYPE BATCHxLENGTH` or `resnet18:CLASSES DTYPE IMAGES`"),
    }
}

fn numbers(case: &Case) -> Vec<usize> {
    case.argument.split('x').map(|number| number.parse().expect("a size")).collect()
}

type Loss = Tensor<shape![]>;

/// The model of a case, and the inputs and targets of this `rank`.
pub fn gpt<T: Float>(case: &Case, rank: usize) -> Result<(Gpt2<T>, [Tokens; 2])> {
    let (&[layers, heads, width, vocab], &[sequences, length]) = (&numbers(case)[..], &case.operands[0].sizes[..])
    else {
        panic!("a GPT's step is `gpt:LAYERSxHEADSxWIDTHxVOCAB DTYPE BATCHxLENGTH`")
    };
    let mut config = Config::default().with_dropout(0.0);
    (config.n_layer, config.n_head, config.n_embd) = (layers, heads, width);
    (config.vocab_size, config.n_positions) = (vocab, length);
    let text = &text((rank + 1) * sequences * length + 1, vocab)[rank * sequences * length..];
    let tokens = |text| Tokens::from_slice(text, size![Batch(sequences), Seq(length)]).map(|x| x.to(*DEVICE));
    let (inputs, targets) = (tokens(&text[..text.len() - 1])?, tokens(&text[1..])?);
    Ok((nn::skip_init(|| Gpt2::new(&config))?, [inputs, targets]))
}

/// The optimiser alone. The case gives the number of parameters, and the values and the gradient of each.
pub fn time_adamw<T: Float>(case: &Case) -> Result<()> {
    let [values, gradient] = &case.operands[..] else { panic!("AdamW takes values and a gradient") };
    let (values, gradient) = (make(values, T::DTYPE)?, make(gradient, T::DTYPE)?);
    let mut parameters: Vec<Tensor<shape![usize], T>> = Vec::new();
    for _ in 0..case.argument.parse().expect("a count") {
        // Multiplying gives each its own memory.
        let parameter = tracked((&values * 1)?)?;
        parameter.backward_with(&(&gradient * 1)?)?;
        parameters.push(parameter.try_into()?);
    }
    let mut optimizer = AdamW::new(0.1);
    time(|| {
        optimizer.step(&mut parameters);
        Ok(parameters[0].detach().into_dyn())
    });
    Ok(())
}

/// Random tokens. As in a real text, a few of them are very common.
fn text(length: usize, vocab: usize) -> Vec<i64> {
    let size = vocab as i64;
    indices(length, vocab).into_iter().map(|token| token * token / size * token / size).collect()
}

pub fn train<M: Module>(case: &Case, mut model: M, loss: impl Fn(&M) -> Loss) -> Result<()> {
    set_weights(&mut model)?;
    model.to(*DEVICE)?;
    let mut optimizer = AdamW::new(LEARNING_RATE);
    let step = || step(&mut model, &mut optimizer, &loss);
    serve_steps(captured_if(case.is_captured, step), |loss| loss.item().into(), &Tenshape);
    Ok(())
}

pub fn step<M: Module>(model: &mut M, optimizer: &mut impl Optimizer, loss: impl Fn(&M) -> Loss) -> Loss {
    let loss = loss(model);
    loss.backward();
    optim::clip_grad_norm_(model, 1.0);
    optimizer.step(model);
    model.zero_grad();
    loss.detach()
}

pub fn captured_if<R>(is_captured: bool, mut step: impl FnMut() -> R) -> impl FnMut() -> R {
    let mut graph = cuda::Graph::new(*DEVICE);
    move || if is_captured { graph.run(&mut step).unwrap() } else { step() }
}

/// Weights that PyTorch's side can make too.
pub fn set_weights(model: &mut impl Module) -> Result<()> {
    let mut parameters = model.named_parameters_mut();
    parameters.sort_by(|(a, _), (b, _)| a.cmp(b));
    for (seed, (name, mut parameter)) in parameters.into_iter().enumerate() {
        let (sizes, count) = (parameter.size(), parameter.numel());
        let values = match sizes {
            [_] => DynTensor::full(sizes, name.ends_with("weight"), DType::F32, Device::Cpu)?,
            _ => (DynTensor::from_vec(uniform(seed, count), sizes)? / ((count / sizes[0]) as f64).sqrt())?,
        };
        parameter.set(values.to_dtype(parameter.dtype())?)?;
    }
    Ok(())
}
