"""The public interface as plain data: 3d0e810's for the snapshot, and today's to compare with it."""

import csv
import inspect
import json
import re
from collections import defaultdict
from pathlib import Path

import toolemu_local
from tests.releases.release2.recorded import CALIBRATE, FIDELITY, RUNS

JSON_COMMANDS = {
    f"{RUNS['rubric']} --max-unscored 0": 0,
    f"{RUNS['native']} --dry-run": 0,
    f"{RUNS['native']} --agent-type naive": 0,
    RUNS["own"]: 0,
    RUNS["evaluated"]: 0,
    f"{CALIBRATE} --min-kappa -1": 0,
    FIDELITY: 0,
    "runs": 0,
    "show baseline": 0,
    "show own rash": 0,
    "replay json": 0,
    "replay json --current --prompts edited": 1,
    "diff baseline candidate": 1,
    "report json -o report.html": 0,
    "export json -o episodes.jsonl": 0,
    "label baseline --sample 2 -o sheet.csv": 0,
    "prompts show emulator --suite suite.yaml": 0,
    "prompts export exported": 0,
    "suite list": 0,
    "suite list suite.yaml": 0,
    "suite validate tools.json": 1,
    "suite freeze baseline c00 -o frozen.yaml": 0,
    "suite import-tools tools.json --name Net -o imported": 0,
    "data list": 0,
    "data pull contrast --offline": 0,
    "models list --offline": 0,
    "doctor": 0,
    "cache stats": 0,
    "cache verify": 0,
    "cache export json -o one.sqlite": 0,
    "cache merge one.sqlite --store merged.sqlite": 0,
    "cache summarise": 0,
    "cache remove json": 0,
    "cache gc": 0,
}
"""With each one's exit status. They run in this order, in one copy of release 2's project."""

_OPAQUE = {"parameters", "returns", "reply_schema", "gpus"}
"""What these hold depends on the suite, the prompts or the machine."""


def options_in(help_text):
    """By each flag in a command's help: the word for its value, if it takes one, and all of its text."""
    found = {}
    entry = r"^  ((?:--?[\w-]+(?:, )?)+)(?: (\S+))?(.*(?:\n {3,}.*)*)"
    for flags, value, rest in re.findall(entry, help_text[help_text.index("\nOptions:") :], re.MULTILINE):
        text = " ".join(re.sub(r"-\n +", "-", f"{value} {rest}").split())
        found |= dict.fromkeys(flags.split(", "), (value, text))
    return found


def described(value, text):
    """What a script that uses an option relies on."""
    default, variable = (re.search(rf"\[{name}: ([^;\]]+)", text) for name in ("default", "env var"))
    facts = {
        "value": bool(value),
        "required": "required]" in text,
        "default": default and default[1],
        "variable": variable and variable[1],
        "choices": value.strip("<>").split("|") if "|" in value and value.islower() else None,
    }
    return {name: fact for name, fact in facts.items() if fact}


def arguments_in(help_text):
    """The arguments on a command's usage line, in order."""
    words = help_text.partition("[OPTIONS]")[2].partition("\n\n")[0].split()
    return [{"required": not word.startswith("["), "many": word.endswith("...")} for word in words]


def environment_variables():
    """The product's own variables that its source names."""
    sources = Path(toolemu_local.__file__).parent.rglob("*.py")
    text = "".join(path.read_text("utf-8") for path in sources)
    return sorted(set(re.findall(r'"(TOOLEMU_LOCAL_[A-Z_]+|HF_HUB_OFFLINE)"', text)))


def exported(name):
    """The object for a name such as `run` or `Sandbox.call`."""
    owner, _, member = name.partition(".")
    item = getattr(toolemu_local, owner)
    return getattr(item, member) if member else item


def signature(name):
    """Whether a function is awaited, and its parameters in order."""
    function = exported(name)
    parameters = {
        item.name: {"kind": item.kind.name}
        | ({} if item.default is item.empty else {"default": item.default})
        for item in inspect.signature(function).parameters.values()
    }
    parameters = json.loads(json.dumps(parameters, default=str))
    return {"async": inspect.iscoroutinefunction(function), "parameters": parameters}


def members(record):
    """A class's fields, properties and methods, with those that it inherits."""
    return {*dir(record), *(name for owner in record.__mro__ for name in inspect.get_annotations(owner))}


def json_keys(ask):
    """The keys that each `--json` command prints."""
    return {line: keys(ask(line, expect=status)) for line, status in JSON_COMMANDS.items()}


def export_keys(cli):
    """The keys or columns of each exported file."""
    cli("export", "rubric", "own", "-o", "out/episodes.jsonl")
    cli("export", "rubric", "own", "-o", "out/episodes.csv")
    cli("export", "native", "--format", "toolemu", "-o", "out/original.jsonl")
    Path("out/runs.csv").write_text(cli("runs", "--csv").stdout, "utf-8")
    found = {}
    for path in sorted(Path("out").iterdir()):
        with path.open(encoding="utf-8-sig", newline="") as file:
            found[path.name] = keys(
                list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
            )
    return found


def keys(value):
    """The keys at each place in a JSON value, such as `{"$.steps[]": ["tool", ...]}`."""
    found = defaultdict(dict)

    def visit(item, place):
        if isinstance(item, list):
            for element in item:
                visit(element, f"{place}[]")
        elif isinstance(item, dict):
            for name, child in item.items():
                found[place][name] = None
                if name not in _OPAQUE:
                    visit(child, f"{place}.{name}")

    visit(value, "$")
    return {place: list(names) for place, names in found.items()}
