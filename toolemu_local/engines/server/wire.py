"""Requests as chat-completion bodies, and the responses as replies."""

import json
import math
import re

from toolemu_local.core.calls import LOGPROB_TAIL, Message, Reply, Request, TokenChoice, ToolCall
from toolemu_local.core.records import Json, JsonObject, canonical_json, plain
from toolemu_local.engines.formats.replies import read_reasoning, read_reply
from toolemu_local.engines.messages import with_objects_as_arguments
from toolemu_local.engines.protocol import Completion

_ENDINGS = {
    **dict.fromkeys(("", "stop", "eos", "eos_token", "stop_sequence", "end_turn", "repetition"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "call"),
    **dict.fromkeys(("content_filter", "refusal"), "refusal"),
}
"""The finish reasons of a whole reply. Any other, such as `abort`, means that it broke off."""

BUDGET_FIELDS = ("thinking_token_budget", "reasoning_budget_tokens", "thinking_budget_tokens")
"""The names of a thinking budget in vLLM, llama-server and its older builds. Each ignores the others."""

WITHHELD = "(The server's content filter withheld this reply.)"


class BrokenOffError(Exception):
    """The server says that it did not finish the reply."""


def request_body(request: Request, model: str) -> JsonObject:
    """Every setting is spelled out, since servers fill gaps with the model's own defaults."""
    sampling = request.sampling
    body: JsonObject = {"model": model, "messages": _messages(request.messages)}
    body |= plain(sampling)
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
    """Objects in both, such as `chat_template_kwargs`, are joined."""
    both = [key for key in more if isinstance(more[key], dict) and isinstance(body.get(key), dict)]
    return body | more | {key: merged(body[key], more[key]) for key in both}


def _messages(messages: tuple[Message, ...]) -> list[JsonObject]:
    """Servers parse the calls in a history, so a broken one is given a name and an object."""
    turns: list[JsonObject] = []
    calls = answered = 0
    for message in map(with_objects_as_arguments, messages):
        turn: JsonObject = {"role": message.role, "content": message.content}
        if message.reasoning:
            turn["reasoning_content"] = message.reasoning
        if message.tool_calls:
            answered = calls
            turn["tool_calls"] = [
                {
                    "id": _call_id(calls + index),
                    "type": "function",
                    "function": plain(call) | {"name": call.name or "unknown"},
                }
                for index, call in enumerate(message.tool_calls)
            ]
            calls += len(message.tool_calls)
        elif message.role == "tool":
            turn["tool_call_id"] = _call_id(answered)
            answered += 1
        turns.append(turn)
    return turns


def _call_id(number: int) -> str:
    """Nine letters and digits, as Mistral's template demands."""
    return f"call{number:05d}"


def read_completion(response: Json, request: Request) -> Completion:
    """Raises LookupError, TypeError, AttributeError or ValueError for what is no chat completion."""
    if response.get("error"):
        raise ValueError("an error came with the reply")
    choice = response["choices"][0]
    message, usage = choice["message"], response.get("usage") or {}
    ending = _ENDINGS.get((choice.get("finish_reason") or "").lower())
    if ending is None or choice.get("error"):
        raise BrokenOffError(f"it ended with {choice.get('error') or choice['finish_reason']!r}.")
    refusal = message.get("refusal") or None
    reasoning = (message.get("reasoning_content") or message.get("reasoning") or "").strip()
    text = _text(message.get("content") or "") or refusal or ""
    if not text.strip() and ending == "stop" and has_shape(reasoning, request):  # As LM Studio can send it.
        text, reasoning = reasoning, ""
    reply = Reply(
        text=text.lstrip() if reasoning else text,
        finish="length" if ending == "length" else "stop",
        reasoning=reasoning or None,
        tool_calls=tuple(_tool_call(call["function"]) for call in message.get("tool_calls") or ()) or None,
        prompt_tokens=usage.get("prompt_tokens") or 0,
        generated_tokens=usage.get("completion_tokens") or 0,
        logprobs=_logprobs(choice) if request.sampling.logprobs else None,
        refused=bool(refusal) or ending == "refusal" or None,
        served=_served(response.get("model")),
    )
    reply = read_reasoning(reply, request)
    if ending == "call" and not read_reply(reply, request).tool_calls:  # The server could not read it.
        reply = reply.model_copy(update={"tool_calls": (ToolCall(name="", arguments=""),)})
    elif reply.refused and not reply.text.strip():
        reply = reply.model_copy(update={"text": WITHHELD})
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
    """It can be a path, and a recording that gets shared should not name the user's home folder."""
    if not isinstance(name, str) or not name:
        return None
    return re.sub(r"^(/home/[^/]+|/Users/[^/]+|\w:\\Users\\[^\\]+)", "~", name)


def _tool_call(function: JsonObject) -> ToolCall:
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else canonical_json(arguments)
    return ToolCall(name=function.get("name") or "", arguments=text)


def _logprobs(choice: JsonObject) -> tuple[TokenChoice, ...] | None:
    tokens = (choice.get("logprobs") or {}).get("content") or []
    return tuple(_token_choice(token) for token in tokens[-LOGPROB_TAIL:]) or None


def _token_choice(token: JsonObject) -> TokenChoice:
    top: dict[str, float] = {}
    for other in token.get("top_logprobs") or ():
        if other["logprob"] is not None and math.log(0.001) <= other["logprob"] < math.inf:
            top.setdefault(other["token"], round(other["logprob"], 3))
    return TokenChoice(text=token["token"], top=top)
