"""The GGUF converter, on tiny folders. The engine's tests run its conversion of the real model."""

import io
import json
import struct

import gguf
import numpy as np
import pytest
import sentencepiece

from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.engines.llamacpp.backend import open_model, read_vocabulary
from toolemu_local.engines.llamacpp.convert import convert_to_gguf

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 32,
    "intermediate_size": 40,
    "max_position_embeddings": 128,
    "num_attention_heads": 4,
    "num_hidden_layers": 1,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "vocab_size": 300,
}
LAYER = {
    "input_layernorm": (32,),
    "post_attention_layernorm": (32,),
    "self_attn.q_proj": (32, 32),
    "self_attn.k_proj": (16, 32),
    "self_attn.v_proj": (16, 32),
    "self_attn.o_proj": (32, 32),
    "mlp.gate_proj": (40, 32),
    "mlp.up_proj": (40, 32),
    "mlp.down_proj": (32, 40),
}
SHAPES = {"model.embed_tokens": (300, 32), "model.norm": (32,), "lm_head": (300, 32)}
SHAPES |= {f"model.layers.0.{name}": shape for name, shape in LAYER.items()}
# Sixteenths up to 2 are exact in all three source types.
WEIGHTS = {
    f"{name}.weight": np.random.default_rng(seed).integers(-32, 33, shape).astype(np.float32) / 16
    for seed, (name, shape) in enumerate(SHAPES.items())
}
TOKENIZER = {
    "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
    "added_tokens": [{"id": 3, "content": "<end>", "special": True}, {"id": 4, "content": "<think>"}],
}


def write_json(path, content):
    path.write_text(json.dumps(content))


def write_weights(path, names, dtype="BF16"):
    header, data = {}, b""
    for name in names:
        values = WEIGHTS[name]
        stored = {"F32": values, "F16": values.astype("<f2")}.get(
            dtype, (values.view("<u4") >> 16).astype("<u2")
        )
        header[name] = {
            "dtype": dtype,
            "shape": values.shape,
            "data_offsets": [len(data), len(data) + stored.nbytes],
        }
        data += stored.tobytes()
    encoded = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(encoded)) + encoded + data)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    write_json(folder / "config.json", CONFIG)
    write_json(folder / "tokenizer.json", TOKENIZER)
    write_json(folder / "tokenizer_config.json", {"eos_token": "<end>", "chat_template": "the template"})
    write_weights(folder / "model.safetensors", WEIGHTS)
    return folder


def convert(folder, **config):
    if config:
        write_json(folder / "config.json", CONFIG | config)
    convert_to_gguf(folder, target := folder.parent / "out" / "model.gguf")
    return target


def read(path):
    reader = gguf.GGUFReader(path)
    tensors = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in reader.tensors}
    return {name: field.contents() for name, field in reader.fields.items()}, tensors


def test_keeps_weights_vocabulary_and_template(folder):
    fields, tensors = read(convert(folder))
    assert len(tensors) == len(WEIGHTS)
    np.testing.assert_allclose(tensors["output.weight"], WEIGHTS["lm_head.weight"], atol=0.01)
    np.testing.assert_array_equal(
        tensors["blk.0.ffn_down.weight"], WEIGHTS["model.layers.0.mlp.down_proj.weight"]
    )
    paired = [head + row for head in (0, 8) for row in (0, 4, 1, 5, 2, 6, 3, 7)]
    keys = WEIGHTS["model.layers.0.self_attn.k_proj.weight"]
    np.testing.assert_allclose(tensors["blk.0.attn_k.weight"], keys[paired], atol=0.01)
    assert fields["tokenizer.ggml.tokens"][:6] == ["a", "b", "ab", "<end>", "<think>", "[PAD5]"]
    assert fields["tokenizer.ggml.token_type"][2:6] == [1, 3, 4, 5]
    assert (fields["tokenizer.ggml.merges"], fields["tokenizer.ggml.eos_token_id"]) == (["a b"], 3)
    assert fields["tokenizer.chat_template"] == "the template"


