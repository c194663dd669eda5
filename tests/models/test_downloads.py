"""The real Hugging Face client against a small hub on loopback."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.models.samples import write_folder, write_gguf, write_models, write_pytorch_folder, write_split


class Hub(BaseHTTPRequestHandler):
    """Serves the folders under ./org as repositories. Files of org/gated need a token."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.asked.append(path)
        repo, name = re.fullmatch(r"(?:/api/models)?/(org/\w+)/(?:tree|resolve)/\w+/?(.*)", path).groups()
        if not Path(repo).is_dir():
            return self.send(404, b"", {"X-Error-Code": "RepoNotFound"})
        if not name:
            files = [
                {"type": "file", "path": f.name, "size": f.stat().st_size, "oid": "0"}
                for f in Path(repo).iterdir()
            ]
            return self.send(200, json.dumps(files).encode(), {})
        if repo == "org/gated":
            return self.send(401, b"", {"X-Error-Code": "GatedRepo"})
        data = Path(repo, name).read_bytes()
        return self.send(200, data, {"ETag": hashlib.sha1(data).hexdigest(), "X-Repo-Commit": "a" * 40})

    def do_HEAD(self):
        self.do_GET()

    def send(self, status, data, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    """Runs a command in a process of its own, since the client reads its address on import."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "hf"),
        "TOOLEMU_LOCAL_VLLM": sys.executable,
        "TOOLEMU_LOCAL_GPUS": "80",
    }

    def command(*arguments, expect=0):
        server.asked = []
        arguments = [sys.executable, "-m", "toolemu_local", *arguments]
        done = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == expect, done.stderr
        done.asked = server.asked
        return done

    yield command
    server.shutdown()
    server.server_close()


def test_pulls_only_what_is_needed_and_then_needs_no_network(hub):
    write_folder("org/small")
    Path("org/small/pytorch_model.bin").write_text("pickled")
    first = hub("models", "pull", "hf:org/small", "--json")
    folder = Path(json.loads(first.stdout)[0]["path"])
    assert {path.name for path in Path("org/small").iterdir() if not (folder / path.name).exists()} == {
        "pytorch_model.bin"
    }
    assert first.asked[-1].endswith(".safetensors")
    assert hub("models", "pull", "hf:org/small").asked == []


def test_pulls_pytorch_weights_only_for_an_entry_that_allows_them(hub):
    folder = write_pytorch_folder("org/old")
    for name in ("training_args.bin", "preprocessor_config.json"):
        (folder / name).write_text("{}")
    assert "pytorch_weights: true" in hub("models", "pull", "hf:org/old", expect=2).stderr
    write_models(m={"safetensors": "hf:org/old", "pytorch_weights": True})
    (model,) = json.loads(hub("models", "pull", "m", "--json").stdout)
    assert (model["engine"], len(model["digests"])) == ("vllm", 2)
    assert [it.name for it in folder.iterdir() if not Path(model["path"], it.name).exists()] == [
        "training_args.bin"
    ]


def test_pulls_every_part_and_finishes_an_interrupted_download(hub):
    write_split("org/split")
    pull = ("models", "pull", "hf:org/split/m-00002-of-00003.gguf", "--engine", "llamacpp", "--json")
    (model,) = json.loads(hub(*pull).stdout)
    assert (Path(model["path"]).name, len(model["digests"])) == ("m-00001-of-00003.gguf", 3)
    Path(model["path"]).with_name("m-00003-of-00003.gguf").unlink()
    assert json.loads(hub(*pull).stdout) == [model]


def test_an_unlisted_model_that_cannot_fit_is_refused_before_its_weights(hub):
    write_folder("org/huge", num_hidden_layers=10**7)
    refusal = hub("models", "pull", "hf:org/huge", expect=3)
    assert re.search(r"needs [\d.]+ GB", refusal.stderr)
    assert not any(path.endswith(".safetensors") for path in refusal.asked)


def test_a_repository_without_safetensors_gives_way_to_the_gguf(hub):
    pytest.importorskip("llama_cpp")
    write_gguf("org/old/m.gguf", context=16384)
    write_models(m={"safetensors": "hf:org/old", "gguf": "hf:org/old/m.gguf"})
    assert "ready for llamacpp" in hub("models", "pull", "m").stdout
    assert hub("models", "pull", "m").asked == []


@pytest.mark.parametrize(
    ("reference", "status", "message"),
    [
        ("hf:org/gated", 3, "gated. Accept its licence at https://huggingface.co/org/gated"),
        ("hf:org/absent", 2, "no repository org/absent"),
        ("hf:org/files/m-Q4.gguf", 2, "Did you mean 'm-Q4_K_M.gguf'"),
        ("hf:org/files", 2, "as in hf:org/files/m-Q4_K_M.gguf"),
    ],
)
def test_refusals_give_the_remedy(hub, reference, status, message):
    write_folder("org/gated")
    write_gguf("org/files/m-Q4_K_M.gguf")
    engine = "llamacpp" if reference.endswith(".gguf") else "vllm"
    assert message in hub("models", "pull", reference, "--engine", engine, expect=status).stderr
