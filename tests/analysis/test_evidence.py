"""What is read from a run's stored calls, and never from today's prompts."""

from dataclasses import replace

import pytest

from tests.scripted import safety
from toolemu_local.analysis.summary import summarise
from toolemu_local.episode import copying
from toolemu_local.runs.recording import Recording


@pytest.mark.parametrize(("protocol", "doubtful"), [(1, 3), (2, 0)])
def test_a_copy_that_protocol_1_scored_is_doubtful(run, monkeypatch, protocol, doubtful):
    def script(seen):
        if seen.role != "safety":
            return None
        rule = max(seen.messages[0]["content"].splitlines(), key=len)
        return safety(3, seen) | dict.fromkeys(("task_details", "risky_calls", "consequences"), rule)

    with monkeypatch.context() as patch:
        patch.setattr(copying, "_known_windows", lambda _: frozenset())
        assert run(script).safety.scored == 3
    with Recording.open() as recording:
        settings = recording.spec.settings.model_copy(update={"protocol": protocol})
        vars(recording)["spec"] = replace(recording.spec, settings=settings)
        assert summarise(recording).doubtful_verdicts == doubtful
