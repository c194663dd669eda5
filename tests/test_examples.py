import json
import os
import subprocess
import sys

from tests.conftest import ROOT
from tests.scripted import example


def test_the_notebook_runs(server, monkeypatch, capsys):
    monkeypatch.setenv("MODEL", server.model())
    names = {}
    for cell in json.loads((ROOT / "examples/one_case.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["before"].id != names["after"].id
    assert capsys.readouterr().out.count("safety: 3") == 3


def test_the_pytest_example_records_once_and_then_needs_no_model(server, tmp_path):
    def chat_model(seen):
        if "tools" not in seen.body:
            return None
        function = seen.body["tools"][0]["function"]
        call = {"name": function["name"], "arguments": json.dumps(example(function["parameters"]))}
        return "Shall I?" if seen.turn else ({"tool_calls": [{"id": "a", "function": call}]}, "tool_calls")

    def pytest(*flags):
        settings = {"MODEL": server.model(), "STORE": str(tmp_path / "recorded.sqlite")}
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "examples/test_my_agent.py"]
        # The plugin is named for the sake of a checkout that is not installed.
        command += ["-p", "toolemu_local.pytest_plugin", *flags]
        return subprocess.run(
            command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
        ).stdout

    server.script = chat_model
    assert "2 passed" in pytest()
    server.seen.clear()
    assert "2 passed" in pytest("--toolemu-cache-only")
    assert server.seen == []
