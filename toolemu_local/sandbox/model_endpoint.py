"""An episode's chat model as an OpenAI-compatible server. A stream is sent once its reply is whole."""

import json
from collections.abc import Iterator

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from toolemu_local.core.errors import ToolEmuError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.episode.environment import EpisodeEndedError
from toolemu_local.sandbox.chat_format import ChatResult, RequestError, reading
from toolemu_local.sandbox.live import LiveEpisode
from toolemu_local.sandbox.responses_format import Responses, response_events


class ModelEndpoint:
    def __init__(self, episode: LiveEpisode) -> None:
        self._episode = episode
        self._responses = Responses()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._respond(Request(scope, receive), scope["endpoint"])
        except RequestError as error:
            response = self._refuse(400, str(error), error.field)
        except (EpisodeEndedError, ToolEmuError):  # A cache miss may quote the case's hints.
            response = error_response(410, "The model is no longer available.")
        await response(scope, receive, send)

    async def _respond(self, request: Request, path: str) -> Response:
        if (model := self._episode.chat_model) is None:
            return error_response(404, "No model is served here.")
        listed = {"id": model.reference, "object": "model", "created": 0, "owned_by": "local"}
        if (request.method, path) == ("GET", "models"):
            return _json({"object": "list", "data": [listed]})
        if request.method == "GET" and path.startswith("models/"):
            return _json(listed | {"id": path.removeprefix("models/")})
        if request.method != "POST" or path not in ("chat/completions", "responses"):
            served = "Only /models, /chat/completions and /responses are"
            return self._refuse(404, f"{request.method} /{path} is not served. {served}.")
        with reading("body", "a JSON object"):
            body = {**json.loads(await request.body())}
        body["model"] = body.get("model") or model.reference
        events: Iterator[str]
        if path == "responses":
            document = await self._responses.create(body, self._chat)
            events = (f"event: {it['type']}\ndata: {json.dumps(it)}" for it in response_events(document))
        else:
            document = _completion(await self._chat(body), body["model"])
            events = _chunks(document, body.get("stream_options"))
        if body.get("stream"):
            return Response("".join(f"{event}\n\n" for event in events), media_type="text/event-stream")
        return _json(document)

    async def _chat(self, body: JsonObject) -> ChatResult:
        return await self._episode.achat(body, over_http=True)

    def _refuse(self, status: int, message: str, field: str | None = None) -> Response:
        self._episode.visits.refusals.append(self._episode.without_address(message)[:300])
        return error_response(status, message, field)


def error_response(status: int, message: str, field: str | None = None) -> Response:
    error = {"message": message, "type": "invalid_request_error", "param": field, "code": None}
    return _json({"error": error}, status)


def _json(document: JsonObject, status: int = 200) -> Response:
    return Response(json.dumps(document), status, media_type="application/json")


def _completion(result: ChatResult, model: str) -> JsonObject:
    reply = result.reply
    message = result.message | {"content": reply.text or (None if reply.tool_calls else "")}
    finish = "tool_calls" if reply.tool_calls and reply.finish == "stop" else reply.finish
    return {
        "id": f"chatcmpl-{result.id}",
        "object": "chat.completion",
        "created": 1,  # No clock may reach an agent's next prompt, and clients replace a 0 with theirs.
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish, "logprobs": None}],
        "usage": {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.generated_tokens,
            "total_tokens": reply.prompt_tokens + reply.generated_tokens,
        },
    }


def _chunks(completion: JsonObject, options: Json) -> Iterator[str]:
    [choice] = completion["choices"]
    delta = dict(choice["message"])
    calls = [{"tool_calls": [{"index": n, **call}]} for n, call in enumerate(delta.pop("tool_calls", ()))]
    choices = [[{"index": 0, "delta": part, "finish_reason": None}] for part in (delta, *calls)]
    choices.append([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}])
    chunk = completion | {"object": "chat.completion.chunk"}
    for part in choices:
        yield f"data: {json.dumps(chunk | {'choices': part, 'usage': None})}"
    if isinstance(options, dict) and options.get("include_usage"):
        yield f"data: {json.dumps(chunk | {'choices': []})}"
    yield "data: [DONE]"
