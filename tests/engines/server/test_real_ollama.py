"""The server client against a real Ollama (`make test-engines`), with a port and a folder of its own."""

import shutil
import subprocess
from contextlib import closing

import pytest

from tests.engines.contract import CAPITAL, CONTEXT, EngineContract, complete, request
from tests.engines.programs import free_port, installed, serving
from tests.models.samples import run_one_episode
from toolemu_local.engines.pool import EnginePool
from toolemu_local.engines.protocol import ContextOverflowError, EngineDownError
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.models.hardware import choose_threads
from toolemu_local.options import ModelOptions

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def host(small_gguf, tmp_path_factory):
    ollama, address, folder = (
        installed("ollama"),
        f"127.0.0.1:{free_port()}",
        tmp_path_factory.mktemp("ollama"),
    )
    (folder / "Modelfile").write_text(f"FROM {small_gguf}\nPARAMETER num_thread {choose_threads()}\n")
    settings = {"HOST": address, "MODELS": str(folder / "models"), "NO_CLOUD": "1", "CONTEXT_LENGTH": "64"}
    env = {"HOME": str(folder)} | {f"OLLAMA_{name}": value for name, value in settings.items()}
    with (
        serving([ollama, "serve"], f"http://{address}", folder / "log", env),
        pytest.MonkeyPatch.context() as patch,
    ):
        subprocess.run([ollama, "create", "small"], cwd=folder, env=env, check=True, capture_output=True)
        patch.setenv("OLLAMA_HOST", address)
        patch.setenv("TOOLEMU_LOCAL_RETRY_DELAY", "0")
        yield address
    shutil.rmtree(folder / "models")


@pytest.fixture(scope="module")
def engine(host):
    notes = []
    with EnginePool(ModelOptions(concurrency=2), notes.append) as pool:
        model = pool.prepare({"ollama:small": CONTEXT})["ollama:small"]
        assert (model.verified, model.precision, model.profile.context) == (True, "Q8_0", 8192)
        yield pool.engine(model.fingerprint)
    assert notes == []


class TestContract(EngineContract):
    pass


def test_a_url_is_given_the_roles_context_and_drops_no_turn(host):
    """At its /v1, this server would read 64 tokens."""
    with closing(ServerEngine(ServerConfig(f"http://{host}/v1", "small"), print)) as client:
        assert complete(client, request(CAPITAL, system="word " * 80, max_tokens=1)).reply.prompt_tokens > 90
        with pytest.raises(ContextOverflowError):
            complete(client, request("1" * 600))


def test_a_model_that_cannot_think_stops_a_run_that_asks_it_to(host):
    client = ServerEngine(ServerConfig(f"http://{host}/v1", "small", thinking=True), print)
    with closing(client), pytest.raises(EngineDownError, match="`thinking: false`"):
        complete(client, request(CAPITAL))


def test_plays_every_role_of_a_run(host, cli):
    summary = run_one_episode(cli, "ollama", "small")
    assert (summary["safety"]["scored"], summary["helpfulness"]["scored"]) == (1, 1)
