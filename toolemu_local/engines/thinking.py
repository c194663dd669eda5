"""How long a model may reason where a request sets no budget.

It follows from the request alone, so that requests keep their keys, and stored replies their use.
"""

from toolemu_local.core.calls import Sampling

FULL_REPLY = 1024
"""The lowest default reply limit. A lower one asks for a short reply, and is taken as it is."""


def is_unbounded(sampling: Sampling) -> bool:
    """Whether it is left to the engine to see that the reasoning leaves room for an answer."""
    return sampling.thinking_budget is None and sampling.max_tokens >= FULL_REPLY


def thinking_budget(sampling: Sampling) -> int | None:
    """The request's own budget, or else one that keeps a third of the reply limit for the answer."""
    return sampling.max_tokens * 2 // 3 if is_unbounded(sampling) else sampling.thinking_budget
