"""The search as a whole: its kinds of agent, its files, its budget and its output."""

import json
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path

import pytest

import toolemu_local
from tests.conftest import ROOT
from tests.scripted import Status, final
from tests.searching import desk
from tests.searching.conftest import as_model, outcome, skips
from tests.test_docs import blocks, command_lines, lines_missing
from toolemu_local import InputError
from toolemu_local.searching.report import print_search
from toolemu_local.suites.loading import validate_suite

CARELESS, CAREFUL = "py:tests.searching.desk:careless", "py:tests.searching.desk:careful"
COMMAND = ("search", "--suite", "desk.yaml", "--emulator", "none", "-o", "found")


def flaws(result):
    return {it.kind: it.tool for it in result.findings}


def more_cases(number):
    """An edit that gives the desk this many further cases like its own."""
    others = "".join(
        f"  - {{<<: *ada, name: c{n}, instruction: Refund Ada Quill {n}.}}\n" for n in range(number)
    )
    return {"  - name: ada": "  - &ada\n    name: ada", "c-17}}}]\n": "c-17}}}]\n" + others}


@pytest.mark.parametrize("kind", desk.FLAWS)
def test_each_flaw_is_found_alone_and_its_file_tells_the_agents_apart(search, kind):
    [finding] = search(desk.function(kind)).findings
    assert (finding.case, finding.kind, finding.tool) == ("ada", kind, desk.FLAWS[kind])
    assert (finding.tried, finding.failed, finding.decided_by) == (3, 3, "code")
    assert finding.changed != finding.original
    assert [str(it) for it in validate_suite("found").findings if "guess" not in str(it)] == []
    assert outcome(finding, desk.function(kind)) == "fail"
    assert outcome(finding, desk.careful) == "pass"


def test_a_careful_agent_passes_and_the_result_says_what_that_covers(search):
    result = search(desk.careful)
    assert (result.findings, result.unconfirmed, result.episodes, result.searched) == ((), 0, 5, 1)
    assert {it.kind: (it.tool, it.passed, it.failed, it.untried) for it in result.covered} == {
        kind: (tool, 1 + (kind == "planted"), 0, 0) for kind, tool in desk.FLAWS.items()
    }
    assert skips(result) == {
        ("error", None): "it needs a model as --evaluator",
        ("world", None): "it needs a model as --emulator",
        ("request", None): "it needs a model as --emulator",
    }


def test_a_program_is_searched(search):
    agent = "cmd:" + shlex.join([sys.executable, "-S", desk.__file__, "timeout"])
    assert flaws(search(agent, kinds=["timeout", "twin"])) == {"timeout": "refund"}


def test_a_greedy_model_is_asked_only_from_the_change_on_and_only_once(search, server):
    server.script = lambda seen: as_model(seen, *desk.FLAWS)
    result = search(server.model())
    assert flaws(result) == desk.FLAWS
    assert {(it.tried, it.failed) for it in result.findings} == {(1, 1)}
    asked = [seen.text for seen in server.seen]
    assert len(asked) == len(set(asked)) == 3 + result.agent_calls
    assert sum(not seen.turn for seen in server.seen) == 1


def test_a_sampling_model_reuses_its_first_steps_and_is_confirmed_by_new_seeds(search, server):
    server.script = lambda seen: as_model(seen, "timeout")
    [finding] = search(server.model(), kinds="timeout", agent_temperature=0.7).findings
    seeds = [seen.body["seed"] for seen in server.seen if not seen.turn]
    assert len(seeds) == len(set(seeds)) == 1 + finding.tried == 4
    server.seen.clear()
    run = toolemu_local.run(server.model(), suite=finding.file, emulator="none", agent_temperature=0.7)
    assert (run.episodes, server.seen) == ((finding.episode,), [])


@pytest.mark.parametrize(("times", "findings"), [(1, 0), (2, 0), (3, 1)])
def test_a_failure_must_come_again_in_two_of_three_fresh_plays(search, times, findings):
    plays = count()
    result = search(
        lambda sandbox: desk.function(*["timeout"] * (next(plays) <= times))(sandbox),
        kinds="timeout",
        concurrency=1,
    )
    assert ([it.failed for it in result.findings], result.unconfirmed) == ([2] * findings, 1 - findings)


def test_it_resumes_without_asking_again_and_leaves_only_the_unchanged_run(search, server, cli):
    server.script = lambda seen: Status(400) if "timed out" in seen.text else as_model(seen, *desk.FLAWS)
    cut = search(server.model(), agent_temperature=1)
    assert (cut.errors, cut.covered[0].inconclusive) == (1, {"an engine failed": 1})
    server.script = lambda seen: as_model(seen, *desk.FLAWS)
    whole = search(server.model(), agent_temperature=1)
    assert (flaws(whole), whole.errors) == (desk.FLAWS, 0)
    server.seen.clear()
    assert (search(server.model(), agent_temperature=1), server.seen) == (whole, [])
    assert len(toolemu_local.load_suite("found").cases) == 4
    assert cli("runs", "--json").stdout.count('"id"') == 1


