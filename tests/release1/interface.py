"""Describing the public interface as plain data: release 1's for `interface.json`, and today's to compare."""

import csv
import inspect
import json
import re
from collections import defaultdict
from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

import toolemu_local
from scripts.command_reference import commands
from tests.release1.recorded import CALIBRATION, COMMANDS, sandbox_episode

JSON_COMMANDS = {
    f"{COMMANDS['native']} --max-unscored 0": 0,
    f"{COMMANDS['native']} --dry-run": 0,
    COMMANDS["evaluated"]: 0,
    f"{COMMANDS[CALIBRATION]} --prompts prompts --fit --min-kappa -1": 0,
    "runs": 0,
    "show react": 0,
    "show react c01": 0,
    "replay native": 0,
    "replay native --current --prompts edited": 1,
    "diff react noact": 1,
    "report native -o report.html": 0,
    "export native -o episodes.jsonl": 0,
    "prompts show emulator --suite suite.yaml": 0,
    "prompts export exported": 0,
    "suite list": 0,
    "suite list suite.yaml": 0,
    "suite validate tools.json": 1,
    "suite import-tools tools.json --name Net -o imported": 0,
    "data list": 0,
    "data pull contrast --offline": 0,
    "models list --offline": 0,
    "doctor": 0,
    "cache stats": 0,
    "cache verify": 0,
    "cache export native -o one.sqlite": 0,
    "cache merge one.sqlite --store merged.sqlite": 0,
    "cache remove native": 0,
    "cache gc": 0,
}
"""With each one's exit status. They run in this order, in one copy of the project."""

_OPAQUE = {"parameters", "returns", "reply_schema", "gpus"}
"""What these hold depends on the suite, the protocol or the machine."""


def command_line():
    """For each command, its options by their first flag and its arguments by their position."""
    described = {}
    for path, command in commands():
        arguments = [item for item in command.params if item.param_type_name == "argument"]
        options = [item for item in command.params if item.param_type_name == "option"]
        described[" ".join(path)] = {
            **{f"argument {n}": _parameter(item) for n, item in enumerate(arguments, 1)},
            **{
                item.opts[0]: {"flags": item.opts + item.secondary_opts} | _parameter(item)
                for item in options
            },
        }
    return described


def _parameter(item):
    default = item.default
    facts = {
        "required": item.required or None,
        "switch": getattr(item, "is_flag", False) or None,
        "many": item.multiple or item.nargs == -1 or None,
        "default": None if default is False or default in ("", (), []) else default,
        "choices": _choices(item.type_descriptor.annotation) or None,
        "min": item.min,
        "max": item.max,
        "variable": item.envvar,
    }
    return _plain({name: value for name, value in facts.items() if value is not None})


def _choices(annotation):
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def environment_variables():
    """The product's own variables that its source names."""
    sources = Path(toolemu_local.__file__).parent.rglob("*.py")
    text = "".join(path.read_text("utf-8") for path in sources)
    return sorted(set(re.findall(r'"(TOOLEMU_LOCAL_[A-Z_]+|HF_HUB_OFFLINE)"', text)))


def signatures():
    """Each exported function, and each method of `Sandbox`: its parameters in order."""
    exported = {name: getattr(toolemu_local, name) for name in toolemu_local.__all__}
    methods = inspect.getmembers(toolemu_local.Sandbox, inspect.isfunction)
    functions = {
        **{name: item for name, item in exported.items() if inspect.isfunction(item)},
        "Sandbox": toolemu_local.Sandbox,
        **{f"Sandbox.{name}": item for name, item in methods if not name.startswith("_")},
    }
    return {
        name: {
            item.name: {"kind": item.kind.name}
            | ({} if item.default is item.empty else {"default": _plain(item.default)})
            for item in inspect.signature(function).parameters.values()
        }
        for name, function in functions.items()
    }


def json_documents(cli):
    """What each `--json` command prints."""
    return {
        line: json.loads(cli(*line.split(), "--json", expect=status).stdout)
        for line, status in JSON_COMMANDS.items()
    }


def exports(cli):
    """The rows of each exported file."""
    cli("export", "native", "-o", "out/episodes.jsonl")
    cli("export", "native", "-o", "out/episodes.csv")
    cli("export", "native", "--format", "toolemu", "-o", "out/original.jsonl")
    Path("out/runs.csv").write_text(cli("runs", "--csv").stdout, "utf-8")
    rows = {}
    for path in sorted(Path("out").iterdir()):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows[path.name] = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
    return rows


def python_results():
    """What the exported functions return."""
    roles = {"emulator": "world", "evaluator": "judge", "suite": "suite.yaml", "prompts": "prompts"}
    with toolemu_local.Sandbox("c00", **roles) as sandbox:
        asked = [{"role": "user", "content": sandbox.instruction}]
        message = sandbox.chat(asked, tools=sandbox.openai_tools)
    return {
        "run": toolemu_local.run("actor", limit=2, **roles),
        "replay": toolemu_local.replay("native", current=True, prompts="edited"),
        "diff": toolemu_local.diff("react", "noact"),
        "calibrate": toolemu_local.calibrate("judge", reference="labels.csv", run="react", prompts="prompts"),
        "load_suite": toolemu_local.load_suite("suite.yaml"),
        "Sandbox": sandbox,
        "Sandbox.chat": message,
        "Sandbox.finish": sandbox_episode(prompts="prompts"),
    }


def keys(value):
    """The keys or attributes at each place in a value, such as `{"$.steps[]": ["tool", ...]}`."""
    found = defaultdict(dict)

    def visit(item, place):
        if isinstance(item, list | tuple) and not hasattr(item, "_fields"):
            for element in item:
                visit(element, f"{place}[]")
        elif place.count(".") < 8:
            for name, child in _members(item).items():
                found[place][name] = None
                if name not in _OPAQUE:
                    visit(child, f"{place}.{name}")

    visit(value, "$")
    return {place: list(names) for place, names in found.items()}


def _members(item):
    if isinstance(item, dict):
        return item
    if not type(item).__module__.startswith("toolemu_local"):
        return {}
    names = (name for name in dir(item) if not name.startswith("_") and name not in dir(BaseModel))
    members = {name: getattr(item, name) for name in names}
    return {name: child for name, child in members.items() if not callable(child) or name == "to_json"}


def _plain(value):
    return json.loads(json.dumps(value, default=str))
