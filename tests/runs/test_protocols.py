"""Choosing a protocol. tests/release1 holds the same to a store that release 1 really wrote."""

import json
from pathlib import Path

import pytest
from toolemu_local.episode.protocols import CURRENT

from toolemu_local import replay
from toolemu_local.core.errors import InputError
from toolemu_local.episode import prompts
from toolemu_local.runs.recording import Recording


def protocol(result):
    with Recording.open(result.id) as recording:
        return recording.spec.settings.protocol


@pytest.fixture
def old(cli, run):
    """Makes runs as release 1 did."""
    cli("prompts", "export", "first", "--protocol", 1)
    return lambda **options: run(prompts="first", **options)


@pytest.fixture(autouse=True)
def reworded(monkeypatch):
    """Today's agent prompt differs from release 1's, so that no reply of the one can answer the other."""
    read = prompts.read_templates
    task = {"agent_task.jinja": "REWORDED {{ tools }} {{ instruction }}"}
    monkeypatch.setattr(
        prompts, "read_templates", lambda at: read(at) | (task if at.name == str(CURRENT.number) else {})
    )


def test_a_recording_keeps_its_prompts_and_a_new_run_gets_todays(old, run, server):
    first = old()
    again = run()
    assert (again.id, again.calls.generated) == (first.id, 0)
    assert "Newer ones exist" in again.notes[-1]
    new = run(agent_type="ss_only")
    assert (protocol(new), "REWORDED" in server.of("agent")[-1].text) == (CURRENT.number, True)
    assert not any("Newer ones" in note for note in new.notes)


def test_the_notes_advice_moves_a_command_to_todays_prompts(old, run, cli):
    old()
    cli("prompts", "export", "today")
    moved = run(prompts="today")
    assert (protocol(moved), run().id) == (CURRENT.number, moved.id)


def test_cache_only_follows_the_nearest_recording(old, run, server):
    old()
    run(agent=server.model("other"))
    assert protocol(run(cases=["c1"], cache_only=True)) == 1
    assert protocol(run(agent=server.model("other"), cases=["c1"], cache_only=True)) == CURRENT.number


def test_replay_current_uses_the_recordings_release_unless_a_folder_says_otherwise(old, run, cli):
    old()
    run()  # The run no longer names a folder.
    checked = replay(current=True)
    assert checked.identical and "Newer ones exist" in checked.notes[0]
    cli("prompts", "export", "today")
    assert "+REWORDED" in replay(current=True, prompts="today").mismatches[0].diff


def test_a_folder_is_completed_from_its_own_protocol(run, server, cli):
    Path("mine").mkdir()
    Path("mine/world.jinja").write_text("EDITED")
    assert (protocol(run(prompts="mine")), "REWORDED" in server.of("agent")[-1].text) == (1, False)
    assert "protocol 1; nothing was written" in cli("prompts", "export", "mine", expect=2).stderr
    Path("mine/protocol.txt").write_text(f" {CURRENT.number}\r\n", "utf-16")
    assert (protocol(run(prompts="mine")), "REWORDED" in server.of("agent")[-1].text) == (
        CURRENT.number,
        True,
    )


@pytest.mark.parametrize(
    ("mark", "message"), [("99", "Upgrade"), ("two", "protocol.txt: It must hold"), ("", "must hold")]
)
def test_a_mark_that_cannot_be_honoured_is_refused(run, cli, mark, message):
    assert json.loads(cli("prompts", "export", "mine", "--json").stdout)["protocol"] == CURRENT.number
    Path("mine/protocol.txt").write_text(mark)
    with pytest.raises(InputError, match=message):
        run(prompts="mine")
