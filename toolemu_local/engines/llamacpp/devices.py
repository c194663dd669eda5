"""Lists the devices of a build of llama.cpp as JSON: `python devices.py LIBRARY_FOLDER`.

It is a process of its own because it starts the GPUs' drivers, which hold memory and may crash.
llama-cpp-python has no binding for these functions.
"""

import ctypes
import json
import sys
from pathlib import Path

_KINDS = {0: "cpu", 1: "gpu", 2: "integrated"}


def main(folder: Path) -> None:
    def library(name: str) -> ctypes.CDLL:
        files = (folder / file for file in (f"lib{name}.so", f"lib{name}.dylib", f"{name}.dll"))
        return ctypes.CDLL(str(next(filter(Path.is_file, files))))

    base, registry = library("ggml-base"), library("ggml")
    registry.ggml_backend_dev_get.restype = ctypes.c_void_p
    base.ggml_backend_dev_description.restype = ctypes.c_char_p
    devices = []
    for index in range(registry.ggml_backend_dev_count()):
        device = ctypes.c_void_p(registry.ggml_backend_dev_get(ctypes.c_size_t(index)))
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        base.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        name = base.ggml_backend_dev_description(device).decode(errors="replace").strip()
        kind = _KINDS.get(base.ggml_backend_dev_type(device))
        devices.append({"kind": kind, "name": name, "memory": total.value, "free": free.value})
    print(f"\n{json.dumps(devices)}")  # Drivers print too.


if __name__ == "__main__":
    main(Path(sys.argv[1]))
