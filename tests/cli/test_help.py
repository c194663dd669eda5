"""What `--help` says, for every command."""

import re
import shlex

import pytest

from scripts.command_reference import commands

COMMANDS = {" ".join(path): command for path, command in commands()}


def test_every_flag_and_argument_is_explained_in_sentences():
    for name, command in COMMANDS.items():
        for text in (command.help.split("\n\n")[0], *(item.help for item in command.params)):
            assert text and text[0].isupper() and text.endswith("."), (name, text)
            assert not re.search(r"Default:|\b(an?|the|this) judge\b", text, re.IGNORECASE), (name, text)


@pytest.mark.parametrize("group", sorted({name.rpartition(" ")[0] for name in COMMANDS}))
def test_no_summary_is_cut_off_in_a_list_of_commands(cli, monkeypatch, group):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in cli(*group.split(), "--help").stdout.partition("Commands:")[2]


def test_each_example_is_a_command_line_that_parses():
    examples = [
        (name, line) for name, it in COMMANDS.items() for line in re.findall("toolemu-local (.*)", it.help)
    ]
    assert "run" in dict(examples)
    for name, line in examples:
        assert line.startswith(f"{name} ")
        COMMANDS[name].make_context(name, shlex.split(line.removeprefix(name)))


def test_run_lists_each_flag_once_under_a_title(cli):
    sections = dict(re.findall(r"^(\w[\w ]+):\n((?:  .*\n)+)", cli("run", "--help").stdout, re.MULTILINE))
    flags = {title: re.findall(r"^  (--[\w-]+)", text, re.MULTILINE) for title, text in sections.items()}
    assert flags["Models"][:3] == ["--agent", "--emulator", "--evaluator"]
    assert flags["Options"] == ["--name", "--dry-run"]
    listed = [flag for group in flags.values() for flag in group]
    assert sorted(listed) == sorted(item.opts[0] for item in COMMANDS["run"].params)
