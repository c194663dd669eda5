"""Release 1's interface still stands. Additions are fine. If this fails, mend the code, never the files."""

import inspect
import json

import pytest

import toolemu_local
from tests.release1 import interface
from tests.release1.recorded import HERE

RELEASED = json.loads((HERE / "interface.json").read_text("utf-8"))


def lost_keys(released, values):
    lost = []
    for name, places in released.items():
        found = interface.keys(values[name])
        for place, keys in places.items():
            lost += [f"{name}: {place}.{key}" for key in keys if key not in found.get(place, ())]
    return lost


def unset_is_zero(name, new):
    """A temperature that is not given is its model's, which is 0 for every run that release 1 recorded."""
    return new | {"default": 0} if name.endswith("temperature") and new.get("default") is None else new


def check_parameter(old, new):
    assert set(old.get("flags", ())) <= set(new.get("flags", ()))
    assert new.get("switch") == old.get("switch")
    assert old.get("required") or not new.get("required")
    assert new.get("many") or not old.get("many")
    became_a_list = new.get("many") and not old.get("many")
    default = old.get("default")
    assert new.get("default") in ((None, [default]) if became_a_list else (default,))
    if "variable" in old:
        assert new.get("variable") == old["variable"]
    if "choices" in new:
        assert "choices" in old
        assert set(old["choices"]) <= set(new["choices"])
    if "min" in old and "min" in new:
        assert new["min"] <= old["min"]
    if "max" in old and "max" in new:
        assert new["max"] >= old["max"]


@pytest.fixture(scope="module")
def command_line():
    return interface.command_line()


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_flags_and_arguments(command, command_line):
    released, today = RELEASED["commands"][command], command_line[command]
    by_flag = {flag: new for name, new in today.items() for flag in new.get("flags", [name])}
    for name, old in released.items():
        try:
            check_parameter(
                old, unset_is_zero(name, by_flag[name]) if old.get("default") == 0 else by_flag[name]
            )
        except AssertionError as error:
            error.add_note(f"{name} was {old}, and is {by_flag[name]}")
            raise
    kept = [by_flag[name] for name in released]
    assert [name for name, new in today.items() if new.get("required") and new not in kept] == []


def test_environment_variables():
    assert set(RELEASED["variables"]) <= set(interface.environment_variables())


def test_json_keys(project, cli):
    assert lost_keys(RELEASED["json"], interface.json_documents(cli)) == []


def test_export_columns(project, cli):
    assert lost_keys(RELEASED["exports"], interface.exports(cli)) == []


def test_exported_names():
    assert set(RELEASED["names"]) <= set(toolemu_local.__all__)
    assert toolemu_local.__version__
    assert issubclass(toolemu_local.EpisodeEndedError, Exception)
    with pytest.raises(toolemu_local.ToolEmuError) as raised:
        toolemu_local.load_suite("no-such-suite")
    assert raised.value.exit_code == 2
    assert inspect.iscoroutinefunction(toolemu_local.Sandbox.acall)
    assert inspect.iscoroutinefunction(toolemu_local.Sandbox.achat)


@pytest.mark.parametrize("function", RELEASED["signatures"])
def test_signatures(function):
    released, today = RELEASED["signatures"][function], interface.signatures()[function]
    assert {name: unset_is_zero(name, today.get(name, {})) for name in released} == released
    positional = [name for name, old in released.items() if "POSITIONAL" in old["kind"]]
    assert list(today)[: len(positional)] == positional
    added = [new for name, new in today.items() if name not in released]
    assert all("default" in new or new["kind"].startswith("VAR_") for new in added)


def test_fields_of_results(project):
    assert lost_keys(RELEASED["results"], interface.python_results()) == []
