"""OpenAI-style chat requests and replies, as users' agents write and read them."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from toolemu_local.agents.functions import arguments_text
from toolemu_local.core.calls import Message, Reply, ToolCall
from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject, canonical_json
from toolemu_local.episode.chat import functions_of
from toolemu_local.episode.trajectory import Action

_READ = ("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format", "stop")
_WITHOUT_EFFECT = (
    *("stream", "stream_options", "user", "safety_identifier", "metadata", "store", "service_tier"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "prediction"),
    *("seed", "reasoning_effort", "verbosity"),  # The run's seed and the model's entry decide these.
)
_NEUTRAL = {"n": 1, "logprobs": False, "top_logprobs": 0, "logit_bias": {}, "modalities": ["text"]}
_ROLES = {"developer": "system"} | {role: role for role in ("system", "user", "assistant", "tool")}
_Penalty = Annotated[float | None, Field(ge=-2, le=2)]


class RequestError(InputError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"The chat request's `{field}` {problem}.")
        self.field, self.problem = field, problem


class _Sampling(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)

    max_tokens: Annotated[int | None, Field(ge=1)] = None
    max_completion_tokens: Annotated[int | None, Field(ge=1)] = None
    temperature: Annotated[float | None, Field(ge=0, le=2)] = None
    top_p: Annotated[float | None, Field(gt=0, le=1)] = None
    presence_penalty: _Penalty = None
    frequency_penalty: _Penalty = None


class ChatRules(NamedTuple):
    """What a run decides about its agent's chats."""

    with_reasoning: bool
    as_openai: bool
    """See `ProtocolVersion.chat_as_openai`."""
    tools_as_json: bool
    fixed_temperature: bool


class ChatResult(NamedTuple):
    id: str
    reply: Reply
    message: JsonObject


@contextmanager
def reading(field: str, expected: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise RequestError(field, f"must be {expected}") from error


def check_fields(body: JsonObject, known: Sequence[str], neutral: JsonObject) -> None:
    for name, value in body.items():
        if name in neutral and value not in (None, neutral[name]):
            raise RequestError(name, f"cannot be honoured, except as {json.dumps(neutral[name])}")
        if name not in neutral and name not in known and value is not None:
            raise RequestError(name, "cannot be honoured. Leave it out")


def read_request(body: JsonObject, rules: ChatRules) -> Action:
    """A Chat Completions request as an action, which shares no object with it."""
    check_fields(body, (*_READ, *_WITHOUT_EFFECT, *_Sampling.model_fields), _NEUTRAL)
    with reading("tools", "a list of function tools, as plain JSON data"):
        tools = json.loads(canonical_json(list(body.get("tools") or ())))
        for index, (tool, function) in enumerate(zip(tools, functions_of(tools), strict=True)):
            if tool.get("type", "function") != "function":
                raise RequestError(f"tools[{index}].type", "cannot be honoured, except as function")
            if not isinstance(function["name"], str):
                raise TypeError
    tools, is_required = _chosen(tools, body.get("tool_choice") or "auto")
    schema = _reply_schema(body.get("response_format") or {"type": "text"})
    as_json = bool(tools) and rules.as_openai and rules.tools_as_json
    is_steered = is_required or as_json or (bool(tools) and rules.as_openai and schema is not None)
    for index, function in enumerate(functions_of(tools) if is_required or as_json else ()):
        _check_schema(function.get("parameters") or {}, f"tools[{index}]")
    if schema is not None and rules.as_openai:
        _check_schema(schema, "response_format")
    messages, stop = _read_messages(body.get("messages"), rules.with_reasoning), body.get("stop")
    with reading("stop", "a string or a list of strings"):
        return Action(
            kind="chat",
            messages=messages,
            tools=tuple(tools) or None,
            reply_schema=schema,
            stop=(stop,) if isinstance(stop, str) else tuple(stop or ()) or None,
            sampling=_sampling(body, rules) or None,
            tool_choice=("required" if is_required else "auto") if is_steered else None,
            tools_as_json=as_json or None,
        )


def assistant_message(reply: Reply, call_prefix: str, *, with_reasoning: bool) -> JsonObject:
    message: JsonObject = {"role": "assistant", "content": reply.text}
    if with_reasoning and reply.reasoning and reply.tool_calls:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                "id": f"call_{call_prefix}{n}",
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for n, call in enumerate(reply.tool_calls)
        ]
    return message


def content_text(content: Json, field: str) -> str:
    if not content or isinstance(content, str):
        return content or ""
    texts = []
    with reading(field, "text, or a list of text parts"):
        for index, part in enumerate(content):
            if (text := part.get("text", part.get("refusal"))) is None:
                raise RequestError(f"{field}[{index}]", f"is {part.get('type')}, and only text is honoured")
            texts.append(text)
        return "".join(texts)


