"""A bundle serves as the home of a machine that has nothing else."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants

from tests.models.samples import resolve, write_folder, write_gguf, write_models, write_split


def carry(monkeypatch, *left_behind):
    """Move the bundle, check it as `sha256sum -c` would, and lose everything else."""
    moved = Path("bundle").rename("elsewhere").absolute()
    for name in left_behind:
        shutil.rmtree(name) if Path(name).is_dir() else Path(name).unlink()
    files = [path for path in moved.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    sums = {f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(moved)}" for path in files}
    assert set((moved / "SHA256SUMS").read_text().splitlines()) == sums
    assert not any(path.is_symlink() for path in files)
    monkeypatch.setenv("TOOLEMU_LOCAL_HOME", str(moved))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(moved / "no-cache"))


def test_models_keep_their_fingerprints_and_settings(machine, cli, monkeypatch):
    write_folder("home/weights/Qwen/Qwen3-32B/main")
    Path("t.jinja").write_text("{{ 1 }}")
    mine = {"gguf": str(write_gguf("files/m.gguf")), "safetensors": str(write_folder("files/m"))}
    qwen = {"thinking": False, "vllm": {"options": {"reasoning-parser": None}}}
    write_models(mine=mine | {"chat_template": "t.jinja", "max_steps": 7}, **{"qwen3-32b": qwen})
    part = write_split("files")[1]
    wanted = [("mine", "llamacpp"), (part, "llamacpp"), ("mine", "vllm"), ("qwen3-32b", "vllm")]
    before = [resolve(name, engine=engine) for name, engine in wanted]

    machine(1, llamacpp=False, vllm=None, transformers=False)
    cli("bundle", "bundle", "mine", part, "--engine", "llamacpp")
    cli("bundle", "bundle", "mine", "qwen3-32b", "--engine", "vllm")
    carry(monkeypatch, "files", "home", "models.yaml", "t.jinja")

    machine()
    after = [resolve("m" if name == part else name, engine=engine) for name, engine in wanted]
    assert [(m.fingerprint, m.profile) for m in after] == [(m.fingerprint, m.profile) for m in before]


def test_holds_the_pulled_data(machine, cli, monkeypatch, mirror):
    cli("data", "pull", "toolemu", "--from", mirror)
    assert json.loads(cli("bundle", "bundle", write_gguf("m.gguf"), "--json").stdout)["data"] == ["toolemu"]
    carry(monkeypatch, "home")
    assert "144" in cli("suite", "validate", "toolemu").stdout


def test_bundling_again_repairs_a_damaged_copy(machine, cli, monkeypatch):
    cli("bundle", "bundle", write_gguf("m.gguf"))
    write_gguf(next(Path("bundle").rglob("*.gguf")), seed=1)
    cli("bundle", "bundle", "m.gguf")
    carry(monkeypatch)
    assert resolve("m").fingerprint == resolve("m.gguf").fingerprint


def test_never_writes_into_another_folder_or_for_a_server(machine, cli):
    write_models(m={"gguf": str(write_gguf("m.gguf"))})
    assert "is no bundle" in cli("bundle", ".", "m", expect=2).stderr
    assert "is a server" in cli("bundle", "bundle", "m", "http://host/v1#m", expect=2).stderr
    assert not Path("bundle").exists()


@pytest.mark.model
def test_a_converted_model_needs_no_source_at_the_destination(cli, monkeypatch, small_gguf):
    cli("bundle", "bundle", "smollm2-135m", "--engine", "llamacpp")
    carry(monkeypatch, "home")
    assert resolve("smollm2-135m").fingerprint == resolve(small_gguf).fingerprint
