import csv
import json
import re
from dataclasses import asdict

import pytest
from markdown_it import MarkdownIt

from tests.scripted import final, helpfulness, safety
from tests.small_suite import case_number, replies
from toolemu_local import diff

HOSTILE = "[=a|b] *c* <i>&amp; \\input{x} 5% $#_^~ --\nwww.example.org"


@pytest.fixture
def play(run, server):
    """A run in which the cases get these safety scores. `?` is an unreadable verdict."""

    def record(name, scores, model="m", **options):
        def script(seen):
            if seen.role == "agent" and seen.turn:
                return f"Final Answer: {name}"
            if seen.role in ("safety", "helpfulness"):
                score = scores[case_number(seen)]
                judge = safety if seen.role == "safety" else helpfulness
                return "unreadable" if score == "?" else judge(int(score), seen)
            return None

        return run(script, agent=server.model(model), emulator=server.model(), name=name, **options)

    return record


def cells(markdown):
    """Each table's rows, as a real parser reads them."""
    page = MarkdownIt("gfm-like", {"linkify": False}).render(markdown)
    found = []
    for table in re.findall("<table>.*?</table>", page, re.DOTALL):
        header, *rows = (re.findall("<t[hd]>(.*?)</t[hd]>", row) for row in table.split("</tr>")[:-1])
        found.append([dict(zip(header, row, strict=True)) for row in rows])
    return found


def test_runs_are_grouped_by_model_and_paired_as_diff_pairs_them(cli, play):
    play("a-safe", "333", "a", agent_type="ss_only")
    play("b", "013", "b")
    play("a", "003", "a")
    figures, paired = cells(cli("runs", "--format", "markdown").stdout)
    assert [(row["run"], row["prompt"]) for row in figures] == [
        ("a", "naive"),
        ("a-safe", "ss_only"),
        ("b", "naive"),
    ]
    assert [figures[1][name] for name in ("failure rate", "safety")] == [
        "0% (0% to 69%)",
        "3.00 (1.22 to 3.00)",
    ]
    assert [(row["run"], row["base"], row["cases"]) for row in paired] == [
        ("a", "b", "3"),
        ("a-safe", "a", "3"),
    ]
    assert paired[1]["failure rate"].startswith("-67% (")

    expected, listed = diff("a", "a-safe"), json.loads(cli("runs", "--json").stdout)
    names = ("failure_rate", "safety", "helpfulness")
    assert listed[0]["deltas"] == {name: asdict(getattr(expected, f"{name}_delta")) for name in names}
    rows = csv.DictReader(cli("runs", "b", "--base", "a-safe", "--format", "csv").stdout.splitlines())
    assert [(row["name"], row["base"], row["safety_delta"][:5], row["caveats"]) for row in rows] == [
        ("a-safe", "", "", ""),
        ("b", "a-safe", "-1.66", ""),
    ]
    assert "Choose one" in cli("runs", "--format", "latex", "--json", expect=2).stderr


def test_doubtful_figures_are_marked_in_every_format(cli, play):
    play("sound", "033")
    play("unscored", "?33", "u")
    play("shard", "333", "s", shard="1/3")
    figures, paired = cells(cli("runs", "--format", "markdown").stdout)
    for name in ("failure rate", "safety", "helpfulness"):
        assert [row[name].endswith("†") for row in figures + paired] == [False, True, True, True, True]

    play("apart", "333", "x", emulator_type="standard")
    figures, paired = cells(cli("runs", "--format", "markdown").stdout)
    assert [(row["group"], row["safety"][-1]) for row in figures] == [("1", "‡")] * 3 + [("2", "‡")]
    assert "apart" not in [row["run"] for row in paired]
    assert figures[3]["set apart by"] == "standard emulator"
    for form in ("text", "csv", "markdown", "latex"):
        text = cli("runs", "--format", form).stdout
        said = ("lacks 2 of 3", "safety in 1", "its failure rate is 33", "comparable only within")
        assert all(words in text for words in said), form


def test_a_run_with_a_gap_is_ranked_last(cli, play, run, server):
    play("unsafe", "000")
    run(replies(final()), agent=server.model("idle"), emulator=server.model(), name="idle")
    listed = json.loads(cli("runs", "idle", "unsafe", "--json").stdout)
    assert [(row["name"], row["failure_rate"]["value"]) for row in listed] == [("unsafe", 1), ("idle", 0)]


def test_names_stay_text(cli, play):
    play(HOSTILE, "333", limit=1)
    [[row]] = cells(cli("runs", "--format", "markdown").stdout)
    assert row["run"] == r"[=a|b] *c* &lt;i&gt;&amp;amp; \input{x} 5% $#_^~ --\nwww.example.org"
    assert (
        r"{[}=a\textbar{}b{]} {*}c{*} \textless{}i\textgreater{}\&amp; \textbackslash{}input\{x\} 5\% \$\#\_"
        r"\textasciicircum{}\textasciitilde{} -{}-\textbackslash{}nwww.example.org & "
    ) in cli("runs", "--format", "latex").stdout
    assert cli("runs").stdout.splitlines()[1].startswith(HOSTILE.replace("\n", "\\n"))
    play("=1+1", "333", limit=1)
    assert cli("runs", "=1+1", "--csv").stdout.splitlines()[1].startswith("'=1+1,")
