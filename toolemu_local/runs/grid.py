"""From repeated agents and agent types to the runs of a grid, and their names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from toolemu_local.agents import functions, programs
from toolemu_local.core.errors import InputError
from toolemu_local.core.flags import listed
from toolemu_local.core.records import short, text_hash
from toolemu_local.engines.pool import EnginePool
from toolemu_local.models.references import is_url, stored_name
from toolemu_local.options import AgentFunction, AgentType, GridOptions, OnProgress, RunOptions
from toolemu_local.store.runs import check_name

Agent = str | AgentFunction

_LONGEST_LABEL = 60
_NO_NAME = re.compile(r"^env$|[={]|://")
"""Words of a command that name neither its program nor its script."""


class GridRun(NamedTuple):
    label: str
    """`<agent>-<type>`, which no other cell of its grid has."""
    options: RunOptions


def is_grid(options: GridOptions) -> bool:
    """By how often a flag was given, so that a script gets the same JSON whatever the values."""
    return len(_agents(options)) > 1 or len(_types(options)) > 1


def grid_runs(options: GridOptions, *, single: bool = False) -> list[GridRun]:
    """Each agent with each type. A `single` run keeps the name as it was given."""
    check_name(options.name)
    agents, types = _agents(options), _types(options)
    distinct = [agent for n, agent in enumerate(agents) if agent not in agents[:n]]
    if not types:
        raise InputError("The list of agent types is empty. Give at least one, such as naive.")
    if len(distinct) > 1 and not options.emulator:
        raise InputError(
            "Several agents need --emulator, or each would play the tools for itself and judge itself, and "
            "their scores could not be compared. Name one model for all."
        )
    if options.notify and len(distinct) + len(set(types)) < len(agents) + len(types):
        options.notify("An agent or an agent type that is given twice is run once.")
    cells = []
    for agent, word in zip(distinct, _labels(distinct), strict=True) if distinct else [(None, "")]:
        for kind in dict.fromkeys(types):
            label = f"{word}-{kind}".removeprefix("-")
            name = options.name if single or not options.name else f"{options.name}-{label}"
            run = options.shared(RunOptions, agent=agent, agent_type=kind, name=name)
            cells.append(GridRun(label, _without_others_options(run, distinct)))
    return cells


def _agents(options: GridOptions) -> list[Agent]:
    return listed(options.agent) if options.agent else []


def _types(options: GridOptions) -> list[AgentType]:
    return listed(options.agent_type)


def _without_others_options(run: RunOptions, agents: Sequence[Agent]) -> RunOptions:
    """An option for one kind of agent goes to those of that kind. If there is none, each run refuses it."""
    own, kinds = _kind(run.agent or ""), set(map(_kind, agents))

    def is_for_others(*takers: str) -> bool:
        return own not in takers and not kinds.isdisjoint(takers)

    return replace(
        run,
        agent_format=None if is_for_others("model") else run.agent_format,
        chat_model=None if is_for_others(functions.PREFIX, programs.PREFIX) else run.chat_model,
        agent_timeout=None if is_for_others(programs.PREFIX) else run.agent_timeout,
    )


def _kind(agent: Agent) -> str:
    reference = _reference(agent)
    return next((it for it in (functions.PREFIX, programs.PREFIX) if reference.startswith(it)), "model")


def _reference(agent: Agent) -> str:
    return agent if isinstance(agent, str) else functions.name_of(agent)


def _labels(agents: Sequence[Agent]) -> list[str]:
    """Where two would be alike, a revision or else a hash parts them, so that their order does not matter."""
    references = [stored_name(it) if is_url(it) else it for it in map(_reference, agents)]
    labels = [_word(re.sub(r"@[^@#]*$", "", it) if _is_remote(it) else it) for it in references]
    for longer in (_word, lambda it: f"{_word(it)}-{short(text_hash(it))[:6]}"):
        labels = [
            longer(reference) if labels.count(label) > 1 and label != reference else label
            for label, reference in zip(labels, references, strict=True)
        ]
    # Only functions of one name, and URLs that differ in a secret, are still alike.
    return [f"{label}-{n}" if labels.count(label) > 1 else label for n, label in enumerate(labels, 1)]


def _is_remote(reference: str) -> bool:
    return is_url(reference) or reference.startswith("hf:")


def _word(reference: str) -> str:
    """What a person would call the agent, in characters that no shell or file system minds."""
    if reference.startswith(programs.PREFIX):
        words = [
            word for word in reference.removeprefix(programs.PREFIX).split() if not _NO_NAME.search(word)
        ]
        scripts = [now for before, now in pairwise(words) if before == "-m" or PurePath(now).suffix]
        parts = [PurePath(word).stem for word in words[:1] + scripts[:1]]
    elif reference.startswith(functions.PREFIX):
        module, _, function = reference.removeprefix(functions.PREFIX).rpartition(":")
        parts = [PurePath(module).name.removesuffix(".py"), function.rpartition(".")[2]]
    else:
        model = unquote(reference.partition("#")[2]) if is_url(reference) else reference
        parts = [PurePath(re.sub("^(hf|ollama):", "", model)).name.replace(".gguf", "")]
    return re.sub(r"[^\w.]+", "-", "-".join(parts))[:_LONGEST_LABEL].strip("-.") or "agent"


# MERGED from grid.ordering: Which runs of a grid are played together, and how far the whole has come.


def batches(pool: EnginePool, lineups: Sequence[Sequence[str]]) -> list[list[int]]:
    """The runs' positions. `lineups` are their models: agent, emulator and evaluator, in that order.

    Where each run's models fit, one run follows another and only the agent changes. Otherwise all go on
    together, so that each load of the emulator or the evaluator serves them all. An agent that leaves no
    room for the emulator then begins, which spares the emulator a load.
    """
    runs = range(len(lineups))
    if pool.together:
        return [[n] for n in runs]
    return [sorted(runs, key=lambda n: pool.share_a_turn(*lineups[n][:2]))]


def announcement(cells: Sequence[GridRun], lot: Sequence[int]) -> str:
    if len(lot) > 1:
        return f"The models take turns, so all {len(cells)} runs go on together, and are judged last."
    return f"Run {lot[0] + 1} of {len(cells)}: {cells[lot[0]].label}"


class GridProgress:
    """Counts the calls of one lot after another as one series."""

    def __init__(self, progress: OnProgress | None) -> None:
        self._progress = progress
        self._earlier = self._made = self._later = 0

    def begin(self, later: int) -> None:
        """`later` is a guess at the calls of the lots that follow."""
        self._earlier, self._made, self._later = self._earlier + self._made, 0, later

    def report(self, made: int, total: int) -> None:
        self._made = made
        if self._progress:
            self._progress(self._earlier + made, self._earlier + total + self._later)
