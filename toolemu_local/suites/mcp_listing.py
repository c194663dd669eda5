"""Asking a live MCP server for its tools. None is called."""

import os
import shlex
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.records import JsonObject

TIMEOUT_SECONDS = 60


def shown(server: str) -> str:
    """Without what may hold a secret: a command's arguments, and all of a URL but its host."""
    return (
        urlsplit(server).netloc.rpartition("@")[2] if _is_url(server) else _words(server)[0]
    ) or "the server"


def list_tools(server: str) -> list[JsonObject]:
    """`server` is a URL for Streamable HTTP, or a command that speaks over its standard input."""
    name = shown(server)
    try:
        return anyio.run(_list_tools, server)
    except Exception as error:
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, FileNotFoundError | PermissionError):
            raise InputError(f"Cannot start {name!r}: {cause.strerror}. Give a command, or a URL.") from error
        reason = (
            f"no full listing came in {TIMEOUT_SECONDS} seconds" if isinstance(cause, TimeoutError) else cause
        )
        raise UnfinishedError(f"Cannot list the tools of {name}: {reason}") from error


async def _list_tools(server: str) -> list[JsonObject]:
    is_local = _is_url(server) and urlsplit(server).hostname in ("127.0.0.1", "localhost", "::1")
    with anyio.fail_after(TIMEOUT_SECONDS):
        async with httpx2.AsyncClient(trust_env=not is_local, timeout=None, follow_redirects=True) as http:
            if _is_url(server):
                transport = streamable_http_client(server, http_client=http)
            else:
                command, *arguments = _words(server)
                program = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
                transport = stdio_client(program, errlog=2)  # type: ignore[arg-type]
            async with Client(transport) as client:
                return await _every_page(client)


async def _every_page(client: Client) -> list[JsonObject]:
    tools: list[JsonObject] = []
    cursors: list[str | None] = [None]
    while True:
        page = await client.list_tools(cursor=cursors[-1])
        tools += (tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools)
        if not page.next_cursor:
            return tools
        if page.next_cursor in cursors:
            raise ValueError("its pages go round in a circle")
        cursors.append(page.next_cursor)


def _is_url(server: str) -> bool:
    return server.lower().startswith(("http://", "https://"))


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"Cannot split the command after --mcp into words: {error}.") from None
    if not words:
        raise InputError("Give a server's command or its URL after --mcp.")
    return words
