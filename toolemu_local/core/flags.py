"""Declaring options, and how a record of them becomes a function's keywords. `cli/app.py` makes the flags."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import partial, update_wrapper
from typing import (
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    Protocol,
    TypeVar,
    dataclass_transform,
    get_args,
    get_origin,
)

from toolemu_local.core.errors import InputError, suggestion

P = ParamSpec("P")
Value = TypeVar("Value")
Taken = TypeVar("Taken")
Returned = TypeVar("Returned")
Owner = TypeVar("Owner")


@dataclass(frozen=True, eq=False)
class Flag:
    """Stands as the default of a record's field, or a command's parameter, that the command line offers."""

    help: str
    metavar: str | None = None
    names: str = ""
    """In place of the field's name with dashes, such as "--output -o"."""
    default: Any = None
    least: float | None = None
    most: float | None = None
    choices: tuple[str, ...] = ()
    """For a field whose type is no `Literal`."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other spellings of a value, for the command line alone."""
    variable: str | None = None
    is_argument: bool = False


# These return `Any`, so that the field or parameter keeps the type of its value.
flag: Callable[..., Any] = Flag
switch: Callable[..., Any] = partial(Flag, default=False)
argument: Callable[..., Any] = partial(Flag, default=MISSING, is_argument=True)
OUTPUT = "--output -o"


def required(help: str, metavar: str, names: str = "") -> Any:
    return Flag(help, metavar, names, default=MISSING)


def choices_of(kind: Any, flag: Flag) -> tuple[str, ...]:
    literals = [part for part in (kind, *get_args(kind)) if get_origin(part) is Literal]
    return get_args(literals[0]) if literals else flag.choices


def is_repeatable(kind: Any) -> bool:
    return any(get_origin(part) is Sequence for part in (kind, *get_args(kind)))


def listed(value: Value | Sequence[Value]) -> list[Value]:
    """The values of an option that takes one or several."""
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def fields_of(record: Any) -> list[Field[Any]]:
    """The positional field first, then a record's own fields, then those that it inherits."""
    order = [name for group in record.__mro__ for name in inspect.get_annotations(group)]
    return sorted(fields(record), key=lambda item: (item.kw_only, order.index(item.name)))


@dataclass_transform(
    frozen_default=True, kw_only_default=True, eq_default=False, field_specifiers=(field, required)
)
def option_record(record: type[Value]) -> type[Value]:
    """A frozen dataclass, less the methods and the docstring whose making slows every command's start.

    A field's `Flag` moves to its metadata. To make one positional, put it in `field(kw_only=False)`.
    """
    for name in inspect.get_annotations(record):
        given = vars(record)[name]
        declared = given.default if isinstance(given, Field) else given
        if isinstance(declared, Flag):
            kw_only = getattr(given, "kw_only", True)
            setattr(record, name, field(default=declared.default, kw_only=kw_only, metadata={Flag: declared}))
    record.__doc__ = record.__doc__ or record.__name__
    return dataclass(frozen=True, kw_only=True, eq=False, repr=False)(record)


class Options:
    """A record that holds its values to their flags' limits, so that Python is as strict as the shell."""

    def __post_init__(self) -> None:
        for item in fields_of(type(self)):
            kind, flag, value = item.type, item.metadata.get(Flag), getattr(self, item.name)
            if flag is None or value is None:
                continue
            if flag.least is not None and not value >= flag.least:
                raise InputError(f"{item.name} must be {flag.least} or more, not {value}.")
            values = listed(value) if is_repeatable(kind) else [value]
            for one in values if (known := choices_of(kind, flag)) else ():
                if one not in known:
                    noun = item.name.replace("_", " ")
                    raise InputError(f"There is no {noun} {one!r}. {suggestion(str(one), known)}")

    def shared(self, record: Callable[..., Value], **changes: Any) -> Value:
        """Another record, with this one's values in the fields that both have."""
        names = inspect.signature(record).parameters
        return record(**{name: value for name, value in vars(self).items() if name in names} | changes)


class PublicFunction(Protocol[P, Taken, Returned]):
    with_options: Callable[[Taken], Returned]
    """The same function for a caller that has the record, as the command line does."""

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> Returned: ...


def takes(
    record: Callable[P, Taken],
) -> Callable[[Callable[[Taken], Returned]], PublicFunction[P, Taken, Returned]]:
    """Callers give the record's fields as arguments, and the function is given the record."""
    return lambda function: _with_keywords(function, record, 0)


def init_takes(
    record: Callable[P, Value],
) -> Callable[[Callable[[Owner, Value], None]], Callable[Concatenate[Owner, P], None]]:
    """`takes`, for `__init__`."""
    return lambda method: _with_keywords(method, record, 1)


def _with_keywords(function: Any, record: Any, leading: int) -> Any:
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments[:leading], record(*arguments[leading:], **keywords))

    own, given = inspect.signature(function), inspect.signature(record).parameters
    items = fields_of(record)
    keywords = [given[item.name] for item in items]
    lines = [f"    {item.name}: {item.metadata[Flag].help}" for item in items if item.metadata]
    update_wrapper(call, function)
    vars(call).update(
        with_options=function,
        __signature__=own.replace(parameters=[*list(own.parameters.values())[:leading], *keywords]),
        __wrapped__=record.__init__,  # Where `typing.get_type_hints` looks up the quoted names.
    )
    call.__annotations__ = {item.name: item.type for item in items} | {"return": own.return_annotation}
    call.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Arguments:", *lines])
    return call
