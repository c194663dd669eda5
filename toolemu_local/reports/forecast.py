"""What `--dry-run` says about the work that remains."""

from collections.abc import Sequence

from toolemu_local.core.errors import counted
from toolemu_local.reports.console import print_table, say
from toolemu_local.runs.forecast import Forecast, Work

_HEADERS = ("calls", "tokens evaluated", "tokens generated", "time")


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