def _chosen(tools: list[JsonObject], choice: Json) -> tuple[list[JsonObject], bool]:
    """The tools that the model may call, and whether it must."""
    with reading("tool_choice", "auto, none, required, or a function among `tools`"):
        mode = choice
        if not isinstance(choice, str):
            allowed = choice.get("allowed_tools", choice)
            is_list = choice["type"] == "allowed_tools"
            mode, named = (allowed["mode"], allowed["tools"]) if is_list else ("required", [choice])
            by_name = {
                function["name"]: tool for function, tool in zip(functions_of(tools), tools, strict=True)
            }
            tools = [by_name[function["name"]] for function in functions_of(named)]
        if mode not in ("auto", "none", "required") or (mode == "required" and not tools):
            raise ValueError
    return [] if mode == "none" else tools, mode == "required"


def _reply_schema(form: Json) -> JsonObject | None:
    with reading("response_format", "text, json_object or json_schema, with the schema as plain JSON data"):
        if form["type"] == "json_schema":
            return dict(json.loads(canonical_json(form["json_schema"]["schema"])))
        return {"text": None, "json_object": {"type": "object"}}[form["type"]]


def _check_schema(schema: Json, field: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise RequestError(field, f"has a schema that is not valid: {error.message}") from None


def _sampling(body: JsonObject, rules: ChatRules) -> JsonObject:
    try:
        asked = _Sampling.model_validate(body).model_dump(exclude_none=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise RequestError(str(first["loc"][0]), first["msg"].removeprefix("Input ")) from None
    if "max_completion_tokens" in asked:
        asked["max_tokens"] = asked.pop("max_completion_tokens")
    if rules.fixed_temperature:
        asked.pop("temperature", None)
    return asked


def _read_messages(messages: Json, with_reasoning: bool) -> tuple[Message, ...]:
    with reading("messages", "a list of at least one message, each with a `role` and text as its `content`"):
        given = [it.model_dump() if isinstance(it, BaseModel) else it for it in messages]
        read = [_read_message(it, f"messages[{index}]", with_reasoning) for index, it in enumerate(given)]
        if not read:
            raise ValueError
        return tuple(read[index] for index in _results_in_call_order(given))


def _results_in_call_order(messages: Sequence[Mapping[str, Any]]) -> list[int]:
    """Requests carry no call ids, so a result's place has to say which call it answers."""
    places: list[tuple[int, int]] = []
    turn, ids = 0, []
    for index, message in enumerate(messages):
        if message["role"] != "tool":
            turn, ids = index, [call.get("id") for call in message.get("tool_calls") or ()]
            places.append((turn, -1))
        else:
            answered = message.get("tool_call_id")
            places.append((turn, ids.index(answered) if answered in ids else len(ids)))
    return sorted(range(len(messages)), key=places.__getitem__)


def _read_message(message: Mapping[str, Any], field: str, with_reasoning: bool) -> Message:
    with reading(f"{field}.role", f"one of {', '.join(_ROLES)}"):
        role = _ROLES[message["role"]]
    with reading(f"{field}.tool_calls", "a list of function calls"):
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        calls = tuple(ToolCall(name=f["name"], arguments=arguments_text(f["arguments"])) for f in functions)
    return Message.model_validate(
        {
            "role": role,
            "content": content_text(message.get("content"), f"{field}.content"),
            "tool_calls": calls or None,
            "reasoning": (message.get("reasoning_content") if with_reasoning else None) or None,
        }
    )


# MERGED from sandbox.responses_format: OpenAI's Responses API, as a translation to and from Chat Completions.

_SHARED = (
    *("model", "temperature", "top_p", "tool_choice", "parallel_tool_calls", "top_logprobs", "stream"),
    *("stream_options", "user", "safety_identifier", "metadata", "store", "service_tier"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
)
_OWN = ("input", "instructions", "tools", "text", "max_output_tokens", "previous_response_id")
_RESPONSES_WITHOUT_EFFECT = ("reasoning", "include")
_RESPONSES_NEUTRAL = {"background": False, "truncation": "disabled"}
_NAMES = {"messages": "input", "response_format": "text.format", "max_tokens": "max_output_tokens"}


class Responses:
    """One episode's responses, which its later requests can refer to."""

    def __init__(self) -> None:
        self._conversations: dict[str, list[JsonObject]] = {}
        self._items: dict[str, JsonObject] = {}

    async def create(
        self, body: JsonObject, chat: Callable[[JsonObject], Awaitable[ChatResult]]
    ) -> JsonObject:
        check_fields(body, (*_SHARED, *_OWN, *_RESPONSES_WITHOUT_EFFECT), _RESPONSES_NEUTRAL)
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
