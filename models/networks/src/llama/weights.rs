//! The tensors of a checkpoint in either format, by the names that transformers gives them.

use super::gguf_config::ROPE_FACTORS;
use crate::invalid;
use std::collections::BTreeSet;
use tenshape::io::{Archive, Gguf};
use tenshape::nn::{self, RmsNorm};
use tenshape::quantized::{QuantizedLinear, QuantizedMatrix};
use tenshape::{Result, prelude::*};

/// Each part of a name in transformers, and what it is in a GGUF file.
const GGUF_NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.layers", "blk"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

#[derive(Clone, Copy)]
pub(super) enum File<'a> {
    Safetensors(&'a Archive),
    Gguf(&'a Gguf),
}

/// Each tensor is checked against the sizes that the model expects, and nothing is allocated by those sizes. So a
/// config that lies about them takes no memory.
pub(super) struct Weights<'a> {
    file: File<'a>,
    /// The file's own names of the tensors that have not been asked for.
    unread: BTreeSet<&'a str>,
}

impl<'a> Weights<'a> {
    pub(super) fn new(file: File<'a>) -> Self {
        let unread = match file {
            // Older checkpoints store the rotary frequencies, which transformers too computes from the config.
            File::Safetensors(archive) => {
                archive.names().filter(|name| !name.ends_with("rotary_emb.inv_freq")).collect()
            }
            File::Gguf(gguf) => gguf.names().filter(|&name| name != ROPE_FACTORS).collect(),
        };
        Self { file, unread }
    }

    pub(super) fn has(&self, layer: &str) -> bool {
        self.unread.contains(&*self.stored_name(layer, "weight"))
    }

    pub(super) fn matrix<Out: Dim, In: Dim>(
        &mut self,
        layer: &str,
        shape: (Out, In),
    ) -> Result<QuantizedMatrix<Out, In>> {
        let (name, sizes) = (self.take(layer, "weight")?, [shape.0.size(), shape.1.size()]);
        match self.file {
            File::Safetensors(archive) => QuantizedMatrix::from_dyn(floats(archive, &name, &sizes)?, shape),
            File::Gguf(gguf) => {
                check_sizes(&name, gguf.size(&name)?, &sizes).and_then(|()| gguf.load_matrix(&name, shape))
            }
        }
    }

    pub(super) fn linear<In: Dim, Out: Dim>(
        &mut self,
        layer: &str,
        (inputs, outputs): (In, Out),
        has_bias: bool,
    ) -> Result<QuantizedLinear<In, Out>> {
        let weight = self.matrix(layer, (outputs, inputs))?;
        Ok(QuantizedLinear { weight, bias: has_bias.then(|| self.vector(layer, "bias", outputs)).transpose()? })
    }

    pub(super) fn norm<N: Dim>(&mut self, layer: &str, size: N, eps: f64) -> Result<RmsNorm<N>> {
        let weight = self.vector(layer, "weight", size)?;
        let mut norm = nn::skip_init(|| RmsNorm::new(size).eps(eps));
        norm.weight = Some(weight);
        Ok(norm)
    }

    /// Refuses the tensors that are left.
    pub(super) fn finish(self) -> Result<()> {
        const MAX_LISTED: usize = 12;
        let (count, listed) = (self.unread.len(), Vec::from_iter(self.unread.into_iter().take(MAX_LISTED)).join(", "));
        let more = if count > MAX_LISTED { format!(" and {} more", count - MAX_LISTED) } else { String::new() };
        if count == 0 { Ok(()) } else { invalid(format!("the model has no place for the tensors {listed}{more}")) }
    }

    fn vector<N: Dim>(&mut self, layer: &str, parameter: &str, size: N) -> Result<Tensor<shape![N]>> {
        let (name, sizes) = (self.take(layer, parameter)?, [size.size()]);
        match self.file {
            File::Safetensors(archive) => floats(archive, &name, &sizes)?.to_dtype(DType::F32)?.typed(),
            File::Gguf(gguf) => check_sizes(&name, gguf.size(&name)?, &sizes).and_then(|()| gguf.load(&name)),
        }
    }

    /// Marks a tensor as read, and gives its name in the file.
    fn take(&mut self, layer: &str, parameter: &str) -> Result<String> {
        let name = self.stored_name(layer, parameter);
        if self.unread.remove(&*name) { Ok(name) } else { invalid(format!("the tensor {name} is missing")) }
    }

    fn stored_name(&self, layer: &str, parameter: &str) -> String {
        let name = format!("{layer}.{parameter}");
        match self.file {
            File::Safetensors(_) => name,
            File::Gguf(_) => GGUF_NAMES.iter().fold(name, |name, (part, in_gguf)| name.replace(part, in_gguf)),
        }
    }
}

fn floats(archive: &Archive, name: &str, sizes: &[usize]) -> Result<DynTensor> {
    let tensor = archive.load_dyn(name)?;
    check_sizes(name, tensor.size(), sizes)?;
    match tensor.dtype() {
        DType::F32 | DType::F16 | DType::BF16 => Ok(tensor),
        other => invalid(format!("the tensor {name} is {other}, but only f32, f16 and bf16 are supported")),
    }
}

fn check_sizes(name: &str, found: &[usize], expected: &[usize]) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    invalid(format!("the tensor {name} is {found:?}, but the model's settings make it {expected:?}"))
}
