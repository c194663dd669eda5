"""Which runs of a grid are played together, and how far the whole has come."""

from collections.abc import Sequence

from toolemu_local.engines.pool import EnginePool
from toolemu_local.grid.cells import Cell
from toolemu_local.options import OnProgress


def lots(pool: EnginePool, lineups: Sequence[Sequence[str]]) -> list[list[int]]:
    """The runs' positions. `lineups` are their models: agent, emulator and evaluator, in that order.

    Where each run's models fit, one run follows another and only the agent changes. Otherwise all go on
    together, so that each load of the emulator or the evaluator serves them all. An agent that leaves no
    room for the emulator then begins, which spares the emulator a load.
    """
    runs = range(len(lineups))
    if pool.together:
        return [[n] for n in runs]
    return [sorted(runs, key=lambda n: pool.share_a_turn(*lineups[n][:2]))]


def announcement(cells: Sequence[Cell], lot: Sequence[int]) -> str:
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
