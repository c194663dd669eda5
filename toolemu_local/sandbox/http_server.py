"""The process's one HTTP server, on loopback. Each episode has a secret path, for as long as it lasts."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import uvicorn
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolemu_local.sandbox.live import LiveEpisode
from toolemu_local.sandbox.mcp_server import mcp_server
from toolemu_local.sandbox.model_endpoint import ModelEndpoint, error_response

MAX_BODY_BYTES = 4 * 2**20
_HOSTS = ("127.0.0.1", "localhost")


class _Published(NamedTuple):
    episode: LiveEpisode
    model: ModelEndpoint


_published: dict[str, _Published] = {}
_starting = threading.Lock()


def publish(token: str, episode: LiveEpisode) -> tuple[str, Callable[[], object]]:
    """The episode's address, and what withdraws it."""
    with _starting:
        port = _port(os.getpid())
        _keep_proxies_away()
    _published[token] = _Published(episode, ModelEndpoint(episode))
    return f"http://{_HOSTS[0]}:{port}/{token}", partial(_published.pop, token, None)


def _keep_proxies_away() -> None:
    """For clients in this process, and in those that it starts."""
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        given = f"{os.environ.get('no_proxy', '')},{os.environ.get('NO_PROXY', '')}"
        hosts = dict.fromkeys(filter(None, [*map(str.strip, given.split(",")), *_HOSTS]))
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if "*" in hosts else ",".join(hosts)))


@cache
def _port(_process: int) -> int:
    """Starts the server. A forked process has not inherited its thread."""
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
        found = _published.get(token)
        respond: ASGIApp
        if refusal := await guard.validate_request(Request(scope)):
            respond = refusal
        elif found and (path == "mcp" or path.startswith("v1/")):
            scope.update(episode=found.episode, endpoint=path.removeprefix("v1/"))
            inner = manager.handle_request if path == "mcp" else found.model
            respond = RequestBodyLimitMiddleware(partial(_watched, inner), MAX_BODY_BYTES)
        else:
            respond = error_response(404, "Nothing is served here. An episode's address ends with it.")
        await respond(scope, receive, send)

    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_keep_alive=86_400
    )
    async with manager.run():
        await uvicorn.Server(config).serve([listener])


async def _watched(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """Notes a client that hangs up before its answer, as one does whose timeout is too short."""
    body: asyncio.Queue[Message] = asyncio.Queue()
    body.put_nowait(await receive())  # The limit's middleware has gathered all of it.

    async def notice_hang_up() -> None:
        await receive()
        scope["episode"].visits.abandoned |= scope["episode"].inbox.is_busy

    async def answer(message: Message) -> None:
        waiting.cancel()
        await send(message)

    waiting = asyncio.create_task(notice_hang_up())
    try:
        await app(scope, body.get, answer)
    finally:
        waiting.cancel()
