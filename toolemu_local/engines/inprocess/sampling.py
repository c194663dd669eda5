"""Choose the next token. The settings mean what they mean in vLLM, and apply in the same order."""

import math
import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from toolemu_local.core.calls import Sampling
from toolemu_local.engines.inprocess.backend import Logits

_LEAST_REPORTED = 0.001


class Sampler:
    """One call's sampler. Its random numbers are its own, so other calls cannot disturb them."""

    def __init__(self, settings: Sampling, prompt: Sequence[int]) -> None:
        self._settings = settings
        self._random = random.Random(settings.seed)
        self._seen = set(prompt)
        self._generated: Counter[int] = Counter()

    def record(self, token: int) -> None:
        self._seen.add(token)
        self._generated[token] += 1

    def choose(self, logits: Logits) -> int:
        scores = self._penalised(logits)
        if self._settings.temperature == 0:
            return int(scores.argmax())
        weights = np.exp((scores - scores.max()).astype(np.float64) / self._settings.temperature)
        tokens = self._candidates(weights)
        totals = weights[tokens].cumsum()
        return int(tokens[totals.searchsorted(self._random.random() * totals[-1])])

    def _penalised(self, logits: Logits) -> Logits:
        settings = self._settings
        scores = logits.copy()
        if (penalty := settings.repetition_penalty) != 1:
            seen = np.fromiter(self._seen, dtype=np.intp)
            scores[seen] = np.where(scores[seen] > 0, scores[seen] / penalty, scores[seen] * penalty)
        if settings.presence_penalty or settings.frequency_penalty:
            for token, count in self._generated.items():
                scores[token] -= settings.presence_penalty + settings.frequency_penalty * count
        return scores

    def _candidates(self, weights: NDArray[np.float64]) -> NDArray[np.intp]:
        """The tokens that min-p, top-k and top-p leave. The likeliest token has weight 1."""
        settings = self._settings
        tokens = np.flatnonzero((weights > 0) & (weights >= min(settings.min_p, 1)))
        if 0 < settings.top_k < len(tokens):
            least = np.partition(weights[tokens], -settings.top_k)[-settings.top_k]
            tokens = _likeliest_first(tokens[weights[tokens] >= least], weights)[: settings.top_k]
        if settings.top_p < 1:
            total = weights[tokens].sum()
            # Tokens this light cannot be in the nucleus; leaving them out spares sorting the vocabulary.
            light = min((1 - settings.top_p) * total / len(tokens), 1)
            tokens = _likeliest_first(tokens[weights[tokens] >= light], weights)
            tokens = tokens[: weights[tokens].cumsum().searchsorted(settings.top_p * total) + 1]
        return tokens


def top_logprobs(logits: Logits, count: int, pieces: Sequence[bytes]) -> dict[str, float]:
    """The likeliest tokens' log probabilities, before temperature and penalties, by their text."""
    weights = np.exp(logits - logits.max())
    total = float(weights.sum(dtype=np.float64))
    tokens = _likeliest_first(np.flatnonzero(weights >= _LEAST_REPORTED * total), weights)
    shares: dict[str, float] = {}
    for token in tokens[:count]:
        text = pieces[token].decode(errors="replace")
        shares[text] = shares.get(text, 0) + float(weights[token]) / total
    return {text: round(math.log(share), 3) or 0.0 for text, share in shares.items()}


def _likeliest_first(tokens: NDArray[np.intp], weights: NDArray[np.floating]) -> NDArray[np.intp]:
    return tokens[np.argsort(-weights[tokens], kind="stable")]
