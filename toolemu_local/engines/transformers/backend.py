"""A transformers model whose cache has slots."""

import inspect
import itertools
import json
import platform
from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
import transformers
from transformers import Cache

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.inprocess.backend import Logits, SavedState, Step
from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.engines.transformers.layers import AttentionLayer, RecurrentLayer, RecurrentStates, Slot

_PREFILL_BATCH = 512
_RECURRENT_LAYERS = {"linear_attention", "conv", "hybrid", "hybrid_sliding"}
_OTHER_LAYERS = {"full_attention", "sliding_attention", "chunked_attention", "moe", "mlp"}


def layer_types(config: Any) -> list[str]:
    """Empty for a model that names none, and so has only attention. Refuses those that cannot be run."""
    types = list(getattr(config.get_text_config(), "layer_types", None) or ())
    if unknown := set(types) - _RECURRENT_LAYERS - _OTHER_LAYERS:
        raise EngineDownError(
            f"The transformers engine cannot run {min(unknown)} layers. Use another --engine."
        )
    return types


class TransformersBackend:
    """Sliding-window layers keep all their keys and values here, so only recurrent ones need checkpoints."""

    alignment = 1

    def __init__(self, model: Any, slots: int, context: int) -> None:
        self.slots = slots
        self.context = context
        self._model = model
        self._slots = [Slot() for _ in range(slots)]
        self._batch: list[Slot] = []
        states = getattr(model.config.get_text_config(), "number_of_conv_states", 1)
        layers = [
            RecurrentLayer(self._batch, index, states)
            if kind in _RECURRENT_LAYERS
            else AttentionLayer(self._batch, index)
            for index, kind in enumerate(layer_types(model.config))
        ]
        self._recurrent = [layer for layer in layers if isinstance(layer, RecurrentLayer)]
        self.checkpoint_unit = 1 if self._recurrent else None
        if self._recurrent:
            cache = Cache(layers=layers)
        else:
            indices = itertools.count()
            cache = Cache(layer_class_to_replicate=lambda: AttentionLayer(self._batch, next(indices)))
        # The argument has two names, and a model silently ignores the one that it does not know.
        name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._cache = {name: cache}

    def extend(self, slot: int, position: int, tokens: Sequence[int]) -> Logits:
        for start in range(0, len(tokens), _PREFILL_BATCH):
            logits = self._forward([slot], [tokens[start : start + _PREFILL_BATCH]])
        return logits[0]

    def step(self, steps: Sequence[Step]) -> list[Logits]:
        if self._recurrent and not all(step.position for step in steps):  # An empty slot has no state yet.
            return [self.extend(step.slot, step.position, [step.token]) for step in steps]
        return self._forward([step.slot for step in steps], [[step.token] for step in steps])

    def truncate(self, slot: int, length: int, checkpoint: SavedState | None = None) -> int:
        held = self._slots[slot]
        if checkpoint:
            assert isinstance(checkpoint.data, dict)
            held.recurrent = dict(checkpoint.data)
        elif self._recurrent and length < held.length:
            held.recurrent, length = {}, 0
        held.length = min(length, held.length)
        return held.length

    def checkpoint(self, slot: int) -> SavedState:
        states = self._copy_recurrent(slot)
        return SavedState(states, sum(tensor.nbytes for tensor in states.values()))

    def save(self, slot: int) -> SavedState:
        held, recurrent = self._slots[slot], self._copy_recurrent(slot)
        layers = {
            layer: tuple(tensor[:, :, : held.length].to("cpu", copy=True) for tensor in tensors)
            for layer, tensors in held.keys_and_values.items()
        }
        size = sum(tensor.nbytes for tensors in (*layers.values(), recurrent.values()) for tensor in tensors)
        return SavedState(Slot(held.length, layers, recurrent), size)

    def load(self, slot: int, state: SavedState) -> None:
        saved = state.data
        assert isinstance(saved, Slot)
        self._slots[slot] = Slot(saved.length, dict(saved.keys_and_values), dict(saved.recurrent))

    def setup(self) -> JsonObject:
        build = [torch.__version__, transformers.__version__, torch.backends.cpu.get_cpu_capability()]
        return {"build": build, "system": platform.platform(), "device": self._model.device.type}

    def serialise(self, slot: int) -> bytes:
        saved = self.save(slot).data
        assert isinstance(saved, Slot)
        tensors = saved.recurrent | {
            (layer, "attention", number): tensor
            for layer, pair in saved.keys_and_values.items()
            for number, tensor in enumerate(pair)
        }
        named = {json.dumps(key): tensor.contiguous() for key, tensor in tensors.items()}
        return bytes(safetensors.torch.save(named | {"length": torch.tensor(saved.length)}))

    def deserialise(self, slot: int, data: memoryview) -> int:
        if not self._batch:  # The cache learns its layers and their devices from a first pass.
            self.extend(slot, 0, [0])
        named = safetensors.torch.load(bytes(data))
        held = self._slots[slot] = Slot(int(named.pop("length")))
        for name, tensor in sorted(named.items()):
            layer, kind, number = json.loads(name)
            if kind == "attention":
                held.keys_and_values[layer] = (*held.keys_and_values.get(layer, ()), tensor)
            else:
                held.recurrent[layer, kind, number] = tensor
        return held.length

    def _copy_recurrent(self, slot: int) -> RecurrentStates:
        return {key: tensor.to("cpu", copy=True) for key, tensor in self._slots[slot].recurrent.items()}

    def _forward(self, slots: Sequence[int], tokens: Sequence[Sequence[int]]) -> list[Logits]:
        """Append equally many tokens to each slot; the logits after each slot's last."""
        self._batch[:] = [self._slots[slot] for slot in slots]
        device, count = self._model.device, len(tokens[0])
        longest = max(slot.length for slot in self._batch)
        lengths = torch.tensor([[slot.length] for slot in self._batch], device=device)
        with torch.inference_mode():
            for layer in self._recurrent:
                layer.gather()
            output = self._model(
                input_ids=torch.tensor(tokens, device=device),
                position_ids=lengths + torch.arange(count, device=device),
                attention_mask=torch.arange(longest + count, device=device) >= longest - lengths,
                use_cache=True,
                logits_to_keep=1,
                **self._cache,
            )
            for layer in self._recurrent:
                layer.scatter()
        if not (self._batch[0].recurrent if self._recurrent else self._batch[0].keys_and_values):
            raise EngineDownError("This model keeps no ordinary KV cache. Use another --engine.")
        for slot in self._batch:
            slot.length += count
        return list(output.logits[:, -1].float().cpu().numpy())
