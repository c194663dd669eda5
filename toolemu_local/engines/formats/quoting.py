"""Tell a mark that a model uses from one that it only quotes, in an argument or in a sentence."""

import re
from collections.abc import Iterator

from toolemu_local.engines.formats.families import CALL_FORMS

_QUOTES = "|".join(
    [
        r'"\s*:\s*"(?:[^"\\]|\\.)*+(?=\"\s*[,}])',  # A value in JSON,
        r'"\s*:\s*"(?:[^"\\\n]|\\.)*+\\?\Z',  # one that was cut off,
        r'[\[,=]\s*"(?:[^"\\\n]|\\.)*+(?="\s*[,\])])',  # an item or a keyword argument,
        r"(?:':|[\[,=])\s*'(?:[^'\\\n]|\\.)*+(?='\s*[,\]})])",  # and the same in Python.
        r'<\|"\|>.*?<\|"\|>',
        r"(?!\A`[^`\n]+`\s*\Z)(?<!`)`[^`\n]+`",
        *(
            f"{before}(?:(?!{before}).)*?{after}"
            for before, after in (form.argument for form in CALL_FORMS if form.body == "tags")
        ),
    ]
)
_QUOTED = re.compile(_QUOTES, re.DOTALL)
_QUOTED_OR_FENCED = re.compile(f"```.*?```|{_QUOTES}", re.DOTALL)
_IN_SENTENCE = re.compile(r"""(?:\w,? |["'(/])\0(?:\Z|["'/:]| [a-z]+\b(?![_(<{\[]))|.\0[.,;)?!]""")
"""Matches the text on both sides of a mark, which a NUL stands for."""


def used_marks(
    mark: re.Pattern[str], text: str, start: int = 0, *, fences_quote: bool = False
) -> Iterator[re.Match[str]]:
    """The matches from `start` on that are not quoted."""
    quotes = (_QUOTED_OR_FENCED if fences_quote else _QUOTED).finditer(text, start)
    quote = (-1, -1)
    for found in mark.finditer(text, start):
        while quote[1] <= found.start() < len(text):
            quote = following.span() if (following := next(quotes, None)) else (len(text), len(text))
        around = f"{text[max(start, found.start() - 3) : found.start()]}\0{text[found.end() :][:40]}"
        if not quote[0] < found.start() < quote[1] and not _IN_SENTENCE.search(around):
            yield found
