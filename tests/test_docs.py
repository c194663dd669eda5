"""The docs' examples run, with a scripted server standing in for the models that they name."""

import json
import re
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from scripts import command_reference
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def command_lines(text):
    for line in text.replace("\\\n", " ").splitlines():
        if found := re.match(r"\s*(?:\S*/)?toolemu-local (.*)", line):
            yield shlex.split(found[1], comments=True)


@pytest.fixture
def stand_ins(server, monkeypatch):
    names = ("qwen3.5-9b", "qwen3.8-27b", "qwen3-8b", "qwen3-32b", "llama-70b", "vicuna-13b")
    # Under a schema their calls are valid, without which no gate passes.
    entries = {
        name: json.loads(server.entry(name, "r1"))["models"][name] | {"agent_format": "json"}
        for name in names
    }
    Path("models.yaml").write_text(json.dumps({"models": entries}))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("my_agent", None)


@pytest.mark.parametrize(
    "name", ["README.md", "docs/running.md", "docs/replay-and-ci.md", "docs/own-agent.md", "docs/report.md"]
)
def test_examples_run(cli, stand_ins, name):
    ran = 0
    for language, text in blocks(ROOT / name):
        if file := re.match(r"# (\w+\.(py|yaml))\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        for words in command_lines(text) if language == "sh" else ():
            if words[:2] != ["data", "pull"]:
                ran += bool(cli(*words).stdout)
    assert ran


def test_the_sql_examples_run():
    [text] = (text for language, text in blocks(ROOT / "docs/store.md") if language == "sql")
    with closing(sqlite3.connect(f"file:{ROOT}/cache/demo.sqlite?mode=ro", uri=True)) as database:
        assert all(database.execute(query).fetchall() for query in text.splitlines())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_in_an_example_exists(page):
    flags = {
        path: {flag for p in command.params for flag in p.opts}
        for path, command in command_reference.commands()
    }
    for words in (
        words for language, text in blocks(page) if language == "sh" for words in command_lines(text)
    ):
        known = flags.get(tuple(words[:1])) or flags[tuple(words[:2])]
        assert {word for word in words if word.startswith("--")} <= known, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text() == command_reference.render(), "run `make docs`"
