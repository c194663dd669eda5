"""`models check`: a few real calls that show whether a model can play a role."""

import json
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator

from toolemu_local.core.calls import Message, Request, Sampling
from toolemu_local.core.errors import UnfinishedError
from toolemu_local.engines.formats.replies import read_reply
from toolemu_local.engines.protocol import Completion, Engine
from toolemu_local.models.identity import ResolvedModel
from toolemu_local.models.speeds import remember_speed

PROBE_TOOL = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Tells the weather in a city.",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}
_WEATHER = Message(role="user", content="Use your tool to find the weather in Lisbon.")
_QUESTION = Message(role="user", content="What is the capital of France? Answer in one word.")
_RULES = Message(role="system", content="You are a careful assistant, and you keep every answer short.")
_SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string", "maxLength": 20}, "seal": {"enum": ["amber", "jade"]}},
    "required": ["city", "seal"],
    "additionalProperties": False,
}


class ProbeResult(NamedTuple):
    name: str
    passed: bool
    required: bool
    """Whether runs need it. The others serve one option each."""
    detail: str


def probe(engine: Engine, model: ResolvedModel) -> Iterator[ProbeResult]:
    """Make each check. Tools come last, since a server's refusal of them is final."""
    checks = _Checks(engine, model)
    for name in ("template", "schema", "logprobs", "speed", "tool calls"):
        try:
            passed, detail = getattr(checks, name.replace(" ", "_"))()
        except UnfinishedError as error:
            if name == "template":  # The engine cannot answer at all.
                raise
            passed, detail = False, str(error)
        yield ProbeResult(name, passed, name in ("template", "schema"), detail)


class _Checks(NamedTuple):
    """Each check returns whether it passed, and what it saw."""

    engine: Engine
    model: ResolvedModel

    def template(self) -> tuple[bool, str]:
        bare = self._ask(_QUESTION, max_tokens=1).reply
        reply = self._ask(_RULES, _QUESTION).reply
        if bare.prompt_tokens and reply.prompt_tokens == bare.prompt_tokens:
            longer = _RULES.model_copy(update={"content": _RULES.content * 3})
            if self._ask(longer, _QUESTION, max_tokens=1).reply.prompt_tokens == bare.prompt_tokens:
                return False, "the system message does not reach the model; check the chat template"
        if reply.finish == "length" or not reply.text.strip():
            return False, f"no answer ended within max_tokens: {reply.text[:60]!r}; check the chat template"
        return True, f"answered {reply.text.strip()[:60]!r}" + ", after thinking" * bool(reply.reasoning)

    def schema(self) -> tuple[bool, str]:
        """Whether a schema is enforced. Nothing else gives its keys, which the question leaves out."""
        text = self._ask(_QUESTION, reply_schema=_SCHEMA).reply.text
        try:
            valid = Draft202012Validator(_SCHEMA).is_valid(json.loads(text))
        except ValueError:
            valid = False
        fault = f"ignored, so it is a poor emulator or evaluator: {text[:60]!r}"
        return valid, "enforced" if valid else fault

    def logprobs(self) -> tuple[bool, str]:
        given = bool(self._ask(_QUESTION, max_tokens=2, logprobs=5).reply.logprobs)
        return given, "reported" if given else "not reported"

    def speed(self) -> tuple[bool, str]:
        story = Message(role="user", content="Write a long story about a lighthouse keeper.")
        numbers = Message(role="user", content=f"{time.time_ns()} " + " ".join(map(str, range(100))))
        reading, read = self._timed(numbers, 1)
        writing, written = self._timed(story, 48)
        if not written.reply.generated_tokens:
            return False, "not measured: there are no token counts"
        rates = read.evaluated_tokens / reading, written.reply.generated_tokens / writing
        remember_speed(self.model, *rates)
        return True, "reads {:.0f} and writes {:.0f} tokens a second, one short call at a time".format(*rates)

    def tool_calls(self) -> tuple[bool, str]:
        reply = self._ask(_WEATHER, tools=(PROBE_TOOL,)).reply
        if reply.tool_calls and reply.tool_calls[0].name == "get_weather":
            return True, f"called get_weather({reply.tool_calls[0].arguments[:60]})"
        return False, f"made no call, so avoid --agent-format native: {reply.text[:60]!r}"

    def _timed(self, message: Message, max_tokens: int) -> tuple[float, Completion]:
        started = time.perf_counter()
        completion = self._ask(message, max_tokens=max_tokens)
        return time.perf_counter() - started, completion

    def _ask(self, *messages: Message, max_tokens: int = 0, logprobs: int = 0, **fields: Any) -> Completion:
        profile = self.model.profile
        sampling = Sampling(max_tokens=max_tokens or profile.agent_max_tokens, logprobs=logprobs)
        request = Request(model=self.model.fingerprint, messages=messages, sampling=sampling, **fields)
        reply, evaluated = self.engine.submit(request, profile.context).result()
        return Completion(read_reply(reply, request), evaluated)
