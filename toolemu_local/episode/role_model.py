"""How a role asks its model without knowing who answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from toolemu_local.core.calls import Call, Dialogue, Message, Reply, Request, Sampling
from toolemu_local.core.records import JsonObject, content_hash, plain
from toolemu_local.episode.jsontext import read_object
from toolemu_local.episode.parsing import CUT_OFF
from toolemu_local.episode.prompts import Prompts
from toolemu_local.episode.schemas import bounded
from toolemu_local.models.identity import RoleSettings
from toolemu_local.suites.conformance import problems


class Structured(NamedTuple):
    value: JsonObject | None
    """None if no attempt was valid."""
    reply: Reply
    """The last attempt."""
    repairs: int
    faults: Sequence[str] = ()


class RoleModel:
    """Builds one role's requests within one episode."""

    def __init__(self, role: str, settings: RoleSettings, seed_source: Sequence[str | int]) -> None:
        """`seed_source` is what the sampling seeds derive from: the run's seed, the case and the repeat."""
        self.role = role
        self.settings = settings
        self._seed_source = seed_source
        self._asked = 0

    def ask(
        self,
        messages: Sequence[Message],
        *,
        step: int | None = None,
        schema: JsonObject | None = None,
        tools: tuple[JsonObject, ...] | None = None,
        stop: tuple[str, ...] = (),
        logprobs: int = 0,
        changes: JsonObject | None = None,
    ) -> Dialogue[Reply]:
        """`changes` replace fields of the role's sampling, though they cannot raise its reply limit."""
        changes = dict(changes or {})
        limit = min(changes.pop("max_tokens", self.settings.max_tokens), self.settings.max_tokens)
        temperature = changes.pop("temperature", self.settings.temperature)
        settings, number = self.settings, self._asked
        self._asked += 1
        sampling = Sampling(
            max_tokens=limit,
            temperature=temperature,
            seed=self._seed(number) if temperature else None,
            stop=stop,
            logprobs=logprobs,
            thinking_budget=settings.thinking_budget,
            **(plain(settings.sampler) if settings.sampler and temperature else {}) | changes,
        )
        if schema is not None and settings.bounds:
            schema = bounded(schema, settings.bounds)
        request = Request(
            model=settings.model,
            messages=tuple(messages),
            sampling=sampling,
            tools=tools,
            reply_schema=schema,
        )
        reply: Reply = yield Call(self.role, number, step, request, settings.context)
        return reply

    def ask_structured(
        self,
        messages: Sequence[Message],
        schema: JsonObject,
        prompts: Prompts,
        *,
        max_repairs: int,
        step: int | None = None,
        logprobs: int = 0,
        review: Callable[[JsonObject], list[str]] = lambda _: [],
    ) -> Dialogue[Structured]:
        """Ask under a schema and validate anyway; an invalid reply is asked for again with the complaint.

        `review` finds the faults that no schema can.
        """
        conversation = list(messages)
        for repairs in range(max_repairs + 1):
            reply = yield from self.ask(conversation, step=step, schema=schema, logprobs=logprobs)
            value = read_object(reply)
            if value is None:
                faults = [CUT_OFF if reply.finish == "length" else "it is not a JSON object"]
            else:
                faults = problems(value, schema) or review(value)
            if not faults:
                return Structured(value, reply, repairs)
            conversation += retry_turns(reply, prompts.render("repair", problems=faults))
        return Structured(None, reply, max_repairs, faults)

    def _seed(self, number: int) -> int:
        return int(content_hash([*self._seed_source, self.role, number])[-8:], 16) % 2**31


def retry_turns(reply: Reply, complaint: str) -> list[Message]:
    # Some chat templates refuse an empty turn.
    said = reply.text.strip() or "(no reply)"
    return [Message(role="assistant", content=said), Message(role="user", content=complaint)]


def opening(system: str, user: str) -> list[Message]:
    return [Message(role="system", content=system), Message(role="user", content=user)]
