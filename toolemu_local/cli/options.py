"""Making flags, and their help, of a record of options."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import MISSING, is_dataclass
from pathlib import Path
from typing import Annotated, Any, ForwardRef, Literal, NamedTuple, get_args, get_origin

from typer import Argument, Option, Typer
from typer.core import TyperCommand

from toolemu_local.core.flags import Flag, choices_of, described, fields_of, is_repeatable
from toolemu_local.reports.console import notice

Json = Annotated[bool, Option("--json", help="Print the result as one JSON document.")]
Junit = Annotated[
    Path | None, Option("--junit", metavar="FILE", help="Also write the result to this file, as JUnit XML.")
]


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
"""The titled groups in which `--help` lists the flags of a command that has many."""


class Without(NamedTuple):
    """Annotates a record, to keep some of its fields off a command."""

    names: tuple[str, ...]


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Tell of a flag that is given twice, whose earlier values the parser would drop in silence."""
        *_, given = self.make_parser(ctx).parse_args(args.copy())
        for flag, times in Counter(given).items():
            if times > 1 and not flag.multiple:
                notice(f"{' / '.join(flag.opts)} was given {times} times. Only the last one counts.")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_flags(self.get_params(ctx), ctx, formatter)


class App(Typer):
    """A command's parameter may have a `Flag`, or be a record of options, which stands for all its flags."""

    def command(self, *names: Any, **settings: Any) -> Callable[[Any], Any]:
        register = super().command(*names, cls=_Command, **settings)
        return lambda function: register(_with_flags(function))


def _with_flags(function: Callable[..., None]) -> Callable[..., None]:
    own = inspect.signature(function).parameters.values()
    flags = {parameter: list(_flags_of(parameter)) for parameter in own}

    @functools.wraps(function)
    def command(**given: Any) -> None:
        arguments = {}
        for parameter, parts in flags.items():
            values = {part.name: given[part.name] for part in parts}
            if is_dataclass(record := _bare(parameter.annotation)):
                arguments[parameter.name] = _filled(record, values)
            else:
                arguments[parameter.name] = _unaliased(parameter.annotation, values[parameter.name])
        function(**arguments)

    parameters = [part.replace(kind=part.KEYWORD_ONLY) for parts in flags.values() for part in parts]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {part.name: part.annotation for part in parameters}
    return command


def _bare(annotation: Any) -> Any:
    return annotation.__origin__ if get_origin(annotation) is Annotated else annotation


def _filled(record: Any, values: dict[str, Any]) -> Any:
    """The record of the flags' values. One that was not given leaves its field at the default."""
    given = (item for item in fields_of(record) if values.get(item.name) is not None)
    return record(**{item.name: _unaliased(item.type, values[item.name]) for item in given})


def _unaliased(annotation: Any, value: Any) -> Any:
    flag = described(annotation)[1]
    return flag.aliases.get(value, value) if flag and isinstance(value, str) else value


def _flags_of(parameter: inspect.Parameter) -> Iterator[inspect.Parameter]:
    if not is_dataclass(record := _bare(parameter.annotation)):
        kind, flag = described(parameter.annotation)
        yield _flag(parameter.name, kind, flag, parameter.default) if flag else parameter
        return
    hidden = [name for extra in getattr(parameter.annotation, "__metadata__", ()) for name in extra.names]
    for item in fields_of(record):
        kind, flag = described(item.type)
        if flag and item.name not in hidden:
            yield _flag(item.name, kind, flag, parameter.empty if item.default is MISSING else item.default)


def _flag(name: str, kind: Any, flag: Flag, default: Any) -> inspect.Parameter:
    """Typer's parameter for a field. Of what Python takes, such as a `Suite`, a flag takes the text."""
    if is_repeatable(kind):  # Typer has no list of choices, so the record checks those.
        kind, default = list[str], None
    elif choices := choices_of(kind, flag):
        kind = Literal[*choices, *flag.aliases]
    elif str in (kind, *get_args(kind)) or isinstance(kind, ForwardRef):
        kind = str
    shown: dict[str, Any] = {
        "help": flag.help,
        "metavar": flag.metavar,
        "min": flag.least,
        "max": flag.most,
        "envvar": flag.variable,
    }
    info = (
        Argument(**shown)
        if flag.is_argument
        else Option(*flag.names or [f"--{name.replace('_', '-')}"], **shown)
    )
    annotation = Annotated[kind | None if default is None else kind, info]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _write_flags(parameters: Sequence[Any], context: Any, formatter: Any) -> None:
    """List the flags by group. What belongs to none is the command's own, and comes first."""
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
    """A line of the help. Typer would follow an argument's name with its Python type."""
    name, text = parameter.get_help_record(context)
    return (parameter.param_type_name == "argument" and parameter.metavar) or name, text
