//! An LSTM, alone or with its gradients. `torch_sequences.py` is PyTorch's side.

use crate::{DEVICE, Tenshape, elements, make, time, tracked};
use contestants::{Case, serve, uniform};
use tenshape::{
    Result,
    nn::{Lstm, Module},
    prelude::*,
};

/// The argument is the hidden size, and the operand is `[batch, length, features]`.
pub fn time_lstm(case: &Case) -> Result<()> {
    let (x, hidden) = (make(&case.operands[0], DType::F32)?, case.argument.parse().expect("a hidden size"));
    let mut lstm: Lstm<usize, usize> = Lstm::new(x.size()[2], hidden);
    for (seed, (_, mut parameter)) in (2..).zip(lstm.named_parameters_mut()) {
        let values = DynTensor::from_vec(uniform(seed, parameter.numel()), parameter.size())?;
        parameter.set((values / (hidden as f64).sqrt())?)?;
    }
    lstm.to(*DEVICE)?;
    let x: Tensor<shape![usize, usize, usize]> = tracked(x)?.try_into()?;
    let forward = || lstm.forward(&x).0.into_dyn();
    if case.op == "lstm" {
        time(|| Ok(no_grad(forward)));
        return Ok(());
    }

    let sizes = [x.size()[0], x.size()[1], hidden];
    let gradient = DynTensor::from_vec(uniform(0, sizes.iter().product()), &sizes)?.to(*DEVICE)?;
    let leaves = Vec::from_iter([x.as_dyn()].into_iter().chain(lstm.parameters()));
    let work = || {
        forward().backward_with(&gradient).unwrap();
        let gradients = Vec::from_iter(leaves.iter().map(|leaf| leaf.grad().unwrap()));
        leaves.iter().for_each(|leaf| leaf.zero_grad());
        gradients
    };
    serve(work, |gradients| gradients.into_iter().flat_map(elements).collect(), &Tenshape);
    Ok(())
}
