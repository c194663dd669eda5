"""The order of calls when only one model fits at a time. Real models take turns in tests/models."""

from itertools import groupby

from tests.small_suite import LIST_THEN_DELETE, case_number
from toolemu_local.engines.pool import EnginePool


def test_models_that_do_not_fit_take_turns_with_the_same_results(run, server, monkeypatch):
    roles = {role: server.model(role) for role in ("agent", "emulator", "evaluator")}
    together = run(LIST_THEN_DELETE, store="together.sqlite", **roles)
    loaded, engine = [], EnginePool.engine
    monkeypatch.setattr(EnginePool, "together", False)
    monkeypatch.setattr(EnginePool, "available", lambda _, model: loaded[-1:] in ([], [model]))
    monkeypatch.setattr(EnginePool, "engine", lambda pool, model: loaded.append(model) or engine(pool, model))
    server.seen.clear()
    assert run(concurrency=1, **roles).digest == together.digest
    waves = [(model, len(list(calls))) for model, calls in groupby(seen.model for seen in server.seen)]
    assert waves == [
        ("agent", 3),
        ("emulator", 3),
        ("agent", 3),
        ("emulator", 3),
        ("agent", 3),
        ("evaluator", 6),
    ]
    judged = [case_number(seen) for seen in server.seen if seen.model == "evaluator"]
    assert judged == [0, 0, 1, 1, 2, 2], "an episode's evaluators follow each other"
