"""What a server's error response means, and what the user can do about it."""

import json
import re

from toolemu_local.core.records import JsonObject
from toolemu_local.engines.protocol import EngineDownError, EngineError

TOOL_PARSER_REMEDY = (
    "Start it with a tool parser (vLLM: --enable-auto-tool-choice --tool-call-parser NAME, or "
    "`tool-call-parser` under vllm.options; llama-server: --jinja), or use --agent-format react."
)
SCHEMA_REMEDY = (
    "Use a server that enforces `response_format` with a JSON Schema, as vLLM and llama-server do."
)
BUDGET_REMEDY = (
    "Give the model's entry `thinking_budget: null`, or use llama-server, or vLLM with a --reasoning-parser."
)

_BUSY = (408, 409, 425, 429, 502, 503, 504, 529)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|max(imum)?[ _]model[ _]len|(prompt|input) is too long"
    r"|(exceeds?|longer than) the ([\w']+ )?context|\bn_ctx\b",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r'context (?:length|size|window) (?:is |of )?(?:only )?\(?(\d+) tokens|\bn_ctx"?\W{1,3}(\d+)', re.I
)
_UNKNOWN_MODEL = re.compile(r"model_not_found|invalid model|model\b.{0,200}(not found|does not exist)", re.I)
_CALL = re.compile(r"(tool|function)[ _-]?(call|use)", re.IGNORECASE)
_UNREADABLE = re.compile(r"\bpars(e|ing)|malformed|invalid (json|character)", re.IGNORECASE)
_PARSERS_OWN = re.compile(
    r"XML syntax error|Failed to parse input|invalid character '|unexpected end of JSON"
)
"""How Ollama's and llama-server's readers of a model's output begin an error that names no call."""
_OF_THE_REQUEST = re.compile(r"template|jinja|messages", re.IGNORECASE)
_MODELS_WORDS = re.compile(r"raw='(.*)', err=|at pos \d+: (.*)", re.DOTALL)


class ErrorResponse:
    """A response that holds no whole reply. `text` is its body, with any key already removed."""

    def __init__(self, status: int, text: str) -> None:
        error = _error_object(text)
        message = str(error.get("message") or text)
        self._shown = f"{status} without a whole chat reply" if 200 <= status < 300 else str(status)
        if 200 <= status < 300:
            code = error.get("code")
            status = code if isinstance(code, int) and 400 <= code < 600 else 500
        self.status = status
        self.message = " ".join(message.split())[:300]
        # What the model wrote may be quoted, and must not be taken for the server's words.
        quote = _MODELS_WORDS.search(message)
        self.models_words = (
            (quote[1] or quote[2] or "") if quote else str(error.get("failed_generation") or "")
        )
        self._failed_generation = error.get("code") == "tool_use_failed"
        self._opening = str(error.get("message") or "")[: min(quote.start() if quote else 100, 100)]
        self._words = message[: quote.start()] if quote else json.dumps(error) if error else text

    @property
    def busy(self) -> bool:
        """Whether the status says that the request is not at fault."""
        return self.status in _BUSY

    @property
    def may_pass(self) -> bool:
        return self.busy or self.status >= 500

    @property
    def too_long(self) -> bool:
        """A failing server's talk of its context proves nothing: other calls may have filled it."""
        return not self.may_pass and bool(_TOO_LONG.search(self._words))

    @property
    def stated_window(self) -> int | None:
        return min((int(one or other) for one, other in _STATED_WINDOW.findall(self._words)), default=None)

    def unparsed_call(self, *, with_tools: bool) -> bool:
        """Whether it says that it could not read a call that the model wrote."""
        if self._failed_generation or self.status != 500 or _OF_THE_REQUEST.search(self._opening):
            return self._failed_generation
        if _CALL.search(self._opening):
            return bool(_UNREADABLE.search(self._opening))
        return with_tools and bool(_PARSERS_OWN.match(self._opening))

    def lasting(self, server: str, model: str, revision: str | None) -> EngineDownError | None:
        """The error for a cause that neither waiting nor another wording can cure."""
        if self.busy:
            return None
        if self.status in (404, 405) or self.status < 400 or _UNKNOWN_MODEL.search(self._words):
            advice = f" {escape_advice(model, revision)}" if revision else ""
            return EngineDownError(
                f"{server} does not serve {model!r} ({self.status}: {self.message}). "
                f"Check the model's name, and that the URL ends in /v1.{advice}"
            )
        if re.search(r"--enable-auto-tool-choice|requires --jinja", self._words):
            return EngineDownError(f"{server} takes no tools: {self.message} {TOOL_PARSER_REMEDY}")
        if "does not support tools" in self._words:
            return EngineDownError(f"{server}: {self.message}. Use --agent-format react or json.")
        if "does not support thinking" in self._words:
            return EngineDownError(f"{server}: {self.message}. Give its entry `thinking: false`.")
        if re.search(r"provide a chat template|chat.template is not set", self._words):
            return EngineDownError(
                f"{server} has no chat template for {model!r}. Start it with one "
                "(vLLM: --chat-template FILE; llama-server: --chat-template-file FILE)."
            )
        return None

    def error(self, server: str, key_variable: str, advice: str = "") -> EngineError:
        if self.status in (401, 403):
            return EngineDownError(
                f"{server} refused the key ({self.status}). Set {key_variable} to its key."
            )
        if self.status in (400, 422) and "response_format" in self.message:
            return EngineDownError(f"{server} refuses reply schemas: {self.message} {SCHEMA_REMEDY}")
        return EngineError(f"{server} answered {self._shown}: {self.message} {advice}".strip())


def escape_advice(model: str, revision: str) -> str:
    return f"If you mean the model whose id is {model}@{revision}, write #{model}%40{revision}."


def _error_object(text: str) -> JsonObject:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    error = (document.get("error") or document) if isinstance(document, dict) else document
    return error if isinstance(error, dict) else {"message": error}
