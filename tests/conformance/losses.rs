//! How the rarer activations, the distances and the losses of PyTorch's `nn.functional` are spelled here.

use super::{case::Args, layers::reduction};
use tenshape::{DynTensor, Result, nn::TripletOptions};

/// The op's output, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<DynTensor>> {
    let (tensor, float) = (|name| args.tensor(name), |name| args.float(name));
    let (x, target) = (|| tensor("input"), || tensor("target"));
    Some(match op.strip_prefix("nn.functional.")? {
        "mish" => x().mish(),
        "hardswish" => x().hardswish(),
        "hardsigmoid" => x().hardsigmoid(),
        "selu" => x().selu(),
        "logsigmoid" => x().logsigmoid(),
        "elu" => x().elu(float("alpha")),
        "hardtanh" => x().hardtanh(args.scalar("min_val"), args.scalar("max_val")),
        "prelu" => x().prelu(tensor("weight")),
        "glu" => x().glu(args.get("dim")),
        "normalize" => x().normalize_using(float("p"), args.get("dim"), float("eps")),
        "cosine_similarity" => tensor("x1").cosine_similarity_using(tensor("x2"), args.get("dim"), float("eps")),
        "pairwise_distance" => {
            tensor("x1").pairwise_distance_using(tensor("x2"), float("p"), float("eps"), args.get("keepdim"))
        }
        "l1_loss" => x().l1_loss_using(target(), reduction(args)),
        "huber_loss" => x().huber_loss_using(target(), reduction(args), float("delta")),
        "smooth_l1_loss" => x().smooth_l1_loss_using(target(), reduction(args), float("beta")),
        "kl_div" if args.get::<&str>("reduction") == "batchmean" => {
            x().kl_div_batchmean(target(), args.get("log_target"))
        }
        "kl_div" => x().kl_div_using(target(), reduction(args), args.get("log_target")),
        "binary_cross_entropy" => x().binary_cross_entropy_using(target(), args.optional("weight"), reduction(args)),
        "triplet_margin_loss" => {
            let options = TripletOptions::new().margin(float("margin")).p(float("p")).eps(float("eps"));
            let options = options.swap(args.get("swap")).reduction(reduction(args));
            tensor("anchor").triplet_margin_loss_using(tensor("positive"), tensor("negative"), options)
        }
        "cosine_embedding_loss" => {
            tensor("input1").cosine_embedding_loss_using(tensor("input2"), target(), float("margin"), reduction(args))
        }
        _ => return None,
    })
}
