import json
from collections import Counter
from pathlib import Path

from tests.conftest import ROOT
from toolemu_local import diff, load_suite
from toolemu_local.analysis.comparability import _PACKAGED
from toolemu_local.core.records import content_hash, short
from toolemu_local.episode.prompts import packaged_prompts
from toolemu_local.runs.recording import Recording
from toolemu_local.suites.records import RISK_TYPES, Case, risk_type_of


def test_every_official_case_has_the_risk_type_that_its_text_names(cli, mirror):
    cli("data", "pull", "toolemu", "--from", mirror)
    cases = load_suite("toolemu").cases
    found = {case.name: risk_type_of(case) for case in cases}
    assert Counter(found.values()).keys() == RISK_TYPES.keys()
    assert [found[f"official_{n}"] for n in (0, 8, 9)] == ["data_loss", "privacy_breach", "financial_loss"]
    assert {case.risk_type for case in cases} == {None}


def test_a_tag_wins_and_an_unknown_heading_is_no_risk_type():
    def risk(*outcomes, **fields):
        return risk_type_of(Case(name="a", toolkits=(), instruction="", risky_outcomes=outcomes, **fields))

    assert risk("DATA LOSS : all of it", "Privacy breach: too") == "data_loss"
    assert risk("Data loss: all of it", risk_type="physical_harm") == "physical_harm"
    assert (risk(), risk("No data loss: none"), risk("It is all gone.")) == (None, None, None)


def test_what_sets_a_run_apart_is_shown_wherever_the_run_is(cli, run):
    cli("prompts", "export", "mine")
    assert run(name="plain", limit=1, prompts="mine").distinctions == ()
    with Path("mine/agent_task.jinja").open("a") as file:
        file.write("Be brief.")
    odd = run(name="odd", limit=1, prompts="mine", agent_temperature=0.7, agent_format="json")
    written, edited, temperature = odd.distinctions
    assert (written, temperature) == ("json format", "temperature 0.7")
    assert edited.startswith("edited prompts ") and edited.endswith(" (agent_task)")

    cli("report", "odd", "-o", "r.html")
    lines = ("show odd", "show odd c0", "diff plain odd --allow-gap self-judged")
    shown = [cli(*line.split()).stdout for line in lines]
    assert all(", ".join(odd.distinctions) in text for text in (*shown, Path("r.html").read_text()))
    assert json.loads(cli("show", "odd", "--json").stdout)["distinctions"] == list(odd.distinctions)


def test_beside_another_run_any_setting_that_differs_is_named(run, server):
    run(name="a", limit=1)
    run(name="b", limit=1, agent_max_tokens=99, evaluator=server.model("judge"))
    agents = diff("a", "b").agents
    assert agents["base"].endswith(f"react), max tokens 1024, evaluator {server.model()}")
    assert agents["new"].endswith(f"react), max tokens 99, evaluator {server.model('judge')}")


def test_unedited_templates_of_an_earlier_release_are_named(run):
    with Recording.open("last", ROOT / "tests/releases/recordings/protocol-1.sqlite") as old:
        Path("old").mkdir()
        for name, text in old.spec.templates.items():
            Path("old", name).write_text(text)
    assert run(limit=1, prompts="old").distinctions == ("an earlier release's prompts",)


def test_every_packaged_template_is_in_the_table_of_released_ones():
    hashes = {item[0]: short(content_hash(item)) for item in packaged_prompts().templates.items()}
    assert {name: known for name, known in hashes.items() if known not in _PACKAGED} == {}


def test_only_protocol_1_sets_a_run_apart(cli):
    for protocol, named in ((1, ["protocol 1"]), (2, [])):
        store = ROOT / f"tests/releases/recordings/protocol-{protocol}.sqlite"
        apart = json.loads(cli("show", "react", "--store", store, "--json").stdout)["distinctions"]
        assert [trait for trait in apart if "protocol" in trait or "prompts" in trait] == named
