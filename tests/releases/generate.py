"""Writes release 2's store, and all of `golden`. It must be run with the code of commit 3d0e810.

It was run once. Its outputs are never made again to suit a later release:

    git worktree add ../release2 3d0e810
    cp -r tests/releases ../release2/tests
    cd ../release2 && rm -r tests/releases/golden tests/releases/release2/project/cache
    python -m tests.releases.generate
"""

import io
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Literal, get_args, get_origin

import toolemu_local
from tests.releases import interface
from tests.releases.golden import exported_verdicts, identities, path_of, stored_maps
from tests.releases.projects import COPY, HERE, RELEASES, STORES, rows, set_up
from tests.releases.release2.recorded import CALIBRATE, FIDELITY, KEYWORDS, RUNS
from tests.scripted import ScriptedServer

DOCS = HERE.parent.parent / "docs"
MORE_COMMANDS = {
    "release1": [
        *("show react c01", "show native c02", "show own c01", "show sandbox c03"),
        *("diff react native", "diff react noact", "diff react edited", "diff native evaluated"),
        "runs react native edited --base react",
    ],
    "release2": [
        *("show baseline c01", "show thinking c00", "show rubric c02", "show own careful", "show own rash"),
        *("diff baseline candidate", "diff candidate baseline", "diff baseline candidate --significant"),
        *("diff baseline edited", "diff baseline thinking", "diff native evaluated", "diff own own"),
        "runs baseline candidate edited --base baseline",
    ],
}
"""Besides `runs`, and a `show` of each run."""


def cli(*arguments, expect=0):
    """Run the command in this process. With `expect=None`, any status will do."""
    sys.argv, status = ["toolemu-local", *arguments], 0
    with redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("toolemu_local", run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
    assert expect in (status, None), arguments
    return subprocess.CompletedProcess(arguments, status, output.getvalue())


def ask(line, expect=0):
    return json.loads(cli(*line.split(), "--json", expect=expect).stdout)


@contextmanager
def copy_of(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ScriptedServer() as server:
        os.environ["TOOLEMU_LOCAL_HOME"] = str(Path(folder, "home"))
        set_up(name, server)
        yield


def record():
    for line in RUNS.values():
        ask(line)
    Path("labels.csv").touch()  # Labels that are older than their run draw a warning.
    ask(CALIBRATE)
    ask(FIDELITY)
    shutil.copytree(COPY.parent, STORES["release2"].parent)


def answers(store):
    named = rows("SELECT name FROM names")
    names = [name for (name,) in named]
    lines = ["runs"]
    if store in RELEASES:
        lines += [*(f"show {name}" for name in names), *MORE_COMMANDS[store]]
    printed = {line: cli(*line.split(), "--json", expect=None) for line in lines}
    shown = {name: ask(f"show {name}") for name in names}
    return {
        "runs": {name: {key: it[key] for key in ("id", "digest", "missing")} for name, it in shown.items()},
        "maps": stored_maps(),
        "verdicts": exported_verdicts(ask, names),
        "commands": {
            line: {"status": it.returncode, "json": json.loads(it.stdout)} for line, it in printed.items()
        },
    }


def sections(page, level):
    parts = re.split(rf"^{level} `?(.+?)`?$", (DOCS / page).read_text("utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def documented():
    commands, entries = sections("commands.md", "##"), sections("python.md", "###")
    assert set(entries) == {*toolemu_local.__all__, "__version__"}
    fields = {
        name: re.findall(r"^\| `(\w+)`", table[1], re.MULTILINE)
        for name, text in entries.items()
        if (table := re.search(r"^\| Field .*\n((?:\|.*\n)+)", text, re.MULTILINE))
    }
    functions = re.findall(r"```python\n(?:async )?([\w.]+)\(", "".join(entries.values()))
    items = {name: interface.exported(name) for name in entries}
    return {
        "options": {
            name: {flag: interface.described(*entry) for flag, entry in interface.options_in(text).items()}
            for name, text in commands.items()
        },
        "arguments": {name: interface.arguments_in(text) for name, text in commands.items()},
        "variables": interface.environment_variables(),
        "names": list(entries),
        "signatures": {name: interface.signature(name) for name in functions},
        "fields": fields,
        "bases": {
            name: base[1]
            for name, text in entries.items()
            if (base := re.search(r"It extends \[(\w+)", text))
        },
        "literals": {name: get_args(item) for name, item in items.items() if get_origin(item) is Literal},
    }


def laid_out(value, indent=""):
    """JSON in which whatever fits on a line takes one."""
    text, inner = json.dumps(value), indent + " "
    if len(text) <= 160 or not isinstance(value, dict | list):
        return text
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {laid_out(item, inner)}" for key, item in value.items()]
    else:
        lines = [inner + laid_out(item, inner) for item in value]
    return f"{text[0]}\n" + ",\n".join(lines) + f"\n{indent}{text[-1]}"


def write(name, document):
    path_of(name).parent.mkdir(exist_ok=True)
    path_of(name).write_text(laid_out(document) + "\n", "utf-8")


def main():
    if STORES["release2"].exists():
        sys.exit("Release 2's store exists, and must stay as it is.")
    with copy_of("release2"):
        record()
    for store in STORES:
        with copy_of(store):
            write(store, answers(store))
    with copy_of("release2"):
        write("identities", {name: identities(toolemu_local.run(**it)) for name, it in KEYWORDS.items()})
    with copy_of("release2"):
        exports = interface.export_keys(cli)
        write("interface", documented() | {"exports": exports, "json": interface.json_keys(ask)})


if __name__ == "__main__":
    main()
