//! How each of PyTorch's ops is spelled here.

use super::{
    case::{Args, Operand, device},
    complex, general, indexing, layers, losses, vision,
};
use tenshape::{DynTensor, Result, Scalar};

/// Evaluates `$call` with `$x` bound to the tensor or the number that the argument `$name` is.
macro_rules! either {
    ($args:ident[$name:expr], |$x:ident| $call:expr) => {
        match $args.operand($name) {
            Operand::Tensor($x) => $call,
            Operand::Number($x) => $call,
        }
    };
}
pub(crate) use either;

/// The op's outputs, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    #[cfg(feature = "linalg")]
    if let Some(outputs) = super::linalg::call(op, args) {
        return Some(outputs);
    }
    let single = [elementwise, reduction, structure, creation, indexing::call, losses::call]
        .iter()
        .find_map(|family| family(op, args));
    #[cfg(feature = "fft")]
    let single = single.or_else(|| super::fft::call(op, args));
    single
        .map(|output| output.map(|output| vec![output]))
        .or_else(|| several(op, args))
        .or_else(|| general::call(op, args))
        .or_else(|| vision::call(op, args))
        .or_else(|| complex::call(op.strip_prefix("complex.")?, args))
        .or_else(|| layers::call(op.strip_prefix("nn.functional.")?, args))
}

fn elementwise(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    // A method needs a tensor on its left.
    let x = || match args.operand("input") {
        Operand::Tensor(tensor) => tensor.clone(),
        Operand::Number(number) => DynTensor::full(&[], number, args.dtype(), device()).unwrap(),
    };
    macro_rules! by_name {
        ($($unary:ident)*; $($binary:ident)*) => {
            match op {
                $(stringify!($unary) => return Some(x().$unary()),)*
                $(stringify!($binary) => return Some(either!(args["other"], |other| x().$binary(other))),)*
                _ => {}
            }
        };
    }
    by_name! {
        neg abs sign reciprocal sqrt rsqrt square exp expm1 log log1p log2 log10 sin cos tan tanh sigmoid erf
        floor ceil round trunc logical_not isnan isinf isfinite;
        remainder maximum minimum atan2 logical_and logical_or logical_xor eq ne lt le gt ge
    }
    macro_rules! operator {
        ($operator:tt) => {
            either!(args["other"], |other| match args.operand("input") {
                Operand::Tensor(x) => x $operator other,
                Operand::Number(x) => x $operator args.tensor("other"),
            })
        };
    }
    let is_plain = || [Scalar::Float(1.0), Scalar::Int(1), Scalar::Bool(true)].contains(&args.scalar("alpha"));
    Some(match op {
        "add" if is_plain() => operator!(+),
        "sub" if is_plain() => operator!(-),
        "add" => either!(args["other"], |other| x().add_scaled(other, args.scalar("alpha"))),
        "sub" => either!(args["other"], |other| x().sub_scaled(other, args.scalar("alpha"))),
        "mul" => operator!(*),
        "div" => match args.get::<Option<&str>>("rounding_mode") {
            None => operator!(/),
            Some("floor") => either!(args["other"], |other| x().div_floor(other)),
            Some("trunc") => either!(args["other"], |other| x().div_trunc(other)),
            Some(_) => return None,
        },
        "pow" => either!(args["exponent"], |exponent| x().pow(exponent)),
        "clamp" => match (args.tensors("min"), args.tensors("max")) {
            ([min], [max]) => x().clamp(min, max),
            ([min], _) => x().clamp_min(min),
            _ => x().clamp_max(args.tensor("max")),
        },
        "lerp" => either!(args["weight"], |weight| x().lerp(args.tensor("end"), weight)),
        "where" => {
            either!(args["input"], |x| either!(args["other"], |other| args.tensor("condition").where_cond(x, other)))
        }
        "masked_fill" => either!(args["value"], |value| x().masked_fill(args.tensor("mask"), value)),
        _ => return None,
    })
}

