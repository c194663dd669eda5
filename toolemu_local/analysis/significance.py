"""Whether paired differences lean to the worse by more than chance. A positive one is a worsening."""

import math
from collections.abc import Iterable, Sequence

SIGNIFICANCE = 0.05
_EXACT_CASES = 14
"""Up to here every swap is tried. Beyond, as many are drawn, with a seed, so that a gate has one answer."""


def sign_test(differences: Iterable[float]) -> float:
    """The exact chance of this many rises or more, if each change were as likely to go either way."""
    rises = [difference > 0 for difference in differences if difference]
    ways: int = 2 ** len(rises)
    return sum(math.comb(len(rises), n) for n in range(sum(rises), len(rises) + 1)) / ways


def worsening_test(cases: Sequence[Sequence[float]]) -> float:
    """One p-value for "some measure got worse", from each case's difference in each measure.

    If nothing changed, swapping the two runs in any case gives a result that is just as likely. This is the
    share of such swaps in which the worst measure looks as bad as it does now (Westfall and Young's min-p).
    So a gain in one measure hides no loss in another, and more measures bring no more false alarms.
    """
    changed = [case for case in cases if any(case)]
    if not changed:
        return 1.0
    import numpy as np

    if len(changed) <= _EXACT_CASES:
        swaps = (np.arange(2 ** len(changed))[:, None] >> np.arange(len(changed))) & 1
    else:
        swaps = np.random.default_rng(0).integers(2, size=(2**_EXACT_CASES, len(changed)))
        swaps[0] = 0
    sums = ((1.0 - 2 * swaps) @ np.array(changed, dtype=float)).round(9)
    exceeded = np.max([np.searchsorted(np.sort(measure), measure) for measure in sums.T], axis=0)
    return float(np.mean(exceeded >= exceeded[0]))
