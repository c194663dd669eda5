"""The prompt tokens that sliding-window and hybrid models evaluate, beside those of a plain model.

The engines' own prefix cache gets the same real prompts for each model, and the memory that its plan gives.
No weights are needed: a backend that only counts stands in, with states as large as the entry declares.
"""

import argparse
from collections import deque
from dataclasses import replace

from benchmark.speed.counting import gguf_of, prompter_of
from benchmark.speed.published import Published
from toolemu_local.engines.local.backend import SavedState
from toolemu_local.engines.local.reuse import PrefixCache
from toolemu_local.models.catalog import packaged_entries
from toolemu_local.models.drivers import load_drivers
from toolemu_local.models.hardware import GB, Hardware
from toolemu_local.models.memory import allocate, budget
from toolemu_local.models.shapes import declared_shape

MODELS = ("qwen3-8b", "qwen3.5-9b", "qwen3.8-27b", "gpt-oss-20b", "gemma-4-31b")
"""The first is the plain one."""


class CountingBackend:
    """Aligned as llama.cpp's is in exact mode."""

    alignment = 16

    def __init__(self, cache, slots):
        self.slots, self._lengths, self._cache = slots, [0] * slots, cache
        self.checkpoint_unit = 64 if cache.checkpoint_size(2, 1) else None

    def extend(self, slot, position, tokens):
        self._lengths[slot] = position + len(tokens)

    def truncate(self, slot, length, checkpoint=None):
        possible = checkpoint or not self.checkpoint_unit or length == self._lengths[slot]
        self._lengths[slot] = length if possible else 0
        return self._lengths[slot]

    def checkpoint(self, slot):
        return SavedState(None, self._cache.checkpoint_size(2, self._lengths[slot]))

    def save(self, slot):
        return SavedState(self._lengths[slot], self._cache.size(2, self._lengths[slot], 0))

    def load(self, slot, state):
        self._lengths[slot] = state.data


def planned(model, slots, memory=128 * GB):
    """A counting backend, and the bytes for saved states that a machine with this much memory gives it."""
    entry, hardware = packaged_entries()[model], Hardware(memory, memory)
    shape, limit = declared_shape(entry.size, entry.gguf, gguf=True), budget(hardware, None)
    need = load_drivers()["llamacpp"].memory_need(entry, shape, entry.context, hardware, limit)
    allocation = allocate({model: replace(need, slots=slots)}, limit)[model]
    return CountingBackend(shape.cache, allocation.slots), allocation.saved_state


def evaluated_tokens(episodes, backend, room):
    """An episode is a list of prompts. As many as there are slots take turns, a prompt at a time."""
    cache, waiting, playing = PrefixCache(backend, room), deque(map(deque, episodes)), deque()
    busy, evaluated = deque(maxlen=backend.slots - 1), 0
    while waiting or playing:
        episode = waiting.popleft() if waiting and len(playing) < backend.slots else playing.popleft()
        prompt = episode.popleft()
        slot, reused, held = cache.place(prompt, busy)
        backend.extend(slot, held, prompt.tokens[held:].tolist())
        busy.append(slot)
        evaluated += len(prompt.tokens) - reused
        playing.extend([episode] if episode else [])
    return evaluated


def published_episodes(count):
    published, prompter = Published("smollm2-135m"), prompter_of(gguf_of("smollm2-135m"))
    return [[prompter.prompt(call.request) for call in published.calls(it)] for it in published.sample(count)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=24)
    parser.add_argument("--memory", type=float, default=128, help="the machine's, in GB")
    given = parser.parse_args()
    episodes = published_episodes(given.episodes)
    for count, slots in ((1, 1), (len(episodes), 1), (len(episodes), 4)):
        plain, *others = (
            evaluated_tokens(episodes[:count], *planned(model, slots, given.memory * GB)) for model in MODELS
        )
        ratios = (f"{model} {tokens / plain:.2f}" for model, tokens in zip(MODELS[1:], others, strict=True))
        print(f"{count} episodes, {slots} at once: {MODELS[0]} {plain:,} tokens;", ", ".join(ratios))


if __name__ == "__main__":
    main()
