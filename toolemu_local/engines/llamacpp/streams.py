"""A sequence's state as llama.cpp writes it, made to suit a context with another number of slots.

On a CPU each slot is a stream. After a header, each attention cache gives the number of streams and then,
for each, a count of cells and those cells. Only the sequence's own stream has any, and llama.cpp reads them
from whichever that is, but refuses another number of streams.
"""

import struct
from collections.abc import Iterator

HEADER_BYTES = 8
_NUMBER = struct.Struct("=I")


def with_streams(state: memoryview, cache_bytes: list[int], streams: int) -> bytearray:
    """`cache_bytes` are the sizes of the attention caches. A recurrent state may follow them.

    Where one of these is really several, llama.cpp refuses the result, as it would have the original.
    """

    def parts() -> Iterator[bytes | memoryview]:
        yield state[:HEADER_BYTES]
        start = HEADER_BYTES
        for size in filter(None, cache_bytes):
            yield from _cache_with_streams(state[start : start + size], streams)
            start += size
        yield state[start:]

    return bytearray().join(parts())


def _cache_with_streams(cache: memoryview, streams: int) -> list[bytes | memoryview]:
    (written,) = _NUMBER.unpack_from(cache)
    if written == streams:
        return [cache]
    counts = (_NUMBER.unpack_from(cache, _NUMBER.size * (1 + stream))[0] for stream in range(written))
    own = next((stream for stream, count in enumerate(counts) if count), 0)
    cells = cache[_NUMBER.size * (1 + own) : len(cache) - _NUMBER.size * (written - 1 - own)]
    return [_NUMBER.pack(streams), bytes(_NUMBER.size * (streams - 1)), cells]
