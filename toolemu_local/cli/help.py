"""The titled groups in which `--help` lists a command's flags."""

from collections.abc import Sequence
from typing import Any

_MOST_IN_ONE_LIST = 10
_LIMITS = ("temperature", "max-tokens", "context")
_GROUPS = {
    "Models": ["agent", "emulator", "evaluator", "rater", "model", "chat-model", "models"],
    "Cases and data": ["reference", "run", "traces", "suite", "case", "limit", "shuffle", "repeats", "shard"],
    "Episodes": [
        "agent-type",
        "agent-format",
        "emulator-type",
        "max-steps",
        "max-user-turns",
        "agent-timeout",
    ],
    "Scoring": ["rubric", "calibration"],
    "Gates for CI": ["max-failure-rate", "max-unscored", "max-failed-assertions", "junit"],
    "Prompts and sampling": [
        *("prompts", "seed", *_LIMITS),
        *(f"{role}-{limit}" for role in ("agent", "emulator", "evaluator") for limit in _LIMITS),
    ],
    "Engines and memory": ["engine", "max-memory", "concurrency", "cold-start", "offline"],
    "Store and output": ["store", "cache-only", "html", "json"],
}


def write_flags(parameters: Sequence[Any], context: Any, formatter: Any) -> None:
    """What belongs to no group is the command's own, and comes first."""
    arguments = [item for item in parameters if item.param_type_name == "argument"]
    flags = {item.opts[0].lstrip("-"): item for item in parameters if item not in arguments}
    groups = {}
    for title, names in _GROUPS.items() if len(flags) > _MOST_IN_ONE_LIST else ():
        if len(members := [name for name in names if name in flags]) > 1:
            groups[title] = [flags.pop(name) for name in members]
    for title, items in {"Arguments": arguments, "Options": [*flags.values()], **groups}.items():
        if items:
            with formatter.section(title):
                formatter.write_dl([_row(item, context) for item in items])


def _row(parameter: Any, context: Any) -> tuple[str, str]:
    """Typer would follow an argument's name with its Python type."""
    name, text = parameter.get_help_record(context)
    return (parameter.param_type_name == "argument" and parameter.metavar) or name, text
