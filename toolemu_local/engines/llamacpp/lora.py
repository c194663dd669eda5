"""Write a LoRA adapter as the GGUF file that llama.cpp applies beside a model's weights."""

from contextlib import closing
from pathlib import Path

import gguf
from gguf.utility import SafetensorsLocal

from toolemu_local.engines.llamacpp import LORA_ARCHITECTURES, LORA_MODULES
from toolemu_local.engines.llamacpp.convert import as_float32, paired_rows
from toolemu_local.models.adapters import Adapter
from toolemu_local.models.weights import GgufHeader


def write_adapter(adapter: Adapter, base: GgufHeader, target: Path) -> None:
    """The scales go into the second matrices, since the file has room for only one."""
    architecture = str(base.architecture)
    head_size = base.number("attention.key_length")
    head_size = head_size or base.number("embedding_length") // base.number("attention.head_count")
    tensors = SafetensorsLocal(adapter.file).tensors
    with closing(gguf.GGUFWriter(target, architecture)) as writer:
        writer.add_type(gguf.GGUFType.ADAPTER)
        writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
        for (layer, module), update in adapter.updates.items():
            name = f"blk.{layer}.{LORA_MODULES[module]}.weight"
            first, second = (as_float32(tensors[it]) for it in update.tensors)
            if LORA_ARCHITECTURES[architecture]:
                second = paired_rows(name, second, head_size)
            writer.add_tensor(f"{name}.lora_a", first)
            writer.add_tensor(f"{name}.lora_b", second * update.scale)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
