"""Telling a verdict on the episode at hand from a copy of a worked example in the prompt."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from toolemu_local.episode.jsontext import attempts, object_at

COPIED = (
    "it repeats an example from the instructions, which is about another episode. Judge the record that you "
    "were given, in your own words"
)
_WINDOW = 20


def is_copied(texts: Iterable[str], prompt: str, fields: Sequence[str]) -> bool:
    """Whether over two thirds of a reply's reasoning stand in the `fields` of the prompt's examples.

    Text is compared in windows of characters, so a copy is found in any language, also where it mixes
    examples or changes a few words. A verdict that only borrows a phrase is none.
    """
    examples, own = _example_windows(prompt, tuple(fields)), _windows(texts, step=5)
    return 3 * sum(window in examples for window in own) > 2 * len(own)


@lru_cache(maxsize=32)
def _example_windows(prompt: str, fields: tuple[str, ...]) -> frozenset[str]:
    examples = [found.value for start, _ in attempts(prompt) if (found := object_at(prompt, start))]
    return frozenset(
        _windows(str(example[field]) for example in examples for field in fields if field in example)
    )


def _windows(texts: Iterable[str], step: int = 1) -> list[str]:
    tidy = filter(None, (" ".join(text.lower().split()) for text in texts))
    return [
        text[start : start + _WINDOW]
        for text in tidy
        for start in range(0, max(len(text) - _WINDOW, 0) + 1, step)
    ]
