"""Records tiny random models of the Llama and Qwen families, for the tests in networks/tests/tiny/llama.

    .venv/bin/python models/check/record_llama.py LLAMA_CPP    # the folder of llama.cpp's source

Each is a folder as the hub has them, with transformers' results in float32, and a GGUF file from llama.cpp's converter.
"""

import importlib
import json
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor

FOLDER = Path(__file__).parent.parent / "networks/tests/tiny/recorded/llama"
LIBRARY: Any = transformers
VOCAB, ANSWER_TOKENS, LONG_PROMPT = 40, 8, 2000

COMMON = {
    "vocab_size": VOCAB,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 2048,
    "hidden_act": "silu",
    # Large enough to tell in the logits.
    "rms_norm_eps": 0.01,
}
LLAMA = COMMON | {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "pretraining_tp": 1}
QWEN = COMMON | {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": True}
QWEN |= {"max_window_layers": 1, "sliding_window": 4, "use_sliding_window": False, "rope_theta": 1000.0}
# Some of the pairs of a head turn faster than these bounds, some slower, and some in between.
LLAMA3_SCALING = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}

# Each model's dtype, the types of its GGUF files, and its config, in the form that its family's have on the hub.
MODELS: dict[str, tuple[torch.dtype, list[str], dict[str, Any]]] = {
    "llama2": (torch.float16, ["f16"], LLAMA | {"rope_scaling": None}),
    "llama3": (
        torch.bfloat16,
        ["bf16", "q8_0"],
        LLAMA
        | {"hidden_size": 32, "intermediate_size": 32, "num_key_value_heads": 1, "tie_word_embeddings": True}
        | {"rope_theta": 500.0, "rope_scaling": LLAMA3_SCALING | {"original_max_position_embeddings": 64}},
    ),
    "biased": (
        torch.float32,
        ["f32"],
        LLAMA
        | {"attention_bias": True, "mlp_bias": True, "head_dim": 4, "num_key_value_heads": 1}
        | {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 300.0}},
    ),
    "qwen2": (torch.bfloat16, ["bf16"], QWEN | {"architectures": ["Qwen2ForCausalLM"], "model_type": "qwen2"}),
    "qwen3": (
        torch.bfloat16,
        ["bf16"],
        QWEN
        | {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "hidden_size": 16, "head_dim": 12}
        | {"max_position_embeddings": 512, "rope_scaling": YARN},
    ),
}


def write_model(folder: Path, dtype: torch.dtype, config: dict[str, Any]) -> None:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")
    model = LIBRARY.AutoModelForCausalLM.from_config(LIBRARY.AutoConfig.from_pretrained(folder))
    # No zero or one may hide a fault.
    tensors = {name: (value + 0.3 * torch.randn_like(value)).to(dtype) for name, value in model.named_parameters()}
    # The real checkpoints of these families have the same redundant tensors.
    if folder.name == "qwen3":
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].clone()
    if folder.name != "llama2":
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return
    tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = model.model.rotary_emb.inv_freq.clone()
    shards = {name: f"model-0000{1 + ('layers.1' in name)}-of-00002.safetensors" for name in tensors}
    for shard in set(shards.values()):
        save_file({name: tensors[name] for name in tensors if shards[name] == shard}, folder / shard, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}) + "\n")


def answered(model: Any, text: Tensor) -> Tensor:
    """The text and its greedy answer, computed with no cache."""
    for _ in range(ANSWER_TOKENS):
        best = model(text[None]).logits[0, -1].topk(2)
        assert best.values[0] - best.values[1] > 1e-3, "rounding could change the answer: choose another seed"
        text = torch.cat([text, best.indices[:1]])
    return text


def record_results(folder: Path) -> None:
    model = LIBRARY.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    tokens, conversation = torch.randint(VOCAB, (2, 12)), torch.zeros(0, dtype=torch.int64)
    for _ in range(3):
        conversation = answered(model, torch.cat([conversation, torch.randint(VOCAB, (5,))]))
    long = answered(model, torch.randint(VOCAB, (LONG_PROMPT,)))
    results = {"tokens": tokens, "logits": model(tokens).logits, "conversation": conversation}
    results |= {"long": long.to(torch.uint8), "long_logits": model(long[None, :LONG_PROMPT]).logits[0, -1]}
    save_file(results, folder.with_suffix(".results.safetensors"))


def convert(llama_cpp: Path, folder: Path, kind: str) -> None:
    for family, name in ("llama", "LlamaModel"), ("qwen", "Qwen2Model"):
        # These models have no tokenizer.
        converter = getattr(importlib.import_module(f"conversion.{family}"), name)
        converter.set_vocab = lambda self: self.gguf_writer.add_tokenizer_model("none")
    sys.argv[1:] = [str(folder), "--outtype", kind, "--outfile", f"{folder}-{kind}.gguf"]
    runpy.run_path(str(llama_cpp / "convert_hf_to_gguf.py"), run_name="__main__")


def main(llama_cpp: Path) -> None:
    sys.path[:0] = [str(llama_cpp), str(llama_cpp / "gguf-py")]
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)
    for name, (dtype, kinds, config) in MODELS.items():
        with torch.no_grad():
            write_model(FOLDER / name, dtype, config)
            record_results(FOLDER / name)
        for kind in kinds:
            convert(llama_cpp, FOLDER / name, kind)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
