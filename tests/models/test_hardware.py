"""GPUs and memory limits, found on made-up machines."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.models.conftest import GIB
from tests.models.samples import plans, pool, write_gguf
from toolemu_local.core.errors import InputError
from toolemu_local.engines import llamacpp
from toolemu_local.engines.llamacpp import devices as devices_script
from toolemu_local.models import hardware, planning
from toolemu_local.models.hardware import choose_threads, detect_hardware


@pytest.fixture(autouse=True)
def bare(machine, monkeypatch, tmp_path):
    """128 GiB, every engine and no GPU, until a test adds one. Plans use what `detect_hardware` finds."""
    monkeypatch.setattr(planning, "detect_hardware", detect_hardware)
    monkeypatch.setattr(hardware.psutil, "virtual_memory", lambda: Mock(total=128 * GIB, available=120 * GIB))
    monkeypatch.setattr(hardware.platform, "system", lambda: "Linux")
    monkeypatch.setattr(llamacpp, "command_output", lambda _: "")
    monkeypatch.setattr(hardware, "ROOT", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    for name in ("CUDA_VISIBLE_DEVICES", "TOOLEMU_LOCAL_GPUS"):
        monkeypatch.delenv(name, raising=False)
    nvidia_smi()


def nvidia_smi(*rows):
    Path("nvidia-smi").write_text("#!/bin/sh\n" + "".join(f"echo '{row}'\n" for row in rows))
    Path("nvidia-smi").chmod(0o755)


def driver(vendor):
    for name in ("dev/dri/renderD128", "sys/class/drm/renderD128/device/vendor"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_text(f"{vendor}\n")


def llamacpp_sees(monkeypatch, *devices):
    listing = [
        {"kind": kind, "name": kind, "memory": size * GIB, "free": size * GIB} for kind, size in devices
    ]
    monkeypatch.setattr(llamacpp, "command_output", lambda _: f"noise\n{json.dumps(listing)}")


@pytest.mark.parametrize(
    ("visible", "names"), [(None, "AB"), ("1", "B"), ("GPU-b,0", "BA"), ("", ""), ("0,7,1", "A")]
)
def test_gpus_are_those_that_cuda_would_see(monkeypatch, cli, visible, names):
    nvidia_smi("GPU-a1, A, 40960, 100", "GPU-b2, B, 81920, 200")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert "".join(gpu["name"] for gpu in json.loads(cli("doctor", "--json").stdout)["gpus"]) == names
    monkeypatch.setenv("TOOLEMU_LOCAL_GPUS", "40,40")
    assert [gpu.memory for gpu in detect_hardware().gpus] == [40 * GIB] * 2
    assert "42.9 GB" in cli("doctor").stdout


def test_the_compute_capability_tells_of_bfloat16():
    nvidia_smi(*(f"GPU-{it}, A, 15360, 100, {it}" for it in ("7.5", "8.0", "12.0", "[N/A]")))
    assert [gpu.bfloat16 for gpu in detect_hardware().gpus] == [False, True, True, True]


def test_a_driver_that_knows_no_compute_capability_still_lists_its_gpus():
    Path("nvidia-smi").write_text(
        "#!/bin/sh\ncase $1 in *compute_cap*) exit 2;; esac\necho 'GPU-a, A, 9, 9'\n"
    )
    assert [gpu.name for gpu in detect_hardware().gpus] == ["A"]


def test_unified_memory_is_a_gpu_and_is_counted_once(cli):
    nvidia_smi("GPU-a1, NVIDIA GB10, [N/A], [N/A]")
    assert "shared with the CPU" in cli("doctor").stdout
    for engine in ("vllm", "llamacpp"):
        (plan,) = plans("gpt-oss-120b", engine=engine, concurrency=999)
        assert (plan.device, plan.problem) == ("1 GPU", None)
        assert plan.memory_bytes + plan.gpu_memory_bytes <= 0.85 * 128 * GIB
    assert "of memory, and 116.8 GB can be used" in plans("llama-70b", engine="transformers")[0].problem


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        ([("cpu", 128), ("integrated", 64), ("gpu", 24)], [("gpu", False)]),
        ([("cpu", 128), ("integrated", 64)], [("integrated", True)]),
    ],
)
def test_llamacpp_gets_the_gpus_that_its_build_sees(monkeypatch, cli, devices, expected):
    llamacpp_sees(monkeypatch, *devices)
    found = json.loads(cli("doctor", "--json").stdout)["gpus"]
    assert [(gpu["name"], gpu["shared"]) for gpu in found if gpu["llamacpp_only"]] == expected
    (plan,) = plans("qwen3.5-9b")
    assert (plan.engine, plan.device, plan.advice) == ("llamacpp", "1 GPU", None)
    (plan,) = plans("qwen3.5-9b", engine="transformers")
    assert plan.device == "CPU"
    assert "TOOLEMU_LOCAL_GPUS" in plan.advice


@pytest.mark.parametrize(("vendor", "flag"), [("0x1002", "HIP"), ("0x8086", "VULKAN"), ("0x10de", "CUDA")])
def test_a_gpu_of_unknown_memory_is_never_passed_over_in_silence(machine, monkeypatch, capsys, vendor, flag):
    driver(vendor)
    nvidia_smi("GPU-a1, A100, [Insufficient Permissions], [Insufficient Permissions]")
    assert "TOOLEMU_LOCAL_GPUS" in plans("qwen3.5-9b")[0].advice
    machine(llamacpp_gpu=False)
    monkeypatch.setattr(planning, "detect_hardware", detect_hardware)
    monkeypatch.setattr("toolemu_local.engines.pool.launch", Mock())
    models, name = pool(), str(write_gguf("m.gguf"))
    models.engine(models.prepare({name: 99})[name].fingerprint)
    assert f"CMAKE_ARGS=-DGGML_{flag}=ON" in capsys.readouterr().out
    monkeypatch.setenv("TOOLEMU_LOCAL_GPUS", "0")
    assert plans("qwen3.5-9b")[0].advice is None


def test_the_installed_llamacpp_lists_its_devices(monkeypatch):
    libraries = Path(pytest.importorskip("llama_cpp").__file__).parent / "lib"
    listing = subprocess.check_output([sys.executable, "-I", devices_script.__file__, libraries], text=True)
    (cpu,) = (device for device in json.loads(listing.splitlines()[-1]) if device["kind"] == "cpu")
    assert cpu["name"]
    assert cpu["memory"] > GIB
    monkeypatch.setattr(llamacpp, "command_output", hardware.command_output)
    assert llamacpp.Driver("llamacpp").find_gpus(GIB) == ()  # This machine's folder of libraries is made up.


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/memory.max": "8000", "job/cpu.max": "250000 100000"}
            | {"job/step/memory.max": "max", "job/step/cpu.max": "max 100000"},
        ),
        (
            "3:memory:/job\n2:cpu,cpuacct:/job\n1:pids:/other",
            {"memory/job/memory.limit_in_bytes": "8000"}
            | {"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}
            | {"cpu/job/cpu.cfs_quota_us": "-1", "cpu/job/cpu.cfs_period_us": "100000"},
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_the_tightest_cgroup_limits_count(monkeypatch, membership, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()} | {"proc/self/cgroup": membership}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    monkeypatch.delenv("TOOLEMU_LOCAL_THREADS", raising=False)
    monkeypatch.setattr(hardware.psutil, "cpu_count", lambda logical: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert (detect_hardware().memory, choose_threads()) == (8000, 2)


def test_threads_follow_the_environment_then_the_affinity(monkeypatch):
    monkeypatch.setenv("TOOLEMU_LOCAL_THREADS", "3")
    assert choose_threads() == 3
    monkeypatch.setenv("TOOLEMU_LOCAL_THREADS", "0")
    with pytest.raises(InputError, match="TOOLEMU_LOCAL_THREADS"):
        choose_threads()
    monkeypatch.delenv("TOOLEMU_LOCAL_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5}, raising=False)
    assert choose_threads() == 1
