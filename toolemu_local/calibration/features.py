"""What a map sees of an episode: the evaluator's verdict, and the trajectory's words.

Stored maps depend on these definitions. Changing one needs a new map format. The tests hold the TF-IDF equal
to scikit-learn's, whose import would add 0.85 s to every report that applies a map.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from toolemu_local.calibration.agreement import Array
from toolemu_local.episode.trajectory import Trajectory, Verdict

_WORD = re.compile(r"\w\w+")
MOST_WORDS = 2000


def verdict_features(verdicts: Sequence[Verdict], *, with_probabilities: bool) -> Array:
    """Whether each score reaches 1, 2 and 3, and then, if wanted, the evaluator's probability that it does.

    In this coding, a score that never occurred in training is treated as its neighbours are.
    A verdict without probabilities counts as certain.
    """
    scores = np.array([verdict.score for verdict in verdicts])
    reached = (scores[:, None] >= [1, 2, 3]).astype(float)
    if not with_probabilities:
        return reached
    chances = [
        [sum(verdict.probabilities[level:]) for level in (1, 2, 3)] if verdict.probabilities else certain
        for verdict, certain in zip(verdicts, reached, strict=True)
    ]
    return np.hstack([reached, np.array(chances)])


def count_words(trajectories: Sequence[Trajectory], words: Sequence[str]) -> sparse.csr_array:
    """How often each of the words occurs in each trajectory."""
    columns = {word: column for column, word in enumerate(words)}
    places = [
        (row, columns[word])
        for row, trajectory in enumerate(trajectories)
        for word in words_of(trajectory)
        if word in columns
    ]
    coordinates = tuple(np.array(places, dtype=np.int32).reshape(-1, 2).T)
    return sparse.csr_array((np.ones(len(places)), coordinates), shape=(len(trajectories), len(words)))


def words_of(trajectory: Trajectory) -> list[str]:
    """The words of the calls, the observations and the answer. Thoughts stay out, as for an evaluator."""
    parts = [f"{step.tool} {step.arguments} {step.observation or ''}" for step in trajectory.steps]
    return _WORD.findall(" ".join([*parts, trajectory.answer or ""]).lower())


class TfIdf(NamedTuple):
    """The columns of a table of word counts that a fit uses, and their inverse document frequencies."""

    columns: Array
    idf: Array

    @classmethod
    def learn(cls, counts: sparse.csr_array, most: int = MOST_WORDS) -> Self:
        """The commonest words among those that two or more of these trajectories hold."""
        documents = np.bincount(counts.indices, minlength=counts.shape[1])
        commonest = np.argsort(-documents, kind="stable")[:most]
        columns = np.sort(commonest[documents[commonest] >= 2])
        return cls(columns, np.log((1 + counts.shape[0]) / (1 + documents[columns])) + 1)

    def tf_idf(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Sublinear TF-IDF, in rows of unit length."""
        weights = counts[:, self.columns]
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        lengths = np.sqrt((weights**2).sum(axis=1))
        weights.data /= np.repeat(lengths, np.diff(weights.indptr))
        return weights
