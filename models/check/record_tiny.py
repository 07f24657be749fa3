"""Records tiny versions of GPT-2 and ResNet-18 from transformers and timm, for the tests in networks/tests/tiny.

.venv/bin/python models/check/record_tiny.py    # after scripts/check-models has installed the packages
"""

from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor, nn

FOLDER = Path(__file__).parent.parent / "networks/tests/tiny/recorded"


def shake(model: nn.Module) -> None:
    """Moves every parameter off its first value, so that no zero or one can hide a fault."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.3 * torch.randn_like(parameter)


def gradients(model: nn.Module, loss: Tensor) -> dict[str, Tensor]:
    names, parameters = zip(*model.named_parameters(), strict=True)
    return {f"grad.{name}": grad for name, grad in zip(names, torch.autograd.grad(loss, parameters), strict=True)}


def save(name: str, tensors: dict[str, Tensor]) -> None:
    save_file({key: value.detach().contiguous() for key, value in tensors.items()}, FOLDER / f"{name}.safetensors")


def record_gpt2() -> None:
    library: Any = transformers
    sizes = {"vocab_size": 19, "n_positions": 16, "n_embd": 12, "n_layer": 2, "n_head": 3}
    model = library.GPT2LMHeadModel(library.GPT2Config(**sizes, bos_token_id=None, eos_token_id=None)).eval()
    shake(model)
    save("gpt2", {name: value for name, value in model.state_dict().items() if name != "lm_head.weight"})

    tokens = torch.randint(19, (2, 7))
    output = model(tokens, labels=tokens)
    greedy = model.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=False, max_new_tokens=9)
    grads = gradients(model.transformer, output.loss)
    grads = {name: grad.t() if ".c_" in name else grad for name, grad in grads.items()}
    save("gpt2_results", {"tokens": tokens, "logits": output.logits, "greedy": greedy[:, 7:], **grads})


def record_resnet() -> None:
    library: Any = timm.models.resnet
    model = library.ResNet(library.BasicBlock, (2, 2, 2, 2), num_classes=7, channels=(2, 4, 8, 16))
    # timm's stem is always 64 wide.
    model.conv1, model.bn1 = nn.Conv2d(3, 2, 7, 2, 3, bias=False), nn.BatchNorm2d(2)
    model.layer1[0] = library.BasicBlock(2, 2)
    shake(model)
    save("resnet", model.state_dict())

    # Bytes keep the file small. The odd sizes exercise the rounding of each stride.
    pixels, labels = torch.randint(256, (3, 3, 37, 45), dtype=torch.uint8), torch.tensor([0, 6, 2])
    training = model(pixels / 255)
    grads = gradients(model, nn.functional.cross_entropy(training, labels))
    evaluating = model.eval()(pixels / 255)
    save("resnet_results", {"pixels": pixels, "labels": labels, "train": training, "eval": evaluating, **grads})


if __name__ == "__main__":
    torch.manual_seed(0)
    FOLDER.mkdir(exist_ok=True)
    record_gpt2()
    record_resnet()
