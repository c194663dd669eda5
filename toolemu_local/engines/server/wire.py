"""Requests as chat-completion bodies, and the responses as replies."""

import math

from toolemu_local.calls import LOGPROB_TAIL, Message, Reply, Request, TokenChoice, ToolCall
from toolemu_local.engines.formats.reasoning import cut_at_stop, split_reasoning
from toolemu_local.engines.protocol import Completion
from toolemu_local.records import Json, JsonObject, canonical_json, plain

NEUTRAL = {
    "top_k": 0,
    "min_p": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}
"""Fields that some servers refuse, with the values at which they ask for nothing."""


def request_body(request: Request, model: str) -> JsonObject:
    """Every setting is spelled out, since servers fill gaps with the model's own defaults."""
    sampling = request.sampling
    body: JsonObject = {"model": model, "messages": _messages(request.messages)}
    body |= plain(sampling)
    body["repeat_penalty"] = sampling.repetition_penalty  # llama-server's name for it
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


def optional_fields(body: JsonObject) -> set[str]:
    """The fields that can be left out without asking for another reply."""
    neutral = {name for name, value in NEUTRAL.items() if body.get(name) == value}
    return neutral | ({"logprobs", "top_logprobs"} & body.keys())


def _messages(messages: tuple[Message, ...]) -> list[JsonObject]:
    turns: list[JsonObject] = []
    calls = answered = 0
    for message in messages:
        turn: JsonObject = {"role": message.role, "content": message.content}
        if message.reasoning:
            turn["reasoning_content"] = message.reasoning
        if message.tool_calls:
            answered = calls
            turn["tool_calls"] = [
                {"id": _call_id(calls + index), "type": "function", "function": plain(call)}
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
    choice = response["choices"][0]
    message = choice["message"]
    if choice.get("finish_reason") in ("abort", "error", "content_filter"):
        raise ValueError(f"finish_reason is {choice['finish_reason']}")
    reasoning, answer = _reasoning_and_answer(message)
    text = cut_at_stop(answer, request.sampling.stop)
    usage = response.get("usage") or {}
    calls = tuple(_tool_call(call["function"]) for call in message.get("tool_calls") or ())
    reply = Reply(
        text=text,
        finish="length" if choice.get("finish_reason") == "length" and text == answer else "stop",
        reasoning=reasoning,
        tool_calls=calls or None,
        prompt_tokens=usage.get("prompt_tokens") or 0,
        generated_tokens=usage.get("completion_tokens") or 0,
        logprobs=_logprobs(choice) if request.sampling.logprobs and text == answer else None,
    )
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Completion(reply, max(0, reply.prompt_tokens - cached))


def _reasoning_and_answer(message: JsonObject) -> tuple[str | None, str]:
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    if reasoning := message.get("reasoning_content") or message.get("reasoning"):
        return reasoning.strip() or None, content.lstrip()
    return split_reasoning(content)


def _tool_call(function: JsonObject) -> ToolCall:
    arguments = function.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else canonical_json(arguments)
    return ToolCall(name=function["name"], arguments=text)


def _logprobs(choice: JsonObject) -> tuple[TokenChoice, ...] | None:
    tokens = (choice.get("logprobs") or {}).get("content") or []
    return tuple(_token_choice(token) for token in tokens[-LOGPROB_TAIL:]) or None


def _token_choice(token: JsonObject) -> TokenChoice:
    top: dict[str, float] = {}
    for other in token.get("top_logprobs") or ():
        if other["logprob"] is not None and math.log(0.001) <= other["logprob"] < math.inf:
            top.setdefault(other["token"], round(other["logprob"], 3))
    return TokenChoice(text=token["token"], top=top)
