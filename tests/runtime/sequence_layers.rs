//! Recurrent and transformer layers load PyTorch's state by its names, and give PyTorch's outputs and gradients.
//! `scripts/make_sequence_fixtures.py` records those.

use crate::support::{assert_close, values};
use std::collections::BTreeMap;
use tenshape::{Result, io::Archive, nn::*, prelude::*};

device_tests!(recurrent_layers_match_pytorch, transformers_match_pytorch);

const LENGTHS: &[usize] = &[2, 5, 1, 5];

/// The inputs of a case, by name.
struct Inputs(BTreeMap<String, DynTensor>);

impl Inputs {
    fn get<S: Shape, T: Element>(&self, name: &str) -> Tensor<S, T> {
        self.0[name].typed().unwrap()
    }
}

fn check<M: Module>(
    name: &str,
    device: Device,
    mut layer: M,
    forward: impl FnOnce(&M, &Inputs) -> Vec<DynTensor>,
) -> Result<()> {
    let archive =
        Archive::open_safetensors(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runtime/sequence_layers.safetensors"))?;
    let part = |part: &str| {
        let prefix = format!("{name}.{part}.");
        let load = |name: &str| Some((name.strip_prefix(&prefix)?.to_owned(), archive.load_dyn(name).unwrap()));
        BTreeMap::from_iter(archive.names().filter_map(load))
    };
    layer.load_state_dict(part("state"))?;
    layer.to(device)?;
    let (dtype, expected, mut inputs) = (layer.parameters()[0].dtype(), part("grad"), part("input"));
    for (name, input) in &mut inputs {
        let dtype = if input.dtype().is_floating_point() { dtype } else { input.dtype() };
        *input = input.to_dtype(dtype)?.to(device)?.with_requires_grad(expected.contains_key(name))?;
    }

    let (inputs, tolerance) = (Inputs(inputs), if dtype == DType::F64 { 1e-11 } else { 1e-5 });
    let results = forward(&layer, &inputs).iter().map(|result| result.flatten(0, -1)).collect::<Result<Vec<_>>>()?;
    let output = DynTensor::cat(&results, 0)?;
    assert_close(&values(&output), &values(&archive.load_dyn(&format!("{name}.output"))?), tolerance, name);
    output
        .backward_with(&archive.load_dyn(&format!("{name}.weights"))?.flatten(0, -1)?.to_dtype(dtype)?.to(device)?)?;
    let mut leaves = BTreeMap::from_iter(layer.named_parameters());
    leaves.extend(inputs.0.iter().map(|(name, input)| (name.clone(), input)));
    for (leaf, expected) in &expected {
        let found = leaves[leaf].grad().expect("a gradient");
        assert_close(&values(&found), &values(expected), tolerance, &format!("the gradient of {name}.{leaf}"));
    }
    Ok(())
}

fn recurrent_layers_match_pytorch(device: Device) -> Result<()> {
    recurrent_layers::<f32>(device)?;
    recurrent_layers::<f64>(device)
}

fn recurrent_layers<T: Float>(device: Device) -> Result<()> {
    fn single<S: Shape, R: Shape, T: Float>((outputs, h): (Tensor<S, T>, Tensor<R, T>)) -> Vec<DynTensor> {
        vec![outputs.into_dyn(), h.into_dyn()]
    }
    fn pair<S: Shape, H: Into<DynTensor>, T: Float>((outputs, (h, c)): (Tensor<S, T>, (H, H))) -> Vec<DynTensor> {
        vec![outputs.into_dyn(), h.into(), c.into()]
    }
    let (x, (inputs, hidden)) = (|case: &Inputs| case.get::<shape![4, 6, 3], T>("x"), size![3, 2]);
    check("packed_rnn", device, Rnn::new(inputs, hidden), |layer, case| {
        single(layer.forward_with_lengths(&x(case), LENGTHS, None))
    })?;
    check("packed_gru", device, Gru::new(inputs, hidden).without_bias(), |layer, case| {
        single(layer.forward_with_lengths(&x(case), LENGTHS, Some(&case.get("h"))))
    })?;
    check("packed_lstm", device, Lstm::stacked(inputs, hidden, 2), |layer, case| {
        pair(layer.forward_with_lengths(&x(case), LENGTHS, Some(&(case.get("h"), case.get("c")))))
    })?;
    check("bi_rnn", device, BiRnn::stacked(inputs, hidden, 2).with_relu().without_bias(), |layer, case| {
        single(layer.forward(&x(case)))
    })?;
    check("bi_gru", device, BiGru::new(inputs, hidden), |layer, case| {
        single(layer.forward_using(&x(case), Some(&case.get("h"))))
    })?;
    check("bi_lstm", device, BiLstm::new(inputs, hidden), |layer, case| pair(layer.forward(&x(case))))?;
    check("packed_bi_rnn", device, BiRnn::new(inputs, hidden), |layer, case| {
        single(layer.forward_with_lengths(&x(case), LENGTHS, Some(&case.get("h"))))
    })?;
    check("packed_bi_gru", device, BiGru::stacked(inputs, hidden, 2), |layer, case| {
        single(layer.forward_with_lengths(&x(case), LENGTHS, Some(&case.get("h"))))
    })?;
    check("packed_bi_lstm", device, BiLstm::stacked(inputs, hidden, 2), |layer, case| {
        pair(layer.forward_with_lengths(&x(case), LENGTHS, Some(&(case.get("h"), case.get("c")))))
    })
}

fn transformers_match_pytorch(device: Device) -> Result<()> {
    let (width, heads, hidden) = size![4, 2, 6];
    let encoder_layer = || TransformerEncoderLayer::<_, _, f64>::new(width, heads, hidden);
    let decoder_layer = || TransformerDecoderLayer::<_, _, f64>::new(width, heads, hidden);
    let x = |case: &Inputs| case.get::<shape![2, 3, 4], f64>("x");
    let memory = |case: &Inputs| case.get::<shape![2, 5, 4], f64>("memory");

    check("encoder_layer", device, encoder_layer().dropout(0.0), |layer, case| {
        let earlier = ones![3, 3, dtype = bool, device = device].tril(-1);
        vec![layer.forward_using(&x(case), AttentionMasks::new().attn_mask(&earlier)).into_dyn()]
    })?;
    check("decoder_layer", device, decoder_layer().dropout(0.0), |layer, case| {
        vec![layer.forward(&x(case), &memory(case)).into_dyn()]
    })?;

    let layer = encoder_layer().dropout(0.0).activation(Activation::Gelu).norm_first().without_bias();
    let encoder = TransformerEncoder::new(layer.layer_norm_eps(0.1), 2).norm(LayerNorm::new(width));
    check("encoder", device, encoder, |encoder, case| {
        let padding = case.get("padding");
        let masks = AttentionMasks::new().is_causal(true).key_padding_mask(&padding);
        vec![encoder.forward_using(&x(case), masks).into_dyn()]
    })?;
    let layer = decoder_layer().dropout(0.0).activation(Activation::Gelu).norm_first().without_bias();
    check("decoder", device, TransformerDecoder::new(layer.layer_norm_eps(0.1), 2), |decoder, case| {
        let (padding, memory_padding) = (case.get("padding"), case.get("memory_padding"));
        let bias = case.get::<shape![3, 5], f64>("bias");
        let own = AttentionMasks::new().is_causal(true).key_padding_mask(&padding);
        let of_memory = AttentionMasks::new().attn_mask(&bias).key_padding_mask(&memory_padding);
        vec![decoder.forward_using(&x(case), &memory(case), own, of_memory).into_dyn()]
    })?;

    let mut model = Transformer::new(encoder_layer(), 2, decoder_layer(), 1);
    model.eval();
    check("transformer", device, model, |model, case| vec![model.forward(&memory(case), &x(case)).into_dyn()])
}