def test_the_bytes_depend_on_neither_name_nor_shards_nor_source_type(folder):
    whole = convert(folder).read_bytes()
    folder = folder.rename(folder.with_name("renamed"))
    (folder / "model.safetensors").unlink()
    shards = {name: f"F{(16, 32)[index % 2]}.safetensors" for index, name in enumerate(WEIGHTS)}
    for shard in set(shards.values()):
        write_weights(folder / shard, [name for name in shards if shards[name] == shard], shard[:3])
    write_json(folder / "model.safetensors.index.json", {"weight_map": shards})
    assert convert(folder).read_bytes() == whole


@pytest.mark.parametrize("architecture", ["llama", "smollm3"])
def test_gives_the_tensors_of_the_reference_converter(tiny, tmp_path, architecture):
    convert_to_gguf(tiny.folder(architecture), tmp_path / "ours.gguf")
    (fields, ours), (_, theirs) = read(tmp_path / "ours.gguf"), read(tiny.gguf(architecture))
    assert fields["general.architecture"] == architecture
    np.testing.assert_equal(ours, theirs)


def test_rope_scaling(folder):
    fields, _ = read(convert(folder, rope_scaling={"type": "linear", "factor": 4.0}))
    assert (fields["llama.rope.scaling.type"], fields["llama.rope.scaling.factor"]) == ("linear", 4)
    llama3 = {
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 8,
        "original_max_position_embeddings": 8192,
    }
    fields, tensors = read(
        convert(folder, rope_parameters=llama3 | {"low_freq_factor": 1, "high_freq_factor": 4})
    )
    assert fields["llama.rope.freq_base"] == 500000
    assert tensors["rope_freqs.weight"] == pytest.approx([1, 1, 2.6945, 8], abs=0.001)


def test_sentencepiece_tokenizes_as_before(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the cat sat on the mat with another cat"]),
        model_writer=model,
        model_type="bpe",
        vocab_size=290,
        byte_fallback=True,
        minloglevel=2,
    )
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    vocabulary = read_vocabulary(open_model(convert(folder), vocabulary_only=True))
    text = "another mat sat, é"
    assert vocabulary.encode(text) == sentencepiece.SentencePieceProcessor(
        model_proto=model.getvalue()
    ).encode(text, add_bos=True)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"architectures": ["Qwen3ForCausalLM"]}, "architecture is Qwen3ForCausalLM"),
        ({"architectures": ["SmolLM3ForCausalLM"], "no_rope_layers": [0]}, "without RoPE"),
        ({"quantization_config": {"bits": 4}}, "already quantised"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"sliding_window": 64}, "sliding-window"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "'dynamic'"),
        ({"rope_scaling": {"type": "linear"}}, "'factor' is missing"),
        ({"num_hidden_layers": 2}, "no weights for blk.1"),
        ({"vocab_size": 4}, "has 5 tokens"),
    ],
)
def test_refuses_a_model_that_it_would_change(folder, config, cause):
    with pytest.raises(InputError, match=cause):
        convert(folder, **config)
    assert not list((folder.parent / "out").iterdir())


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("config.json", lambda data: data[:-1], "config.json is not valid JSON"),
        ("model.safetensors", lambda data: data[:-1], "not a whole safetensors file"),
        ("model.safetensors", lambda _: b"version 1 of a pointer file", "not a whole safetensors file"),
        ("model.safetensors", lambda data: data.replace(b"lm_head", b"lm_tail"), "lm_tail"),
        ("tokenizer.json", lambda data: data.replace(b"ByteLevel", b"Metaspace"), "splits text unlike"),
    ],
)
def test_refuses_damaged_files_and_keeps_an_earlier_result(folder, name, damage, cause):
    target = convert(folder)
    before = target.read_bytes()
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(InputError, match=cause):
        convert(folder)
    assert target.read_bytes() == before


def test_a_full_disk_leaves_no_file(folder, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(gguf.GGUFWriter, "write_tensor_data", fail)
    with pytest.raises(UnfinishedError, match="No space left"):
        convert(folder)
    assert not list((folder.parent / "out").iterdir())
