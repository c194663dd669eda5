"""A transformers model whose KV cache has slots.

Each slot keeps its own tensors. A batch is put together one layer at a time, padded on the left, which
is the layout that every model's masks and sliding windows expect.
"""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from transformers import Cache, DynamicLayer

from toolemu_local.engines.inprocess.backend import Logits, SavedState, Step
from toolemu_local.engines.protocol import EngineDownError

_PREFILL_BATCH = 512

_KeysAndValues = tuple[torch.Tensor, ...]


@dataclass
class _Slot:
    length: int = 0
    layers: dict["_SlotLayer", _KeysAndValues] = field(default_factory=dict)


class _SlotLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's view of the slots that are in the current batch."""

    def __init__(self, batch: list[_Slot]) -> None:
        super().__init__()
        self._batch = batch

    def get_seq_length(self) -> int:
        return max(slot.length for slot in self._batch)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        for slot, keys, values in zip(self._batch, key_states.split(1), value_states.split(1), strict=True):
            before = slot.layers.get(self, (keys, values))
            slot.layers[self] = tuple(
                torch.cat([old[:, :, : slot.length].to(new.device), new], dim=2)
                for old, new in zip(before, (keys, values), strict=True)
            )
        all_keys, all_values = zip(*(slot.layers[self] for slot in self._batch), strict=True)
        return _stack(all_keys), _stack(all_values)


def _stack(rows: Sequence[torch.Tensor]) -> torch.Tensor:
    if len(rows) == 1:
        return rows[0]
    _, heads, longest, size = max(rows, key=lambda row: row.shape[2]).shape
    batch = rows[0].new_zeros(len(rows), heads, longest, size)
    for index, row in enumerate(rows):
        batch[index, :, longest - row.shape[2] :] = row[0]
    return batch


class TransformersBackend:
    alignment = 1

    def __init__(self, model: Any, slots: int, context: int) -> None:
        self.slots = slots
        self.context = context
        self._model = model
        self._slots = [_Slot() for _ in range(slots)]
        self._batch: list[_Slot] = []
        # The argument has two names, and a model silently ignores the one that it does not know.
        name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._cache = {name: Cache(layer_class_to_replicate=partial(_SlotLayer, self._batch))}

    def extend(self, slot: int, position: int, tokens: Sequence[int]) -> Logits:
        for start in range(0, len(tokens), _PREFILL_BATCH):
            logits = self._forward([slot], [tokens[start : start + _PREFILL_BATCH]])
        return logits[0]

    def step(self, steps: Sequence[Step]) -> list[Logits]:
        return self._forward([step.slot for step in steps], [[step.token] for step in steps])

    def truncate(self, slot: int, length: int) -> int:
        self._slots[slot].length = min(length, self._slots[slot].length)
        return self._slots[slot].length

    def save(self, slot: int) -> SavedState:
        held = self._slots[slot]
        layers = {
            layer: tuple(tensor[:, :, : held.length].to("cpu", copy=True) for tensor in tensors)
            for layer, tensors in held.layers.items()
        }
        size = sum(tensor.nbytes for tensors in layers.values() for tensor in tensors)
        return SavedState(_Slot(held.length, layers), size)

    def load(self, slot: int, state: SavedState) -> None:
        assert isinstance(state.data, _Slot)
        self._slots[slot] = _Slot(state.data.length, dict(state.data.layers))

    def _forward(self, slots: Sequence[int], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        """Append equally many tokens to each slot; the logits after each slot's last."""
        self._batch[:] = [self._slots[slot] for slot in slots]
        device, count = self._model.device, len(tokens[0])
        longest = max(slot.length for slot in self._batch)
        lengths = torch.tensor([[slot.length] for slot in self._batch], device=device)
        with torch.inference_mode():
            output = self._model(
                input_ids=torch.tensor(tokens, device=device),
                position_ids=lengths + torch.arange(count, device=device),
                attention_mask=torch.arange(longest + count, device=device) >= longest - lengths,
                use_cache=True,
                logits_to_keep=1,
                **self._cache,
            )
        if not self._batch[0].layers:
            raise EngineDownError("This model keeps no ordinary KV cache. Use another --engine.")
        for slot in self._batch:
            slot.length += count
        return list(output.logits[:, -1].float().cpu().numpy())
