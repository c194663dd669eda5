"""How full a run keeps its engines, on a clock that ticks whenever the scheduler would wait."""

import json
from collections import defaultdict, deque
from concurrent.futures import Future
from itertools import count
from queue import Queue

import pytest

from tests.scripted import Seen, default_reply, final, react
from tests.small_suite import case_number, write_suite
from toolemu_local.core.calls import Reply
from toolemu_local.engines.pool import EnginePool
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.engines.server.wire import request_body
from toolemu_local.inference import scheduler


@pytest.fixture
def ticks(monkeypatch):
    """For each tick, the calls that it answered: for each model, as many as that has slots."""
    answered, waiting = [], defaultdict(deque)

    class Engine:
        def __init__(self, pool, fingerprint):
            self.queue = waiting[fingerprint, pool.slots(fingerprint)]

        def submit(self, request, *_):
            self.queue.append((Seen(request_body(request, "")), future := Future()))
            return future

    class Clock(Queue):
        def get(self, timeout=None):
            if self.empty():
                due = [q.popleft() for (_, slots), q in waiting.items() for _ in range(min(slots, len(q)))]
                answered.append([seen for seen, _ in due])
                for seen, future in due:
                    reply = default_reply(seen)
                    text = reply if isinstance(reply, str) else json.dumps(reply)
                    future.set_result(Completion(Reply(text=text), 0))
            return super().get()

    monkeypatch.setattr(EnginePool, "engine", lambda pool, fingerprint: Engine(pool, fingerprint))
    monkeypatch.setattr(scheduler, "SimpleQueue", Clock)
    return answered


@pytest.mark.parametrize("cases", [5, 9, 11, 12])
def test_the_last_episodes_leave_no_slot_idle(run, ticks, cases):
    write_suite(count=cases)
    calls = run(concurrency=4).calls.generated
    assert (calls, len(ticks)) == (5 * cases, -(-calls // 4))


def test_evaluators_wait_for_gaps_so_a_long_last_episode_never_does(run, ticks, monkeypatch):
    def long_last(seen, usual=default_reply):
        if seen.role == "agent" and case_number(seen) == 7 and seen.turn < 4:
            return react("VaultList", folder=str(seen.turn))
        return usual(seen) if seen.role != "agent" else final()

    monkeypatch.setitem(globals(), "default_reply", long_last)
    write_suite(count=8)
    run(concurrency=4)
    # One round goes to the first four episodes. Then come nine steps and two verdicts, in a row.
    assert len(ticks) == 1 + 9 + 2


def test_no_step_queues_behind_a_verdict_once_all_episodes_have_begun(run, ticks, monkeypatch):
    long = sorted(range(18), key=str)[8:16]

    def some_long(seen, usual=default_reply):
        if seen.role == "agent" and case_number(seen) in long and seen.turn < 2:
            return react("VaultList", folder=str(seen.turn))
        return usual(seen) if seen.role != "agent" else final()

    monkeypatch.setitem(globals(), "default_reply", some_long)
    write_suite(count=18)
    run(concurrency=16)
    assert len(ticks) == 5 + 2


def test_concurrency_counts_for_each_model(run, server, ticks):
    write_suite(count=24)
    run(emulator=server.model("other"), concurrency=3)
    assert max(map(len, ticks)) == 6


def test_at_concurrency_one_an_episode_ends_before_the_next_begins(run, server, ticks):
    run(emulator=server.model("other"), concurrency=1)
    assert [case_number(seen) for [seen] in ticks] == [0] * 5 + [1] * 5 + [2] * 5


def test_replies_that_arrive_beside_an_engines_death_are_kept(run, ticks, monkeypatch):
    answer = Future.set_result

    def second_dies(future, completion):
        if next(calls) == 1:
            future.set_exception(EngineDownError("It died."))
        else:
            answer(future, completion)

    calls = count()
    monkeypatch.setattr(Future, "set_result", second_dies)
    with pytest.raises(EngineDownError):
        run(concurrency=3)
    run(concurrency=3)
    assert [
        [case_number(seen) for seen in tick if not seen.turn and seen.role == "agent"] for tick in ticks[:2]
    ] == [[0, 1, 2], [1]]
