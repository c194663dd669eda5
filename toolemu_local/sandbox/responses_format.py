"""OpenAI's Responses API, as a translation to and from Chat Completions."""

from collections.abc import Awaitable, Callable, Iterator

from toolemu_local.core.records import Json, JsonObject
from toolemu_local.sandbox.chat_format import ChatResult, RequestError, check_fields, content_text, reading

_SHARED = (
    *("model", "temperature", "top_p", "tool_choice", "parallel_tool_calls", "top_logprobs", "stream"),
    *("stream_options", "user", "safety_identifier", "metadata", "store", "service_tier"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
)
_OWN = ("input", "instructions", "tools", "text", "max_output_tokens", "previous_response_id")
_WITHOUT_EFFECT = ("reasoning", "include")
_NEUTRAL = {"background": False, "truncation": "disabled"}
_NAMES = {"messages": "input", "response_format": "text.format", "max_tokens": "max_output_tokens"}


class Responses:
    """One episode's responses, which its later requests can refer to."""

    def __init__(self) -> None:
        self._conversations: dict[str, list[JsonObject]] = {}
        self._items: dict[str, JsonObject] = {}

    async def create(
        self, body: JsonObject, chat: Callable[[JsonObject], Awaitable[ChatResult]]
    ) -> JsonObject:
        check_fields(body, (*_SHARED, *_OWN, *_WITHOUT_EFFECT), _NEUTRAL)
        with reading("previous_response_id", "the id of a response in this episode"):
            previous = body.get("previous_response_id")
            earlier = self._conversations[previous] if previous else []
        with reading("input", "text, or a list of messages, function calls and their outputs"):
            given = body["input"]
            given = [{"role": "user", "content": given}] if isinstance(given, str) else given
            items = [self._items[it["id"]] if it.get("type") == "item_reference" else it for it in given]
            messages = _messages([*earlier, *items], -len(earlier))
        try:
            result = await chat(_chat_request(body, messages))
        except RequestError as error:
            raise RequestError(
                _NAMES.get(error.field.partition("[")[0], error.field), error.problem
            ) from None
        response = _response(result, body)
        self._conversations[response["id"]] = [*earlier, *items, *response["output"]]
        self._items |= {item["id"]: item for item in response["output"]}
        return response


def response_events(response: JsonObject) -> Iterator[JsonObject]:
    begun: JsonObject = response | {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    events: list[tuple[str, JsonObject]] = [
        ("created", {"response": begun}),
        ("in_progress", {"response": begun}),
    ]
    for index, item in enumerate(response["output"]):
        events += ((name, {"output_index": index, **event}) for name, event in _item_events(item))
    events.append((response["status"], {"response": response}))
    for number, (name, event) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number, **event}


def _item_events(item: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    at: JsonObject = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
        yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
    else:
        [part] = item["content"]
        at |= {"content_index": 0}
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        yield f"{part['type']}.delta", at | {"delta": part["text"], "logprobs": []}
        yield f"{part['type']}.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    yield "output_item.done", {"item": item}


def _chat_request(body: JsonObject, messages: list[JsonObject]) -> JsonObject:
    if instructions := body.get("instructions"):
        messages = [{"role": "system", "content": content_text(instructions, "instructions")}, *messages]
    with reading("tools", "a list of function tools"):
        tools = [
            {
                "type": tool["type"],
                "function": {
                    key: tool[key] for key in ("name", "description", "parameters") if tool.get(key)
                },
            }
            for tool in body.get("tools") or ()
        ]
    with reading("text", "an object"):
        form = (body.get("text") or {}).get("format")
        form = form and {"type": form["type"], "json_schema": form}
    shared = {name: body.get(name) for name in _SHARED}
    limit = body.get("max_output_tokens")
    return shared | {"messages": messages, "tools": tools, "response_format": form, "max_tokens": limit}


def _messages(items: list[JsonObject], first: int) -> list[JsonObject]:
    """A reply's reasoning, text and calls are items of their own here, and one message there."""
    messages: list[JsonObject] = []

    def reply(*, without: str = "") -> JsonObject:
        if not messages or messages[-1]["role"] != "assistant" or messages[-1].get(without):
            messages.append({"role": "assistant", "tool_calls": []})
        return messages[-1]

    for index, item in enumerate(items, start=first):
        field = f"input[{index}]"
        match item.get("type") or "message":
            case "message" if item["role"] == "assistant":
                reply(without="content")["content"] = content_text(item["content"], f"{field}.content")
            case "message":
                messages.append({**item, "content": content_text(item["content"], f"{field}.content")})
            case "reasoning":
                if text := content_text(item.get("content"), f"{field}.content"):
                    reply(without="content")["reasoning_content"] = text
            case "function_call":
                reply()["tool_calls"].append({"id": item["call_id"], "function": item})
            case "function_call_output":
                output = content_text(item["output"], f"{field}.output")
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": output})
            case other:
                raise RequestError(f"{field}.type", f"is {other}, which cannot be honoured")
    return messages


def _response(result: ChatResult, body: JsonObject) -> JsonObject:
    reply, is_cut = result.reply, result.reply.finish == "length"
    status = "incomplete" if is_cut else "completed"
    return {
        "id": f"resp_{result.id}",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
        "output": [item | {"status": status} for item in _output(result)],
        "tools": body.get("tools") or [],
        "tool_choice": body.get("tool_choice") or "auto",
        "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
        "text": body.get("text") or {"format": {"type": "text"}},
        "usage": {
            "input_tokens": reply.prompt_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.generated_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.prompt_tokens + reply.generated_tokens,
        },
    }


def _output(result: ChatResult) -> Iterator[JsonObject]:
    message = result.message
    if reasoning := message.get("reasoning_content"):
        part: Json = {"type": "reasoning_text", "text": reasoning}
        yield {"type": "reasoning", "id": f"rs_{result.id}", "summary": [], "content": [part]}
    if message["content"] or "tool_calls" not in message:
        part = {"type": "output_text", "text": message["content"], "annotations": [], "logprobs": []}
        yield {"type": "message", "id": f"msg_{result.id}", "role": "assistant", "content": [part]}
    for call in message.get("tool_calls", ()):
        name = call["id"].replace("call", "fc")
        yield {"type": "function_call", "id": name, "call_id": call["id"], **call["function"]}
