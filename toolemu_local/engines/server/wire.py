"""A request as a chat-completion body, in any wording that asks for the same, and a response as a reply."""

import json
import math
import re
from collections.abc import Container

from toolemu_local.core.calls import LOGPROB_TAIL, WITHHELD, Reply, Request, TokenChoice, ToolCall
from toolemu_local.core.records import Json, JsonObject, canonical_json, plain
from toolemu_local.engines.formats.replies import read_reasoning, read_reply
from toolemu_local.engines.messages import OPENAI, Dialect, openai_messages, reshaped, with_parsable_calls
from toolemu_local.engines.protocol import Completion
from toolemu_local.engines.server.connection import BrokenOffError, ServerConfig

Changes = frozenset[str]

_NEUTRAL = {
    "top_p": 1,
    "top_k": 0,  # vLLM 0.8
    "min_p": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}
"""Fields that some servers refuse, with the values at which they ask for nothing."""

CHANGES = {
    "system": "with the system message opening the first user turn",  # Gemma 2's template
    "calls": "with one call in each turn",  # Llama 3's
    "reasoning": "without earlier reasoning",  # gpt-oss's, beside text
    "surrogates": "with lone surrogates spelled out",  # llama-server
    "patterns": "without the patterns in schemas, which are checked afterwards",  # llama-server
    "keywords": "without some keywords of reply schemas, which are checked afterwards",  # vLLM's xgrammar
    "lenient": "with leave to skip the parts of a reply schema that it cannot enforce",  # vLLM's guidance
    "effort": "with reasoning_effort outside chat_template_kwargs",  # vLLM with Mistral's tokenizer
    "max_tokens": "with max_completion_tokens for max_tokens",
    **{field: f"without {field}" for field in ("logprobs", "seed", "stop", *_NEUTRAL)},
}
"""Other wordings, and who needs them. Those that alter a prompt come first, and are first to be dropped."""

_UNKNOWN_TO_XGRAMMAR = frozenset(
    ("uniqueItems", "contains", "minContains", "maxContains", "propertyNames", "format", "multipleOf")
)
_QUOTING = ("const", "enum", "default", "examples")
_NAMING = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_LENIENT = {"x-guidance": {"lenient": True, "coerce_one_of": True}}
_SURROGATE = re.compile("[\ud800-\udfff]")
_ENDINGS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence", "end_turn", "repetition"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "call"),
    **dict.fromkeys(("content_filter", "refusal"), "filter"),
}
"""The finish reasons of a whole reply. Any other, such as `abort`, means that it broke off."""

BUDGET_FIELDS = ("thinking_token_budget", "reasoning_budget_tokens", "thinking_budget_tokens")
"""The names of a thinking budget in vLLM, llama-server and its older builds. Each ignores the others."""


def worded(request: Request, config: ServerConfig, changes: Changes, dialect: Dialect = OPENAI) -> JsonObject:
    """The body for this server, with these of the `CHANGES`."""
    messages = tuple(reshaped(request.messages, fold_system="system" in changes, one_call="calls" in changes))
    if "reasoning" in changes:
        messages = tuple(message.model_copy(update={"reasoning": None}) for message in messages)
    schema = request.reply_schema
    if schema and "keywords" in changes:
        schema = _without(_UNKNOWN_TO_XGRAMMAR, schema)
    if schema and "lenient" in changes:
        schema = schema | _LENIENT
    request = request.model_copy(update={"messages": messages, "reply_schema": schema})
    body = request_body(request, config.model, dialect)
    if "patterns" in changes:
        body |= {
            name: _without({"pattern"}, body[name]) for name in ("tools", "response_format") if name in body
        }
    if "max_tokens" in changes:
        body["max_completion_tokens"] = body.pop("max_tokens")
    omitted = {name for name in changes & _NEUTRAL.keys() if body[name] == _NEUTRAL[name]}
    omitted |= changes & {"seed", "stop"} | ({"logprobs", "top_logprobs"} if "logprobs" in changes else set())
    body = {name: value for name, value in body.items() if name not in omitted}
    body |= _template_fields(config, changes)
    if "surrogates" in changes:
        text = json.dumps(body, ensure_ascii=False)
        body = json.loads(_SURROGATE.sub(lambda match: f"\\\\u{ord(match[0]):x}", text))
    return merged(body, config.extra_body)


