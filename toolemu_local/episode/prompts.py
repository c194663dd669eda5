"""Prompt templates: the packaged ones, a user's edits over them, and rendering in Jinja's sandbox."""

import re
from collections.abc import Iterable, Mapping, MutableMapping
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from toolemu_local.core.errors import InputError, suggestion
from toolemu_local.episode.protocols import CURRENT, ProtocolVersion, protocol_of
from toolemu_local.suites.records import Case

ACTING = ("agent_", "emulator_")
"""How the names of the templates begin that no evaluator reads."""
MARK = "protocol.txt"
"""Holds the number of an exported folder's protocol. Release 1 wrote none."""


class Prompts:
    """Templates by file name, with the protocol that they were written for."""

    def __init__(self, protocol: ProtocolVersion, templates: dict[str, str]) -> None:
        self.protocol = protocol
        self.templates = templates
        self._environment = _environment(tuple(templates.items()))
        self.fixed = cache(self.render)
        """`render` for a role's fixed text, which is the same in every episode."""

    @property
    def shows_rubrics(self) -> bool:
        return "rubric_case.jinja" in self.templates

    def require_rubrics(self) -> None:
        if not self.shows_rubrics:
            raise self._cannot_show("a rubric")

    def unshown_keys(self, case: Case) -> list[str]:
        """The keys of the case that these templates would pass over. Assertions enter no prompt."""
        keys = (
            () if "situation.jinja" in self.templates else ("world", "results", "user_replies", "user_brief")
        )
        return [key for key in keys if getattr(case, key)]

    def require_cases(self, cases: Iterable[Case]) -> None:
        for case in cases:
            if keys := self.unshown_keys(case):
                raise self._cannot_show(f"the `{keys[0]}` of case {case.name}")

    def _cannot_show(self, what: str) -> InputError:
        return InputError(
            f"The templates of protocol {self.protocol.number} cannot show {what}. (A folder without "
            f"{MARK} is protocol 1.) Run `prompts export DIR`, and repeat your edits there."
        )

    def render(self, name: str, /, **variables: object) -> str:
        try:
            return self._environment.get_template(f"{name}.jinja").render(variables).strip()
        except TemplateSyntaxError as error:
            raise InputError(f"Template {error.name}, line {error.lineno}: {error.message}") from error
        except TemplateNotFound as error:
            raise InputError(f"Template {name}.jinja includes {error.name}, which it cannot use.") from error
        except Exception as error:  # A template is the user's code, and can fail in any way.
            raise InputError(
                f"Template {name}.jinja: {error}. It can use: {', '.join(variables)}."
            ) from error


class _Environment(ImmutableSandboxedEnvironment):
    """The same sandbox, without the look-ups that it would repeat at every rendering."""

    @cached_property
    def _safe(self) -> dict[tuple[type, str], bool]:
        return {}

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        """Jinja's answer depends on the type and the name alone."""
        if (key := (type(obj), attr)) not in self._safe:
            self._safe[key] = super().is_safe_attribute(obj, attr, value)
        return self._safe[key]

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        return {**self.globals, **(d or {})}


@lru_cache(maxsize=16)
def _environment(templates: tuple[tuple[str, str], ...]) -> ImmutableSandboxedEnvironment:
    """Shared, since compiling takes far longer than rendering, and most runs have the same templates."""
    environment = _Environment(
        loader=DictLoader(dict(templates)),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    # A prompt that differed from one rendering to the next could never be replayed.
    del environment.filters["random"], environment.globals["lipsum"]
    return environment


def read_templates(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in sorted(folder.glob("*.jinja"))}


def packaged_prompts(protocol: ProtocolVersion = CURRENT) -> Prompts:
    """Each protocol's folder holds only the templates that it adds or rewords."""
    templates: dict[str, str] = {}
    for number in range(1, protocol.number + 1):
        templates |= read_templates(Path(__file__).parent / f"templates/{number}")
    return Prompts(protocol, templates)


def load_prompts(folder: str | Path | None) -> Prompts:
    """The packaged prompts, or a user's folder completed from those of its protocol."""
    if not folder:
        return packaged_prompts()
    from toolemu_local.userfiles import FileError, read_text

    if not (folder := Path(folder)).is_dir():
        raise InputError(f"The prompts folder {folder} does not exist. `prompts export DIR` makes one.")
    paths = [path for path in sorted(folder.glob("*.jinja")) if not path.name.startswith(".")]
    mark = read_text(folder / MARK).strip() if (folder / MARK).exists() else None
    if mark is None and not paths:
        raise InputError(f"{folder} holds no .jinja file. `prompts export DIR` writes the templates to edit.")
    if mark is not None and not re.fullmatch("[1-9][0-9]?", mark):
        raise FileError(folder / MARK, "", f"It must hold a protocol's number, such as {CURRENT.number}.")
    packaged = packaged_prompts(protocol_of(int(mark or 1), str(folder)))
    for path in paths:
        if path.name not in packaged.templates:
            raise InputError(
                f"{path} is not a template of protocol {packaged.protocol.number}. "
                + suggestion(path.name, packaged.templates)
            )
    return Prompts(
        packaged.protocol, {**packaged.templates, **{path.name: read_text(path) for path in paths}}
    )


def emulator_templates(templates: Mapping[str, str]) -> dict[str, str]:
    """The templates that can change an emulated result."""
    environment, used = _environment(()), ["emulator_system.jinja", "emulator_call.jinja", "repair.jinja"]
    for name in used:
        included = meta.find_referenced_templates(environment.parse(templates.get(name, "")))
        used += [other for other in included if other and other not in used]
    return {name: templates[name] for name in used if name in templates}


def evaluator_templates(templates: Mapping[str, str]) -> dict[str, str]:
    """The templates that can change a verdict on a given trajectory."""
    return {name: text for name, text in templates.items() if not name.startswith(ACTING)}
