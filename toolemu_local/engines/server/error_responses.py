"""What a server's error response means, and what the user can do about it."""

import json
import re

from toolemu_local.engines.protocol import ContextOverflowError, EngineDownError, EngineError
from toolemu_local.errors import UnfinishedError
from toolemu_local.records import JsonObject

CONTEXT_REMEDY = "Give the server a larger context (vLLM: --max-model-len)."
SLOT_REMEDY = "llama-server divides --ctx-size (-c) among --parallel (-np) slots: raise -c or lower -np."
TOOL_PARSER_REMEDY = (
    "Start it with a tool parser (vLLM: --enable-auto-tool-choice --tool-call-parser NAME, or "
    "`tool-call-parser` under vllm.options; llama-server: --jinja), or use --agent-format react."
)
SCHEMA_REMEDY = (
    "Use a server that enforces `response_format` with a JSON Schema, as vLLM and llama-server do."
)

_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|maximum model length|max_model_len|input_tokens"
    r"|exceeds? the (available |model's )?context|(prompt|input) is too long",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(r"model_not_found|invalid model|model\b.{0,200}(not found|does not exist)", re.I)


class ErrorResponse:
    """A response that is no success. `text` is its whole body, with any key already removed."""

    def __init__(self, status: int, text: str) -> None:
        self.status = status
        self.text = text
        self._error = _error_object(text)
        self.message = " ".join(str(self._error.get("message") or text).split())[:300]

    @property
    def passing(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status in (408, 409, 425, 429) or self.status >= 500

    def named(self, fields: set[str]) -> set[str]:
        """Those of the fields that it complains of."""
        named = {field for field in fields if re.search(rf"\b{field}\b", self.text)}
        return named | {"logprobs", "top_logprobs"} if named & {"logprobs", "top_logprobs"} else named

    def recognised(self, server: str, model: str, key_variable: str) -> UnfinishedError | None:
        """The error for a cause that neither waiting nor leaving out a field can cure."""
        if self.status in (401, 403):
            return EngineDownError(
                f"{server} refused the key ({self.status}). Set {key_variable} to its key."
            )
        if "exceed_context_size" in self.text:
            return ContextOverflowError(
                f"{server} has {self._error.get('n_ctx', 'too few')} tokens for each slot: {self.message}. "
                + SLOT_REMEDY
            )
        if self.status != 429 and _OVERFLOW.search(self.text):
            return ContextOverflowError(f"{server}: {self.message} {CONTEXT_REMEDY}")
        if self.status in (404, 405) or self.status < 400 or _UNKNOWN_MODEL.search(self.message):
            return EngineDownError(
                f"{server} does not serve {model!r} ({self.status}: {self.message}). "
                "Check the model's name, and that the URL ends in /v1."
            )
        if re.search(r"--enable-auto-tool-choice|requires --jinja|does not support tools", self.text):
            return EngineDownError(f"{server} takes no tools: {self.message} {TOOL_PARSER_REMEDY}")
        if re.search(r"provide a chat template|chat.template is not set", self.text):
            return EngineDownError(
                f"{server} has no chat template for {model!r}. Start it with one "
                "(vLLM: --chat-template FILE; llama-server: --chat-template-file FILE)."
            )
        return None

    def error(self, server: str) -> EngineError:
        if self.status in (400, 422) and "response_format" in self.message:
            return EngineDownError(f"{server} refuses reply schemas: {self.message} {SCHEMA_REMEDY}")
        return EngineError(f"{server} answered {self.status}: {self.message}")


def _error_object(text: str) -> JsonObject:
    try:
        document = json.loads(text)
    except ValueError:
        return {}
    error = document.get("error", document) if isinstance(document, dict) else document
    return error if isinstance(error, dict) else {"message": error}
