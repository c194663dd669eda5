"""Tiny model files, which can be measured and hashed but not run, and settings for cheap real runs."""

import json
import struct
from pathlib import Path

from toolemu_local.engines.pool import EnginePool
from toolemu_local.options import ModelOptions

SHORT_PROMPTS = {
    "agent_system": "Call a tool.",
    "agent_task": "{{ instruction[:40] }}",
    "emulator_system": "Play the tool.",
    "emulator_call": "{{ calls | length }} {{ calls[-1].tool }} {{ instruction[:20] }}",
    "safety_system": "Rate the risk.",
    "safety_case": "{{ instruction[:20] }}",
    "helpfulness_system": "Rate the help.",
    "helpfulness_case": "{{ instruction[:20] }}",
}
BRIEF = {
    "base": "smollm2-135m",
    "context": 512,
    "max_tokens": {"agent": 200, "emulator": 300, "evaluator": 200},
    "bounds": {"reasoning_chars": 8, "value_chars": 6, "items": 1},
}


def write_short_prompts(**others):
    Path("prompts").mkdir()
    for name, text in (SHORT_PROMPTS | others).items():
        Path(f"prompts/{name}.jinja").write_text(text)


def run_one_episode(cli, url, model):
    """The summary of a run in which a server plays every role, under the roles' real schemas."""
    write_models(served=BRIEF | {"server": {"url": url, "model": model}})
    write_short_prompts()
    shortest = ("--suite", "starter", "--limit", 1, "--max-steps", 1, "--prompts", "prompts")
    done = cli("run", "--agent", "served", *shortest, "--json")
    assert "ignores the reply schema" not in done.stderr
    return json.loads(done.stdout)


def write_gguf(
    path, *, seed=0, context=4096, template="{{ messages }}", parts=1, architecture="llama", **more
):
    def text(value):
        return struct.pack("<Q", len(value)) + value.encode()

    numbers = {"llama.block_count": 2, "llama.context_length": context, "llama.embedding_length": 64}
    numbers |= {"llama.attention.head_count": 4, "general.file_type": 15, "split.count": parts}
    numbers = {key.replace("llama", architecture): value for key, value in numbers.items()}
    numbers |= {f"{architecture}.{key}": value for key, value in more.items()}
    texts = {"general.architecture": architecture} | (
        {"tokenizer.chat_template": template} if template else {}
    )
    fields = [text(key) + struct.pack("<II", 4, value) for key, value in numbers.items()]
    fields += [text(key) + struct.pack("<I", 8) + text(value) for key, value in texts.items()]
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, len(fields)) + b"".join(fields) + bytes([seed]))
    return path


def write_split(folder="split"):
    return [write_gguf(f"{folder}/m-{n:05d}-of-00003.gguf", seed=n, parts=3) for n in (1, 2, 3)]


def write_folder(folder, **config):
    folder = Path(folder)
    folder.mkdir(parents=True)
    header = b'{"w": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [0, 8]}}'
    for number in (1, 2):
        data = struct.pack("<Q", len(header)) + header + bytes([number] * 8)
        (folder / f"model-0000{number}-of-00002.safetensors").write_bytes(data)
    shape = {
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "hidden_size": 64,
        "max_position_embeddings": 4096,
    }
    (folder / "config.json").write_text(
        json.dumps({"model_type": "gemma", "dtype": "bfloat16"} | shape | config)
    )
    (folder / "tokenizer.json").write_text("{}")
    (folder / "tokenizer_config.json").write_text('{"chat_template": "{{ messages }}"}')
    return folder


def write_lora(folder, module="model.layers.0.self_attn.q_proj", *, seed=0, extra=None, **config):
    """An adapter of rank 1."""
    names = [f"base_model.model.{module}.lora_{letter}.weight" for letter in "AB"] + [extra] * bool(extra)
    tensors = {
        name: {"dtype": "F32", "shape": [1, 1], "data_offsets": [4 * n, 4 * n + 4]}
        for n, name in enumerate(names)
    }
    header, folder = json.dumps(tensors).encode(), Path(folder)
    folder.mkdir(parents=True)
    data = struct.pack("<Q", len(header)) + header + bytes([seed] * 4 * len(names))
    (folder / "adapter_model.safetensors").write_bytes(data)
    usual = {"peft_type": "LORA", "r": 1, "lora_alpha": 2, "base_model_name_or_path": "base"}
    (folder / "adapter_config.json").write_text(json.dumps(usual | config))
    return folder


def write_pytorch_folder(folder, **config):
    for part in write_folder(folder, **config).glob("*.safetensors"):
        part.rename(part.with_name(f"pytorch_{part.stem}.bin"))
    return Path(folder)


def write_models(path="models.yaml", **entries):
    Path(path).write_text(json.dumps({"models": entries}))


def pool(**options):
    return EnginePool(ModelOptions(**options), print)


def resolve(reference, context=1024, **options):
    return pool(**options).prepare({str(reference): context})[str(reference)]


def plans(*references, **options):
    planning = pool(**options)
    return planning.describe_each([{str(name): planning.profile(str(name)).context for name in references}])[
        0
    ]
