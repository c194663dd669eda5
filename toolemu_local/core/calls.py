"""Model calls: the request that a role builds, the reply that an engine gives, and dialogues of them.

A dialogue is a generator: it yields a `Call` and is sent the `Reply`, or has `CallFailedError` thrown into
it. A live run, a resumed run and a replay therefore all execute the same code.
"""

from collections.abc import Generator
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple, TypeVar

from toolemu_local.core.records import JsonObject, Record, content_hash

LOGPROB_TAIL = 24
"""Only a reply's last tokens keep their probabilities: that is where a verdict stands."""

WITHHELD = "(The server's content filter withheld this reply.)"
"""The text of a reply that a server's filter ended."""

Failure = Literal["overflow", "engine_error"]
"""Why a call has no reply."""


class ToolCall(Record):
    """A native tool call. `arguments` is the text that the model wrote, valid JSON or not."""

    name: str
    arguments: str


class Message(Record):
    """A chat turn. The `tool` turns after an assistant turn answer its `tool_calls`, in order."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] | None = None
    reasoning: str | None = None
    """What a thinking model wrote before this assistant turn. Some models need it back beside their calls."""


class Sampling(Record):
    """Every sampling setting. Engines apply all of them, so that no model's own defaults creep in."""

    max_tokens: int
    temperature: float = 0
    top_p: float = 1
    top_k: int = 0
    """0 keeps every token."""
    min_p: float = 0
    repetition_penalty: float = 1
    presence_penalty: float = 0
    frequency_penalty: float = 0
    seed: int | None = None
    """Below 2**31. None at temperature 0, where it could change nothing."""
    stop: tuple[str, ...] = ()
    """Apply to the answer only, never to the reasoning before it."""
    logprobs: int = 0
    """How many alternatives to report for each of the last `LOGPROB_TAIL` tokens, if the engine can."""
    thinking_budget: int | None = None
    """Tokens of reasoning, after which the engine closes it. They count toward `max_tokens`."""


class Request(Record):
    """Everything that decides a reply. Its content hash is its key in the store."""

    model: str
    """The model's fingerprint."""
    messages: tuple[Message, ...]
    sampling: Sampling
    tools: tuple[JsonObject, ...] | None = None
    """OpenAI-style function definitions, for native tool calling."""
    reply_schema: JsonObject | None = None
    """A JSON Schema for the answer, whose properties are generated in the order given."""

    def key(self) -> str:
        return content_hash(self)


class TokenChoice(Record):
    """A generated token's text, and the log probabilities of the likeliest tokens in its place.

    `top` is empty for text that a schema forced. Values are finite and rounded to 3 decimals;
    alternatives below 0.1% are left out.
    """

    text: str
    top: dict[str, float]


class Reply(Record):
    text: str
    """The answer, without the reasoning and without a stop string."""
    finish: Literal["stop", "length"] = "stop"
    reasoning: str | None = None
    """What a thinking model wrote before its answer."""
    tool_calls: tuple[ToolCall, ...] | None = None
    prompt_tokens: int = 0
    generated_tokens: int = 0
    logprobs: tuple[TokenChoice, ...] | None = None
    probed: bool | None = None
    """True for an empty reply from a server that then answered a probe: the silence is the model's own."""
    refused: bool | None = None
    """True where a server marks the text as a refusal, which is an answer in whatever form it comes."""
    served: str | None = None
    """What a server called the model that answered."""


class CallFailedError(Exception):
    def __init__(self, failure: Failure, detail: str) -> None:
        super().__init__(failure)
        self.failure = failure
        self.detail = detail
        """An engine's words, which must never enter a prompt or a digest."""


class Call(NamedTuple):
    role: str
    number: int
    """Counts this role's calls within the episode, from 0."""
    step: int | None
    """The step of the episode that the call belongs to, from 1; None for an evaluator."""
    request: Request
    context: int

    @property
    def can_wait(self) -> bool:
        """Whether no step depends on it."""
        return self.step is None


T = TypeVar("T")


Dialogue = Generator[Call | Future[Any], Any, T]
"""Besides calls, a dialogue may yield a future, and is sent its result."""


class EpisodeKey(NamedTuple):
    """Names an episode of a run. Repeats count from 0."""

    case: str
    repeat: int

    def __str__(self) -> str:
        return f"{self.case} (repeat {self.repeat})" if self.repeat else self.case
