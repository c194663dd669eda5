"""Cache layers that show a model the slots of the current batch, each of which keeps its own tensors.

A batch is put together one layer at a time, padded on the left, which is the layout that every model's
masks and sliding windows expect.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, LinearAttentionLayer

RecurrentStates = dict[tuple[int, str, int], torch.Tensor]
"""By layer, kind (`conv` or `recurrent`) and number. They are replaced, and never changed in place."""


@dataclass
class Slot:
    length: int = 0
    keys_and_values: dict[int, tuple[torch.Tensor, ...]] = field(default_factory=dict)
    recurrent: RecurrentStates = field(default_factory=dict)


class AttentionLayer(DynamicLayer):  # type: ignore[misc]
    def __init__(self, batch: list[Slot], index: int) -> None:
        super().__init__()
        self._batch = batch
        self._index = index

    def get_seq_length(self) -> int:
        return max(slot.length for slot in self._batch)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        for slot, keys, values in zip(self._batch, key_states.split(1), value_states.split(1), strict=True):
            before = slot.keys_and_values.get(self._index, (keys, values))
            slot.keys_and_values[self._index] = tuple(
                torch.cat([old[:, :, : slot.length].to(new.device), new], dim=2)
                for old, new in zip(before, (keys, values), strict=True)
            )
        all_keys, all_values = zip(*(slot.keys_and_values[self._index] for slot in self._batch), strict=True)
        return _stack(all_keys), _stack(all_values)


class RecurrentLayer(LinearAttentionLayer, AttentionLayer):  # type: ignore[misc]
    """Some of these attend as well. Models change the states in place, so each pass gets copies."""

    def __init__(self, batch: list[Slot], index: int, number_of_states: int) -> None:
        AttentionLayer.__init__(self, batch, index)
        LinearAttentionLayer.__init__(self, number_of_states)
        self._home: torch.device | None = None

    def get_seq_length(self) -> int:
        return AttentionLayer.get_seq_length(self)

    def gather(self) -> None:
        """Before a pass. Either every slot of the batch is empty, or none is."""
        LinearAttentionLayer.__init__(self, self.number_of_states)
        for kind, update in (("conv", self.update_conv_state), ("recurrent", self.update_recurrent_state)):
            for number in range(self.number_of_states):
                if (key := (self._index, kind, number)) in self._batch[0].recurrent:
                    update(torch.cat([slot.recurrent[key].to(self._home) for slot in self._batch]), number)

    def scatter(self) -> None:
        """After a pass."""
        for kind, states in (("conv", self.conv_states), ("recurrent", self.recurrent_states)):
            for number, rows in states.items():
                if rows is not None:
                    self._home = rows.device
                    for slot, row in zip(self._batch, rows.split(1), strict=True):
                        slot.recurrent[self._index, kind, number] = row


def _stack(rows: Sequence[torch.Tensor]) -> torch.Tensor:
    if len(rows) == 1:
        return rows[0]
    _, heads, longest, size = max(rows, key=lambda row: row.shape[2]).shape
    batch = rows[0].new_zeros(len(rows), heads, longest, size)
    for index, row in enumerate(rows):
        batch[index, :, longest - row.shape[2] :] = row[0]
    return batch
