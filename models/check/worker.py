"""PyTorch's side of scripts/check-models. compare.py describes the protocol, and worker.rs is tenshape's side."""

import gzip
import json
import re
import sys
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

GREEDY_TOKENS = 50
EPOCHS, BATCH_SIZE, LEARNING_RATE = 3, 64, 3e-3


def reply(seconds: float) -> None:
    status = Path("/proc/self/status").read_text()
    resident, peak = (1024 * int(re.findall(rf"{field}:\s+(\d+)", status)[0]) for field in ("VmRSS", "VmHWM"))
    figures = {"seconds": seconds, "resident": resident, "peak": peak, "threads": torch.get_num_threads()}
    print(json.dumps(figures), flush=True)


def serve(work: Callable[[int], object]) -> None:
    """Times `work` for each amount on standard input."""
    reply(0.0)
    for line in sys.stdin:
        start = time.perf_counter()
        work(int(line))
        reply(time.perf_counter() - start)


def read_idx(folder: str, name: str, header_bytes: int) -> Tensor:
    plain = Path(folder, name)
    data = plain.read_bytes() if plain.exists() else gzip.decompress(plain.with_suffix(".gz").read_bytes())
    return torch.from_numpy(np.frombuffer(data, np.uint8, offset=header_bytes).copy())


def read_split(folder: str, prefix: str) -> tuple[Tensor, Tensor]:
    pixels = read_idx(folder, f"{prefix}-images-idx3-ubyte", 16).view(-1, 1, 28, 28)
    return pixels, read_idx(folder, f"{prefix}-labels-idx1-ubyte", 8).long()


def new_classifier() -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for stage, (inputs, outputs) in enumerate([(1, 16), (16, 32), (32, 64)], start=1):
        layers[f"conv{stage}"] = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        layers[f"bn{stage}"] = nn.BatchNorm2d(outputs)
        if stage < 3:
            layers[f"pool{stage}"] = nn.MaxPool2d(2)
        layers[f"relu{stage}"] = nn.ReLU(inplace=True)
    layers.update(flatten=nn.Flatten(), fc=nn.Linear(64 * 7 * 7, 10))
    return nn.Sequential(layers)


def classifier(data: str, checkpoint: str, results: str) -> None:
    """An amount is a number of training steps. The result is the test accuracy of tenshape's checkpoint."""
    model = new_classifier()
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE)
    reply(0.0)
    pixels, labels = read_split(data, "train")
    steps = EPOCHS * -(-len(labels) // BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps, pct_start=0.1, cycle_momentum=False)

    def shuffled() -> Iterator[Tensor]:
        while True:
            yield from torch.randperm(len(labels)).split(BATCH_SIZE)

    batches = shuffled()

    def train(steps: int) -> None:
        for chosen in islice(batches, steps):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(pixels[chosen] / 255), labels[chosen])
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
            loss.item()

    serve(train)

    model.load_state_dict(load_file(checkpoint))
    model.eval()
    pixels, labels = read_split(data, "t10k")
    with torch.inference_mode():
        predicted = torch.cat([model(batch / 255).argmax(1) for batch in pixels.split(100)])
    save_file({"accuracy": (predicted == labels).double().mean()}, results)


def as_bytes(text: str) -> Tensor:
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def gpt2(results: str, prompt: str, *others: str) -> None:
    """An amount is a number of tokens to add to the first prompt. Its logits include those of its greedy tokens."""
    import transformers

    library: Any = transformers
    # The library imports a class when it is first named.
    model_class, tokenizer_class = library.GPT2LMHeadModel, library.AutoTokenizer
    library.logging.disable_progress_bar()
    reply(0.0)
    tokenizer = tokenizer_class.from_pretrained("openai-community/gpt2")
    model = model_class.from_pretrained("openai-community/gpt2", dtype=torch.float32).eval()
    start = torch.tensor([tokenizer.encode(prompt)])

    def generate(count: int) -> None:
        """The plain loop, which has less overhead than `model.generate`."""
        unseen, cache = start, library.DynamicCache(config=model.config)
        for _ in range(count):
            unseen = model(unseen, cache=cache, use_cache=True, logits_to_keep=1).logits.argmax(-1)
        assert cache.get_seq_length() == start.numel() + count - 1

    with torch.inference_mode():
        serve(generate)
        options = {"attention_mask": torch.ones_like(start), "pad_token_id": tokenizer.eos_token_id}
        tokens = model.generate(start, do_sample=False, max_new_tokens=GREEDY_TOKENS, **options)
        texts = [tokens, *(torch.tensor([tokenizer.encode(text)]) for text in others)]
        tensors = {f"tokens.{index}": text for index, text in enumerate(texts)}
        for name, dtype in ("logits", torch.float32), ("exact", torch.float64):
            model.to(dtype)
            tensors |= {f"{name}.{index}": model(text).logits for index, text in enumerate(texts)}
        save_file(tensors | {"text": as_bytes(tokenizer.decode(tokens[0]))}, results)


def resnet18(image: str, ours: str, results: str) -> None:
    """An amount is the size of one batch. The logits are those of the input tensor that tenshape made."""
    import timm
    from PIL import Image
    from torchvision.models import ResNet18_Weights

    library: Any = timm
    reply(0.0)
    model = library.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    transform = library.data.create_transform(**library.data.resolve_model_data_config(model))
    pixels = load_file(ours)["input"]
    with torch.inference_mode():
        logits = model(pixels)
        name = as_bytes(ResNet18_Weights.DEFAULT.meta["categories"][int(logits.argmax())])
        save_file({"input": transform(Image.open(image))[None], "logits": logits, "name": name}, results)
        serve(lambda batch: model(pixels.expand(batch, -1, -1, -1).contiguous()))


if __name__ == "__main__":
    threads, case, *arguments = sys.argv[1:]
    torch.set_num_threads(int(threads))
    cases: dict[str, Callable[..., None]] = {"fashion-mnist": classifier, "gpt2": gpt2, "resnet18": resnet18}
    cases[case](*arguments)
