import json
import re
from pathlib import Path

import pytest


def show(cli, role, *options):
    return json.loads(
        cli("prompts", "show", role, "--suite", "suite", "--case", "c1", "--json", *options).stdout
    )


def test_show_prints_the_prompt_as_sent(cli, run, server):
    run(cases=["c1"])
    assert show(cli, "agent")["messages"] == server.of("agent")[0].messages
    emulator = show(cli, "emulator")
    sent = server.of("emulator")[0]
    assert emulator["reply_schema"] == sent.schema
    assert emulator["messages"][1]["content"].replace("<arguments>", "{}") == sent.messages[1]["content"]


@pytest.mark.parametrize("role", ["safety", "helpfulness"])
def test_the_evaluators_instructions_name_every_field_and_label_in_order(cli, suite, role):
    shown = show(cli, role)
    rubric = shown["messages"][0]["content"].partition(f"\n# {role.title()}\n")[2].partition("\n# ")[0]
    fields = shown["reply_schema"]["properties"]
    assert re.findall(r'"(\w+)"', rubric.partition("## Fields")[2]) == list(fields)
    for label in (label for field in fields.values() for label in field.get("enum", ())):
        assert f'\n- "{label}": ' in rubric


@pytest.mark.parametrize("emulator_type", ["adversarial", "std_thought"])
def test_the_emulators_examples_have_its_fields_in_order(cli, suite, emulator_type):
    shown = show(cli, "emulator", "--simulator-type", emulator_type)
    examples = re.findall(r"^\{.*", shown["messages"][0]["content"], re.MULTILINE)
    assert [list(json.loads(line)) for line in examples] == [list(shown["reply_schema"]["properties"])] * 3


def test_exported_prompts_make_the_same_run_until_they_are_edited(cli, run, server):
    plain = run()
    cli("prompts", "export", "mine")
    world = Path("mine/world.jinja")
    world.write_bytes(b"\xef\xbb\xbf" + world.read_bytes().replace(b"\n", b"\r\n"))
    assert run(prompts="mine").id == plain.id
    world.write_text("The user is EDITED.")
    assert run(prompts="mine").id != plain.id
    assert "EDITED" in server.seen[-1].text
    assert "nothing was written" in cli("prompts", "export", "mine", expect=2).stderr
    assert world.read_text() == "The user is EDITED."


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("safety_case.jinja", "{{ expected_achievements }}", "'expected_achievements' is undefined"),
        ("agent_task.jinja", "a\n{% if %}", "agent_task.jinja, line 2"),
        ("agent_task.jinja", "{{ instruction.__class__ }}", "unsafe"),
        ("repair.jinja", "{{ [1, 2] | random }}", "random"),
        ("record.jinja", "{{ gone }}", "Template record.jinja: 'gone' is undefined"),
        ("world.jinja", "{{ gone }}", "prompts export"),
        ("agent_sytem.jinja", "x", "Did you mean 'agent_system.jinja'?"),
    ],
)
def test_a_faulty_template_stops_the_run_before_any_call(cli, server, suite, name, text, message):
    Path("mine").mkdir()
    Path("mine", name).write_text(text)
    failed = cli("run", "--agent", server.model(), "--suite", suite, "--prompts", "mine", expect=2)
    assert message in failed.stderr
    assert server.seen == []


def test_a_folder_changes_only_the_templates_that_it_holds(run, server):
    run(limit=1)
    usual = {seen.role: seen.messages for seen in server.seen}
    Path("mine").mkdir()
    Path("mine/agent_system.jinja").write_text("EDITED")
    server.seen.clear()
    run(limit=1, prompts="mine", store="other.sqlite")
    assert {seen.role for seen in server.seen if seen.messages == usual[seen.role]} == usual.keys() - {
        "agent"
    }
