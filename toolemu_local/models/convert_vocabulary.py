"""The tokenizer's part of a GGUF conversion: byte-level BPE or SentencePiece."""

from pathlib import Path
from typing import NamedTuple

import gguf
from gguf import TokenType

from toolemu_local.core.records import JsonObject
from toolemu_local.models.weights import read_json

_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp knows the rules that split text into words by name only, so other rules must be refused.
_SPLITTERS: dict[tuple[str, ...], str] = {
    ("words",): "gpt-2",
    ("digits", "words"): "smollm",
    (_LLAMA3_SPLIT, "bytes", "whole words first"): "llama-bpe",
}
_ADDED_SCORE = -1000.0
_PADDING_SCORE = -10000.0


class UnconvertibleError(Exception):
    """The folder cannot be converted faithfully. The text completes "Cannot convert it: "."""


class _Token(NamedTuple):
    text: str
    kind: TokenType
    score: float = 0


def write_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    """Write the tokens, the special tokens' ids and the chat template."""
    settings = _read_if_there(folder / "tokenizer_config.json")
    tokenizer = _read_if_there(folder / "tokenizer.json")
    is_sentencepiece = (folder / "tokenizer.model").is_file()
    if is_sentencepiece:
        writer.add_tokenizer_model("llama")
        writer.add_tokenizer_pre("default")
        known = _sentencepiece_tokens(folder / "tokenizer.model")
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_splitter_name(tokenizer))
        known = {index: _Token(text, TokenType.NORMAL) for text, index in tokenizer["model"]["vocab"].items()}
    known |= _added_tokens(folder, tokenizer, settings)
    if max(known) >= size:
        raise UnconvertibleError(f"its tokenizer has {max(known) + 1} tokens but its weights only {size}")
    tokens = [known.get(i) or _Token(f"[PAD{i}]", TokenType.UNUSED, _PADDING_SCORE) for i in range(size)]
    writer.add_token_list([token.text for token in tokens])
    writer.add_token_types([token.kind for token in tokens])
    if is_sentencepiece:
        writer.add_token_scores([token.score for token in tokens])
    if settings.get("add_prefix_space") is not None:
        writer.add_add_space_prefix(settings["add_prefix_space"])
    special = gguf.SpecialVocab(folder, load_merges=not is_sentencepiece, n_vocab=size)
    special.add_special_token.setdefault("bos", is_sentencepiece)
    special.add_to_gguf(writer, quiet=True)


def _read_if_there(path: Path) -> JsonObject:
    return read_json(path) if path.is_file() else {}


def _splitter_name(tokenizer: JsonObject) -> str:
    if not tokenizer:
        raise UnconvertibleError("it has neither tokenizer.json nor tokenizer.model")
    model = tokenizer["model"]
    if model.get("byte_fallback"):
        raise UnconvertibleError("its vocabulary is SentencePiece, but it has no tokenizer.model")
    splitter = tokenizer.get("pre_tokenizer") or {}
    rules = [_rule_name(step) for step in splitter.get("pretokenizers", [splitter])]
    if model.get("ignore_merges"):
        rules.append("whole words first")
    normalizer = tokenizer.get("normalizer")
    normalises = normalizer and normalizer.get("normalizers") != []
    if model.get("type") != "BPE" or normalises or tuple(rules) not in _SPLITTERS:
        raise UnconvertibleError("its tokenizer splits text unlike those of Llama 3, SmolLM and GPT-2")
    return _SPLITTERS[tuple(rules)]


def _rule_name(step: JsonObject) -> str:
    match step:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return "words" if step.get("use_regex", True) else "bytes"
        case {"type": "Digits", "individual_digits": True}:
            return "digits"
        case {"type": "Split", "behavior": "Isolated", "invert": False, "pattern": {"Regex": str(pattern)}}:
            return pattern
    return "unknown"


def _sentencepiece_tokens(path: Path) -> dict[int, _Token]:
    from sentencepiece import SentencePieceProcessor

    try:
        model = SentencePieceProcessor(model_file=str(path))
    except (RuntimeError, OSError) as error:
        raise UnconvertibleError(f"{path.name} is not a SentencePiece model") from error
    tests = {
        TokenType.UNKNOWN: model.IsUnknown,
        TokenType.CONTROL: model.IsControl,
        TokenType.UNUSED: model.IsUnused,
        TokenType.BYTE: model.IsByte,
    }
    tokens = {}
    for index in range(model.GetPieceSize()):
        kind = next((kind for kind, holds in tests.items() if holds(index)), TokenType.NORMAL)
        tokens[index] = _Token(model.IdToPiece(index), kind, model.GetScore(index))
    return tokens


def _added_tokens(folder: Path, tokenizer: JsonObject, settings: JsonObject) -> dict[int, _Token]:
    """Tokens added after training. Three files may list them; the later ones know more."""
    entries = {i: {"content": text} for text, i in _read_if_there(folder / "added_tokens.json").items()}
    entries |= {entry["id"]: entry for entry in tokenizer.get("added_tokens", [])}
    entries |= {int(i): entry for i, entry in settings.get("added_tokens_decoder", {}).items()}
    tokens = {}
    for index, entry in entries.items():
        text = entry["content"]
        if entry.get("special") or (text.startswith("<|") and text.endswith("|>")):
            tokens[index] = _Token(text, TokenType.CONTROL, _ADDED_SCORE)
        else:
            tokens[index] = _Token(text.replace("▁", " "), TokenType.USER_DEFINED, _ADDED_SCORE)
    return tokens
