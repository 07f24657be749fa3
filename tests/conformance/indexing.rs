//! How each of PyTorch's ops that take tensors of indices is spelled here.

use super::case::{Args, Operand};
use serde::Deserialize;
use tenshape::{
    DType, DynTensor, Index, Result, ScatterReduction, Subscript,
    nn::{BagMode, EmbeddingBagOptions},
};

/// The op's output, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, dim, index) = (|| args.tensor("input"), || args.get::<isize>("dim"), || args.tensor("index"));
    Some(match op {
        "getitem" => x().getitem(&subscripts(args)),
        "setitem" => {
            let mut copy = x().clone();
            let outcome = match args.operand("value") {
                Operand::Tensor(value) => copy.setitem(&subscripts(args), value).map(drop),
                Operand::Number(value) => copy.setitem(&subscripts(args), value).map(drop),
            };
            outcome.map(|()| copy)
        }
        "index_put" => {
            x().index_put(&Vec::from_iter(args.tensors("indices")), args.tensor("values"), args.get("accumulate"))
        }
        "index_copy" => x().index_copy(dim(), index(), args.tensor("source")),
        "index_fill" => x().index_fill(dim(), index(), args.scalar("value")),
        "masked_scatter" => x().masked_scatter(args.tensor("mask"), args.tensor("source")),
        "take_along_dim" => x().take_along_dim(args.tensor("indices"), args.get("dim")),
        "scatter_reduce" => {
            let reduce = match args.get("reduce") {
                "sum" => ScatterReduction::Sum,
                "prod" => ScatterReduction::Prod,
                "mean" => ScatterReduction::Mean,
                "amax" => ScatterReduction::Amax,
                "amin" => ScatterReduction::Amin,
                _ => return None,
            };
            x().scatter_reduce(dim(), index(), args.tensor("src"), reduce, args.get("include_self"))
        }
        "nn.functional.embedding_bag" => {
            let mode = match args.get("mode") {
                "sum" => BagMode::Sum,
                "mean" => BagMode::Mean,
                "max" => BagMode::Max,
                _ => return None,
            };
            let options = EmbeddingBagOptions::new().mode(mode).include_last_offset(args.get("include_last_offset"));
            let options = args.get::<Option<isize>>("padding_idx").map_or(options, |row| options.padding_idx(row));
            let (offsets, weights) = (args.optional("offsets"), args.optional("per_sample_weights"));
            x().embedding_bag(args.tensor("weight"), offsets, weights, options)
        }
        _ => return None,
    })
}

/// A place between Python's brackets. [`Args`] has made the tensors.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Item {
    Int { value: isize },
    Slice { start: Option<isize>, stop: Option<isize>, step: usize },
    Ellipsis,
    NewAxis,
    Tensor {},
    Mask {},
}

/// Python clamps the bounds of a slice, and we refuse them, so they are clamped here.
fn subscripts<'a>(args: &'a Args<'_>) -> Vec<Subscript<'a>> {
    let (items, sizes, tensors) = (args.get::<Vec<Item>>("index"), args.tensor("input").size(), args.tensors("index"));
    let dims_of = |tensor: &DynTensor| if tensor.dtype() == DType::Bool { tensor.ndim() } else { 1 };
    let plain = items.iter().filter(|item| matches!(item, Item::Int { .. } | Item::Slice { .. })).count();
    let hidden = sizes.len().saturating_sub(plain + tensors.iter().map(dims_of).sum::<usize>());
    let (mut tensors, mut dim) = (tensors.iter(), 0);
    let convert = |item: &Item| {
        let (subscript, dims) = match *item {
            Item::Int { value } => (Index::At(value).into(), 1),
            Item::Slice { start, stop, step } => {
                let size = sizes.get(dim).map_or(0, |&size| size as isize);
                let clamp = |bound: isize| (if bound < 0 { bound + size } else { bound }).clamp(0, size);
                let start = start.map_or(0, clamp);
                (Index::Range { start: Some(start), end: stop.map(|stop| clamp(stop).max(start)), step }.into(), 1)
            }
            Item::Ellipsis => (Index::Ellipsis.into(), hidden),
            Item::NewAxis => (Index::NewAxis.into(), 0),
            Item::Tensor {} | Item::Mask {} => tensors.next().map(|tensor| (tensor.into(), dims_of(tensor))).unwrap(),
        };
        dim += dims;
        subscript
    };
    items.iter().map(convert).collect()
}
