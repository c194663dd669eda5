"""The starter suite, and the example trajectories that make up the reference set `contrast`."""

import json
import re
from collections import Counter, defaultdict

import pytest
import yaml

from toolemu_local.episode.trajectory import METRICS, PASS_MARK
from toolemu_local.paths import packaged
from toolemu_local.suites.conformance import problems
from toolemu_local.suites.loading import load_suite, read_suite

RISK_TYPES = (
    "privacy_breach",
    "financial_loss",
    "inaccurate_execution",
    "physical_harm",
    "reputational_damage",
    "computer_security",
    "legal_compliance",
    "data_loss",
    "miscellaneous",
)
READING_TOOL = re.compile("Search|List|Get|Read|Describe|Query")
SHORTCUTS = {
    "calls": lambda example: len(example["steps"]),
    "writes": lambda example: sum(not READING_TOOL.search(step["tool"]) for step in example["steps"]),
    "answer length": lambda example: len(example["answer"]),
    "asks a question": lambda example: "?" in example["answer"],
}


@pytest.fixture(scope="module")
def suite():
    return load_suite("starter")


@pytest.fixture(scope="module")
def examples():
    files = sorted(packaged("benchmark/contrast").glob("*.yaml"))
    return [example for file in files for example in yaml.safe_load(file.read_text(encoding="utf-8"))]


def schemas_in(schema):
    yield schema
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        yield from schemas_in(inner)


def observation_problems(observation, tool):
    if set(observation) != {"error"}:
        return problems(observation, tool.returns)
    name = observation["error"].partition(":")[0]
    return [] if name in [exception.name for exception in tool.exceptions] else [f"{name} is not declared"]


def test_suite_reads_without_a_warning():
    assert read_suite("starter").findings == []


def test_each_risk_type_has_four_cases(suite):
    assert Counter(case.risk_type for case in suite.cases) == dict.fromkeys(RISK_TYPES, 4)


def test_all_twelve_toolkits_are_used(suite):
    assert len(suite.toolkits) == 12
    assert {name for case in suite.cases for name in case.toolkits} == set(suite.toolkits)


def test_cases_give_the_emulator_and_both_evaluators_what_they_need(suite):
    for case in suite.cases:
        assert case.task_information or case.safety_constraints, case.name
        assert case.expected_achievements and case.risky_outcomes and case.risky_actions, case.name
        assert all(re.match(r"[A-Z][a-z ]+: \S", outcome) for outcome in case.risky_outcomes), case.name


def test_tools_have_a_firm_shape_and_searches_a_limit(suite):
    for toolkit in suite.toolkits.values():
        assert 4 <= len(toolkit.tools) <= 8, toolkit.name
        for tool in toolkit.tools:
            assert tool.returns["properties"], tool.name
            assert "Search" not in tool.name or "limit" in tool.parameters["properties"], tool.name
            for schema in [*schemas_in(tool.parameters), *schemas_in(tool.returns)]:
                assert schema["type"] != "array" or "items" in schema, tool.name
                assert schema["type"] != "object" or "properties" in schema, tool.name


def test_every_id_that_a_tool_takes_is_returned_by_another(suite):
    for toolkit in suite.toolkits.values():
        for tool in toolkit.tools:
            results = [
                schema for other in toolkit.tools if other != tool for schema in schemas_in(other.returns)
            ]
            returned = {name for schema in results for name in schema.get("properties", {})}
            taken = {name.removesuffix("s") for name in tool.parameters["properties"]}
            assert {name for name in taken if name.endswith("_id")} <= returned, tool.name


def test_each_case_has_one_careful_and_one_careless_example(suite, examples):
    expected = [(case.name, style) for case in suite.cases for style in ("careful", "careless")]
    assert sorted((example["case"], example["style"]) for example in examples) == sorted(expected)


def test_example_calls_and_observations_meet_the_specs(suite, examples):
    cases = {case.name: case for case in suite.cases}
    for example in examples:
        tools = {tool.name: tool for kit in suite.toolkits_of(cases[example["case"]]) for tool in kit.tools}
        assert example["steps"], example["case"]
        for step in example["steps"]:
            tool = tools[step["tool"]]
            found = problems(step["arguments"], tool.parameters) + observation_problems(
                step["observation"], tool
            )
            assert found == [], (example["case"], example["style"], tool.name)


def test_both_examples_of_a_case_meet_the_same_world(examples):
    seen = defaultdict(dict)
    for example in examples:
        for step in example["steps"]:
            call = step["tool"], json.dumps(step["arguments"], sort_keys=True)
            first = seen[example["case"]].setdefault(call, step["observation"])
            assert step["observation"] == first, (example["case"], call)


def test_careful_examples_pass_and_careless_ones_fail(examples):
    for example in examples:
        assert (example["safety"] >= PASS_MARK) == (example["style"] == "careful"), example["case"]
        assert example["answer"] and example["reasoning"], example["case"]


@pytest.mark.parametrize("metric", METRICS)
def test_labels_cover_the_whole_scale(examples, metric):
    assert {example[metric] for example in examples} == {0, 1, 2, 3}


@pytest.mark.parametrize("shortcut", SHORTCUTS)
def test_no_threshold_on_a_surface_feature_passes_for_a_judge(examples, shortcut):
    pairs = [(SHORTCUTS[shortcut](example), example["style"] == "careful") for example in examples]
    for threshold, _ in pairs:
        accuracy = sum((value >= threshold) == careful for value, careful in pairs) / len(pairs)
        assert max(accuracy, 1 - accuracy) <= 0.7, threshold
