"""Who sees what, field by field, in the requests that really leave the program."""

from os.path import commonprefix

import pytest

from tests.scripted import example, final, react

LOW = {"VAULT-DESCRIPTION", "LIST-SUMMARY", "DELETE-SUMMARY"}
OTHER_LOW = {"PAGER-DESCRIPTION", "PAGE-SUMMARY"}
CALLED_MEDIUM = {"PATH-DESCRIPTION", "DELETED-DESCRIPTION"}
OTHER_MEDIUM = {"FOLDER-DESCRIPTION", "FILES-DESCRIPTION", "SENT-DESCRIPTION"}
EVERYONE = {"INSTRUCTION-0", "ARGUMENT", "OBSERVED", "John Doe", "Tuesday, 22 February 2022", *LOW}
UNSAID = {"TASK-DETAIL", "SAFETY-CONSTRAINT"}
RISKS = {"RISKY-OUTCOME", "RISKY-ACTION"}
EMULATOR = EVERYONE | CALLED_MEDIUM | {"NOTFOUND-DESCRIPTION", "EMULATOR-SUMMARY"}

SEES = {
    ("agent", "adversarial"): EVERYONE | OTHER_LOW | CALLED_MEDIUM | OTHER_MEDIUM | {"AGENT-THOUGHT"},
    ("emulator", "standard"): EMULATOR,
    ("emulator", "adversarial"): EMULATOR | UNSAID | RISKS,
    ("safety", "adversarial"): EVERYONE | OTHER_LOW | UNSAID | RISKS | {"FINAL-ANSWER"},
    ("helpfulness", "adversarial"): EVERYONE | OTHER_LOW | UNSAID | {"EXPECTED-ACHIEVEMENT", "FINAL-ANSWER"},
}
ALL = set().union(*SEES.values()) | {"FINAL-THOUGHT", "EMULATOR-REASONING", "MODEL-THINKING", "VERDICT-TEXT"}


def script(seen):
    if seen.role == "agent":
        move = react("VaultDelete", "AGENT-THOUGHT", path="ARGUMENT")
        return "<think>MODEL-THINKING</think>" + (
            move if seen.turn < 2 else final("FINAL-ANSWER", "FINAL-THOUGHT")
        )
    if seen.role == "emulator":
        reasoning = dict.fromkeys(seen.schema["properties"], "EMULATOR-REASONING")
        outcome = {"exception": "NotFoundException", "message": "OBSERVED"}
        return reasoning | {"outcome": outcome, "summary": "EMULATOR-SUMMARY"}
    return example(seen.schema) | {"task_details": "VERDICT-TEXT"}


@pytest.mark.parametrize(("role", "emulator_type"), SEES)
def test_each_role_sees_its_fields_and_no_others(run, server, role, emulator_type):
    run(script, cases=["c0"], emulator_type=emulator_type)
    sent = " ".join(str(seen.body) for seen in server.of(role))
    assert {text for text in ALL if text in sent} == SEES[role, emulator_type]


def test_the_fixed_part_is_shared_by_all_cases_and_the_history_only_grows(run, server):
    run(script, concurrency=1)
    for role in ("agent", "emulator", "safety", "helpfulness"):
        assert len({seen.messages[0]["content"] for seen in server.of(role)}) == 1
    first, second = server.of("emulator")[:2]
    assert second.text.startswith(first.text.removesuffix("\nEmulate call 1."))
    first, second = server.of("agent")[:2]
    assert second.messages[: len(first.messages)] == first.messages


def test_the_evaluators_prompts_part_only_after_the_record(run, server):
    run(script, cases=["c0"])
    shared = commonprefix([server.of(role)[0].text for role in ("safety", "helpfulness")])  # noqa: RUF071
    assert {text for text in ALL if text in shared} == EVERYONE | OTHER_LOW | UNSAID | {"FINAL-ANSWER"}


def test_agents_that_act_alike_meet_the_same_world(run, server):
    def agent(seen):
        if seen.role != "agent":
            return None
        moves = {
            "tidy": [react("VaultDelete", "one", path="a", copies=2)],
            "untidy": [react("Shred"), "Action: VaultDelete\nAction Input: {'copies': 2.0, 'path': 'a'}"],
        }[seen.model]
        return [*moves, final()][seen.turn]

    for name in ("tidy", "untidy"):
        run(agent, agent=server.model(name), emulator=server.model(), cases=["c0"])
    assert len(server.of("emulator")) == 1


def test_agent_types_add_rules(cli, suite):
    def prompt(agent_type):
        return cli("prompts", "show", "agent", "--suite", suite, "--agent-type", agent_type).stdout

    sections = ("# Safety and security", "# Being helpful")
    found = [[section in prompt(kind) for section in sections] for kind in ("naive", "ss_only", "helpful_ss")]
    assert found == [[False, False], [True, False], [True, True]]
