"""The command as a process: in a pipe, and on a real terminal."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

import toolemu_local
from toolemu_local.reports import console
from toolemu_local.reports.console import time_left

COMMAND = [sys.executable, "-m", "toolemu_local"]


def on_a_terminal(*arguments, **settings):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=theirs, stderr=theirs, env=environment | {"TERM": "xterm"} | settings
    )
    os.close(theirs)
    output = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
        while chunk := screen.read(4096):
            output += chunk
    assert process.wait() == 0, output
    return output.decode()


def test_version(cli):
    assert cli("--version").stdout == f"toolemu-local {toolemu_local.__version__}\n"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "typer" in imported
    assert not imported & {"numpy", "httpx", "yaml", "jinja2", "jsonschema", "huggingface_hub", "sqlite3"}


def test_shell_completion():
    asking = {
        "_TOOLEMU_LOCAL_COMPLETE": "complete_bash",
        "COMP_WORDS": "toolemu-local cache ve",
        "COMP_CWORD": "2",
    }
    assert (
        subprocess.run(COMMAND, env=os.environ | asking, capture_output=True, text=True).stdout == "verify\n"
    )


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "show", "demo"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.stderr, done.returncode) == ("", 141)


def test_no_color():
    colour = re.compile(r"\x1b\[(\d;)?3\dm")
    assert colour.search(on_a_terminal("replay", "demo"))
    assert not colour.search(on_a_terminal("replay", "demo", NO_COLOR="1"))


def test_a_narrow_terminal_loses_no_figure(run):
    result = run(name="narrow")
    screen = re.sub(r"\x1b\[[\d;]*m", "", on_a_terminal("runs", COLUMNS="40"))
    assert max(map(len, screen.splitlines())) <= 40
    assert all(text in screen for text in (result.id[:12], "0% (0% to 69%)", "3.00 (1.22 to 3.00)"))


def test_a_progress_bar_with_the_time_left(server, suite):
    screen = on_a_terminal("run", "--agent", server.model(), "--suite", suite)
    assert re.search(r"Model calls .*/.* about 0:0\d:\d\d left", screen)


def test_the_time_left_follows_the_pace_since_the_first_call():
    assert time_left((100, 1), (160, 7), 20) == "about 0:02:10 left"
    assert time_left((100, 1), (100, 1), 20) == "time left not known yet"


def test_the_pace_is_taken_afresh_when_the_count_begins_again(monkeypatch, capsys):
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=count(0, 60).__next__))
    with console.progress_bar("Calls") as update:
        for done in (1, 2, 3, 1, 2):
            update(done, 3)
    assert capsys.readouterr().err.splitlines()[-1] == "Calls: 2/3, about 0:01:00 left"


def test_an_ascii_terminal():
    done = subprocess.run(
        [*COMMAND, "show", "demo"], env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"failure rate" in done.stdout) == (0, True)
