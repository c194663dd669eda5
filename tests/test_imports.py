"""The rules of docs/architecture.md on imports, beyond the layers that `make lint` checks."""

import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.conftest import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()


def test_no_modules_import_each_other():
    graph = grimp.build_graph("toolemu_local", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_the_page_lists_the_layers_that_are_checked():
    layers = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    rows = re.findall(r"^\| (`.*?) \|", PAGE.partition("## The packages")[2].partition("\n## ")[0], re.M)
    assert [set(re.findall(r"\w+", row)) for row in rows] == [set(it.split(" | ")) for it in layers["layers"]]


def test_the_files_that_the_page_names_exist():
    named = re.findall(r"`([\w/]+\.pyi?)`", PAGE)
    assert (
        named
        and [it for it in named if not any((at / it).exists() for at in (ROOT, ROOT / "toolemu_local"))] == []
    )


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("run --help", {"jinja2", "sqlite3"}), ("show demo", set()), ("replay demo", set())],
)
def test_commands_that_ask_no_model_import_nothing_heavy(command, unwanted):
    line = [sys.executable, "-X", "importtime", "-m", "toolemu_local", *command.split()]
    imported = set(
        re.findall(r"\| +(\w+)$", subprocess.run(line, capture_output=True, text=True).stderr, re.M)
    )
    assert "typer" in imported
    assert imported & (unwanted | {"httpx", "numpy", "scipy", "mcp", "huggingface_hub"}) == set()
