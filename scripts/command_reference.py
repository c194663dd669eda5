"""Writes docs/commands.md from the commands' own help: `make docs`."""

from pathlib import Path

from typer.main import get_command

from toolemu_local.cli.app import COMMANDS, GROUPS, app_for

PAGE = Path(__file__).parent.parent / "docs/commands.md"
INTRODUCTION = """# Commands

Generated from `--help` by `make docs`. Options are written after the command. Add `--debug` to see an
error's traceback; `toolemu-local --install-completion` sets up shell completion.
"""


def commands(command=None, path=()):
    """Each command that does something, with the words that call it."""
    command = command or get_command(app_for([*(it.__name__ for it in COMMANDS), *GROUPS]))
    if not hasattr(command, "commands"):
        yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


def render():
    sections = [INTRODUCTION]
    for path, command in commands():
        name = " ".join(path)
        context = command.context_class(command, info_name=f"toolemu-local {name}", terminal_width=108)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context).strip()}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
