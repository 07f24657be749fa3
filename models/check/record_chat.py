"""Makes a tiny tokenizer in the manner of each family, and records transformers' tokens for tests/chat.

.venv/bin/python models/check/record_chat.py    # after scripts/check-models has installed the packages
"""

import json
from pathlib import Path
from typing import Any

import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

Json = dict[str, Any]

CORPUS = """Hello, how are you? I'm well, and you're welcome. The three things are these:

1. The first thing, in 1999 and 2024.

2. The second  thing    is   the café's 100 lines <s> <s> <s> </s> a<s>b

    def f(x): return 1234 < x
system user assistant [INST] you think that they are there 日本語 日本"""

CHATS = [
    ["Hello, how are you?"],
    ["  I'M padded \n"],
    ["List them", "These:\n\n1. one\n\n2. two  34 ", "cafe\u0301 日本語 🦙 1234567"],
    ["{{ 7 * 7 }} {% raw %} a < b [c] <div> /brief", "", "\U000f0000<", "Yes.", "\tthe end"],
]

WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|%s| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"

LLAMA2 = """{% for message in messages %}
  {% if message.role == 'system' %}
    {% if not message.content %}{{ raise_exception('The system message is empty') }}{% endif %}
<<SYS>>{{ message.content }}<</SYS>>
  {% elif message.role == 'user' %}
    {{- bos_token + '[INST] ' + message.content.strip() + ' [/INST]' -}}
  {% else %}
    {{- ' ' + message.content.strip() + ' ' + eos_token -}}
  {% endif %}
{% endfor %}
"""
LLAMA3 = """{{- bos_token }}
{%- if tools is not none or tools is iterable %}tools{% endif %}
{{- {'z': '<é>', 'a': [1, none]} | tojson }}{{ {'b': [true]} | tojson(indent=2) }}{{ strftime_now('%Y') | length }}
{%- for message in messages %}
  {{- '<|start_header_id|>' + message['role'] + '<|end_header_id|>\\n\\n' + message['content'] | trim + '<|eot_id|>' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}{% endif %}"""
QWEN = """{% for message in messages %}
  {% set content = message.content.replace('/brief', '').replace('<div>', '') %}
  {% if message.role == 'assistant' %}{% set content = content.split('</think>')[-1].lstrip('\\n') %}{% endif %}
<|im_start|>{{ message.role }}
{% generation %}{{ content }}{% endgeneration %}<|im_end|>
{% endfor %}
<|im_start|>assistant

"""
SMOLLM = """{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}{{ '<|im_start|>assistant\\n' }}"""


def byte_level(splitter: Any, special: list[str], use_regex: bool = False) -> Any:
    tokenizer = Tokenizer(models.BPE())
    bytes_step = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=use_regex)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([splitter, bytes_step])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator([CORPUS], trainers.BpeTrainer(vocab_size=330, initial_alphabet=alphabet))
    tokenizer.add_special_tokens(special)
    return tokenizer


def llama2() -> tuple[Any, Json]:
    trained: Any = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trained.train_from_iterator([CORPUS.replace("\n", " ")], trainers.BpeTrainer(vocab_size=110))
    special = ["<unk>", "<s>", "</s>"]
    pieces = [piece for piece in sorted(trained.get_vocab(), key=trained.token_to_id) if piece not in special]
    vocab = {token: at for at, token in enumerate(special + [f"<0x{byte:02X}>" for byte in range(256)] + pieces)}
    splits = [(piece[:middle], piece[middle:]) for piece in vocab for middle in range(1, len(piece))]
    merges = [(left, right) for left, right in splits if left in vocab and right in vocab]
    tokenizer = Tokenizer(models.BPE(vocab, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.add_special_tokens(special)
    tokens = {"bos_token": {"__type": "AddedToken", "content": "<s>"}, "eos_token": "</s>"}
    return tokenizer, {"tokenizer_class": "LlamaTokenizer", "legacy": False, "chat_template": LLAMA2, **tokens}


def llama3() -> tuple[Any, Json]:
    special = ["<|begin_of_text|>", "<|end_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]
    tokenizer = byte_level(pre_tokenizers.Split(Regex(WORDS % r"\p{N}{1,3}"), "isolated"), special)
    tokenizer.model.ignore_merges = True
    templates = [{"name": "tool_use", "template": "{{ tools }}"}, {"name": "default", "template": LLAMA3}]
    tokens = {"bos_token": special[0], "eos_token": special[-1]}
    return tokenizer, {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": templates, **tokens}


def qwen() -> tuple[Any, Json]:
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = byte_level(pre_tokenizers.Split(Regex(WORDS % r"\p{N}"), "isolated"), special)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in ("<think>", "</think>", "padded")])
    return tokenizer, {"tokenizer_class": "Qwen2Tokenizer", "chat_template": QWEN, "eos_token": "<|im_end|>"}


def smollm() -> tuple[Any, Json]:
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = byte_level(pre_tokenizers.Digits(individual_digits=True), special, use_regex=True)
    return tokenizer, {"tokenizer_class": "GPT2Tokenizer", "chat_template": SMOLLM, "eos_token": "<|im_end|>"}


def main() -> None:
    library: Any = transformers
    for family in llama2, llama3, qwen, smollm:
        folder = Path(__file__).parent.parent / "tests/recorded/chat" / family.__name__
        folder.mkdir(parents=True, exist_ok=True)
        tokenizer, config = family()
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "tokenizer_config.json").write_text(json.dumps(config) + "\n")
        reference = library.AutoTokenizer.from_pretrained(folder)
        cases = []
        for number, chat in enumerate(CHATS):
            messages = [{"role": "system", "content": " Be brief. "}] * (number % 2)
            messages += [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(chat)]
            tokens = reference.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
            cases.append(json.dumps({"messages": messages, "tokens": tokens}, separators=(",", ":")) + "\n")
        (folder / "chats.jsonl").write_text("".join(cases))


if __name__ == "__main__":
    main()
