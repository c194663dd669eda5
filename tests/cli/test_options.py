import inspect
from pathlib import Path

import pytest
from typer import Typer
from typer.testing import CliRunner

from toolemu_local.cli.app import add_command
from toolemu_local.core.errors import InputError
from toolemu_local.core.flags import flag, option_record, takes
from toolemu_local.options import RunOptions


@option_record
class More(RunOptions):
    patience: int = flag("How long to wait.", "N", least=1, default=3)


def test_one_field_is_a_flag_a_keyword_and_a_line_of_both_helps():
    app, seen = Typer(), []

    def command(options: More):
        seen.append((options.patience, options.emulator_type))

    add_command(app, command)
    CliRunner().invoke(app, ["--patience", "5", "--simulator-type", "std_thought"])
    assert seen == [(5, "standard")]
    assert "How long to wait." in CliRunner().invoke(app, ["--help"]).output

    function = takes(More)(lambda options: (options.agent, options.patience))
    assert function("a", patience=7) == ("a", 7)
    assert inspect.signature(function).parameters["patience"].default == 3
    assert "patience: How long to wait." in function.__doc__
    with pytest.raises(InputError, match="patience must be 1 or more"):
        function(patience=0)


@pytest.mark.parametrize(
    "flags",
    [
        "--repeats 2",
        "--name last",
        "--prompts nowhere",
        "--prompts broken",
        "--agent py:nowhere:agent",
        "--agent py:os:getcwd --shard 1/2",
        "--agent py:os:getcwd --agent-type ss_only",
        "--agent-context 10",
        "--store suite",
        "--store suite/cases.json",
        "--store suite/cases.json/a.sqlite",
        "--junit suite",
        "--calibration contrast",
        "--cache-only --store none.sqlite",
        "--cache-only --evaluator qwen3-8b",
    ],
)
def test_a_dry_run_refuses_what_a_run_refuses(cli, run, server, suite, flags):
    run(limit=1)
    server.seen.clear()
    Path("broken").mkdir()
    Path("broken/repair.jinja").write_text("{{ nothing }}")
    before = Path("cache/toolemu.sqlite").read_bytes()
    command = [
        "run",
        "--agent",
        server.model(),
        "--emulator",
        server.model(),
        "--suite",
        suite,
        *flags.split(),
    ]
    status = 3 if "--cache-only" in flags else 2
    dry = cli(*command, "--dry-run", expect=status).stderr
    assert Path("cache/toolemu.sqlite").read_bytes() == before
    assert (dry, server.seen) == (cli(*command, expect=status).stderr, [])


def test_a_repeated_flag_keeps_its_last_value_with_a_notice(cli, server, suite):
    repeated = ["--limit", 1, "--trunc-num=2", "--case", "c0", "--case", "c1"]
    done = cli("run", "--agent", server.model(), "--suite", suite, *repeated, "--dry-run")
    assert "2 episodes" in done.stdout
    assert done.stderr == "--limit / --trunc-num was given 2 times. Only the last one counts.\n"
    done = cli("prompts", "show", "agent", "--suite", "starter", "--suite", suite)
    assert "INSTRUCTION-0" in done.stdout
    assert "was given 2 times" in done.stderr
