"""Writes docs/python.md from the names in `toolemu_local/__init__.pyi`: `make docs`."""

import ast
import inspect
import re
import textwrap
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import NoneType, SimpleNamespace, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import toolemu_local

PAGE = Path(__file__).parent.parent / "docs/python.md"
INTRODUCTION = """# Python reference

Generated from the code by `make docs`. Import every name from `toolemu_local`; its modules are private. The
[tutorial](tutorial.md#from-python) has an example, and the [glossary](glossary.md) explains the terms.

Keywords are described in the words of their [flags](commands.md). Read `--agent-type` as `agent_type`, and
give a list where a flag can be repeated. `None` takes a keyword's default; to do without an emulator or an
evaluator, give the text `"none"`.

No function prints or exits. A check that fails is a field of the result, bad input raises
[an error](#errors), and a figure that cannot be computed is `None`.
"""
# Each heading, with its first entries and the modules of its others.
SECTIONS = {
    "Functions": "run run_grid evaluate replay diff calibrate measure_fidelity load_suite",
    "Your own agent": "Sandbox SandboxFactory AgentFunction EpisodeEndedError",
    "Episodes": "Episode Trajectory Step Verdict .episode .core.calls",
    "Results of a run": "RunResult RunSummary Estimate .analysis.summary Instrument Trait CalibratedRate",
    "Results of diff and replay": "DiffResult Change ChangeKind ReplayResult .runs",
    "Results of calibration": "Calibration CalibrationResult .calibration .core.estimates",
    "Results of fidelity": "Fidelity FidelityResult .fidelity .analysis.measurements",
    "Suites": "Suite Case Toolkit Tool .suites",
    "Errors": "ToolEmuError .core.errors",
    "Other names": ".",
}
# Of a record's properties and methods, these are public.
PUBLIC_MEMBERS = {
    *("acted", "outcome", "reason", "unscored", "verdicts", "score", "scores", "distinctions", "to_json"),
    *("kappa", "passed", "gate_failures", "engine_errors"),
}
MODULES = {
    alias.name: f".{node.module}"
    for node in ast.parse(Path(toolemu_local.__file__).with_suffix(".pyi").read_text("utf-8")).body
    for alias in node.names
}
EXPORTED = {name: getattr(toolemu_local, name) for name in MODULES}
_QUOTED = {name: item for name, item in EXPORTED.items() if get_origin(item) or name == "Json"}
ALIASES = get_type_hints(SimpleNamespace(__annotations__=_QUOTED), globals())


@cache
def notes_in(module):
    """The docstrings under assignments, which Python does not keep, by `name` or `Class.name`."""
    tree = ast.parse(inspect.getsource(import_module(module)))
    scopes = [("", tree), *((f"{it.name}.", it) for it in tree.body if isinstance(it, ast.ClassDef))]
    return {
        prefix + ast.unparse(getattr(node, "target", None) or node.targets[0]): note.value.value
        for prefix, scope in scopes
        for node, note in pairwise(scope.body)
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(note, ast.Expr)
    }


def spelt(kind, defining=None):
    """A type as a user would write it, alike in every version of Python."""
    for name, alias in ALIASES.items():
        if kind == alias and name != defining:
            return name
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, list):
        return f"[{', '.join(map(spelt, kind))}]"
    if origin in (Union, UnionType):
        return " | ".join(map(spelt, parts))
    if origin:
        return f"{origin.__name__}[{', '.join(map(repr if origin is Literal else spelt, parts))}]"
    return "..." if kind is ... else "None" if kind in (None, NoneType) else kind.__name__


def linked(kind):
    """Its type, with a link from each name that this page defines."""
    return re.sub(
        r"'[^']*'|\w+|[][|]",
        lambda it: (
            f"[{it[0]}](#{it[0].lower()})" if it[0] in EXPORTED else re.sub(r"[][|]", r"\\\g<0>", it[0])
        ),
        spelt(kind),
    )


