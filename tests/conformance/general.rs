//! How the rarer functions, statistics and products of PyTorch are spelled here.

use super::{
    case::{Args, Operand, device},
    ops::either,
};
use serde_json::Value;
use tenshape::{DynTensor, QuantileMethod, Result};

/// The op's outputs, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let single = [function, statistic, arrangement].iter().find_map(|family| family(op, args));
    single.map(|output| output.map(|output| vec![output])).or_else(|| several(op, args))
}

fn function(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let x = || args.tensor("input");
    macro_rules! by_name {
        ($($unary:ident)*; $($binary:ident)*; $($name:literal $operator:tt)*) => {
            match op {
                $(stringify!($unary) => return Some(x().$unary()),)*
                $(stringify!($binary) => return Some(either!(args["other"], |other| x().$binary(other))),)*
                $($name => return Some(either!(args["other"], |other| x() $operator other)),)*
                _ => {}
            }
        };
    }
    by_name! {
        exp2 erfc erfinv lgamma digamma sinc asin acos atan sinh cosh asinh acosh atanh frac signbit;
        hypot logaddexp copysign fmod xlogy;
        "bitwise_and" & "bitwise_or" | "bitwise_xor" ^ "bitwise_left_shift" << "bitwise_right_shift" >>
    }
    Some(match op {
        "bitwise_not" => !x(),
        "logit" => args.extra("eps").map_or_else(|| x().logit(), |eps| x().logit_clamped(eps)),
        "nan_to_num" => x().nan_to_num(args.float("nan"), args.extra("posinf"), args.extra("neginf")),
        "isclose" => x().isclose(args.tensor("other"), args.float("rtol"), args.float("atol"), args.get("equal_nan")),
        "logspace" => {
            let (start, end) = (args.scalar("start"), args.scalar("end"));
            DynTensor::logspace(start, end, args.count("steps"), args.float("base"), args.dtype(), device())
        }
        _ => return None,
    })
}

fn statistic(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, keepdim) = (|| args.tensor("input"), || args.get::<bool>("keepdim"));
    let dims = || args.get::<Option<Vec<isize>>>("dim").unwrap_or_else(|| (0..x().ndim() as isize).collect());
    Some(match op {
        "logcumsumexp" => x().logcumsumexp(args.get("dim")),
        "median" if args.get::<Option<isize>>("dim").is_none() => x().median(),
        "quantile" => quantile(args),
        "nansum" => x().nansum_dims(&dims(), keepdim()),
        "nanmean" => x().nanmean_dims(&dims(), keepdim()),
        "count_nonzero" => x().count_nonzero_dims(&dims(), false),
        "searchsorted" => args.tensor("sorted_sequence").searchsorted(x(), args.get("right")),
        "bucketize" => x().bucketize(args.tensor("boundaries"), args.get("right")),
        "histc" => x().histc(args.count("bins"), args.float("min"), args.float("max")),
        "bincount" => match args.optional("weights") {
            Some(weights) => x().bincount_weighted(weights, args.count("minlength")),
            None => x().bincount(args.count("minlength")),
        },
        "cov" => x().cov_using(args.float("correction"), args.optional("fweights"), args.optional("aweights")),
        "cdist" => args.tensor("x1").cdist_using(args.tensor("x2"), args.float("p")),
        _ => return None,
    })
}

fn quantile(args: &Args<'_>) -> Result<DynTensor> {
    let method = match args.get("interpolation") {
        "linear" => QuantileMethod::Linear,
        "lower" => QuantileMethod::Lower,
        "higher" => QuantileMethod::Higher,
        "midpoint" => QuantileMethod::Midpoint,
        "nearest" => QuantileMethod::Nearest,
        other => panic!("unknown interpolation {other}"),
    };
    let at = |q: &[f64]| args.tensor("input").quantiles(q, args.get("dim"), args.get("keepdim"), method);
    match args.get::<Value>("q").as_f64() {
        Some(q) => at(&[q])?.squeeze(0),
        None => at(&args.get::<Vec<f64>>("q")),
    }
}

fn arrangement(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, dim, tensor) = (|| args.tensor("input"), || args.get::<isize>("dim"), |name| args.tensor(name));
    let list = |name| args.get::<Vec<isize>>(name);
    Some(match op {
        "repeat_interleave" => either!(args["repeats"], |repeats| match args.get("dim") {
            Some(dim) => x().repeat_interleave(repeats, dim),
            None => x().flatten(0, -1).and_then(|x| x.repeat_interleave(repeats, 0)),
        }),
        "tile" => x().tile(&args.counts("dims")),
        "diag" => x().diag(args.get("diagonal")),
        "diag_embed" => x().diag_embed(args.get("offset"), args.get("dim1"), args.get("dim2")),
        "trace" => x().trace(),
        "unfold" => x().unfold(args.get("dimension"), args.count("size"), args.count("step")),
        "diff" => x().diff_using(args.count("n"), dim(), args.optional("prepend"), args.optional("append")),
        "cross" => x().cross(tensor("other"), dim()),
        "kron" => x().kron(tensor("other")),
        "tensordot" => tensor("a").tensordot(tensor("b"), &list("dims_a"), &list("dims_b")),
        "addmm" => x().addmm_scaled(tensor("mat1"), tensor("mat2"), args.scalar("beta"), args.scalar("alpha")),
        "baddbmm" => x().baddbmm_scaled(tensor("batch1"), tensor("batch2"), args.scalar("beta"), args.scalar("alpha")),
        _ => return None,
    })
}

fn several(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let (x, dim) = (|| args.tensor("input"), || args.get::<isize>("dim"));
    let pair = |result: Result<(_, _)>| result.map(|pair| <[_; 2]>::from(pair).into());
    let triple = |result: Result<(_, _, _)>| result.map(|triple| <[_; 3]>::from(triple).into());
    Some(match op {
        "cummax" => pair(x().cummax(dim())),
        "cummin" => pair(x().cummin(dim())),
        "median" => pair(if args.get("keepdim") { x().median_keepdim(dim()) } else { x().median_dim(dim()) }),
        "kthvalue" if args.get("keepdim") => pair(x().kthvalue_keepdim(args.count("k"), dim())),
        "kthvalue" => pair(x().kthvalue(args.count("k"), dim())),
        "unique" => triple(match args.get("dim") {
            Some(dim) => x().unique_with_counts_dim(dim),
            None => x().unique_with_counts(),
        }),
        "unique_consecutive" => triple(match args.get("dim") {
            Some(dim) => x().unique_consecutive_with_counts_dim(dim),
            None => x().unique_consecutive_with_counts(),
        }),
        "meshgrid" if args.get::<&str>("indexing") == "xy" => DynTensor::meshgrid_xy(args.tensors("tensors")),
        "meshgrid" => DynTensor::meshgrid(args.tensors("tensors")),
        _ => return None,
    })
}
