//! The linear map, with its bias and activation.

use super::in_op_with;
use crate::{
    autograd::{Arg, Batch, Op, Saver, Sink, WithAux, apply, expect_tensors, is_grad_enabled, would_record},
    device::{Activation, FusedActivation, Offer, fast_path},
    dtype::Class,
    dyn_tensor::DynTensor,
    error::{Result, ensure},
    layout::{Sizes, checked_sizes},
    ops::elementwise::{TableEntry, table},
};
use tenshape_macros::on_demand;

#[on_demand(unoptimized)]
impl DynTensor {
    /// `self` times the transpose of a weight of `[outputs, inputs]`, plus a bias.
    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Result<Self> {
        in_op_with("linear", &[Some(self), Some(weight), bias], || linear(self, weight, bias, None))
    }

    /// [`linear`](Self::linear) and then `activation`, in one pass over the result.
    pub fn linear_activated(&self, weight: &Self, bias: Option<&Self>, activation: Activation) -> Result<Self> {
        in_op_with("linear_activated", &[Some(self), Some(weight), bias], || {
            Class::Float.check(self.dtype())?;
            linear(self, weight, bias, Some(activation))
        })
    }
}

#[on_demand(unoptimized)]
fn linear(
    x: &DynTensor,
    weight: &DynTensor,
    bias: Option<&DynTensor>,
    activation: Option<Activation>,
) -> Result<DynTensor> {
    ensure!(matches!(weight.ndim(), 1 | 2), Shape, "the weight must have 1 or 2 dims, not {}", weight.ndim());
    let inputs = weight.size()[weight.ndim() - 1];
    ensure!(x.size().last() == Some(&inputs), Shape, "the input's last size must be the weight's, {inputs}");
    x.check_compatible(weight)?;
    bias.map_or(Ok(()), |bias| x.check_compatible(bias))?;
    Class::Numeric.check(x.dtype())?;

    let is_layer = weight.ndim() == 2 && bias.is_none_or(|bias| bias.size() == &weight.size()[..1]);
    if !is_layer || (bias.is_none() && activation.is_none()) {
        return activate(composed(x, weight, bias)?, activation);
    }
    if x.ndim() == 2 {
        return of_matrix(x, weight, bias, activation);
    }
    let leading = &x.size()[..x.ndim() - 1];
    let sizes = checked_sizes(&leading.iter().copied().chain([weight.size()[0]]).collect::<Sizes>())?;
    let rows = x.reshape_to(Sizes::from_iter([leading.iter().product(), inputs]))?;
    let name = activation.map_or(GRAD_FN, |activation| entry_of(activation).grad_fn());
    Ok(of_matrix(&rows, weight, bias, activation)?.reshape_to(sizes)?.with_grad_fn(name))
}

const GRAD_FN: &str = "AddmmBackward0";

/// The map as a product and a sum, for which the weight may be a vector and the bias may broadcast.
#[on_demand(unoptimized)]
fn composed(x: &DynTensor, weight: &DynTensor, bias: Option<&DynTensor>) -> Result<DynTensor> {
    let Some(bias) = bias else { return x.matmul(&weight.t()?) };
    let product = x.matmul_widened(&weight.t()?)?;
    Arg::Borrowed(bias).check_fits(product.size())?;
    Ok((product + bias.widened()?)?.into_dtype(x.dtype())?.with_grad_fn(GRAD_FN))
}

#[on_demand(unoptimized)]
fn entry_of(activation: Activation) -> &'static TableEntry {
    match activation {
        Activation::Relu => &table::Relu,
        Activation::Gelu => &table::Gelu,
        Activation::GeluTanh => &table::GeluTanh,
        Activation::Silu => &table::Silu,
    }
}

#[on_demand(unoptimized)]
fn activate(mut x: DynTensor, activation: Option<Activation>) -> Result<DynTensor> {
    let Some(activation) = activation else { return Ok(x) };
    entry_of(activation).apply(&mut [Arg::Donated(&mut x)])
}

