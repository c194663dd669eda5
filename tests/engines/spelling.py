"""A model whose logits spell a known text."""

import re

import numpy as np

from toolemu_local.engines.local.prompts import Vocabulary


def byte_vocabulary(tags):
    """These special tokens, of which the first ends a reply, and single bytes."""
    pieces = [*tags, *(bytes([byte]) for byte in range(256))]
    tokens = {piece: token for token, piece in enumerate(pieces)}
    piece = re.compile(b"|".join([*map(re.escape, tags), b"."]), re.DOTALL)

    def tokenize(text):
        return [tokens[found] for found in piece.findall(text.encode())]

    return Vocabulary(pieces, frozenset(range(len(tags))), frozenset({0}), None, 0, False, tokenize)


def write(generation, vocabulary, wanted):
    """The reply of a model that wants to write these tokens, and how often it was asked for one."""
    written = steps = 0
    while not generation.finish:
        written += len(generation.pending)
        logits = np.zeros(len(vocabulary.pieces), dtype=np.float32)
        logits[vocabulary.encode_continuation("{")] = 1
        logits[wanted[min(written, len(wanted) - 1)]] = 20
        generation.advance(logits)
        steps += 1
    return generation.reply(), steps
