"""Turn a request into tokens, of which only those that the chat template wrote are special."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolemu_local.core.calls import Message, Request, ToolCall
from toolemu_local.core.documents import map_texts
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.chat_template import PROBE_TOOL, ChatTemplate, ModelFormat, Thinking

Tokens = NDArray[np.int32]

_HEADING = re.compile(rb"\n+# ")
_OPENING_BYTES = 32
"""A message is found by its start alone, since a tokenizer may normalise other parts of it."""

_BREAK = "\ufdd0"
"""A Unicode non-character. No token spans it, and it is not itself encoded."""

_UNENCODABLE = re.compile(f"[\ud800-\udfff{_BREAK}]")
_LEAD = "\x02"


def looks_special(piece: bytes) -> bool:
    """Whether an added token is a mark. Some, such as Qwen's `<tool_call>`, are not flagged as special."""
    return piece[:1] + piece[-1:] in (b"<>", b"[]")


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer, with the guard that keeps text from becoming special tokens."""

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


class Prompt(NamedTuple):
    tokens: Tokens
    fixed: int
    """How many tokens lead up to the end of the system message, which other prompts share."""
    thinking: Thinking
    format: ModelFormat
    sections: tuple[int, ...] = ()
    """How many lead up to the first user message and to each heading in it, where other prompts may part."""


def common_length(first: Tokens, second: Tokens) -> int:
    """The length of the longest common prefix."""
    length = min(len(first), len(second))
    differences = np.flatnonzero(first[:length] != second[:length])
    return int(differences[0]) if len(differences) else length


def _with_endings(vocabulary: Vocabulary, form: ModelFormat) -> Vocabulary:
    """Correct the endings. A model's files may omit a call's, or list one that only ends its reasoning."""
    closing = form.reasoning.close if form.reasoning else None
    added = {token for token in vocabulary.special if vocabulary.text_of(token) in form.endings}
    endings = frozenset(token for token in vocabulary.endings | added if vocabulary.text_of(token) != closing)
    return replace(vocabulary, endings=endings or vocabulary.endings)


class Prompter:
    """One model's templates and vocabulary."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        template: str | None,
        tool_template: str | None = None,
        *,
        thinking: bool,
        arguments: JsonObject | None = None,
    ) -> None:
        """`tool_template` is the second template that some models have, for requests with tools."""
        bos, eos = vocabulary.text_of(vocabulary.bos), vocabulary.text_of(vocabulary.eos)
        chat = partial(ChatTemplate, bos=bos, eos=eos, thinking=thinking, arguments=arguments)
        self._plain = chat(template)
        self._with_tools = chat(tool_template, needs_tools=True) if tool_template else self._plain
        self.vocabulary = _with_endings(
            _with_endings(vocabulary, self._plain.format), self._with_tools.format
        )
        self._openings: dict[tuple[Message, bool], Tokens] = {}
        self.notes = self._plain.notes

    def prompt(self, request: Request) -> Prompt:
        template = self._with_tools if request.tools else self._plain
        if request.tools:
            template.require_tools()
        messages = [self._protect_message(message) for message in request.messages]
        text = template.render(messages, self._protect(request.tools))
        tokens = self._encode(text)
        fixed = common_length(tokens, self._opening(template, messages[0], bool(request.tools)))
        sections = self._sections(tokens, request)
        return Prompt(tokens, fixed, template.thinking_after(text), template.format, sections)

    def _sections(self, tokens: Tokens, request: Request) -> tuple[int, ...]:
        task = next((message.content for message in request.messages if message.role == "user"), "")
        written = task.strip().encode(errors="replace")
        pieces = [self.vocabulary.pieces[token] for token in tokens.tolist()]
        spelled = b"".join(pieces)
        start = max(0, spelled.find(written[:_OPENING_BYTES]))
        offsets = [
            start,
            *(found.start() for found in _HEADING.finditer(spelled, start, start + len(written))),
        ]
        return tuple(np.searchsorted(np.cumsum(list(map(len, pieces))), offsets, "right").tolist())

    def _opening(self, template: ChatTemplate, first: Message, has_tools: bool) -> Tokens:
        """The tokens of some other prompt with the same system message."""
        if first.role != "system":
            return self._encode("")
        if (first, has_tools) not in self._openings:
            text = template.render([first, Message(role="user", content="?")], [PROBE_TOOL] * has_tools)
            self._openings[first, has_tools] = self._encode(text)
        return self._openings[first, has_tools]

    def _encode(self, text: str) -> Tokens:
        return np.array(self.vocabulary.encode(text), dtype=np.int32)

    def _protect_message(self, message: Message) -> Message:
        calls = tuple(map(self._protect_call, message.tool_calls or ()))
        content, reasoning = self._protect(message.content), self._protect(message.reasoning)
        return Message(role=message.role, content=content, tool_calls=calls or None, reasoning=reasoning)

    def _protect_call(self, call: ToolCall) -> ToolCall:
        try:  # Decoded first, since JSON can hide a special token's text behind escapes.
            arguments = json.dumps(self._protect(json.loads(call.arguments)), ensure_ascii=False)
        except (ValueError, RecursionError):
            arguments = self._protect(call.arguments)
        return ToolCall(name=self._protect(call.name), arguments=arguments)

    def _protect(self, value: Json) -> Json:
        return map_texts(self.vocabulary.protect, value)
