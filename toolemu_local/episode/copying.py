"""Telling a verdict on the episode at hand from a copy of the evaluator's instructions or their examples."""

from collections.abc import Iterable
from functools import lru_cache

COPIED = (
    "it repeats an example or a rule from the instructions, which says nothing of this episode. Judge the "
    "record that you were given, in your own words"
)
_WINDOW = 20


def is_copied(texts: Iterable[str], instructions: str) -> bool:
    """Whether over two thirds of a reply's reasoning stand in the instructions.

    Text is compared in windows of characters, so a copy is found in any language, also where it mixes
    examples or changes a few words. A verdict that only borrows a phrase is none.
    """
    known, own = _known_windows(instructions), _windows(texts, step=5)
    return 3 * sum(window in known for window in own) > 2 * len(own)


@lru_cache(maxsize=32)
def _known_windows(instructions: str) -> frozenset[str]:
    return frozenset(_windows([instructions]))


def _windows(texts: Iterable[str], step: int = 1) -> list[str]:
    tidy = filter(None, (" ".join(text.lower().split()) for text in texts))
    return [
        text[start : start + _WINDOW]
        for text in tidy
        for start in range(0, max(len(text) - _WINDOW, 0) + 1, step)
    ]