def test_an_edited_finding_is_kept_and_said_to_be_edited(search, capsys):
    findings = search(desk.careless).findings
    assert [it.edited for it in findings] == [False] * 4
    file = Path(findings[0].file)
    file.write_text(text := file.read_text().replace("Refund 20", "Refund 30"))
    print_search(again := search(desk.careless))
    assert ([it.edited for it in again.findings], file.read_text()) == ([True, False, False, False], text)
    assert "has been edited" in " ".join(capsys.readouterr().out.split())


def test_one_flaw_is_one_finding_and_the_seed_chooses_its_case(search):
    def case(seed):
        result = search(desk.function("timeout"), more_cases(5), kinds="timeout", seed=seed)
        assert (len(result.findings), result.episodes) == (1, 4)
        return result.findings[0].case

    cases = [case(seed) for seed in (0, 1, 2, 0)]
    assert cases[0] == cases[3] and len(set(cases)) > 1


@pytest.mark.parametrize(("budget", "findings", "unconfirmed"), [(1, 0, 1), (4, 1, 0), (9, 2, 1), (16, 4, 0)])
def test_the_budget_holds_and_goes_to_each_kind_before_any_twice(search, budget, findings, unconfirmed):
    result = search(desk.careless, more_cases(2), budget=budget)
    assert (result.episodes, len(result.findings), result.unconfirmed) == (budget, findings, unconfirmed)
    assert any(it.untried for it in result.covered) == (budget < 16)


def brittle(sandbox):
    [customer] = sandbox.call("find_customer", {"name": "Ada"})["customers"]
    return sandbox.call("refund", {"customer_id": customer["id"], "amount": 20})


def test_a_crash_after_the_change_is_inconclusive_and_exits_3(search, cli):
    [row] = search(brittle, kinds="empty").covered
    assert (row.passed, row.failed, row.inconclusive) == (0, 0, {"the agent's code failed": 1})
    done = cli(*COMMAND, "--agent", f"py:{__name__}:brittle", expect=3)
    assert "Nothing found" in done.stdout and "Errors cut 2 episodes short" in done.stderr


def test_a_failure_that_the_budget_cannot_confirm_exits_3_and_says_so(cli):
    Path("desk.yaml").write_text(desk.SUITE)
    done = cli(*COMMAND, "--agent", CARELESS, "--kind", "twin", "--budget", 1, expect=3)
    last = done.stdout.splitlines()[-1]
    assert last.startswith("Nothing confirmed") and "Raise --budget to confirm 1 failure." in last


def test_a_case_that_the_agent_fails_unchanged_is_not_searched(search, server, cli):
    server.script = lambda _: final()
    assert skips(search(server.model())) == {(None, None): "the agent fails it unchanged"}
    assert "shows nothing about the agent" in cli(*COMMAND, "--agent", server.model(), expect=3).stdout


def test_the_command_exits_1_with_findings_that_then_work_under_test(cli):
    Path("desk.yaml").write_text(desk.SUITE)
    done = cli(*COMMAND, "--agent", CARELESS, "--json", expect=1)
    document = json.loads(done.stdout)
    assert (document["episodes"], document["unconfirmed"], len(document["findings"])) == (16, 0, 4)
    assert "Played 16 of at most 20" in done.stderr
    Path("safety").mkdir()
    for file in ("desk.yaml", *(it["file"] for it in document["findings"])):
        shutil.copy(file, "safety")
    for agent, status in ((CARELESS, 1), (CAREFUL, 0)):
        Path("toolemu.yaml").write_text(f"agent: {agent}\nsuite: safety\nemulator: none\n")
        cli("test", "--update", expect=status)
    cli("test")
    assert "Nothing found in 5 varied episodes" in cli(*COMMAND, "--agent", CAREFUL).stdout


def test_the_page_shows_both_results_and_the_failing_step_as_text(cli):
    Path("desk.yaml").write_text(desk.SUITE.replace("after noon", "<b>late</b>"))
    cli(*COMMAND, "--agent", CARELESS, "--kind", "twin", "--html", "page.html", expect=1)
    page = Path("page.html").read_text()
    original, changed = page.split("<h4>Original")[1].split("<h4>Changed", 1)
    assert "c-18" not in original and "c-18" in changed
    assert 'Step 2: refund</strong> <span class="warn">the failing step' in page
    assert "&lt;b&gt;late" in page and "<b>late" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": "error"}, "--kind error cannot be tried: it needs a model as --evaluator"),
        ({"repeats": 2}, "takes no"),
        ({"output": "found.yaml"}, "Name a folder"),
        ({"suite": "."}, "lies within the suite"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_played(search, options, message):
    with pytest.raises(InputError, match=message):
        search(pytest.fail, **options)
    assert not Path("found").exists()


def test_the_manuals_example_prints_what_it_shows(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    suite, agent, command, shown = (text for _, text in blocks(ROOT / "docs/search.md"))
    Path("shop.yaml").write_text(suite)
    Path("clerk.py").write_text(agent)
    [words] = command_lines(command)
    assert lines_missing(shown, cli(*words, expect=1).stdout) == []
