"""How an adapter is named, identified, refused and shared. tests/engines runs real ones."""

import json
import shutil
from pathlib import Path
from unittest.mock import MagicMock

import pytest

from tests.models.samples import plans, pool, resolve, write_folder, write_gguf, write_lora, write_models
from toolemu_local.core.errors import InputError

pytestmark = pytest.mark.usefixtures("machine")


@pytest.fixture(autouse=True)
def base():
    return write_folder("base")


def fingerprint(reference, engine="transformers"):
    return resolve(reference, engine=engine).fingerprint


@pytest.mark.parametrize("engine", ["transformers", "vllm"])
def test_an_adapter_is_known_by_its_weights_and_scales(engine):
    write_models(entry={"safetensors": "base", "adapter": "a"})
    write_lora("a")
    same = ["a", "entry", write_lora("copy", base_model_name_or_path="./base", lora_dropout=0.1)]
    others = ["base", write_lora("b", seed=1), write_lora("c", lora_alpha=3)]
    assert len({fingerprint(name, engine) for name in same}) == 1
    assert len({fingerprint(name, engine) for name in ["a", *others]}) == 4


def test_a_named_base_lends_its_settings_and_its_gguf_file():
    write_gguf("home/weights/Qwen/Qwen3-8B-GGUF/main/Qwen3-8B-Q4_K_M.gguf")
    tuned, plain = resolve(write_lora("a", base_model_name_or_path="Qwen/Qwen3-8B")), resolve("qwen3-8b")
    assert (tuned.engine, tuned.profile) == ("llamacpp", plain.profile)
    assert tuned.fingerprint != plain.fingerprint
    (plan,) = plans(write_lora("b", base_model_name_or_path="Qwen/Qwen3-8B", revision="v2"))
    assert plan.files == ("hf:Qwen/Qwen3-8B@v2",)


def test_new_weights_drop_the_adapter():
    write_models(
        tuned={"safetensors": "base", "adapter": str(write_lora("a"))},
        merged={"base": "tuned", "safetensors": "base"},
    )
    assert fingerprint("merged") == fingerprint("base")


def test_a_template_that_was_saved_with_it_counts_where_it_differs():
    plain, template = fingerprint(write_lora("a")), Path("a/chat_template.jinja")
    template.write_text("{{ messages }}")
    assert fingerprint("a") == plain
    template.write_text("Tuned: {{ messages }}")
    write_models(named={"safetensors": "base", "adapter": "a", "chat_template": str(template)})
    assert plain != fingerprint("a") == fingerprint("named")


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"init_lora_weights": "pissa"}, "pissa"),
        ({"extra": "base_model.model.lm_head.weight"}, "lm_head"),
        ({"extra": "base_model.model.model.layers.1.mlp.up_proj.lora_A.weight"}, "lora_B.weight' is missing"),
        ({"module": "model.visual.layers.0.qkv"}, "no layer of the text model"),
        ({"module": "model.layers.2.self_attn.q_proj"}, "more than 2 layers"),
        ({"module": "model.language_model.layers.0.self_attn.q_proj"}, "vLLM would ignore"),
        ({"r": 8}, "rank"),
        ({"r": 0}, "Cannot use"),
        ({"base_model_name_or_path": "/elsewhere/base"}, "`base:`"),
    ],
)
def test_what_would_not_run_as_it_was_trained_is_refused(written, cause):
    with pytest.raises(InputError, match=cause):
        resolve(write_lora("a", **written), engine="vllm")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"base": "qwen3-8b", "adapter": "absent"}, "no adapter_config.json"),
        ({"adapter": "hf:org/tuned"}, "must be a folder"),
        ({"adapter": "a", "server": {"url": "http://host/v1", "model": "m"}}, "server.model"),
        ({"safetensors": "a"}, "`adapter:`"),
        ({"gguf": "other.gguf", "adapter": "a"}, "for gptneox"),
    ],
)
def test_a_faulty_entry_is_refused(entry, cause):
    write_lora("a")
    write_gguf("other.gguf", architecture="gptneox")
    write_models(m=entry)
    with pytest.raises(InputError, match=cause):
        resolve("m")


def test_a_lost_adapter_spoils_no_other_entry():
    write_models(lost={"safetensors": "base", "adapter": "absent"})
    assert resolve("base", engine="transformers").verified


def test_a_bundle_holds_the_adapter(cli, monkeypatch):
    (write_lora("tuned") / "chat_template.jinja").write_text("Tuned: {{ messages }}")
    before = fingerprint("tuned")
    cli("bundle", "bundle", "tuned", "--engine", "transformers")
    for folder in ("tuned", "base"):
        shutil.rmtree(folder)
    monkeypatch.setenv("TOOLEMU_LOCAL_HOME", str(Path("bundle").absolute()))
    assert fingerprint("tuned") == before


@pytest.mark.parametrize("names", [["a", "base", "b"], ["a", "b"]])
def test_on_vllm_adapters_share_one_server_with_their_base(machine, monkeypatch, capsys, names):
    monkeypatch.setattr("toolemu_local.engines.vllm.server.VllmEngine", started := MagicMock())
    started.return_value.adapted.__getitem__.side_effect = lambda key: key
    machine(64, [4])  # There is room for one server.
    for seed, name in enumerate("ab"):
        write_lora(name, seed=seed)
    assert {plan.turn for plan in plans(*names, engine="vllm")} == {1}
    with pool(engine="vllm") as models:
        keys = {name: it.fingerprint for name, it in models.prepare(dict.fromkeys(names, 99)).items()}
        assert models.share_a_turn(*keys.values())
        models.arrange([[key] for key in keys.values()])
        for name, key in keys.items():
            assert models.available(key)
            assert models.slots(key)
            assert models.engine(key) == (started.return_value if name == "base" else key)
    assert capsys.readouterr().out.startswith(f"Loading {names[0]}: vllm")
    (call,) = started.call_args_list
    served = {
        it["name"]: Path(it["path"]).name for it in map(json.loads, call.args[0].options["lora-modules"])
    }
    assert served == {keys["a"]: "a", keys["b"]: "b"}


def test_an_adapter_that_comes_later_restarts_the_server(monkeypatch):
    monkeypatch.setattr("toolemu_local.engines.vllm.server.VllmEngine", started := MagicMock())
    write_lora("a")
    with pool(engine="vllm") as models:
        for name in ("base", "a", "base"):
            models.engine(models.prepare({name: 99})[name].fingerprint)
    assert [len(call.args[0].adapters) for call in started.call_args_list] == [0, 1]
