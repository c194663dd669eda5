import pytest
from huggingface_hub import constants

from tests.engines.conftest import small_folder, small_gguf  # noqa: F401
from toolemu_local.models import hub
from toolemu_local.models.hardware import Gpu, Hardware
from toolemu_local.models.installed import Installed

GIB = 2**30


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A machine with every engine, an empty download cache and no network. Call it to change that."""

    def become(memory=16, gpus=(), *, apple=False, free_gpu=1, **engines):
        cards = tuple(Gpu("A100", size * GIB, int(free_gpu * size * GIB)) for size in gpus)
        hardware = Hardware(memory * GIB, memory * GIB, cards, apple)
        installed = Installed(True, True, "/opt/vllm/bin/vllm", True)._replace(**engines)
        for module in ("engines.pool", "models.planning"):
            monkeypatch.setattr(f"toolemu_local.{module}.detect_hardware", lambda: hardware)
            monkeypatch.setattr(f"toolemu_local.{module}.detect_engines", lambda: installed)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "_listing", lambda reference, **_: pytest.fail(f"asked the hub for {reference}"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    become()
    return become
