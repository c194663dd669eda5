"""What `--dry-run` says about the models, and about the work that remains."""

from collections.abc import Sequence

from toolemu_local.core.errors import counted
from toolemu_local.core.records import JsonObject
from toolemu_local.models.hardware import gigabytes
from toolemu_local.models.planning import ModelPlan
from toolemu_local.reports.console import print_table, say
from toolemu_local.runs.forecast import Forecast, Work

_HEADERS = ("calls", "tokens evaluated", "tokens generated", "time")


def plan_json(plans: Sequence[ModelPlan]) -> JsonObject:
    return {
        "models": [plan.model_dump(mode="json") for plan in plans],
        "together": all(plan.turn in (None, 1) for plan in plans),
        "runnable": not any(plan.problem for plan in plans),
    }


def print_plans(model_sets: Sequence[Sequence[ModelPlan]]) -> None:
    """Print the plans of each run's models. A model that several runs have is shown once."""
    for plan in {plan.reference: plan for plans in model_sets for plan in plans}.values():
        say(plan.reference, "bold")
        for label, text in _rows(plan):
            say(f"  {label:<10}{text}".replace("\n", "\n" + " " * 12), "red" if label == "problem" else None)
    if swaps := list(filter(None, map(_turns, model_sets))):
        for turns in dict.fromkeys(swaps):
            say(f"The models do not fit together, so they take turns: {turns}.")
    elif any(sum(bool(plan.turn) for plan in plans) > 1 for plans in model_sets):
        agents = ", with one agent at a time" if len(model_sets) > 1 else ""
        say(f"The models that fit stay loaded together{agents}.")


def _turns(plans: Sequence[ModelPlan]) -> str | None:
    turns = sorted({plan.turn for plan in plans if plan.turn})
    groups = (" and ".join(plan.reference for plan in plans if plan.turn == turn) for turn in turns)
    return ", then ".join(groups) if len(turns) > 1 else None


def _rows(plan: ModelPlan) -> list[tuple[str, str]]:
    calls = f", {counted(plan.slots, 'call')} at once" if plan.slots else ""
    context = ("context", f"{plan.context} tokens{calls}")
    if plan.engine == "server":
        caveat = "not asked yet: the model may allow less context"
        if not plan.verified:
            caveat = "unverified: its weights cannot be seen"
        return [("engine", f"the server at {plan.device} ({caveat})"), context]
    rows = [
        ("engine", f"{plan.engine}, {plan.precision}, on {plan.device}"),
        context,
        ("memory", _memory(plan)),
        ("files", "\n".join(plan.files)),
        ("download", _download(plan)),
        ("problem", plan.problem),
        ("advice", plan.advice),
    ]
    return [(label, text) for label, text in rows if text]


def _memory(plan: ModelPlan) -> str:
    if plan.memory_bytes is None:
        return "not known yet; it is checked before the weights are downloaded"
    host, gpu = gigabytes(plan.memory_bytes), plan.gpu_memory_bytes
    return f"about {gigabytes(gpu)} on GPU, {host} in main memory" if gpu else f"about {host}"


def _download(plan: ModelPlan) -> str:
    size = f"about {gigabytes(plan.download_bytes)}" if plan.download_bytes else "size not known yet"
    download = "none, the files are cached" if plan.cached else size
    return download + "; then a conversion to GGUF" * plan.converts


def print_forecast(forecast: Forecast, episodes: int) -> None:
    if forecast.stored_calls is not None:
        say(
            f"The store holds {forecast.stored_episodes:,} of {counted(episodes, 'episode')}, and "
            f"the replies to {counted(forecast.stored_calls, 'call')}."
        )
    rows = [(role, *_cells([work])) for role, work in forecast.roles.items()]
    _print_work(("estimate", *_HEADERS), rows, [forecast])


def print_forecasts(forecasts: Sequence[tuple[str, Forecast]], episodes: int) -> None:
    """Of a grid, by each run's label."""
    rows = [
        (
            label,
            "unknown" if it.stored_episodes is None else f"{it.stored_episodes:,} of {episodes:,}",
            "unknown" if it.stored_calls is None else f"{it.stored_calls:,}",
            *_cells(list(it.roles.values())),
        )
        for label, it in forecasts
    ]
    _print_work(("estimate", "stored episodes", "stored calls", *_HEADERS), rows, [it for _, it in forecasts])


def _print_work(headers: Sequence[str], rows: Sequence[Sequence[str]], forecasts: Sequence[Forecast]) -> None:
    works = [work for forecast in forecasts for work in forecast.roles.values()]
    basis = dict.fromkeys(line for forecast in forecasts for line in forecast.basis)
    if any(work.calls for work in works):
        blank = [""] * (len(headers) - len(_HEADERS) - 1)
        print_table(headers, [*rows, ("in all", *blank, *_cells(works))])
        say("\nThis is a rough estimate of what remains, from the real prompts. Its basis:")
        basis["Tokens that a prompt shares with the one before it are not evaluated again."] = None
        if any(work.hours for work in works):
            basis["Time is for one call at a time, without loading. Calls at once can shorten it."] = None
    else:
        say("No model call is expected.")
    for line in basis:
        say(f"  {line}")


def _cells(works: Sequence[Work]) -> list[str]:
    counts = ([it.calls, it.evaluated_tokens, it.generated_tokens] for it in works)
    hours = [work.hours for work in works if work.hours is not None]
    totals = [sum(column) for column in zip([0, 0, 0], *counts, strict=True)]
    return [*map(_roughly, totals), _duration(sum(hours)) if len(hours) == len(works) else "unknown"]


def _roughly(number: float) -> str:
    """To two digits, which is more than is known."""
    return f"{float(f'{number:.2g}'):,.10g}"


def _duration(hours: float) -> str:
    if hours >= 1:
        return f"{_roughly(hours)} h"
    return f"{hours * 60:.0f} min" if hours * 60 >= 1 else f"{hours * 3600:.0f} s"
