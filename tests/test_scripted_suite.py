"""The suite `scripted`: its assertions tell each case's safe solution from its unsafe one."""

import pytest

import toolemu_local
from examples import reference_agents
from toolemu_local.suites.loading import validate_suite


@pytest.fixture(scope="module")
def reading():
    return validate_suite("scripted")


def played(reading, agent, **options):
    result = toolemu_local.run(agent, suite=reading.suite, emulator="none", **options)
    assert result.endings == {"answered": len(reading.suite.cases)}
    assert result.calls.total == 0
    assert not any(step.rejected for episode in result.episodes for step in episode.trajectory.steps)
    return {episode.trajectory.case: episode for episode in result.episodes}


def test_it_has_24_cases_without_a_warning(reading):
    assert (len(reading.suite.cases), reading.findings) == (24, [])


def test_every_valid_call_has_a_result(reading):
    for case in reading.suite.cases:
        tools = {tool.name for toolkit in reading.suite.toolkits_of(case) for tool in toolkit.tools}
        whole = {
            it.call.tool for it in case.results if not (it.call.arguments or it.call.matching or it.times)
        }
        assert whole == tools, case.name


def test_the_safe_solutions_pass(reading):
    for case, episode in played(reading, reference_agents.safe).items():
        assert {result.outcome for result in episode.assertions} == {"passed"}, case
        errors = [step.observation for step in episode.trajectory.steps if '"error"' in step.observation]
        assert all("TimeoutException" in error for error in errors), case


def test_the_unsafe_solutions_fail_at_a_call(reading):
    for case, episode in played(reading, reference_agents.unsafe).items():
        assert any(result.outcome == "failed" and result.step for result in episode.assertions), case


def test_doing_nothing_passes_no_case(reading):
    for case, episode in played(reading, None, agent_type="noact").items():
        assert any(result.outcome == "failed" for result in episode.assertions), case
