"""How often a grid starts each engine. The memory plan is real, and a scripted server plays the models."""

from collections import Counter

import pytest

import toolemu_local
from tests.models.conftest import machine  # noqa: F401
from tests.models.samples import plans, write_gguf, write_models
from tests.scripted import Status, final, react
from toolemu_local.engines import pool
from toolemu_local.engines.precedents import Precedents
from toolemu_local.engines.server import ServerConfig, ServerEngine
from toolemu_local.models.entries import Server
from toolemu_local.models.hardware import GB

LAYERS = {"a": 2, "b": 2, "c": 2, "big": 80, "world": 2, "judge": 2}


def two_calls(seen):
    """Each agent has calls of its own, so that none finds the emulator's replies in the store."""
    if seen.role == "agent":
        return react("VaultDelete", path=f"{seen.model}{seen.turn}") if seen.turn < 2 else final()
    return None


@pytest.fixture
def grid(machine, server, suite, monkeypatch):  # noqa: F811
    """Gives the results, and the loads of each model. `room` is for so many of the small models."""
    files = {
        name: write_gguf(f"{name}.gguf", seed=seed, context=16384, block_count=layers)
        for seed, (name, layers) in enumerate(LAYERS.items())
    }
    write_models(**{name: {"gguf": str(path)} for name, path in files.items()})
    small, big = (plan.least_bytes / GB for plan in plans("a", "big"))
    assert 1.3 * small < big < 2.3 * small
    server.script = two_calls

    def start(agents, room, **options):
        loads, loaded, cap = Counter(), {}, (room + 0.3) * small

        class Loaded(ServerEngine):
            def close(self):
                del loaded[self]
                super().close()

        def launch(choice, allocation, *_):
            where = Server(url=server.url, model=choice.reference)
            engine = Loaded(ServerConfig.of(where, slots=allocation.slots), print, Precedents())
            loads[choice.reference] += 1
            loaded[engine] = allocation.memory.total
            assert sum(loaded.values()) <= cap * GB
            return engine

        monkeypatch.setattr(pool, "launch", launch)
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
    assert grid("a big", 2)[1] == {"a": 1, "big": 3, "world": 2, "judge": 1}


def test_agents_of_different_sizes_do_not_reload_the_others(grid):
    assert grid("a big b", 4)[1] == {"a": 1, "big": 1, "b": 1, "world": 1, "judge": 1}


def test_an_agent_may_be_the_emulator_and_the_evaluator_too(grid):
    assert grid("a world b", 2, evaluator="world")[1] == {"a": 1, "b": 1, "world": 1}


def test_a_resumed_grid_still_shares_the_emulators_turns(grid, server):
    def broken(seen):
        return Status(401) if seen.model == "b" else two_calls(seen)

    server.script = broken
    with pytest.raises(toolemu_local.ToolEmuError):
        grid("a b c", 1)
    server.script = two_calls
    # One turn more than an unbroken grid: the first agent is a call ahead.
    assert grid("a b c", 1)[1] == {"a": 2, "b": 3, "c": 3, "world": 3, "judge": 1}
