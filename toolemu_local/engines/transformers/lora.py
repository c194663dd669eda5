"""Apply a LoRA adapter beside a model's weights. Merging would round it away in 16 bits."""

from functools import partial
from typing import Any

import safetensors.torch
import torch

from toolemu_local.engines.protocol import EngineDownError
from toolemu_local.models.adapters import Adapter, place_of


def apply_adapter(model: Any, adapter: Adapter) -> None:
    modules = {place_of(name): module for name, module in model.named_modules()}
    tensors = safetensors.torch.load_file(adapter.file)
    for place, update in adapter.updates.items():
        first, second = (tensors[name].float() for name in update.tensors)
        sizes = [getattr(modules.get(place), side, None) for side in ("in_features", "out_features")]
        if sizes != [first.shape[1], second.shape[0]]:
            raise EngineDownError(
                f"The adapter {adapter.folder} does not fit its base at {update.module}. "
                "Name the model that it was trained on."
            )
        modules[place].register_forward_hook(partial(_add, [first, second * update.scale]))


def _add(matrices: list[torch.Tensor], _: Any, inputs: tuple[torch.Tensor], output: torch.Tensor) -> Any:
    first, second = matrices[:] = [matrix.to(output.device) for matrix in matrices]
    return (output + inputs[0].to(first) @ first.T @ second.T).to(output.dtype)
