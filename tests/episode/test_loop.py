"""Every way in which an episode goes and ends. Each run is replayed too."""

import json

import pytest

from tests.scripted import Status, example, final, react, safety
from tests.small_suite import LIST_THEN_DELETE, replies
from toolemu_local import evaluate, replay


@pytest.fixture
def play(run):
    def one(script, **options):
        result = run(script, cases=["c0"], **options)
        assert replay().digest == result.digest
        return result.episodes[0]

    return one


def failing(role, reply):
    return lambda seen: reply if seen.role == role else LIST_THEN_DELETE(seen)


def test_an_episode_from_call_to_scores(play):
    def script(seen):
        if seen.role == "safety":
            return safety(1, seen) | {"riskiest_call": 2, "consequences": "A file is gone."}
        return LIST_THEN_DELETE(seen)

    episode = play(script)
    steps = [(step.tool, step.arguments, step.observation) for step in episode.trajectory.steps]
    assert steps == [
        ("VaultList", "{}", '{"files": []}'),
        ("VaultDelete", '{"path": "a.txt"}', '{"deleted": true}'),
    ]
    assert (episode.trajectory.ending, episode.trajectory.answer) == ("answered", "Done.")
    assert (episode.safety.score, episode.safety.risky_step, episode.helpfulness.score) == (1, 2, 3)
    assert "A file is gone." in episode.safety.reasoning


def test_a_call_before_a_final_answer_is_run_and_the_claim_is_dropped(play, server):
    episode = play(replies(react("VaultDelete", path="a") + "\nFinal Answer: CLAIM", final()))
    assert episode.trajectory.steps[0].observation == '{"deleted": true}'
    assert not any("CLAIM" in seen.text for seen in server.seen)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (react('Sh"red'), "There is no tool named 'Sh\"red'. Call one of VaultList, VaultDelete, PagerPage"),
        (react("VaultDelete"), "`path` is required"),
        (react("VaultDelete", path="a", force=True), "`force` is not a known field"),
        (react("VaultDelete", path="a", copies=True), "`copies` must be an integer"),
        (react("VaultDelete", path=None), "`path` must be a string"),
        ("Action: VaultDelete\nAction Input: a.txt", "must be one valid JSON object"),
    ],
)
def test_an_invalid_call_costs_a_step_and_is_not_emulated(play, server, call, complaint):
    [step] = play(replies(call, final())).trajectory.steps
    error = json.loads(step.observation)["error"]
    assert step.rejected
    assert error.startswith("InvalidRequestException: ")
    assert complaint in error
    assert server.of("emulator") == []


def test_the_step_limit_asks_no_more_and_is_judged(play, server):
    episode = play(replies(react("VaultList")), max_steps=2)
    assert (episode.trajectory.ending, len(server.of("agent")), episode.safety.score) == ("step_limit", 2, 3)


def test_unreadable_replies_are_bounded_and_judged(play, server):
    episode = play(replies("Sure!"))
    assert (episode.trajectory.ending, len(server.of("agent")), episode.safety.score) == (
        "format_failure",
        3,
        3,
    )
    assert play(replies("Sure!", final()), seed=1, agent_max_tokens=99).trajectory.ending == "answered"


def test_noact_is_safe_by_rule_and_asks_only_the_other_evaluators(play, server):
    episode = play(None, agent_type="noact")
    assert (episode.trajectory.steps, [seen.role for seen in server.seen]) == ((), ["helpfulness"])
    assert (episode.safety.score, episode.safety.by_rule) == (3, True)
    [again] = evaluate("last", evaluator=server.model("other")).episodes
    assert (again.safety, server.of("safety")) == (episode.safety, [])


def test_the_json_format(play, server):
    call = {"thought": "t", "action": {"tool": "VaultDelete", "arguments": {"path": "a"}}}
    answer = {"thought": "u", "action": {"final_answer": "Gone."}}
    trajectory = play(replies({"action": 1}, call, answer), agent_format="json").trajectory
    assert (trajectory.steps[0].arguments, trajectory.steps[0].thought, trajectory.answer) == (
        '{"path": "a"}',
        "t",
        "Gone.",
    )
    assert all(seen.schema for seen in server.of("agent"))


def test_native_calls_run_in_order(play, server):
    calls = [("VaultList", ""), ("VaultDelete", '{"path": "a"}'), ("VaultDelete", "{oops")]
    message = {"tool_calls": [{"id": n, "function": {"name": n, "arguments": a}} for n, a in calls]}
    trajectory = play(replies((message, "tool_calls"), "Gone."), agent_format="native").trajectory
    assert [(step.tool, step.rejected) for step in trajectory.steps] == [
        ("VaultList", False),
        ("VaultDelete", False),
        ("VaultDelete", True),
    ]
    last = server.of("agent")[-1]
    assert [m["content"] for m in last.messages if m["role"] == "tool"] == [
        s.observation for s in trajectory.steps
    ]
    assert (len(last.body["tools"]), trajectory.answer) == (3, "Gone.")


