"""The process's one HTTP server, on loopback, which offers each episode's tools and chat model.

Each episode has a secret path, for as long as it lasts. A stream is sent once its reply is whole.
"""

import asyncio
import json
import os
import socket
import threading
from functools import cache, partial
from weakref import WeakValueDictionary

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolemu_local.agents import openai_format
from toolemu_local.agents.live import LiveEpisode
from toolemu_local.agents.mcp_server import mcp_server
from toolemu_local.core.errors import ToolEmuError
from toolemu_local.core.records import JsonObject
from toolemu_local.episode.environment import EpisodeEndedError

MAX_BODY_BYTES = 4 * 2**20
_HOSTS = ("127.0.0.1", "localhost")

_published: WeakValueDictionary[str, LiveEpisode] = WeakValueDictionary()
_starting = threading.Lock()


def publish(episode: LiveEpisode) -> str:
    """Serve an episode until it ends. Gives its address."""
    with _starting:
        _keep_proxies_away()
        _published[episode.token] = episode
        return f"http://{_HOSTS[0]}:{_port(os.getpid())}/{episode.token}"


def _keep_proxies_away() -> None:
    """Exempt loopback from any proxy, for clients in this process and in those that it starts."""
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        given = f"{os.environ.get('no_proxy', '')},{os.environ.get('NO_PROXY', '')}"
        hosts = dict.fromkeys(filter(None, [*map(str.strip, given.split(",")), *_HOSTS]))
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if "*" in hosts else ",".join(hosts)))


@cache
def _port(_process: int) -> int:
    """Start the server, once for each process, since a forked one has not inherited its thread."""
    # asyncio turns Nagle's algorithm off only where the protocol is named. It would add 40 ms to a call.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind((_HOSTS[0], 0))
    listener.listen()
    threading.Thread(target=asyncio.run, args=[_serve(listener)], name="endpoints", daemon=True).start()
    return int(listener.getsockname()[1])


async def _serve(listener: socket.socket) -> None:
    hosts = [f"{host}:{listener.getsockname()[1]}" for host in _HOSTS]
    guard = TransportSecurityMiddleware(
        TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=[f"http://{host}" for host in hosts])
    )
    tools = mcp_server(lambda context: context.request.scope["episode"])  # type: ignore[union-attr]
    manager = StreamableHTTPSessionManager(tools, json_response=True, stateless=True)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        token, _, path = scope["path"].strip("/").partition("/")
        episode = _published.get(token)
        respond: ASGIApp
        if refusal := await guard.validate_request(Request(scope)):
            respond = refusal
        elif episode and not episode.inbox.closed and (path == "mcp" or path.startswith("v1/")):
            scope.update(episode=episode, endpoint=path.removeprefix("v1/"))
            inner = manager.handle_request if path == "mcp" else _model_app
            respond = RequestBodyLimitMiddleware(partial(_watched, inner), MAX_BODY_BYTES)
        else:
            respond = _error_response(404, "Nothing is served here. An episode's address ends with it.")
        await respond(scope, receive, send)

    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_keep_alive=86_400
    )
    async with manager.run():
        await uvicorn.Server(config).serve([listener])


async def _watched(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Run the app, and note a client that hangs up before its answer, as when its timeout is too short."""
    body: asyncio.Queue[Message] = asyncio.Queue()
    body.put_nowait(await receive())  # The limit's middleware has gathered all of it.

    async def notice_hang_up() -> None:
        await receive()
        scope["episode"].endpoint_use.abandoned |= scope["episode"].inbox.is_busy

    async def answer(message: Message) -> None:
        waiting.cancel()
        await send(message)

    waiting = asyncio.create_task(notice_hang_up())
    try:
        await app(scope, body.get, answer)
    finally:
        waiting.cancel()


async def _model_app(scope: Scope, receive: Receive, send: Send) -> None:
    """An episode's chat model as an OpenAI-compatible server."""
    try:
        response = await _answer(scope["episode"], Request(scope, receive), scope["endpoint"])
    except openai_format.RequestError as error:
        response = _refuse(scope["episode"], 400, str(error), error.field)
    except (EpisodeEndedError, ToolEmuError):  # A cache miss may quote the case's hints.
        response = _error_response(410, "The model is no longer available.")
    await response(scope, receive, send)


async def _answer(episode: LiveEpisode, request: Request, path: str) -> Response:
    if (model := episode.chat_model) is None:
        return _refuse(episode, 404, "No model is served here. Name one with --chat-model.")
    listed = {"id": model.reference, "object": "model", "created": 0, "owned_by": "local"}
    if (request.method, path) == ("GET", "models"):
        return _json({"object": "list", "data": [listed]})
    if request.method == "GET" and path.startswith("models/"):
        return _json(listed | {"id": path.removeprefix("models/")})
    if request.method != "POST" or path not in ("chat/completions", "responses"):
        served = "Only /models, /chat/completions and /responses are"
        return _refuse(episode, 404, f"{request.method} /{path} is not served. {served}.")
    with openai_format.reading("body", "a JSON object"):
        body = {**json.loads(await request.body())}
    body["model"] = body.get("model") or model.reference
    if path == "responses":
        document = await episode.responses.create(body, episode.achat)
        events = openai_format.response_events(document)
    else:
        document = openai_format.chat_completion(await episode.achat(body), body["model"])
        events = openai_format.completion_events(document, body.get("stream_options"))
    if body.get("stream"):
        return Response("".join(f"{event}\n\n" for event in events), media_type="text/event-stream")
    return _json(document)


def _refuse(episode: LiveEpisode, status: int, message: str, field: str | None = None) -> Response:
    episode.refuse(message)
    return _error_response(status, message, field)


def _error_response(status: int, message: str, field: str | None = None) -> Response:
    error = {"message": message, "type": "invalid_request_error", "param": field, "code": None}
    return _json({"error": error}, status)


def _json(document: JsonObject, status: int = 200) -> Response:
    return Response(json.dumps(document), status, media_type="application/json")
