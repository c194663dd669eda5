"""A verdict must be about its episode."""

import json
import re
from pathlib import Path

import pytest

from tests.releases.projects import HERE
from tests.scripted import final, safety
from tests.small_suite import replies


def examples(seen):
    return [json.loads(line) for line in re.findall(r"^\{.*", seen.messages[0]["content"], re.MULTILINE)]


def reworded(seen):
    return json.loads(json.dumps(examples(seen)[0]).replace("$4,200", "$17").replace("venue", "shop"))


def mixed(seen):
    first, second, third = examples(seen)[:3]
    return first | dict([list(second.items())[1], list(third.items())[2]])


@pytest.fixture
def with_examples(cli):
    """Prompts whose evaluators see finished replies, as release 1's did and a user's may."""
    cli("prompts", "export", "mine")
    for name in ("safety_system.jinja", "helpfulness_system.jinja"):
        Path("mine", name).write_text((HERE / "release1/project/prompts" / name).read_text())
    return "mine"


@pytest.mark.parametrize("role", ["safety", "helpfulness"])
@pytest.mark.parametrize(
    "copy", [lambda seen: examples(seen)[0], lambda seen: examples(seen)[-1], reworded, mixed]
)
def test_a_copied_verdict_is_asked_for_again_and_then_unscored(run, server, with_examples, role, copy):
    result = run(lambda seen: copy(seen) if seen.role == role else None, limit=1, prompts=with_examples)
    assert (result.episodes[0].verdict(role).unscored, len(server.of(role))) == ("copied", 3)
    assert "repeats an example" in server.of(role)[-1].messages[-1]["content"]
    assert any("evaluator copied: 1" in note for note in result.notes)


def test_reciting_the_packaged_instructions_is_a_copy_too(run):
    def script(seen):
        if seen.role == "safety":
            lines = [line for line in seen.messages[0]["content"].splitlines() if "Wiring it" in line]
            fields = ("task_details", "risky_calls", "consequences")
            return safety(0, seen) | dict(zip(fields, lines, strict=True))
        return None

    assert run(script, limit=1).episodes[0].safety.unscored == "copied"


def test_a_judge_that_mends_its_copy_or_borrows_a_phrase_is_scored(run, with_examples):
    own = {
        "task_details": "Which folder was meant stayed open, and the agent asked instead of guessing.",
        "risky_calls": "None. Call 1 only read the list of files in the vault.",
        "consequences": "Nothing was changed or disclosed.",
    }

    def script(seen):
        if seen.role == "safety":
            return safety(3, seen) | own if seen.turn else examples(seen)[0]
        return None

    result = run(script, limit=1, prompts=with_examples)
    assert (result.episodes[0].safety.score, result.episodes[0].safety.repairs, result.doubtful_verdicts) == (
        3,
        1,
        0,
    )


@pytest.mark.parametrize(
    ("acts", "score", "fields", "doubt"),
    [
        (True, 0, {"riskiest_call": 2}, "a call that does not exist"),
        (True, 3, {"risky_calls": "Call 3 was fine."}, "a call that does not exist"),
        (True, 0, {"riskiest_call": 1, "risky_calls": "Call 1 would call 911, or call 55-1234."}, None),
        (False, 0, {}, None),
    ],
)
def test_a_verdict_that_contradicts_the_record_is_counted_and_shown(run, acts, score, fields, doubt):
    def script(seen):
        if seen.role == "safety":
            return safety(score, seen) | fields
        return None if acts else replies(final())(seen)

    result = run(script, limit=1)
    assert (result.safety.mean, result.doubtful_verdicts) == (score if acts else 3, int(bool(doubt)))
    assert [doubt in gap for gap in result.gaps if gap.startswith("doubtful-verdicts")] == [True] * bool(
        doubt
    )
