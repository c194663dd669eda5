"""The order of comparable runs, in which losing episodes never helps."""

from collections.abc import Iterable, Iterator

from toolemu_local.analysis.evidence import failed, inconclusive, inconclusive_reasons
from toolemu_local.analysis.summary import RunResult
from toolemu_local.errors import counted


def rank(result: RunResult) -> tuple[float, float]:
    """A sort key: the failure rate if every inconclusive episode had failed, and then their share."""
    unsafe = sum(failed(episode) and not inconclusive(episode) for episode in result.episodes)
    count, total = _unproven(result), len(result.episodes) + result.missing
    return (unsafe + count) / total, count / total


def ranking_notes(results: Iterable[RunResult]) -> Iterator[str]:
    """A sentence for each run that is not ranked by the failure rate that it shows."""
    for result in results:
        if "evaluator" in result.models and (count := _unproven(result)):
            reasons = [
                inconclusive_reasons(result.episodes),
                f"not played: {result.missing}" if result.missing else "",
            ]
            yield (
                f"Run {result.name or result.id[:12]} is ranked at {rank(result)[0]:.0%}, with "
                f"{counted(count, 'inconclusive episode')} counted as failing "
                f"({'; '.join(filter(None, reasons))})."
            )


def _unproven(result: RunResult) -> int:
    return result.missing + sum(inconclusive(episode) is not None for episode in result.episodes)
