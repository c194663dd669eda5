"""Hold an answer to a JSON Schema, with llguidance."""

import json
from typing import Any

import numpy as np
from llguidance import LLMatcher, LLParserLimits, LLTokenizer, TokenizerWrapper
from numpy.typing import NDArray

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.local.prompts import Vocabulary
from toolemu_local.engines.protocol import EngineError

_SPECIAL_MARK = b"\xff"
_BOUNDS = {"pattern", "maxLength", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
# With fixed white space a model cannot pad for ever, and punctuation is forced text.
_OPTIONS: Any = {
    "whitespace_flexible": False,
    "whitespace_pattern": None,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,
}


class Grammar:
    """One answer's way through its schema."""

    def __init__(self, matcher: LLMatcher, vocabulary_size: int) -> None:
        self._matcher = matcher
        self._size = vocabulary_size
        self._check()

    @property
    def complete(self) -> bool:
        return self._matcher.is_stopped()

    def allowed(self) -> NDArray[np.bool_]:
        bits = np.frombuffer(self._matcher.compute_bitmask(), dtype=np.uint8)
        self._check()
        return np.unpackbits(bits, count=self._size, bitorder="little").view(np.bool_)

    def forced(self) -> list[int]:
        """The tokens that must come next, and so need no choice."""
        return self._matcher.compute_ff_tokens()

    def accept(self, token: int) -> None:
        self._matcher.consume_token(token)
        self._check()

    def _check(self) -> None:
        if self._matcher.is_error():
            cause = self._matcher.get_error().strip().partition("\n")[0]
            raise EngineError(f"The reply schema cannot be enforced: {cause}")


class GrammarCompiler:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._size = len(vocabulary.pieces)
        self._tokenizer = LLTokenizer(
            TokenizerWrapper(_Tokenizer(vocabulary)),
            eos_token=sorted(vocabulary.endings),
            slices=LLTokenizer.json_slices(),
        )

    def start(self, schema: JsonObject) -> Grammar:
        """A grammar for one answer. What llguidance cannot express is left to the roles' validation."""
        try:
            return self._compile(schema)
        except EngineError:
            return self._compile(self._relaxed(schema))

    def _compile(self, schema: JsonObject) -> Grammar:
        text = json.dumps(schema, ensure_ascii=False).encode(errors="replace").decode()
        try:
            grammar = LLMatcher.grammar_from_json_schema(text, overrides=_OPTIONS)
        except ValueError as error:
            raise EngineError(f"The reply schema cannot be enforced: {error}") from error
        limits = LLParserLimits(verbose_errors=False)
        return Grammar(LLMatcher(self._tokenizer, grammar, log_level=0, limits=limits), self._size)

    def _relaxed(self, schema: Json) -> Json:
        """The schema without the constraints that fail on their own, such as a pattern with a look-ahead."""
        if isinstance(schema, list):
            return [self._relaxed(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        failing = {
            key
            for key in schema.keys() & _BOUNDS
            if isinstance(schema[key], str | int | float) and not self._compiles({key: schema[key]})
        }
        patterns = schema.get("patternProperties")
        names: JsonObject = {key: {} for key in patterns} if isinstance(patterns, dict) else {}
        if names and not self._compiles({"patternProperties": names}):
            failing |= {"patternProperties", "additionalProperties"}
        return {
            key: value if key in ("const", "enum") else self._relaxed(value)
            for key, value in schema.items()
            if key not in failing
        }

    def _compiles(self, schema: JsonObject) -> bool:
        try:
            self._compile(schema)
        except EngineError:
            return False
        return True


class _Tokenizer:
    """A vocabulary in the shape that llguidance asks for."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self.bos_token_id = vocabulary.bos
        self.eos_token_id = min(vocabulary.endings)
        special = vocabulary.special | vocabulary.endings
        self.tokens = [
            _SPECIAL_MARK + piece if token in special else piece
            for token, piece in enumerate(vocabulary.pieces)
        ]
        self._bytes = {piece[0]: token for token, piece in enumerate(self.tokens) if len(piece) == 1}

    def __call__(self, text: bytes) -> list[int]:
        """Encode forced text; byte by byte where the tokenizer would normalise it."""
        tokens = self._vocabulary.encode_continuation(self._vocabulary.protect(text.decode()))
        if b"".join(self.tokens[token] for token in tokens) == text:
            return tokens
        return [self._bytes[byte] for byte in text if byte in self._bytes]
