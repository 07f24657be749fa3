//! The ops that take tensors of indices.

use crate::{DEVICE, index_tensor, layers::Forward};
use tenshape::{
    Result, ScatterReduction,
    nn::{BagMode, EmbeddingBagOptions},
    prelude::*,
};

/// Writes rows, or if `values` is a vector, elements. Places repeat only if the values are added.
pub fn index_put(mode: &str, target: &DynTensor, values: &DynTensor) -> Result<Forward> {
    let (count, adds, has_rows) = (values.size()[0], mode == "add", values.ndim() == 2);
    let (places, width) = (if has_rows { target.size()[0] } else { target.numel() }, target.size()[1]);
    let positions = match adds {
        true => index_tensor(count, places)?,
        false => DynTensor::arange(0, count, 1, DType::I64, *DEVICE)?.mul(7919)?.remainder(places)?,
    };
    let indices =
        if has_rows { vec![positions] } else { vec![positions.div_floor(width)?, positions.remainder(width)?] };
    Ok(Box::new(move |x| x[0].index_put(&Vec::from_iter(&indices), &x[1], adds)))
}

/// Gathers a graph's messages at its nodes.
pub fn scatter_reduce(mode: &str, target: &DynTensor, source: &DynTensor) -> Result<Forward> {
    let rows = index_tensor(source.size()[0], target.size()[0])?;
    let index = if let &[_, width] = source.size() { rows.unsqueeze(1)?.expand(&[-1, width as isize])? } else { rows };
    let reduce = match mode {
        "sum" => ScatterReduction::Sum,
        "mean" => ScatterReduction::Mean,
        _ => ScatterReduction::Amax,
    };
    Ok(Box::new(move |x| x[0].scatter_reduce(0, &index, &x[1], reduce, false)))
}

/// The argument is `MODExCOUNTxLENGTH`. A second operand is a weight for each index.
pub fn embedding_bag(argument: &str, table: &DynTensor) -> Result<Forward> {
    let [length, count, mode] = Vec::from_iter(argument.rsplitn(3, 'x'))[..] else {
        panic!("no bags are `{argument}`")
    };
    let [count, length] = [count, length].map(|size| size.parse::<usize>().expect("a size"));
    let bags = index_tensor(count * length, table.size()[0])?.view(&[count as isize, -1])?;
    let options = EmbeddingBagOptions::new().mode(match mode {
        "sum" => BagMode::Sum,
        "mean" => BagMode::Mean,
        _ => BagMode::Max,
    });
    Ok(Box::new(move |x| bags.embedding_bag(&x[0], None, x.get(1), options)))
}