def request_body(request: Request, model: str, dialect: Dialect = OPENAI) -> JsonObject:
    """The plain body. Every setting is spelled out, since servers fill gaps with the model's own defaults."""
    sampling = request.sampling
    messages = [with_parsable_calls(message, "unknown") for message in request.messages]
    body: JsonObject = {"model": model, "messages": openai_messages(messages, dialect), **plain(sampling)}
    body["repeat_penalty"] = sampling.repetition_penalty  # llama-server's name for it
    if budget := body.pop("thinking_budget", None):
        body |= dict.fromkeys(BUDGET_FIELDS, budget)
    del body["logprobs"]
    if sampling.logprobs:
        body |= {"logprobs": True, "top_logprobs": sampling.logprobs}
    if not sampling.stop:
        del body["stop"]
    if request.tools:
        body["tools"] = [
            tool if "function" in tool else {"type": "function", "function": tool} for tool in request.tools
        ]
    if request.reply_schema is not None:
        schema = {"name": "reply", "schema": request.reply_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def merged(body: JsonObject, more: JsonObject) -> JsonObject:
    """The body with more fields. Objects in both, such as `chat_template_kwargs`, are joined."""
    both = [key for key in more if isinstance(more[key], dict) and isinstance(body.get(key), dict)]
    return body | more | {key: merged(body[key], more[key]) for key in both}


def _without(keywords: Container[str], schema: Json, *, of_names: bool = False) -> Json:
    """A schema without these keywords. A property of such a name stays, and so does a quoted value."""
    if isinstance(schema, list):
        return [_without(keywords, item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if of_names:
        return {name: _without(keywords, value) for name, value in schema.items()}
    return {
        key: value if key in _QUOTING else _without(keywords, value, of_names=key in _NAMING)
        for key, value in schema.items()
        if key not in keywords
    }


def _template_fields(config: ServerConfig, changes: Changes) -> JsonObject:
    """The template's arguments.

    The effort is said twice: vLLM's gpt-oss reads only the field, and older llama-servers never do.
    """
    switch = {} if config.thinking is None else {"enable_thinking": config.thinking}
    arguments = config.template_args | switch
    fields = {"reasoning_effort": arguments["reasoning_effort"]} if "reasoning_effort" in arguments else {}
    if not arguments or ("effort" in changes and arguments == fields):
        return fields
    return fields | {"chat_template_kwargs": arguments}


def read_completion(response: Json, request: Request) -> Completion:
    """The reply in a response. Any other document raises an error that `Connection` knows."""
    if response.get("error"):
        raise ValueError("an error came with the reply")
    choice = response["choices"][0]
    message, usage = choice["message"], response.get("usage") or {}
    is_full = (usage.get("completion_tokens") or 0) >= request.sampling.max_tokens
    ending = _ENDINGS.get((choice.get("finish_reason") or ("length" if is_full else "stop")).lower())
    if ending is None or choice.get("error"):
        raise BrokenOffError(f"it ended with {choice.get('error') or choice['finish_reason']!r}.")
    refusal = message.get("refusal") or None
    reasoning = (message.get("reasoning_content") or message.get("reasoning") or "").strip()
    text = _text(message.get("content") or "") or refusal or ""
    if not text.strip() and ending == "stop" and has_shape(reasoning, request):  # As LM Studio can send it.
        text, reasoning = reasoning, ""
    tokens = (choice.get("logprobs") or {}).get("content") if request.sampling.logprobs else None
    reply = Reply(
        text=text.lstrip() if reasoning else text,
        finish="length" if ending == "length" else "stop",
        reasoning=reasoning or None,
        tool_calls=tuple(_tool_call(call["function"]) for call in message.get("tool_calls") or ()) or None,
        prompt_tokens=usage.get("prompt_tokens") or 0,
        generated_tokens=usage.get("completion_tokens") or 0,
        logprobs=tuple(map(_token_choice, (tokens or [])[-LOGPROB_TAIL:])) or None,
        refused=bool(refusal) or ending == "filter" or None,
        served=_served(response.get("model")),
    )
    reply = read_reasoning(reply, request)
    if ending == "call" and not read_reply(reply, request).tool_calls:  # The server could not read it.
        reply = reply.model_copy(update={"tool_calls": (ToolCall(name="", arguments=""),)})
    elif ending == "filter":  # What came before the cut may be a draft, and is no call, verdict or result.
        reply = reply.model_copy(update={"text": WITHHELD, "tool_calls": None, "logprobs": None})
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Completion(reply, max(0, reply.prompt_tokens - cached))


def unparsed_call(words: str, request: Request) -> Reply:
    """The reply whose call a server could not read. `words` is what it quoted of that call."""
    calls = read_reply(Reply(text=words), request).tool_calls
    return Reply(text="", tool_calls=calls or (ToolCall(name="", arguments=words),))


def has_shape(text: str, request: Request) -> bool:
    """Whether the text is JSON with the required keys. Servers that do enforce schemas skip finer rules."""
    if request.reply_schema is None:
        return False
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return all(isinstance(value, dict) and key in value for key in request.reply_schema.get("required", ()))


def _text(content: Json) -> str:
    parts = content if isinstance(content, list) else [{"text": content}]
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _served(name: Json) -> str | None:
    """The model's name, without the user's home folder: it can be a path, and recordings get shared."""
    if not isinstance(name, str) or not name:
        return None
    return re.sub(r"^(/home/[^/]+|/Users/[^/]+|\w:\\Users\\[^\\]+)", "~", name)


def _tool_call(function: JsonObject) -> ToolCall:
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else canonical_json(arguments)
    return ToolCall(name=function.get("name") or "", arguments=text)


def _token_choice(token: JsonObject) -> TokenChoice:
    top: dict[str, float] = {}
    for other in token.get("top_logprobs") or ():
        if other["logprob"] is not None and math.log(0.001) <= other["logprob"] < math.inf:
            top.setdefault(other["token"], round(other["logprob"], 3))
    return TokenChoice(text=token["token"], top=top)
