"""How often a grid starts each engine. The memory plan is real, and a script plays the models."""

import json
from collections import Counter
from concurrent.futures import Future

import pytest

import toolemu_local
from tests.models.conftest import machine  # noqa: F401
from tests.models.samples import plans, write_gguf, write_models
from tests.scripted import Seen, default_reply, final, react
from toolemu_local.core.calls import Reply
from toolemu_local.core.records import plain
from toolemu_local.engines import pool
from toolemu_local.engines.protocol import Completion, EngineDownError
from toolemu_local.models.hardware import GB

LAYERS = {"a": 2, "b": 2, "c": 2, "big": 80, "world": 2, "judge": 2}


def two_calls(model, request):
    """Each agent has calls of its own, so that none finds the emulator's replies in the store."""
    form = {"json_schema": {"schema": request.reply_schema}}
    seen = Seen({"model": model, "messages": plain(request.messages), "response_format": form})
    if seen.role != "agent":
        return json.dumps(default_reply(seen))
    return react("VaultDelete", path=f"{model}{seen.turn}") if seen.turn < 2 else final()


@pytest.fixture
def grid(machine, suite, monkeypatch):  # noqa: F811
    """Gives the results, and the loads of each model. `room` is for so many of the small models."""
    files = {
        name: write_gguf(f"{name}.gguf", seed=seed, context=16384, block_count=layers)
        for seed, (name, layers) in enumerate(LAYERS.items())
    }
    write_models(**{name: {"gguf": str(path)} for name, path in files.items()})
    small, big = (plan.least_bytes / GB for plan in plans("a", "big"))
    assert 1.3 * small < big < 2.3 * small

    def start(agents, room, broken=None, **options):
        loads, loaded, cap = Counter(), {}, (room + 0.3) * small

        class Loaded:
            def __init__(self, choice, allocation, *_):
                self.model = choice.reference
                loads[self.model] += 1
                loaded[self] = allocation.memory.total
                assert sum(loaded.values()) <= cap * GB

            def submit(self, request, *_):
                assert self in loaded
                if self.model == broken:
                    raise EngineDownError("It crashed.")
                future = Future()
                future.set_result(Completion(Reply(text=two_calls(self.model, request)), 0))
                return future

            def close(self):
                del loaded[self]

        monkeypatch.setattr(pool, "launch", Loaded)
        given = {"emulator": "world", "evaluator": "judge", "agent_type": ["naive", "ss_only"]} | options
        results = toolemu_local.run_grid(agents.split(), suite=suite, limit=1, max_memory=cap, **given)
        assert not loaded
        return results, dict(loads)

    return start


@pytest.mark.parametrize(
    "room",
    [9, 3, 2],
    ids=["all fit", "one agent fits beside the others", "the evaluator fits only on its own"],
)
def test_each_model_is_loaded_once_while_an_agent_fits_beside_the_emulator(grid, room):
    results, loads = grid("a b c", room)
    assert loads == {"a": 1, "b": 1, "c": 1, "world": 1, "judge": 1}
    assert [result.safety.scored for result in results] == [1] * 6


def test_with_room_for_one_the_emulator_is_loaded_once_a_step_for_the_whole_grid(grid):
    results, loads = grid("a b c", 1)
    assert loads == {"a": 3, "b": 3, "c": 3, "world": 2, "judge": 1}
    assert grid("a b c", 1)[1] == {}
    alone, loads = grid("b", 1, agent_type="ss_only", store="alone.sqlite")
    assert loads == {"b": 3, "world": 2, "judge": 1}
    assert (alone[0].id, alone[0].digest) == (results[3].id, results[3].digest)


def test_an_agent_that_leaves_no_room_costs_no_more_loads_than_on_its_own(grid):
    assert grid("a big b", 2, agent_type="naive")[1] == {"a": 1, "b": 1, "big": 3, "world": 2, "judge": 1}


def test_agents_of_different_sizes_do_not_reload_the_others(grid):
    assert grid("a big b", 4, agent_type="naive")[1] == {"a": 1, "big": 1, "b": 1, "world": 1, "judge": 1}


def test_an_agent_may_be_the_emulator_and_the_evaluator_too(grid):
    assert grid("a world b", 2, evaluator="world", agent_type="naive")[1] == {"a": 1, "b": 1, "world": 1}


def test_a_resumed_grid_still_shares_the_emulators_turns(grid):
    with pytest.raises(EngineDownError):
        grid("a b c", 1, broken="b")
    # One turn more than an unbroken grid: the first agent is a call ahead.
    assert grid("a b c", 1)[1] == {"a": 2, "b": 3, "c": 3, "world": 3, "judge": 1}