fn reduction(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, keepdim) = (|| args.tensor("input"), || args.get::<bool>("keepdim"));
    let dims = || args.get::<Option<Vec<isize>>>("dim").unwrap_or_else(|| (0..x().ndim() as isize).collect());
    let along = |all: fn(&DynTensor) -> Result<DynTensor>, dropped: Along, kept: Along| match args
        .get::<Option<isize>>("dim")
    {
        Some(dim) => (if keepdim() { kept } else { dropped })(x(), dim),
        None => all(x())?.view(&vec![1; if keepdim() { x().ndim() } else { 0 }]),
    };
    type Along = fn(&DynTensor, isize) -> Result<DynTensor>;
    Some(match op {
        "sum" => x().sum_dims(&dims(), keepdim()),
        "mean" => x().mean_dims(&dims(), keepdim()),
        "amax" => x().amax_dims(&dims(), keepdim()),
        "amin" => x().amin_dims(&dims(), keepdim()),
        "all" => x().all_dims(&dims(), keepdim()),
        "any" => x().any_dims(&dims(), keepdim()),
        "logsumexp" => x().logsumexp_dims(&dims(), keepdim()),
        "var" => x().var_dims(&dims(), args.float("correction"), keepdim()),
        "std" => x().std_dims(&dims(), args.float("correction"), keepdim()),
        "prod" => along(DynTensor::prod, DynTensor::prod_dim, DynTensor::prod_keepdim),
        "argmax" => along(DynTensor::argmax, DynTensor::argmax_dim, DynTensor::argmax_keepdim),
        "argmin" => along(DynTensor::argmin, DynTensor::argmin_dim, DynTensor::argmin_keepdim),
        "max" if args.get::<Option<isize>>("dim").is_none() => x().max(),
        "min" if args.get::<Option<isize>>("dim").is_none() => x().min(),
        "cumprod" => x().cumprod(args.get("dim")),
        "cumsum" => x().cumsum(args.get("dim")),
        "softmax" => x().softmax(args.get("dim")),
        "log_softmax" => x().log_softmax(args.get("dim")),
        "argsort" => x().argsort(args.get("dim"), args.get("descending")),
        "matmul" => x().matmul(args.tensor("other")),
        "mm" => x().mm(args.tensor("mat2")),
        "bmm" => x().bmm(args.tensor("mat2")),
        "mv" => x().mv(args.tensor("vec")),
        "dot" => x().dot(args.tensor("tensor")),
        "outer" => x().outer(args.tensor("vec2")),
        "einsum" => DynTensor::einsum(args.get("equation"), &args.tensors("operands").iter().collect::<Vec<_>>()),
        _ => return None,
    })
}

fn structure(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (x, dim, index) = (|| args.tensor("input"), || args.get::<isize>("dim"), || args.tensor("index"));
    let list = |name| args.get::<Vec<isize>>(name);
    Some(match op {
        "view" => x().view(&list("size")),
        "reshape" => x().reshape(&list("shape")),
        "expand" => x().expand(&list("size")),
        "flatten" => x().flatten(args.get("start_dim"), args.get("end_dim")),
        "unflatten" => x().unflatten(dim(), &list("sizes")),
        "squeeze" => {
            args.get::<Option<Vec<isize>>>("dim").map_or_else(|| x().squeeze_all(), |dims| x().squeeze_dims(&dims))
        }
        "unsqueeze" => x().unsqueeze(dim()),
        "t" => x().t(),
        "transpose" => x().transpose(args.get("dim0"), args.get("dim1")),
        "permute" => x().permute(&list("dims")),
        "movedim" => x().movedim(&list("source"), &list("destination")),
        "flip" => x().flip(&list("dims")),
        "repeat" => x().repeat(&args.counts("repeats")),
        "roll" => x().roll(&list("shifts"), &list("dims")),
        "narrow" => x().narrow(dim(), args.get("start"), args.count("length")),
        "select" => x().select(dim(), args.get("index")),
        "diagonal" => x().diagonal(args.get("offset"), args.get("dim1"), args.get("dim2")),
        "tril" => x().tril(args.get("diagonal")),
        "triu" => x().triu(args.get("diagonal")),
        "constant_pad_nd" => x().constant_pad_nd(&list("pad"), args.scalar("value")),
        "cat" => DynTensor::cat(args.tensors("tensors"), dim()),
        "stack" => DynTensor::stack(args.tensors("tensors"), dim()),
        "nonzero" => x().nonzero(),
        "masked_select" => x().masked_select(args.tensor("mask")),
        "index_select" => x().index_select(dim(), index()),
        "gather" => x().gather(dim(), index()),
        "scatter" => either!(args["src"], |source| x().scatter(dim(), index(), source)),
        "scatter_add" => x().scatter_add(dim(), index(), args.tensor("src")),
        "index_add" => x().index_add_scaled(dim(), index(), args.tensor("source"), args.scalar("alpha")),
        _ => return None,
    })
}

fn creation(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (scalar, device) = (|name| args.scalar(name), device());
    Some(match op {
        "arange" => DynTensor::arange(scalar("start"), scalar("end"), scalar("step"), args.dtype(), device),
        "linspace" => DynTensor::linspace(scalar("start"), scalar("end"), args.count("steps"), args.dtype(), device),
        "eye" => DynTensor::eye(args.count("n"), args.count("m"), args.dtype(), device),
        "full" => DynTensor::full(&args.counts("size"), scalar("fill_value"), args.dtype(), device),
        _ => return None,
    })
}

fn several(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let (x, dim) = (|| args.tensor("input"), || args.get::<isize>("dim"));
    let pair = |result: Result<(DynTensor, DynTensor)>| result.map(|(values, indices)| vec![values, indices]);
    Some(match op {
        "max" => pair(if args.get("keepdim") { x().max_keepdim(dim()) } else { x().max_dim(dim()) }),
        "min" => pair(if args.get("keepdim") { x().min_keepdim(dim()) } else { x().min_dim(dim()) }),
        "sort" => pair(x().sort(dim(), args.get("descending"))),
        "topk" => pair(x().topk(args.count("k"), dim(), args.get("largest"))),
        "split" => x().split(args.count("split_size"), dim()),
        "split_with_sizes" => x().split_with_sizes(&args.counts("split_sizes"), dim()),
        "chunk" => x().chunk(args.count("chunks"), dim()),
        "unbind" => x().unbind(dim()),
        _ => return None,
    })
}
