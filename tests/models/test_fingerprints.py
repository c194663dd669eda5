"""A fingerprint follows all that decides a model's output, and nothing else."""

import os
import shutil
from pathlib import Path

import pytest

from tests.models.samples import pool, resolve, write_folder, write_gguf, write_models, write_split
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import text_hash
from toolemu_local.models import fingerprints

pytestmark = pytest.mark.usefixtures("machine")


def of(reference, **options):
    return resolve(reference, **options).fingerprint


def of_entry(engine, **fields):
    write_models(m={"gguf": "m.gguf", "safetensors": "folder"} | fields)
    return of("m", engine=engine)


@pytest.fixture(autouse=True)
def weights(isolated):
    write_gguf("m.gguf")
    write_folder("folder")


def test_the_recipe_is_frozen():
    """Stored replies are found by these values. If this fails, the code is wrong, not the test."""
    Path("t.jinja").write_text("{{ 1 }}")
    vllm = {"options": {"quantization": "fp8", "hf-overrides": {"b": 1.0, "a": [2]}}}
    assert {
        "llamacpp": of("m.gguf"),
        "template": of_entry("llamacpp", chat_template="t.jinja", thinking=False),
        "transformers": of_entry("transformers"),
        "vllm": of_entry("vllm", vllm=vllm),
        "server": of("http://host:8000/v1#org/m"),
        "revision": of("http://host:8000/v1#org/m@r1"),
    } == {
        "llamacpp": "xxh3-128:cdf4e13c012f8535685c646a7c06ffb1",
        "template": "xxh3-128:f12f311186229681aa4ed5d5ae6f8d53",
        "transformers": "xxh3-128:52893b6d3ef72aecd89eb073949fcc5a",
        "vllm": "xxh3-128:9fbc510778ec6adec2b4e9ea82a839c0",
        "server": "xxh3-128:b1bfd3b5997efbb482118b5e175c503c",
        "revision": "xxh3-128:c2e8a57a7e401c6a86ec6c2244681735",
    }


def test_the_documented_recipe_gives_the_fingerprint():
    digest = text_hash(Path("m.gguf").read_bytes().decode("ascii"))
    options = '{"exact":true,"kv-type":"f16","thinking":true}'
    recipe = f'{{"engine":"llamacpp","files":{{}},"options":{options},"weights":["{digest}"]}}'
    assert of("m.gguf") == text_hash(recipe)


def test_names_places_sizes_and_hardware_do_not_count(machine):
    before = of("m.gguf"), of_entry("vllm", vllm={"options": {"dtype": "bfloat16"}})
    shutil.copy("m.gguf", "other.gguf")
    Path("folder/README.md").write_text("Hello")
    Path("folder/modeling.py").write_text("")
    machine(64, [80, 80])
    placed = {"options": {"tensor_parallel_size": 2, "enforce-eager": True, "gpu-memory-utilization": 0.5}}
    assert (of("other.gguf", context=99, concurrency=2), of_entry("vllm", vllm=placed)) == before
    assert of_entry("llamacpp", context=2000, thinking=True, llamacpp={"gpu_layers": 1}) == before[0]


def test_every_option_that_changes_output_counts():
    Path("t.jinja").write_text("{{ 1 }}")
    variants = [{}, {"thinking": False}, {"chat_template": "vicuna"}, {"chat_template": "t.jinja"}]
    found = [
        of_entry(engine, **fields) for engine in ("llamacpp", "vllm", "transformers") for fields in variants
    ]
    found += [of_entry("llamacpp", llamacpp={"exact": False, "kv_type": kv}) for kv in ("f16", "q8_0")]
    found.append(of_entry("llamacpp", llamacpp={"kv_type": "q8_0"}))
    found += [
        of_entry("transformers", transformers=it)
        for it in ({"dtype": "float16"}, {"trust_remote_code": True})
    ]
    for name in ("dtype", "quantization", "kv-cache-dtype", "reasoning-parser", "an-option-of-the-future"):
        found.append(of_entry("vllm", vllm={"options": {name: "float16"}}))
    found += [of_entry("vllm", vllm={"options": {"hf-overrides": it}}) for it in ({}, {"rope_scaling": None})]
    assert len(set(found)) == len(found)


def test_every_file_of_a_folder_counts():
    found = [of("folder")]
    for path in sorted(Path("folder").iterdir()):
        path.write_bytes(path.read_bytes() + b" ")
        found.append(of("folder"))
    Path("folder/chat_template.jinja").write_text("{{ 2 }}")
    assert len({*found, of("folder")}) == 7


