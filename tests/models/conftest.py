from pathlib import Path

import pytest
from huggingface_hub import constants

from tests.engines.conftest import small_folder, small_gguf  # noqa: F401
from toolemu_local.models import hub, planning
from toolemu_local.models.hardware import Gpu, Hardware

GIB = 2**30


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """A machine with every engine, an empty download cache and no network. Call it to change that."""

    def become(
        memory=16,
        gpus=(),
        *,
        apple=False,
        free_gpu=1,
        bfloat16=True,
        llamacpp=True,
        llamacpp_gpu=True,
        vllm=True,
        transformers=True,
    ):
        cards = tuple(Gpu("A100", size * GIB, int(free_gpu * size * GIB), bfloat16=bfloat16) for size in gpus)
        monkeypatch.setattr(
            planning, "detect_hardware", lambda _: Hardware(memory * GIB, memory * GIB, cards, apple)
        )
        monkeypatch.setattr("toolemu_local.engines.llamacpp.Driver.installed", llamacpp)
        monkeypatch.setattr(
            "toolemu_local.engines.llamacpp.Driver.gpu_libraries", Path("lib") if llamacpp_gpu else None
        )
        monkeypatch.setattr("toolemu_local.engines.transformers.package_folder", lambda _: transformers)
        monkeypatch.setattr(
            "toolemu_local.engines.vllm.Driver.installation",
            lambda *_: "/opt/vllm/bin/vllm" if vllm else None,
        )

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "_listing", lambda reference, **_: pytest.fail(f"asked the hub for {reference}"))
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    become()
    return become
