"""The metadata at the head of a GGUF file.

`gguf.GGUFReader` takes 14 s and 600 MB for Llama 3's vocabulary, which this reader skips in 0.2 s.
"""

import math
import mmap
import struct
from pathlib import Path
from typing import Any, NamedTuple

from toolemu_local.core.errors import InputError

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING = 8
_LONGEST_ARRAY = 1024

_FILE_TYPES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 7: "Q8_0", 8: "Q5_0", 9: "Q5_1", 10: "Q2_K", 11: "Q3_K_S",
    12: "Q3_K_M", 13: "Q3_K_L", 14: "Q4_K_S", 15: "Q4_K_M", 16: "Q5_K_S", 17: "Q5_K_M", 18: "Q6_K",
    19: "IQ2_XXS", 20: "IQ2_XS", 21: "Q2_K_S", 22: "IQ3_XS", 23: "IQ3_XXS", 24: "IQ1_S", 25: "IQ4_NL",
    26: "IQ3_S", 27: "IQ3_M", 28: "IQ2_S", 29: "IQ2_M", 30: "IQ4_XS", 31: "IQ1_M", 32: "BF16", 36: "TQ1_0",
    37: "TQ2_0", 38: "MXFP4",
}  # fmt: skip


class GgufHeader(NamedTuple):
    fields: dict[str, Any]
    """Without arrays of strings and long arrays, such as the vocabulary."""
    parameters: int
    vocabulary: int = 0

    @property
    def precision(self) -> str:
        return _FILE_TYPES.get(self.fields.get("general.file_type", -1), "GGUF")

    def of_model(self, key: str) -> Any:
        return self.fields.get(f"{self.fields.get('general.architecture')}.{key}")

    def number(self, key: str, layer: int | None = None) -> int:
        """Of the model, or 0. Where each layer has its own, that of `layer`, or else the largest."""
        value = self.of_model(key) or 0
        if isinstance(value, list):
            value = value[layer] if layer is not None and layer < len(value) else max(value)
        return int(value)


def read_header(path: Path) -> GgufHeader:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _Reader(data).header()
    except (ValueError, KeyError, OverflowError, RecursionError, struct.error):
        raise InputError(f"{path} is not a whole GGUF file. Download or copy it again.") from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data

    def header(self) -> GgufHeader:
        if self._data.read(4) != b"GGUF" or self._number("I") not in (2, 3):
            raise ValueError
        tensors, count = self._number("Q"), self._number("Q")
        fields = {self._string(): self._value(self._number("I")) for _ in range(count)}
        parameters = last_offset = vocabulary = 0
        for _ in range(tensors):
            name, sides = self._string(), [self._number("Q") for _ in range(self._number("I"))]
            parameters += math.prod(sides)
            if name == "token_embd.weight":
                vocabulary = math.prod(sides[1:])
            self._number("I")
            last_offset = max(last_offset, self._number("Q"))
        if self._data.tell() + last_offset > len(self._data):
            raise ValueError
        kept = {key: value for key, value in fields.items() if value is not None}
        return GgufHeader(kept, parameters, vocabulary)

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._string()
        if kind in _SCALARS:
            return self._number(_SCALARS[kind])
        kind, count = self._number("I"), self._number("Q")
        if kind == _STRING:
            for _ in range(count):
                self._data.seek(self._number("Q"), 1)
        elif kind in _SCALARS and count > _LONGEST_ARRAY:
            self._data.seek(count * struct.calcsize(_SCALARS[kind]), 1)
        else:
            return [self._value(kind) for _ in range(count)]
        return None

    def _number(self, code: str) -> Any:
        return struct.unpack("<" + code, self._data.read(struct.calcsize(code)))[0]

    def _string(self) -> str:
        return self._data.read(self._number("Q")).decode("utf-8", "replace")