/// One kernel computes the map and its activation, but the graph gets a node for each. So the activation keeps the
/// gradient of its table entry, and what each node saves is freed as soon as that node is done.
#[on_demand(unoptimized)]
fn of_matrix(
    x: &DynTensor,
    weight: &DynTensor,
    bias: Option<&DynTensor>,
    activation: Option<Activation>,
) -> Result<DynTensor> {
    checked_sizes(&[x.size()[0], weight.size()[0]])?;
    let is_recorded = would_record([x, weight].into_iter().chain(bias));
    let fused = activation.map(|kind| {
        let entry = entry_of(kind);
        FusedActivation { kind, formula: entry.formula(), keeps_input: is_recorded && entry.gradient_reads_operand() }
    });
    let op = Linear { activation: fused, is_weight_transposed: weight.stride()[0] == 1 && !weight.is_contiguous() };
    let (mapped, activated) = apply(op, &mut [Arg::Borrowed(x), Arg::Borrowed(weight), Arg::optional(bias, 0)])?;
    match activation {
        Some(activation) if is_recorded => {
            let activated = activated.map_or_else(|| mapped.array.clone(), |activated| activated.array);
            entry_of(activation).record(&mapped, activated)
        }
        _ => Ok(mapped),
    }
}

/// The inputs are `x` of `[rows, inputs]`, the weight of `[outputs, inputs]` and the bias of `[outputs]`.
///
/// The result, whose gradient `backward` takes, is the pre-activation, and the auxiliary output is its activation.
/// Where nothing will read the pre-activation, the activation takes its place.
struct Linear {
    activation: Option<FusedActivation>,
    /// Whether the weight is column-major. Its gradient then is too.
    is_weight_transposed: bool,
}

#[on_demand(unoptimized)]
impl Op<WithAux> for Linear {
    fn grad_fn_name(&self) -> &'static str {
        GRAD_FN
    }

    fn fast_path(&self, inputs: &[Arg<'_>]) -> Offer<WithAux> {
        let ([x, weight], bias) = (expect_tensors(inputs), inputs[2].tensor().map(|bias| &bias.array));
        let outputs = fast_path!(x.device(), linear(&x.array, &weight.array, bias, self.activation))?;
        Ok(outputs.map(|outputs| match outputs {
            (activated, Some(pre_activation)) => (pre_activation, Some(activated)),
            (result, None) => (result, None),
        }))
    }

    fn forward(&mut self, inputs: &mut [Arg<'_>]) -> Result<WithAux> {
        let ([x, weight], bias) = (expect_tensors(inputs), inputs[2].tensor());
        let Some(FusedActivation { kind, keeps_input, .. }) = self.activation else {
            return Ok((composed(x, weight, bias)?.array, None));
        };
        // A device that declines the activation may still take the bias.
        let mapped = linear(x, weight, bias, None)?;
        let kept = keeps_input.then(|| mapped.array.clone());
        let activated = activate(mapped, Some(kind))?.array;
        Ok(match kept {
            Some(pre_activation) => (pre_activation, Some(activated)),
            None => (activated, None),
        })
    }

    fn batched(&mut self, batch: &Batch, inputs: &mut [Arg<'_>]) -> Offer<WithAux> {
        match batch.merged(self, inputs, &[Some(0)], 0)? {
            None => self.forward(inputs).map(Some),
            outputs => Ok(outputs),
        }
    }

    fn save(&mut self, saver: &mut Saver<'_>) {
        saver.save_factors();
    }

    fn backward(&self, g: DynTensor, saved: &[DynTensor], sink: &mut Sink<'_>) -> Result<()> {
        sink.accumulate_with(0, || g.matmul(&saved[0]))?;
        if sink.wants(1) {
            let (x, is_transposed) = (&saved[saved.len() - 1], self.is_weight_transposed);
            if sink.wants(2)
                && !is_grad_enabled()
                && let Some([weight, bias]) =
                    fast_path!(g.device(), linear_parameter_gradients(&g.array, &x.array, is_transposed))?
            {
                sink.accumulate(1, DynTensor::untracked(weight))?;
                return sink.accumulate(2, DynTensor::untracked(bias));
            }
            let merged = sink.merge_examples(1, [(&g, 0), (x, 0)])?;
            let [g, x] = merged.as_ref().map_or([&g, x], <[_; 2]>::each_ref);
            sink.accumulate(1, if is_transposed { x.t()?.matmul(g)?.t()? } else { g.t()?.matmul(x)? })?;
        }
        sink.accumulate(2, g)
    }
}
