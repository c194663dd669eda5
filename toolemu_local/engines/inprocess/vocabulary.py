"""A tokenizer, and the guard that keeps text from becoming special tokens."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

_BREAK = "\ufdd0"
"""A Unicode non-character. No token spans it, and it is not itself encoded."""

_UNENCODABLE = re.compile(f"[\ud800-\udfff{_BREAK}]")
_LEAD = "\x02"


def looks_special(piece: bytes) -> bool:
    """For added tokens that are not flagged as special, such as Qwen's `<tool_call>`."""
    return piece[:1] + piece[-1:] in (b"<>", b"[]")


@dataclass(frozen=True)
class Vocabulary:
    pieces: Sequence[bytes]
    """The text of every token, special ones included."""
    special: frozenset[int]
    endings: frozenset[int]
    """The tokens that end a reply."""
    bos: int | None
    eos: int | None
    adds_bos: bool
    tokenize: Callable[[str], list[int]]
    """Reads special tokens in the text, and adds none."""

    def text_of(self, token: int | None) -> str:
        return "" if token is None else self.pieces[token].decode(errors="replace")

    def protect(self, text: str) -> str:
        """Mark text so that `encode` spells out any special token in it."""
        return self._special_start.sub(rf"\g<0>{_BREAK}", _UNENCODABLE.sub("\ufffd", text))

    def encode(self, prompt: str) -> list[int]:
        """The tokens of a whole prompt, with one BOS where the model or its template wants one."""
        first, _, rest = prompt.partition(_BREAK)
        tokens = self.tokenize(first) + self.encode_continuation(rest)
        if self.bos is not None and self.adds_bos and tokens[:1] != [self.bos]:
            return [self.bos, *tokens]
        return tokens

    def encode_continuation(self, text: str) -> list[int]:
        """The tokens of text that follows other text, so without the space that SentencePiece adds."""
        tokens = []
        for part in filter(None, text.split(_BREAK)):
            led = self.tokenize(_LEAD + part)
            tokens += led[len(self._lead) :] if led[: len(self._lead)] == self._lead else self.tokenize(part)
        return tokens

    @cached_property
    def _lead(self) -> list[int]:
        return self.tokenize(_LEAD)

    @cached_property
    def _special_start(self) -> re.Pattern[str]:
        """Matches the first character of a special token's text."""
        texts = sorted(text for text in map(self.text_of, self.special) if len(text) > 1)
        if not texts:
            return re.compile("(?!)")
        initials = re.escape("".join({text[0] for text in texts}))
        return re.compile(f"(?=[{initials}])(?={'|'.join(map(re.escape, texts))}).", re.DOTALL)
