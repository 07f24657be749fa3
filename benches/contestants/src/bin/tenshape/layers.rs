//! The ops that networks are made of, alone or with their gradients.

use crate::{DEVICE, Tenshape, elements, index_tensor, indexing, time, tracked};
use contestants::{Case, serve, uniform};
use tenshape::{Result, nn::AttentionOptions, prelude::*};

pub type Forward = Box<dyn Fn(&[DynTensor]) -> Result<DynTensor>>;

/// Times the case's op. If its name ends in `_grad`, that includes the gradients of all its operands.
pub fn time_layer(case: &Case, operands: Vec<DynTensor>) -> Result<()> {
    let Some(op) = case.op.strip_suffix("_grad") else {
        let forward = forward(&case.op, &case.argument, &operands)?;
        time(|| forward(&operands));
        return Ok(());
    };
    let forward = forward(op, &case.argument, &operands)?;
    let gradient = {
        let output = forward(&operands)?;
        DynTensor::from_vec(uniform(0, output.numel()), output.size())?.to_dtype(output.dtype())?.to(*DEVICE)?
    };
    let operands = operands.into_iter().map(tracked).collect::<Result<Vec<_>>>()?;
    let work = || {
        forward(&operands).and_then(|output| output.backward_with(&gradient)).unwrap();
        let gradients = Vec::from_iter(operands.iter().map(|operand| operand.grad().unwrap()));
        operands.iter().for_each(DynTensor::zero_grad);
        gradients
    };
    serve(work, |gradients| gradients.into_iter().flat_map(elements).collect(), &Tenshape);
    Ok(())
}

fn forward(op: &str, argument: &str, operands: &[DynTensor]) -> Result<Forward> {
    let number = argument.parse().unwrap_or(0);
    Ok(match (op, operands) {
        ("softmax", [_]) => Box::new(move |x| x[0].softmax(number as isize)),
        ("layer_norm", [_, _, _]) => Box::new(|x| x[0].layer_norm(x[1].size(), Some(&x[1]), Some(&x[2]), 1e-5)),
        ("rms_norm", [_, _]) => Box::new(|x| x[0].rms_norm(x[1].size(), Some(&x[1]), 1e-5)),
        ("batch_norm", [_, _, _]) => Box::new(|x| x[0].batch_norm(None, Some(&x[1]), Some(&x[2]), true, 0.1, 1e-5)),
        ("interpolate", [_]) => {
            let (size, options) = crate::images::resizing(argument);
            Box::new(move |x| x[0].interpolate(&size, options))
        }
        ("grid_sample", [_, _]) => {
            let mode = crate::images::sampling_mode(argument);
            Box::new(move |x| x[0].grid_sample(&x[1], mode))
        }
        ("attention", [_, _, _]) => {
            let options = AttentionOptions::new().is_causal(argument == "causal");
            Box::new(move |x| x[0].scaled_dot_product_attention(&x[1], &x[2], None, options))
        }
        (_, [_, _, _]) if op.starts_with("conv") => crate::convolutions::forward(op, argument),
        ("cross_entropy", [logits]) => {
            let labels = index_tensor(logits.size()[0], logits.size()[1])?;
            Box::new(move |x| x[0].cross_entropy(&labels))
        }
        ("ctc_loss", [logits]) => {
            let &[time, batch, classes] = logits.size() else { panic!("the logits are TIMExBATCHxCLASSES") };
            let targets = (index_tensor(batch * number, classes - 1)? + 1)?;
            Box::new(move |x| x[0].log_softmax(2)?.ctc_loss(&targets, &vec![time; batch], &vec![number; batch]))
        }
        ("embedding", [table]) => {
            let rows = index_tensor(number, table.size()[0])?;
            Box::new(move |x| rows.embedding(&x[0], None))
        }
        ("index_put", [target, values]) => indexing::index_put(argument, target, values)?,
        ("scatter_reduce", [target, source]) => indexing::scatter_reduce(argument, target, source)?,
        ("embedding_bag", [table, ..]) => indexing::embedding_bag(argument, table)?,
        _ => panic!("no op `{op}` takes {} operands", operands.len()),
    })
}
