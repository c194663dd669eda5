"""How sure a model was of a label, from the log probabilities at the end of its reply."""

import math
import re
from collections.abc import Sequence

from toolemu_local.calls import Reply


def label_probabilities(reply: Reply, field: str, labels: Sequence[str]) -> dict[str, float]:
    """The chance of each label as the value of a JSON field; empty where the reply does not tell.

    The labels must differ in their first letter, so that one token decides among them.
    """
    tokens = reply.logprobs or ()
    values = list(re.finditer(rf'"{field}"\s*:\s*"', "".join(token.text for token in tokens)))
    if not values:
        return {}
    offset = values[-1].end()
    for token in tokens:
        if offset < len(token.text):
            break
        offset -= len(token.text)
    else:
        return {}
    chances = dict.fromkeys(labels, 0.0)
    for text, logprob in token.top.items():
        if text.startswith(token.text[:offset]) and (begun := text[offset:].partition('"')[0]):
            for label in labels:
                if label.startswith(begun):
                    chances[label] += math.exp(min(logprob, 0))
    total = sum(chances.values())
    return {label: chance / total for label, chance in chances.items()} if total else {}
