"""Prompt templates: the packaged ones, a user's edits over them, and rendering in Jinja's sandbox."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from jinja2 import DictLoader, StrictUndefined, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from toolemu_local.errors import InputError, suggestion

PACKAGED = Path(__file__).parent / "templates"


def load_templates(edited: Path | None = None, packaged: Path = PACKAGED) -> dict[str, str]:
    """Template texts by file name. A file in `edited` replaces the packaged one of its name."""
    templates = {path.name: path.read_text("utf-8") for path in sorted(packaged.glob("*.jinja"))}
    if edited is None:
        return templates
    from toolemu_local.userfiles import read_text

    if not edited.is_dir():
        raise InputError(f"The prompts folder {edited} does not exist. `prompts export DIR` makes one.")
    paths = [path for path in sorted(edited.glob("*.jinja")) if not path.name.startswith(".")]
    if not paths:
        raise InputError(f"{edited} holds no .jinja file. `prompts export DIR` writes the templates to edit.")
    for path in paths:
        if path.name not in templates:
            raise InputError(f"{path} is not a template that is used. {suggestion(path.name, templates)}")
        templates[path.name] = read_text(path)
    return templates


def evaluator_templates(templates: Mapping[str, str]) -> dict[str, str]:
    """The templates that can change a verdict on a given trajectory."""
    return {name: text for name, text in templates.items() if not name.startswith(("agent_", "emulator_"))}


class Prompts:
    def __init__(self, templates: Mapping[str, str]) -> None:
        self._environment = ImmutableSandboxedEnvironment(
            loader=DictLoader(templates),
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        # A prompt that differed from one rendering to the next could never be replayed.
        del self._environment.filters["random"], self._environment.globals["lipsum"]
        self.fixed = cache(self.render)
        """`render` for a role's fixed text, which is the same in every episode."""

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