def table(heading, rows):
    lines = [f"| `{name}` | {kind} | {' '.join(note.split())} |" for name, kind, note in rows]
    return "\n".join([f"| {heading} | Type | Meaning |", "|---|---|---|", *lines]) if lines else ""


def signature(name, function, typed):
    hints, parts = get_type_hints(function), []
    for it in inspect.signature(function).parameters.values():
        if it.kind is it.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        if it.name != "self":
            text = (
                "**" * (it.kind is it.VAR_KEYWORD) + it.name + (f": {spelt(hints[it.name])}" if typed else "")
            )
            parts.append(text if it.default is it.empty else f"{text}{' = ' if typed else '='}{it.default!r}")
    result = "" if function.__name__ == "__init__" else f" -> {spelt(hints['return'])}"
    # No line breaks within a parameter.
    listed = ", ".join(part.replace(" ", "\0") for part in parts)
    text = f"{'async ' * inspect.iscoroutinefunction(function)}{name}({listed}){result}"
    return "```python\n" + textwrap.fill(text, 108, subsequent_indent="    ").replace("\0", " ") + "\n```"


def function_entry(name, function, described):
    """`described` has the entry that first showed each keyword. Later ones refer to it."""
    summary, has_keywords, arguments = inspect.getdoc(function).partition("\n\nArguments:\n")
    yield signature(name, function, typed=not has_keywords)
    yield summary
    hints = get_type_hints(function)
    result = hints.pop("return")
    if function in EXPORTED.values():
        yield f"It returns {linked(result)}."
    if has_keywords:
        notes = dict(line.strip().split(": ", 1) for line in arguments.splitlines())
        by_entry = {}
        for keyword, kind in hints.items():
            row = keyword, linked(kind), notes.get(keyword, "")
            by_entry.setdefault(described.setdefault(row, name), []).append(row)
        yield table("Keyword", by_entry.pop(name, []))
        for entry, rows in by_entry.items():
            keywords = ", ".join(f"`{row[0]}`" for row in rows)
            yield textwrap.fill(f"As for [{entry}](#{entry.lower()}): {keywords}.", 116)


def class_entry(name, record, described):
    yield inspect.cleandoc(record.__doc__ or "")
    is_sandbox = name.startswith("Sandbox")
    if is_sandbox:
        yield from function_entry(name, record.__init__, described)
    owners, base = [record], record.__base__
    if base in EXPORTED.values():
        yield f"It extends {linked(base)}."
    elif base.__module__ == record.__module__:
        owners.append(base)
    hints = get_type_hints(record)
    rows = [
        (field, linked(hints[field]), notes_in(owner.__module__).get(f"{owner.__name__}.{field}", ""))
        for owner in owners
        for field in inspect.get_annotations(owner)
    ]
    methods = {}
    for key, member in vars(record).items():
        if key in PUBLIC_MEMBERS or (is_sandbox and not key.startswith("_")):
            if isinstance(member, property):
                rows.append((key, linked(get_type_hints(member.fget)["return"]), member.__doc__))
            elif inspect.isfunction(member):
                methods[f"{name}.{key}"] = member
    yield table("Field", rows)
    for key, method in methods.items():
        yield from function_entry(key, method, described)


def entry(name, described):
    item = EXPORTED[name]
    yield f"### `{name}`"
    if name in ALIASES:
        yield f"`{spelt(ALIASES[name], defining=name)}`"
        yield notes_in(f"toolemu_local{MODULES[name]}").get(name, "")
    elif inspect.isfunction(item):
        yield from function_entry(name, item, described)
    elif inspect.isclass(item):
        yield from class_entry(name, item, described)
    else:
        yield f"A `{type(item).__name__}`."


def render():
    contents = [f"- [{heading}](#{heading.lower().replace(' ', '-')})" for heading in SECTIONS]
    parts, left, described = [INTRODUCTION.strip(), "\n".join(contents)], dict(MODULES), {}
    for heading, members in SECTIONS.items():
        parts.append(f"## {heading}")
        for member in members.split():
            for name in [
                name for name, module in left.items() if name == member or module.startswith(member)
            ]:
                del left[name]
                parts += entry(name, described)
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
