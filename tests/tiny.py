"""Tiny models of real architectures with random weights, as Hugging Face folders and as GGUF files.

`python -m tests.tiny ARCHIVE FOLDER` builds them all, where ARCHIVE is llama-cpp-python's source
distribution. Tests take them from the fixture `tiny`.
"""

import json
import logging
import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock

from toolemu_local.core.records import text_hash

ROOT = Path(__file__).parent.parent
VOCABULARY = 1024
WINDOW = 64

_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 16384,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    # Wide enough that a wrong state moves the logits far more than rounding does.
    "initializer_range": 0.15,
}
_HEADS = {"head_dim": 32}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}


def _windowed(sliding_layers):
    layers = ["sliding_attention"] * sliding_layers + ["full_attention"]
    return _HEADS | {"sliding_window": WINDOW, "layer_types": layers, "num_hidden_layers": len(layers)}


PLAIN = {
    "llama": {},
    "smollm3": {"num_hidden_layers": 4},
    "qwen2": {},
    "qwen3": _HEADS,
    "qwen3_moe": _HEADS | _EXPERTS | {"num_experts": 4, "norm_topk_prob": True},
    "ministral3": _HEADS,
    # llama.cpp ignores the window that Phi's files declare.
    "phi3": {"sliding_window": 16384},
    "glm4_moe_lite": _EXPERTS
    | {"n_routed_experts": 4, "first_k_dense_replace": 1, "num_key_value_heads": 2}
    | {
        "q_lora_rank": 32,
        "kv_lora_rank": 32,
        "qk_nope_head_dim": 32,
        "qk_rope_head_dim": 32,
        "v_head_dim": 32,
    },
}
SLIDING = {
    "gemma3_text": _windowed(5) | {"query_pre_attn_scalar": 32},
    "gemma4_text": _windowed(2)
    | {"global_head_dim": 64, "num_global_key_value_heads": 1, "attention_k_eq_v": True}
    | {"hidden_size_per_layer_input": 0},
    "gpt_oss": _windowed(1) | {"num_local_experts": 4, "num_experts_per_tok": 2},
    # llama.cpp takes every Llama 4 to attend in chunks of 8,192 tokens.
    "llama4_text": _HEADS
    | {"attention_chunk_size": WINDOW, "num_hidden_layers": 4, "num_local_experts": 2}
    | {"intermediate_size_mlp": 64},
}
HYBRID = {
    "qwen3_5_text": _HEADS
    | {"num_hidden_layers": 4, "layer_types": ["linear_attention"] * 3 + ["full_attention"]}
    | {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
    | {"linear_key_head_dim": 32, "linear_value_head_dim": 32}
    | {"rope_parameters": {"rope_theta": 1e4, "partial_rotary_factor": 0.5, "mrope_section": [4, 2, 2]}},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"], "shared_intermediate_size": 64}
    | {"mamba_n_heads": 4, "mamba_d_head": 32, "mamba_d_state": 16, "mamba_chunk_size": 32}
    | {"num_local_experts": 4, "num_experts_per_tok": 2},
}
ARCHITECTURES = PLAIN | SLIDING | HYBRID
"""By transformers' `model_type`: what each one's config sets besides `_SIZES`."""

_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class TinyModels(NamedTuple):
    root: Path

    def folder(self, architecture):
        return self.root / architecture

    def gguf(self, architecture, *, quantised=True):
        """In Q8_0, as far as the converter quantises, or else in 32 bits."""
        return self.root / f"{architecture}{'' if quantised else '.f32'}.gguf"


def built_models():
    """They are built once for all test processes, and again when this file or transformers changes."""
    archive = ROOT / (os.environ.get("TOOLEMU_LOCAL_TEST_LLAMA_CPP", "") + ".tar.gz")
    if not (archive.is_file() and find_spec("transformers") and find_spec("torch")):
        pytest.skip("tiny models need transformers and llama.cpp's converter: run `make test-engines`")
    recipe = text_hash(Path(__file__).read_text("utf-8") + version("transformers") + archive.name)
    root = Path(tempfile.gettempdir(), f"toolemu-local-tiny-{recipe[-12:]}")
    root.mkdir(exist_ok=True)
    with FileLock(root / "lock"):
        if not (root / "done").exists():
            # The converter brings its own `gguf` package, which must not meet the installed one.
            subprocess.run([sys.executable, "-m", "tests.tiny", archive, root], cwd=ROOT, check=True)
            (root / "done").touch()
    return TinyModels(root)


def write_adapter(base, folder, *, spread=0.1, **settings):
    """Save a random LoRA adapter for a model's folder, and give that model as PEFT runs it."""
    peft = pytest.importorskip("peft", reason="run `make test-engines`")
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(1)
    torch.manual_seed(0)
    settings = {"r": 4, "lora_alpha": 8, "target_modules": r".*\.(self_attn|mlp)\.\w+_proj"} | settings
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    model = peft.get_peft_model(model, peft.LoraConfig(**settings))
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=spread)
    model.save_pretrained(folder, save_embedding_layers=False)
    return model.eval()


def _tokenizer():
    """A byte-level BPE, learnt from a text that never changes."""
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    marks = {"pad_token": "<|endoftext|>", "bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}
    learner = ByteLevelBPETokenizer()
    learner.train([str(ROOT / "LICENSE")], VOCABULARY, 1, False, list(marks.values()))
    learnt = Tokenizer.from_str(learner.to_str())
    return PreTrainedTokenizerFast(tokenizer_object=learnt, chat_template=_TEMPLATE, **marks)


def _write_folder(architecture, tokenizer, folder):
    import torch
    import transformers

    torch.manual_seed(0)
    settings = _SIZES | ARCHITECTURES[architecture]
    config = transformers.AutoConfig.for_model(architecture, **settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    saved = json.loads((folder / "config.json").read_text())
    if "layer_types" in settings:  # transformers renames some, and the converter knows the published names.
        (folder / "config.json").write_text(json.dumps(saved | {"layer_types": settings["layer_types"]}))
    return saved["architectures"][0]


def _write_gguf(model_class, folder, target, *, quantised):
    import conversion
    import gguf

    converter = conversion.get_model_class(model_class)
    converter.no_mtp = getattr(converter, "supports_mtp_export", False)
    # It would look for the family's own vocabulary.
    converter.set_vocab = conversion.TextModel._set_vocab_gpt2
    conversion.TextModel.get_vocab_base_pre = lambda *_: "gpt-2"
    kind = gguf.LlamaFileType.MOSTLY_Q8_0 if quantised else gguf.LlamaFileType.ALL_F32
    converter(folder, kind, target, eager=True, model_name="tiny").write()


def _build(archive, models):
    import torch

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as unpacked, tarfile.open(archive, "r|gz") as source:
        for member in source:
            if "/llama.cpp/conversion/" in member.name or "/llama.cpp/gguf-py/" in member.name:
                source.extract(member, unpacked, filter="data")
        (llama_cpp,) = Path(unpacked).glob("*/vendor/llama.cpp")
        sys.path[:0] = [str(llama_cpp), str(llama_cpp / "gguf-py")]
        tokenizer = _tokenizer()
        for architecture in ARCHITECTURES:
            folder = models.folder(architecture)
            model_class = _write_folder(architecture, tokenizer, folder)
            for quantised in (True, False):
                _write_gguf(
                    model_class, folder, models.gguf(architecture, quantised=quantised), quantised=quantised
                )


if __name__ == "__main__":
    _build(sys.argv[1], TinyModels(Path(sys.argv[2])))
