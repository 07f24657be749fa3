"""Rewrites tests/runtime/sequence_layers.safetensors with real PyTorch, so that the Rust tests need none.

Each case is a prefix of the tensors' names. It holds a layer's `state`, its `input`s, its `output`, and the `grad` of
`(output * weights).sum()` for every parameter and every input of floats. All are computed in float64.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

PATH = Path(__file__).parent.parent / "tests" / "runtime" / "sequence_layers.safetensors"
LENGTHS = [2, 5, 1, 5]
Tensors = dict[str, Tensor]


def record(layer: nn.Module, inputs: Tensors, forward: Callable[..., Tensor]) -> Tensors:
    # Weights of one, biases of zero and equal layers would hide a mix-up.
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    tracked = {name: x.requires_grad_() for name, x in inputs.items() if x.is_floating_point() and name != "bias"}
    output = forward(**inputs)
    weights = torch.randn_like(output)
    leaves = dict(layer.named_parameters()) | tracked
    gradients = dict(zip(leaves, torch.autograd.grad(output, list(leaves.values()), weights), strict=True))
    parts = {"state": layer.state_dict(), "input": inputs, "grad": gradients}
    named = {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}
    return named | {"output": output, "weights": weights}


def recurrent(layer: Any, is_packed: bool, *states: str) -> Tensors:
    """The output joins all that the layer returns, so that gradients come in through the states too."""

    def joined(x: Tensor, **start: Tensor) -> Tensor:
        sequences = pack_padded_sequence(x, LENGTHS, batch_first=True, enforce_sorted=False) if is_packed else x
        outputs, end = layer(sequences, tuple(start.values()) if "c" in start else start.get("h"))
        if is_packed:
            outputs = pad_packed_sequence(outputs, batch_first=True, total_length=x.shape[1])[0]
        return torch.cat([part.flatten() for part in (outputs, *(end if isinstance(end, tuple) else [end]))])

    start = {name: torch.randn(layer.num_layers * (1 + layer.bidirectional), 4, 2) for name in states}
    return record(layer, {"x": torch.randn(4, 6, 3)} | start, joined)


def recurrent_layers() -> dict[str, Tensors]:
    one: dict[str, Any] = {"batch_first": True}
    both = one | {"bidirectional": True}
    return {
        "packed_rnn": recurrent(nn.RNN(3, 2, **one), True),
        "packed_gru": recurrent(nn.GRU(3, 2, bias=False, **one), True, "h"),
        "packed_lstm": recurrent(nn.LSTM(3, 2, 2, **one), True, "h", "c"),
        "bi_rnn": recurrent(nn.RNN(3, 2, 2, "relu", bias=False, **both), False),
        "bi_gru": recurrent(nn.GRU(3, 2, **both), False, "h"),
        "bi_lstm": recurrent(nn.LSTM(3, 2, **both), False),
        "packed_bi_rnn": recurrent(nn.RNN(3, 2, **both), True, "h"),
        "packed_bi_gru": recurrent(nn.GRU(3, 2, 2, **both), True, "h"),
        "packed_bi_lstm": recurrent(nn.LSTM(3, 2, 2, **both), True, "h", "c"),
    }


def transformers() -> dict[str, Tensors]:
    usual: dict[str, Any] = {"dropout": 0.0, "batch_first": True}
    other = usual | {"activation": "gelu", "norm_first": True, "bias": False, "layer_norm_eps": 0.1}
    later = torch.ones(3, 3).triu(1).bool()

    def inputs(*names: str) -> Tensors:
        every = {
            "x": torch.randn(2, 3, 4),
            "memory": torch.randn(2, 5, 4),
            "padding": torch.tensor([[0, 0, 1], [0, 0, 0]]).bool(),
            "memory_padding": torch.tensor([[0, 0, 0, 1, 1], [0, 1, 0, 0, 0]]).bool(),
            "bias": torch.randn(3, 5),
        }
        return {name: every[name] for name in names}

    encoder_layer = nn.TransformerEncoderLayer(4, 2, 6, **usual)
    decoder_layer = nn.TransformerDecoderLayer(4, 2, 6, **usual)
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, **other), 2, nn.LayerNorm(4), False)
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 6, **other), 2)
    model = nn.Transformer(4, 2, 2, 1, 6, batch_first=True).eval()

    def decode(x: Tensor, memory: Tensor, padding: Tensor, memory_padding: Tensor, bias: Tensor) -> Any:
        additive = torch.zeros(2, 5).masked_fill(memory_padding, -torch.inf)
        return decoder(x, memory, later, bias, padding, additive)

    return {
        "encoder_layer": record(encoder_layer, inputs("x"), lambda x: encoder_layer(x, later.T)),
        "decoder_layer": record(decoder_layer, inputs("x", "memory"), lambda x, memory: decoder_layer(x, memory)),
        "encoder": record(encoder, inputs("x", "padding"), lambda x, padding: encoder(x, later, padding)),
        "decoder": record(decoder, inputs("x", "memory", "padding", "memory_padding", "bias"), decode),
        "transformer": record(model, inputs("x", "memory"), lambda x, memory: model(memory, x)),
    }


def main() -> None:
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    cases = recurrent_layers() | transformers()
    tensors = {f"{case}.{name}": tensor for case, named in cases.items() for name, tensor in named.items()}
    save_file({name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}, PATH)


if __name__ == "__main__":
    main()
