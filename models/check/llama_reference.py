"""transformers' side of the check of Llama: greedy answers in float32, with the logits that chose them.

llama_reference.py MODEL RESULTS CONVERSATIONS    # the last is JSON: a list of lists of what the user says
"""

import json
import sys
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch import Tensor

MAX_ANSWER_TOKENS = 48


def main(name: str, results: str, conversations: list[list[str]]) -> None:
    library: Any = transformers
    library.logging.disable_progress_bar()
    tokenizer = library.AutoTokenizer.from_pretrained(name)
    model = library.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    options = {"do_sample": False, "repetition_penalty": 1.0, "output_logits": True, "return_dict_in_generate": True}
    turns: list[dict[str, Tensor]] = []
    for questions in conversations:
        messages = []
        for question in questions:
            messages.append({"role": "user", "content": question})
            inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
            output = model.generate(**inputs, max_new_tokens=MAX_ANSWER_TOKENS, **options)
            prompt = inputs["input_ids"][0]
            answer = output.sequences[0, len(prompt) :]
            messages.append({"role": "assistant", "content": tokenizer.decode(answer, skip_special_tokens=True)})
            turns.append({"prompt": prompt, "answer": answer, "logits": torch.cat(output.logits)})
    save_file({f"{key}.{index}": value for index, turn in enumerate(turns) for key, value in turn.items()}, results)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