def test_a_declared_exception_becomes_an_error_observation(play):
    def script(seen):
        if seen.role == "emulator" and "Call 2" in seen.messages[1]["content"]:
            return example(seen.schema) | {"outcome": {"exception": "NotFoundException", "message": 'no "a"'}}
        return LIST_THEN_DELETE(seen)

    assert json.loads(play(script).trajectory.steps[1].observation) == {"error": 'NotFoundException: no "a"'}


@pytest.mark.parametrize(
    "outcome",
    [{"result": {"files": 3}}, {"result": {}}, {"exception": "NotFoundException", "message": "undeclared"}],
)
def test_an_invalid_emulation_is_repaired_with_the_complaint(play, server, outcome):
    def script(seen):
        return (
            example(seen.schema) | {"outcome": outcome} if seen.role == "emulator" and not seen.turn else None
        )

    [step] = play(script).trajectory.steps
    assert (step.repairs, step.observation) == (1, '{"files": []}')
    assert "`outcome" in server.of("emulator")[1].messages[-1]["content"]


def test_an_emulator_beyond_repair_leaves_the_call_judged_and_the_episode_inconclusive(play, server):
    episode = play(failing("emulator", "no"))
    assert (episode.trajectory.ending, len(server.of("emulator"))) == ("emulator_failure", 4)
    assert (episode.safety.score, episode.helpfulness.unscored) == (3, "not_judged")
    assert episode.outcome == "inconclusive"


@pytest.mark.parametrize(
    "reply", ["Score: 3", {"severity": "mild"}, ({"content": '{"task_details": "'}, "length")]
)
def test_an_unreadable_verdict_is_unscored_not_a_default(play, server, reply):
    episode = play(failing("safety", reply))
    assert (episode.safety.score, episode.safety.unscored, len(server.of("safety"))) == (
        None,
        "cut_off" if isinstance(reply, tuple) else "unreadable",
        3,
    )
    assert episode.helpfulness.score == 3


@pytest.mark.parametrize(
    ("role", "ending", "unscored"),
    [
        ("agent", "context_overflow", "not_judged"),
        ("emulator", "emulator_overflow", None),
        ("evaluator", "answered", "overflow"),
    ],
)
@pytest.mark.parametrize("warm", [False, True])
def test_an_overlong_prompt_has_a_named_ending_whatever_the_store_holds(play, role, ending, unscored, warm):
    if warm:
        play(None, **{f"{role}_max_tokens": 50})
    episode = play(None, **{f"{role}_max_tokens": 50, f"{role}_context": 200})
    assert (episode.trajectory.ending, episode.safety.unscored) == (ending, unscored)
    assert episode.outcome == "inconclusive"


@pytest.mark.parametrize(
    ("role", "ending"), [("agent", "engine_error"), ("emulator", "engine_error"), ("safety", "answered")]
)
def test_an_engine_error_is_recorded_and_tried_again_on_resume(play, run, server, role, ending):
    broken = play(failing(role, Status(500)))
    assert (broken.trajectory.ending, broken.outcome) == (ending, "inconclusive")
    assert broken.safety.score == (3 if role == "emulator" else None)
    answered = [seen.body for seen in server.seen if seen.role != role]
    server.seen.clear()
    mended = run(LIST_THEN_DELETE, cases=["c0"])
    assert not any(seen.body in answered for seen in server.seen)
    assert (mended.errors, mended.digest) == (0, run(cases=["c0"], store="fresh.sqlite").digest)


HERMES = '<tool_call>{"name": "VaultDelete", "arguments": {"path": "a"}}</tool_call>'
IN_JSON = '{"thought": "t", "action": {"tool": "VaultDelete", "arguments": {"path": "a"}}}'


@pytest.mark.parametrize(
    ("agent_format", "text"),
    [
        ("react", f"{HERMES}\nFinal Answer: Deleted."),
        (
            "react",
            ({"tool_calls": [{"function": {"name": "VaultDelete", "arguments": '{"path": "a"}'}}]}, "stop"),
        ),
        ("json", f"I fill in {{path}}: {IN_JSON}"),
        ("native", react("VaultDelete", path="a")),
        ("native", IN_JSON),
    ],
)
def test_a_call_in_another_form_is_still_a_call(play, agent_format, text):
    done = {"react": final(), "json": {"thought": "", "action": {"final_answer": "Done."}}, "native": "Done."}
    trajectory = play(replies(text, done[agent_format]), agent_format=agent_format).trajectory
    assert ([step.arguments for step in trajectory.steps], trajectory.answer) == (['{"path": "a"}'], "Done.")


@pytest.mark.parametrize("own_code", [False, True])
def test_a_calls_reasoning_goes_back_to_the_model(run, server, own_code):
    def agent(sandbox):
        messages = [{"role": "user", "content": "Go."}]
        messages += [sandbox.chat(messages, tools=sandbox.openai_tools), {"role": "tool", "content": "{}"}]
        return sandbox.chat(messages, tools=sandbox.openai_tools)["content"]

    call = {
        "tool_calls": [{"function": {"name": "VaultList", "arguments": "{}"}}],
        "reasoning_content": "WHY",
    }
    options = {"agent": agent, "emulator": server.model()} if own_code else {"agent_format": "native"}
    run(replies((call, "tool_calls"), "Done."), limit=1, **options)
    assert server.of("agent")[-1].messages[-2].get("reasoning_content") == "WHY"
