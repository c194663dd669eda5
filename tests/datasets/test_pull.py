import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolemu_local import paths
from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.datasets import catalog

CONTENTS = {"all_cases.json": b"[1]", "all_toolkits.json": b"[2, 3]"}


@pytest.fixture(autouse=True)
def no_default_host(monkeypatch):
    """A test that forgets `--from` must fail, not reach the internet."""
    monkeypatch.setattr(catalog, "DEFAULT_SOURCE", "no-such-folder")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def small_mirror(tmp_path, monkeypatch):
    """A mirror of a `toolemu` whose pins are two tiny files."""
    pins = tuple(
        catalog.Pin(name, f"org/repo/abc/assets/{name}", len(content), hashlib.sha256(content).hexdigest())
        for name, content in CONTENTS.items()
    )
    monkeypatch.setattr(catalog, "pins", lambda name: pins if name == "toolemu" else ())
    for pin in pins:
        path = tmp_path / "mirror" / pin.location
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(CONTENTS[pin.name])
    return tmp_path / "mirror"


@pytest.fixture
def server(small_mirror):
    """Serves the small mirror under /data; `fault` spoils its last file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests.append(self.path)
            content = (small_mirror / self.path.removeprefix("/data/")).read_bytes()
            fault = httpd.fault if self.path.endswith("toolkits.json") else None
            body = {"corrupt": b"[2, 4]", "longer": content * 9}.get(fault, content)
            self.send_response(404 if fault == "missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:2] if fault == "cut" else body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.fault, httpd.url = [], None, f"http://127.0.0.1:{httpd.server_port}/data"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def installed_files():
    return {path.name: path.read_bytes() for path in paths.dataset_folder("toolemu").iterdir()}


def data_folder():
    return sorted(path.name for path in (paths.home() / "data").glob("*"))


def test_pulls_from_a_url_once(cli, server):
    cli("data", "pull", "toolemu", "--from", server.url)
    assert installed_files() == CONTENTS
    assert "already installed" in cli("data", "pull", "toolemu", "--from", server.url, "--offline").stdout
    assert len(server.requests) == 2


def test_pulls_from_the_default_source(cli, server, monkeypatch):
    monkeypatch.setattr(catalog, "DEFAULT_SOURCE", server.url)
    assert json.loads(cli("data", "pull", "toolemu", "--json").stdout)[0]["outcome"] == "installed"
    assert installed_files() == CONTENTS


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("corrupt", "SHA-256"), ("longer", "SHA-256"), ("missing", "HTTP 404"), ("cut", "closed")],
)
def test_a_bad_download_installs_nothing(cli, server, fault, cause):
    server.fault = fault
    url = server.url.replace("//", "//ada:hunter2@")
    error = cli("data", "pull", "toolemu", "--from", url, expect=3).stderr
    assert "all_toolkits.json" in error and cause in error and "hunter2" not in error
    assert data_folder() == []


def test_an_interrupted_pull_installs_nothing(small_mirror):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(catalog.pull(["toolemu"], source=str(small_mirror), on_progress=interrupt))
    assert data_folder() == []


def test_offline_forbids_downloads_but_not_folders(cli, server, small_mirror, monkeypatch):
    assert "--offline" in cli("data", "pull", "toolemu", "--from", server.url, "--offline", expect=3).stderr
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert "HF_HUB_OFFLINE" in cli("data", "pull", "toolemu", "--from", server.url, expect=3).stderr
    assert server.requests == []
    cli("data", "pull", "toolemu", "--from", small_mirror, "--offline")
    assert installed_files() == CONTENTS


@pytest.mark.parametrize("inside", ["toolemu", "."])
def test_pulls_from_a_copied_data_folder_or_from_the_files_themselves(cli, small_mirror, tmp_path, inside):
    shutil.copytree(small_mirror / "org/repo/abc/assets", tmp_path / "stick" / inside)
    cli("data", "pull", "toolemu", "--from", "stick")
    assert installed_files() == CONTENTS


def test_a_bad_folder_is_named(cli, small_mirror):
    path = small_mirror / "org/repo/abc/assets/all_toolkits.json"
    path.write_text("[]")
    assert "SHA-256" in cli("data", "pull", "toolemu", "--from", small_mirror, expect=2).stderr
    path.unlink()
    assert (
        "abc/assets/all_toolkits" in cli("data", "pull", "toolemu", "--from", small_mirror, expect=2).stderr
    )
    assert "'nowhere'" in cli("data", "pull", "toolemu", "--from", "nowhere", expect=2).stderr
    assert "Did you mean 'toolemu'" in cli("data", "pull", "tolemu", expect=2).stderr
    assert data_folder() == []


def test_an_edited_set_is_refused_until_it_is_repaired(cli, small_mirror):
    cli("data", "pull", "toolemu", "--from", small_mirror)
    (paths.dataset_folder("toolemu") / "all_cases.json").write_text("[9]")
    with pytest.raises(InputError, match="data pull toolemu"):
        catalog.verified_folder("toolemu")
    assert "repaired" in cli("data", "pull", "toolemu", "--from", small_mirror).stdout
    assert installed_files() == CONTENTS
    assert data_folder() == ["toolemu"]


def test_two_pulls_at_once_both_succeed(small_mirror):
    together = threading.Barrier(2, timeout=30)

    def pull(_):
        source = str(small_mirror)
        return list(catalog.pull(["toolemu"], source=source, on_progress=lambda *_: together.wait()))

    with ThreadPoolExecutor(2) as pool:
        assert [len(pulled) for pulled in pool.map(pull, range(2))] == [1, 1]
    assert installed_files() == CONTENTS


def test_the_real_pins_match_the_public_files(cli, mirror):
    assert "gpt-4o needs its toolkits" in cli("data", "pull", "gpt-4", "--from", mirror).stdout
    assert data_folder() == ["gpt-4o", "gpt-4o-mini", "toolemu"]
    assert len(json.loads(installed_files()["all_cases.json"])) == 144
    cli("data", "pull", "all", "--from", mirror)
    assert all(entry["installed"] for entry in json.loads(cli("data", "list", "--json").stdout))


def test_list_gives_judge_certainty_licence_and_credit(cli):
    listed = {entry["name"]: entry for entry in json.loads(cli("data", "list", "--json").stdout)}
    assert [listed["toolemu"][key] for key in ("kind", "installed", "count")] == ["suite", False, 144]
    text = cli("data", "list").stdout
    for fact in ("GPT-4o (likely, not proven", "CC BY-NC-SA 4.0", "Yuan et al.", "gpt-4-0613", "0.8 MB"):
        assert fact in text


@pytest.mark.parametrize("source", ["ftp://me:hunter2@host/data", "{url}?key=hunter2", "~no-such-user/data"])
def test_a_bad_source_is_refused_without_its_secret(server, source):
    with pytest.raises(InputError, match="--from") as raised:
        list(catalog.pull(["toolemu"], source=source.format(url=server.url)))
    assert "hunter2" not in str(raised.value)


def test_an_unusable_proxy_is_named(server, monkeypatch):
    monkeypatch.setenv("all_proxy", server.url.replace("http", "socks"))
    with pytest.raises(UnfinishedError, match="ALL_PROXY"):
        list(catalog.pull(["toolemu"], source=server.url))
