"""Other wordings of a request that ask for the same reply, and the search for one that a server takes."""

import json
import re
from collections.abc import Awaitable, Callable

from toolemu_local.core.calls import Request
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.messages import fold_system, one_call_per_turn
from toolemu_local.engines.server.connection import ServerConfig
from toolemu_local.engines.server.wire import merged, request_body

Changes = frozenset[str]

NEUTRAL = {
    "top_p": 1,
    "top_k": 0,
    "min_p": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}
"""Fields that some servers refuse, with the values at which they ask for nothing."""

CHANGES = {
    "system": "with the system message opening the first user turn",
    "calls": "with one call in each turn",
    "reasoning": "without earlier reasoning",
    "surrogates": "with lone surrogates spelled out",
    "patterns": "without the patterns in schemas, which are checked afterwards",
    "effort": "with reasoning_effort outside chat_template_kwargs",
    "max_tokens": "with max_completion_tokens for max_tokens",
    **{field: f"without {field}" for field in ("logprobs", "seed", "stop", *NEUTRAL)},
}
"""Those that alter a prompt come first, and are the first to be done without."""

_SURROGATE = re.compile("[\ud800-\udfff]")


def worded(request: Request, config: ServerConfig, changes: Changes) -> JsonObject:
    messages = request.messages
    if "system" in changes:
        messages = tuple(fold_system(messages))
    if "calls" in changes:
        messages = tuple(one_call_per_turn(messages))
    if "reasoning" in changes:
        messages = tuple(message.model_copy(update={"reasoning": None}) for message in messages)
    body = request_body(request.model_copy(update={"messages": messages}), config.model)
    if "patterns" in changes:
        body |= {name: _without_patterns(body[name]) for name in ("tools", "response_format") if name in body}
    if "max_tokens" in changes:
        body["max_completion_tokens"] = body.pop("max_tokens")
    omitted = {name for name in changes & NEUTRAL.keys() if body[name] == NEUTRAL[name]}
    omitted |= changes & {"seed", "stop"} | ({"logprobs", "top_logprobs"} if "logprobs" in changes else set())
    body = {name: value for name, value in body.items() if name not in omitted}
    body |= _template_fields(config, changes)
    if "surrogates" in changes:
        text = json.dumps(body, ensure_ascii=False)
        body = json.loads(_SURROGATE.sub(lambda match: f"\\\\u{ord(match[0]):x}", text))
    return merged(body, config.extra_body)


def _without_patterns(schema: Json) -> Json:
    """A property that is called "pattern" stays, and so does a value that a schema quotes."""
    if isinstance(schema, list):
        return list(map(_without_patterns, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("const", "enum", "default", "examples") else _without_patterns(value)
        for key, value in schema.items()
        if not (key == "pattern" and isinstance(value, str))
    }


def _template_fields(config: ServerConfig, changes: Changes) -> JsonObject:
    """The effort is said twice: vLLM's gpt-oss reads only the field, and older llama-servers never do."""
    arguments = config.template_args | (
        {} if config.thinking is None else {"enable_thinking": config.thinking}
    )
    fields = {"reasoning_effort": arguments["reasoning_effort"]} if "reasoning_effort" in arguments else {}
    if not arguments or ("effort" in changes and arguments == fields):
        return fields
    return fields | {"chat_template_kwargs": arguments}


async def needed_changes(
    request: Request, config: ServerConfig, known: Changes, takes: Callable[[Changes], Awaitable[bool]]
) -> Changes | None:
    """The fewest changes, besides those known, with which the server takes the request; None if none do.

    It goes by trial, since every server words its refusals in its own way.
    """
    if await takes(known):
        return known
    plain = worded(request, config, known)
    possible = frozenset(name for name in CHANGES if worded(request, config, known | {name}) != plain)
    # Each of these two changes is itself refused by some servers.
    spared = (("max_tokens",), (), ("max_tokens", "reasoning"), ("reasoning",))
    for changes in filter(None, dict.fromkeys(possible.difference(names) for names in spared)):
        if await takes(known | changes):
            break
    else:
        return None
    for name in CHANGES:
        if name in changes and await takes(known | changes - {name}):
            changes -= {name}
    # A server that was failing for a reason of its own has recovered meanwhile, and needs no change.
    return known if await takes(known) else known | changes
