"""Getting weights ahead of a run, for this machine or for another."""

from collections.abc import Callable, Sequence

from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.models.candidates import max_context
from toolemu_local.models.catalog import Catalog
from toolemu_local.models.hardware import detect_hardware
from toolemu_local.models.installed import detect_engines
from toolemu_local.models.planning import Choice, Planner
from toolemu_local.models.references import stored_name
from toolemu_local.options import ModelOptions


def pull(references: Sequence[str], options: ModelOptions, notify: Callable[[str], None]) -> list[Choice]:
    """Download and convert what a run here would use.

    Once an engine is named, this machine does not count: it may be a login node or a staging machine.
    """
    catalog = Catalog(options.models)
    staging = options.engine != "auto"
    planner = Planner(catalog, options, detect_hardware(), detect_engines(), staging=staging)
    contexts = {}
    for reference in references:
        entry = catalog.entry(reference)
        if entry.server:
            raise InputError(f"{stored_name(reference)} is a server, so it has no weights to fetch.")
        contexts[reference] = 1 if staging else entry.profile(max_context(entry)).context
        choice = planner.choose(reference, contexts[reference])
        if (problem := planner.problem(choice)) and not staging and isinstance(problem, UnfinishedError):
            raise UnfinishedError(f"{problem}\nTo fetch weights for another machine, name its --engine.")
    choices = [planner.looked_up(reference, context) for reference, context in contexts.items()]
    return [planner.ready(choice, notify) for choice in choices]