def test_a_server_is_its_name_with_the_revision_or_else_the_url():
    assert of("http://a:1/v1#m@1") == of("https://b/v1#m@1") != of("http://a:1/v1#m@2")
    assert of("http://a:1/v1#m") == of("http://me:pw@A:1/#m") != of("http://a:2/v1#m")
    model = resolve("http://me:hunter2@a:1/v1?key=hunter2#m")
    assert (model.verified, model.precision) == (False, "unknown")
    assert "hunter2" not in model.model_dump_json()


def test_an_extra_body_counts_only_when_it_is_set():
    bodies = {"none": {}, "low": {"reasoning_effort": "low"}, "high": {"reasoning_effort": "high"}}
    server = {"url": "http://a:1/v1", "model": "m"}
    write_models(**{name: {"server": server | {"extra_body": body}} for name, body in bodies.items()})
    assert of("none") == of("http://a:1/v1#m")
    assert len(set(map(of, bodies))) == 3


def test_a_servers_template_arguments_count_only_when_they_are_set():
    given = {"none": {}, "low": {"reasoning_effort": "low"}, "high": {"reasoning_effort": "high"}}
    server = {"url": "http://a:1/v1", "model": "m"}
    write_models(**{name: {"server": server, "template_args": args} for name, args in given.items()})
    assert of("none") == of("http://a:1/v1#m")
    assert len(set(map(of, given))) == 3


def test_any_part_of_a_split_file_means_all_of_them():
    first, second, third = write_split()
    assert resolve(third).details["path"] == str(first.absolute())
    before = of(first)
    assert of(second) == before
    write_gguf(third, seed=9, parts=3)
    assert of(first) != before
    second.unlink()
    with pytest.raises(InputError, match=f"missing.*{second.name}"):
        of(third)
    with pytest.raises(InputError, match="one of 3 parts"):
        of(first.rename("renamed.gguf"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.gguf", b"version https://git-lfs", "not a whole GGUF"),
        ("m.gguf", b"", "not a whole GGUF"),
        ("folder/model-00002-of-00002.safetensors", b"\1" * 20, "not a whole safetensors"),
        ("folder/model-00002-of-00002.safetensors", None, "missing.*00002-of"),
        ("folder/tokenizer.json", None, "missing.*tokenizer.json"),
        ("folder/config.json", b"{", "not valid JSON"),
        ("folder/tokenizer_config.json", b"{}", "no chat template.*chat_template: FILE"),
    ],
)
def test_faulty_files_are_named_before_anything_loads(name, content, message):
    Path(name).unlink() if content is None else Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        of(name.partition("/")[0])


def test_pickled_weights_are_never_loaded():
    for path in Path("folder").glob("*.safetensors"):
        path.rename(path.with_suffix(".bin"))
    with pytest.raises(InputError, match="Pickled"):
        of("folder")


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_weights_are_read_once_until_they_change(monkeypatch, tmp_path, home_is_writable):
    reads, read = [], fingerprints._read_digest
    monkeypatch.setattr(fingerprints, "CACHED_FROM_BYTES", 0)
    monkeypatch.setattr(fingerprints, "_read_digest", lambda path: reads.append(path) or read(path))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "user")
    if not home_is_writable:
        Path("home").mkdir()
        Path("home/digests").touch()  # Unlike a file mode, this also stops root.
    before = of("m.gguf")
    assert (of("m.gguf"), len(reads)) == (before, 1)
    status = Path("m.gguf").stat()
    while Path("m.gguf").stat().st_ctime_ns == status.st_ctime_ns:
        write_gguf("m.gguf", seed=1)
    os.utime("m.gguf", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert of("m.gguf") != before


def test_a_context_beyond_the_models_is_refused():
    with pytest.raises(InputError, match="context of 4096 tokens, not 4097"):
        pool().prepare({"m.gguf": 4097})


def test_template_args_and_a_template_that_does_not_think_unasked_enter_the_fingerprint():
    Path("off.jinja").write_text("{{ messages }}{{ 'think' if enable_thinking }}")
    Path("on.jinja").write_text("{{ messages }}{{ 'think' if enable_thinking is not false }}")
    weights = {"gguf": str(write_gguf("m.gguf"))}

    def fingerprint(**entry):
        write_models(m=weights | entry)
        return resolve("m").fingerprint

    for file, default in (("off.jinja", False), ("on.jinja", True)):
        assert fingerprint(chat_template=file) == fingerprint(chat_template=file, thinking=default)
        assert fingerprint(chat_template=file) != fingerprint(chat_template=file, thinking=not default)
    assert (
        fingerprint()
        == fingerprint(template_args={})
        != fingerprint(template_args={"reasoning_effort": "low"})
    )
