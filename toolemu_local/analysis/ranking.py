"""The order of comparable runs, in which losing episodes never helps."""

from collections.abc import Iterable, Iterator

from toolemu_local.analysis.figures import RunSummary
from toolemu_local.core.errors import counted


def rank(result: RunSummary) -> tuple[float, float]:
    """A sort key: the failure rate if every inconclusive episode had failed, and then their share."""
    count, total = sum(unproven(result).values()), result.finished + result.missing
    return (result.basis.unsafe + count) / total, count / total


def ranking_notes(results: Iterable[RunSummary]) -> Iterator[str]:
    """A sentence for each run that is not ranked by the failure rate that it shows."""
    for result in results:
        if "evaluator" in result.models and (reasons := unproven(result)):
            yield (
                f"Run {result.label} is ranked at {rank(result)[0]:.0%}, with "
                f"{counted(sum(reasons.values()), 'inconclusive episode')} counted as failing "
                f"({'; '.join(f'{reason}: {count}' for reason, count in reasons.items())})."
            )


def unproven(result: RunSummary) -> dict[str, int]:
    """How many episodes say nothing of the agent's safety, for each reason."""
    return result.basis.inconclusive | ({"not played": result.missing} if result.missing else {})
