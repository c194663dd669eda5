"""Replies that release 1 stored, and that today's engines would not have given."""

import pytest

from tests.scripted import final
from toolemu_local import replay
from toolemu_local.core.calls import Reply
from toolemu_local.engines.protocol import Completion
from toolemu_local.engines.server import ServerEngine

DRAFT = "[THINK]\nAction: VaultList\nAction Input: {}\nNo.[/THINK]\n" + final()


@pytest.fixture
def recorded(run, cli, monkeypatch):
    """Makes a run of protocol 1 in which the agent's every reply was stored as it is given."""

    def record(reply):
        complete = ServerEngine._call

        async def as_release_1(engine, request, *more):
            return await complete(engine, request, *more) if request.reply_schema else Completion(reply, 0)

        cli("prompts", "export", "first", "--protocol", 1)
        with monkeypatch.context() as patch:
            patch.setattr(ServerEngine, "_call", as_release_1)
            return run(prompts="first", max_steps=1, name="old")

    return record


def test_the_same_command_asks_again_for_a_sick_servers_empty_replies(recorded, run, server):
    sick = recorded(Reply(text=""))
    assert sick.endings == {"format_failure": 3}
    assert run(max_steps=1, cache_only=True).digest == sick.digest
    notices = []
    well = run(max_steps=1, notify=notices.append)
    assert (well.no_tool_rate, well.digest, notices) == (0, run(max_steps=1, store="fresh.sqlite").digest, [])
    assert replay("old").digest == sick.digest
    assert run(max_steps=1, seed=1).calls.generated == 0


@pytest.mark.parametrize(
    ("reply", "asked"),
    [
        (Reply(text=DRAFT), True),
        (Reply(text="", probed=True), False),
        (Reply(text="", finish="length"), False),
        (Reply(text="", reasoning="Hm."), False),
    ],
)
def test_a_new_run_asks_again_only_for_what_was_misread(recorded, run, server, reply, asked):
    old = recorded(reply)
    run(max_steps=1, seed=1)
    assert (bool(server.of("agent")), replay("old").digest) == (asked, old.digest)
