import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import toolemu_local
from tests.scripted import ScriptedServer
from tests.small_suite import write_suite
from tests.tiny import built_models
from toolemu_local.models.hardware import choose_threads

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs):
    """Share out the cores: threads that spin while they wait are far slower when they outnumber them."""
    share = str(max(1, choose_threads() // len(specs)))
    os.environ.update(TOOLEMU_LOCAL_THREADS=share, OMP_NUM_THREADS=share, OPENBLAS_NUM_THREADS=share)


def pytest_collection_modifyitems(items):
    """Files with a real model go first, and vLLM's before those, so that the workers finish together."""
    slow = [{item.path for item in items if item.get_closest_marker(name)} for name in ("vllm", "model")]
    items.sort(key=lambda item: [item.path not in files for files in slow])


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, and so its own default store, and its own home."""
    monkeypatch.setenv("TOOLEMU_LOCAL_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TOOLEMU_LOCAL_STORE", raising=False)
    monkeypatch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    """A scripted model server. Set `server.script`, and pass `server.model()` as a model."""
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def suite(isolated):
    """The folder of three small cases, c0 to c2."""
    return write_suite()


@pytest.fixture
def run(server, suite):
    """`toolemu_local.run` on the small suite, with the scripted server in every role."""

    def start(script=None, **options):
        server.script = script or server.script
        return toolemu_local.run(**{"agent": server.model(), "suite": suite, **options})

    return start


@pytest.fixture(scope="session")
def mirror():
    """A mirror of the public data, laid out as `data pull --from` takes it."""
    folder = os.environ.get("TOOLEMU_LOCAL_TEST_MIRROR")
    if not folder or not (ROOT / folder).is_dir():
        pytest.skip("set TOOLEMU_LOCAL_TEST_MIRROR to a mirror of the public data")
    return (ROOT / folder).resolve()


@pytest.fixture(scope="session")
def tiny():
    """Tiny models of real architectures: `tiny.gguf(name)` and `tiny.folder(name)`."""
    return built_models()


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process; fail unless it exits with `expect`."""
    from toolemu_local.cli import main

    def invoke(*arguments, expect=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["toolemu-local", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        assert (stopped.value.code or 0) == expect, f"stdout:\n{out}\nstderr:\n{err}"
        assert "Internal error" not in err
        return subprocess.CompletedProcess(arguments, expect, out, err)

    return invoke
