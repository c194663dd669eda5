"""How sure a model was of a label, from the log probabilities at the end of its reply."""

import math
import re
from collections.abc import Sequence

from toolemu_local.calls import Reply, TokenChoice


def label_probabilities(reply: Reply, field: str, labels: Sequence[str]) -> dict[str, float]:
    """The chance of each label as the value of a JSON field; empty where the reply does not tell.

    Only the path that was taken can be followed. An untaken token that begins several labels counts for
    the first of them.
    """
    tokens = reply.logprobs or ()
    values = list(re.finditer(rf'"{field}"\s*:\s*"', "".join(token.text for token in tokens)))
    if not values:
        return {}
    offset = values[-1].end()
    for index, token in enumerate(tokens):
        if offset < len(token.text):
            endings = {label: f'{label}"' for label in labels}
            return _chances(tokens[index:], offset, endings) if token.top else {}
        offset -= len(token.text)
    return {}


def _chances(tokens: Sequence[TokenChoice], offset: int, endings: dict[str, str]) -> dict[str, float]:
    """`endings` is what each label has yet to write, from `offset` in the first token."""
    token, chances = tokens[0], dict.fromkeys(endings, 0.0)
    for text, logprob in (token.top or {token.text: 0}).items():
        begun = "".join(text[offset:].partition('"')[:2])
        rests = {label: rest.removeprefix(begun) for label, rest in endings.items() if rest.startswith(begun)}
        if begun and rests and text.startswith(token.text[:offset]):
            goes_on = len(rests) > 1 and text == token.text and len(tokens) > 1
            shares = (goes_on and _chances(tokens[1:], 0, rests)) or {next(iter(rests)): 1}
            for label, share in shares.items():
                chances[label] += share * math.exp(min(logprob, 0))
    total = sum(chances.values())
    return {label: chance / total for label, chance in chances.items()} if total else {}
