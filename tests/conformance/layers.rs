//! How each op of PyTorch's `nn.functional` is spelled here.

use super::case::Args;
use tenshape::{
    DynTensor, Result,
    nn::{AttentionOptions, CtcOptions, LossOptions, Reduction},
};

/// The op's outputs, or `None` if it is unknown.
pub fn call(op: &str, args: &Args<'_>) -> Option<Result<Vec<DynTensor>>> {
    let (x, target) = (|| args.tensor("input"), || args.tensor("target"));
    let (weight, bias, eps) = (|| args.optional("weight"), || args.optional("bias"), || args.float("eps"));
    let classes = || LossOptions::new().reduction(reduction(args)).ignore_index(args.get("ignore_index"));
    let output = match op {
        "relu" => x().relu(),
        "silu" => x().silu(),
        "leaky_relu" => x().leaky_relu(args.float("negative_slope")),
        "gelu" => match args.get("approximate") {
            "none" => x().gelu(),
            "tanh" => x().gelu_tanh(),
            _ => return None,
        },
        "softplus" => x().softplus(args.float("beta"), args.float("threshold")),
        "linear" => x().linear(args.tensor("weight"), bias()),
        "layer_norm" => x().layer_norm(&args.counts("normalized_shape"), weight(), bias(), eps()),
        "rms_norm" => x().rms_norm(&args.counts("normalized_shape"), weight(), eps()),
        "batch_norm" => return Some(with_running_statistics(DynTensor::batch_norm, "training", args)),
        "embedding" => x().embedding(args.tensor("weight"), args.get("padding_idx")),
        "one_hot" => args
            .tensor("tensor")
            .one_hot(Some(args.count("num_classes")).filter(|_| args.get::<i64>("num_classes") != -1)),
        "scaled_dot_product_attention" => attention(args, DynTensor::scaled_dot_product_attention),
        "scaled_dot_product_attention_gqa" => attention(args, DynTensor::grouped_query_attention),
        "ctc_loss" => ctc_loss(args),
        "cross_entropy" => x().cross_entropy_using(
            target(),
            weight(),
            classes().label_smoothing(args.extra("label_smoothing").unwrap_or(0.0)),
        ),
        "nll_loss" => x().nll_loss_using(target(), weight(), classes()),
        "mse_loss" => x().mse_loss_using(target(), reduction(args)),
        "binary_cross_entropy_with_logits" => {
            x().binary_cross_entropy_with_logits_using(target(), weight(), args.optional("pos_weight"), reduction(args))
        }
        _ => super::windows::call(op, args)?,
    };
    Some(output.map(|output| vec![output]))
}

pub fn reduction(args: &Args<'_>) -> Reduction {
    match args.get("reduction") {
        "none" => Reduction::None,
        "mean" => Reduction::Mean,
        "sum" => Reduction::Sum,
        other => panic!("unknown reduction {other}"),
    }
}

fn attention(
    args: &Args<'_>,
    attend: impl Fn(&DynTensor, &DynTensor, &DynTensor, Option<&DynTensor>, AttentionOptions) -> Result<DynTensor>,
) -> Result<DynTensor> {
    let options = AttentionOptions::new().is_causal(args.get("is_causal"));
    let options = args.extra("scale").map_or(options, |scale| options.scale(scale));
    attend(args.tensor("query"), args.tensor("key"), args.tensor("value"), args.optional("attn_mask"), options)
}

fn ctc_loss(args: &Args<'_>) -> Result<DynTensor> {
    let options = CtcOptions::new().blank(args.count("blank")).zero_infinity(args.get("zero_infinity"));
    let (input_lengths, target_lengths) = (args.counts("input_lengths"), args.counts("target_lengths"));
    let log_probs = args.tensor("logits").log_softmax(2)?;
    log_probs.ctc_loss_using(
        args.tensor("targets"),
        &input_lengths,
        &target_lengths,
        options.reduction(reduction(args)),
    )
}

type Running<'a> = Option<(&'a mut DynTensor, &'a mut DynTensor)>;
type Norm = fn(&DynTensor, Running<'_>, Option<&DynTensor>, Option<&DynTensor>, bool, f64, f64) -> Result<DynTensor>;

/// The result of a batch or instance norm, and the running statistics if the argument `flag` has it update them.
pub fn with_running_statistics(norm: Norm, flag: &str, args: &Args<'_>) -> Result<Vec<DynTensor>> {
    let mut running = args.optional("running_mean").cloned().zip(args.optional("running_var").cloned());
    let training = args.get(flag);
    let output = norm(
        args.tensor("input"),
        running.as_mut().map(|(mean, variance)| (mean, variance)),
        args.optional("weight"),
        args.optional("bias"),
        training,
        args.float("momentum"),
        args.float("eps"),
    )?;
    let updated = running.filter(|_| training).into_iter().flat_map(<[_; 2]>::from);
    Ok([output].into_iter().chain(updated).collect())
}
