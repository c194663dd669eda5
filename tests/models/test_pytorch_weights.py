"""PyTorch's `.bin` files load only for an entry that allows them, and only through `weights_only`."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.models.samples import plans, pool, resolve, write_folder, write_models, write_pytorch_folder
from toolemu_local.core.errors import InputError
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.vllm.flags import family_options
from toolemu_local.models.entries import ModelEntry
from toolemu_local.models.weights import folder_weights

pytestmark = pytest.mark.usefixtures("machine")

VICUNA = "home/weights/lmsys/vicuna-13b-v1.5-16k/main"


def test_the_headline_command_serves_vicuna_with_vllm(machine, cli, monkeypatch):
    machine(512, [80, 80])
    folder = write_pytorch_folder(VICUNA, max_position_embeddings=16384)
    (folder / "no-safetensors").touch()  # As release 1 left it.
    (plan,) = plans("vicuna-13b")
    assert (plan.engine, plan.cached, plan.files[0][-4:]) == ("vllm", True, ".bin")
    assert family_options(ModelEntry(), {}, folder_weights(folder, pytorch=True)) == {"load-format": "hf"}
    before = resolve("vicuna-13b").fingerprint
    cli("bundle", "carried", "vicuna-13b", "--engine", "vllm")
    monkeypatch.setenv("TOOLEMU_LOCAL_HOME", str(Path("carried").absolute()))
    assert resolve("vicuna-13b", offline=True).fingerprint == before
    Path(plans("vicuna-13b")[0].files[1]).write_text("other")
    assert resolve("vicuna-13b").fingerprint != before


def test_other_weights_do_not_inherit_the_permission():
    write_pytorch_folder("m")
    write_models(mine={"base": "vicuna-13b", "safetensors": "m"})
    for reference in ("m", "mine"):
        with pytest.raises(InputError, match="pytorch_weights: true"):
            resolve(reference, engine="vllm")


def test_safetensors_come_first_and_the_converter_gets_no_pickle():
    (write_folder("both", model_type="llama") / "pytorch_model.bin").touch()
    write_pytorch_folder("m", model_type="llama")
    write_models(**{name: {"safetensors": name, "pytorch_weights": True} for name in ("both", "m")})
    assert plans("both", engine="vllm")[0].files[0].endswith(".safetensors")
    assert plans("m")[0].engine == "transformers"


@pytest.mark.parametrize(
    ("write", "name", "content", "options", "message"),
    [
        (write_pytorch_folder, "adapter_model.bin", {}, {}, "would load .*adapter_model.bin"),
        (write_folder, "model.safetensors.index.json", {"weight_map": {"w": "w.bin"}}, {}, "names w.bin"),
        (write_folder, "config.json", {"transformers_weights": "adapter_model.bin"}, {}, "unpickle"),
        (write_folder, "model.pt", {}, {"load-format": "pt"}, "unpickle"),
    ],
)
def test_no_other_file_is_unpickled(write, name, content, options, message):
    (write("m") / name).write_text(json.dumps(content))
    write_models(m={"safetensors": "m", "pytorch_weights": True, "vllm": {"options": options}})
    with pytest.raises(InputError, match=message):
        pool(engine="vllm").prepare({"m": 99})


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_transformers_loads_the_same_weights_and_runs_no_code(tiny, monkeypatch):
    import torch
    from safetensors.torch import load_file

    from toolemu_local.engines.transformers import TransformersConfig

    def logits(folder, **settings):
        config = TransformersConfig(path=folder, context=64, device="cpu", threads=1, **settings)
        return config.load().backend.extend(0, 0, [5, 6, 7]).tolist()

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    folder = shutil.copytree(tiny.folder("llama"), Path("m"), ignore=shutil.ignore_patterns("*.safetensors"))
    tensors = load_file(tiny.folder("llama") / "model.safetensors")
    torch.save(tensors, folder / "pytorch_model.bin")
    assert logits(folder, pytorch_weights=True) == logits(tiny.folder("llama"))
    with pytest.raises(EngineDownError):
        logits(folder)
    torch.save(tensors | {"trap": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(EngineDownError, match="more than weights"):
        logits(folder, pytorch_weights=True)
    assert not Path("sprung").exists()
