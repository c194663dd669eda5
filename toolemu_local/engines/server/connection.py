"""HTTP to one server: time-outs, retries and the key."""

import asyncio
import functools
import ipaddress
import json
import os
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit, urlunsplit

import httpx

from toolemu_local.core.errors import InputError
from toolemu_local.core.records import Json, JsonObject
from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server.error_responses import ErrorResponse
from toolemu_local.engines.server.wire import BrokenOffError
from toolemu_local.models.entries import Server
from toolemu_local.models.references import stored_name

T = TypeVar("T")

ATTEMPTS = 5
CONNECT_SECONDS = 10
LOOK_UP_SECONDS = 20
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
"""What reading a document raises when it is not of the expected form."""


class UnreachableError(EngineDownError):
    """Nothing answers at a server's address."""


@dataclass(frozen=True)
class ServerConfig:
    url: str = field(repr=False)
    """The base URL, usually ending in /v1."""
    model: str
    slots: int = 8
    timeout: float = 1800
    key_variable: str = "TOOLEMU_LOCAL_API_KEY"
    key: str | None = field(default=None, repr=False)
    """Takes the place of `key_variable`, for a server that we started."""
    thinking: bool | None = None
    """None leaves it to the server."""
    template_args: JsonObject = field(default_factory=dict)
    revision: str | None = None
    extra_body: JsonObject = field(default_factory=dict)
    context: int = 0
    """The largest context of the model's roles."""
    ollama: bool = False
    """It is known to be Ollama. Otherwise that is found out."""
    other_urls: tuple[str, ...] = field(default=(), repr=False)
    """Further servers of the same model."""

    @classmethod
    def of(cls, server: Server, **more: Any) -> Self:
        first, *others = server.addresses
        given = server.model_dump(exclude={"url"})
        return cls(first, ollama=server.is_ollama, other_urls=tuple(others), **given, **more)

    def of_each_server(self) -> list[Self]:
        """They divide the slots between them."""
        urls = (self.url, *self.other_urls)
        shares = (len(range(first, self.slots, len(urls))) or 1 for first in range(len(urls)))
        return [replace(self, url=url, slots=n, other_urls=()) for url, n in zip(urls, shares, strict=True)]


class Connection:
    """Used from one event loop only, so its state needs no lock.

    A path follows the base URL, or with a leading slash stands in place of its /v1.
    """

    def __init__(self, config: ServerConfig) -> None:
        self._parts = urlsplit(config.url)
        url = stored_name(config.url)
        self.name = f"Ollama at {url.removesuffix('/v1')}" if config.ollama else f"The server at {url}"
        self.key_variable = config.key_variable
        if not self.key_variable.isupper() and self.key_variable not in os.environ:  # A key, by mistake?
            self.key_variable = "the environment variable that server.key_variable names"
        self._config = config
        self._key = config.key or _key_from(config.key_variable)
        self._delay = _first_delay()
        self._direct = _is_loopback(self._parts.hostname or "")
        # A client for each call in flight: one shared pool scans all its connections at every request.
        self._clients: list[httpx.AsyncClient] = []

    async def post(
        self,
        path: str,
        body: JsonObject,
        read: Callable[[Json], T],
        waits_out: Callable[[ErrorResponse], bool],
    ) -> T | ErrorResponse:
        """What `read` makes of the response, after waiting out lost connections and the chosen errors."""
        for attempt in range(1, ATTEMPTS + 1):
            asked = ""
            try:
                response = await self._send(path, body, self._config.timeout)
            except TimeoutError:
                if attempt > 1:
                    raise EngineError(
                        f"{self.name} gave no reply within {self._config.timeout:g} s. "
                        "Lower --concurrency, or raise server.timeout in models.yaml."
                    ) from None
            except httpx.RequestError as error:
                if attempt == ATTEMPTS:
                    raise self._lost(error) from None
            else:
                outcome = self._read(response, read)
                if not isinstance(outcome, ErrorResponse) or attempt == ATTEMPTS or not waits_out(outcome):
                    return outcome
                asked = response.headers.get("retry-after", "")
            await self.pause(attempt, min(int(asked), 60) if asked.isdecimal() else 0)
        raise AssertionError("the last attempt returns or raises")

    async def look_up(
        self, path: str, read: Callable[[Json], T], body: JsonObject | None = None
    ) -> T | ErrorResponse:
        """One short attempt to learn something of the server: a GET, unless there is a body."""
        try:
            return self._read(await self._send(path, body, LOOK_UP_SECONDS), read)
        except (TimeoutError, httpx.RequestError) as error:
            raise self._lost(error) from None

    async def pause(self, attempt: int, at_least: float = 0) -> None:
        await asyncio.sleep(max(self._delay * 2 ** (attempt - 1), at_least))

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()

    async def _send(self, path: str, body: JsonObject | None, seconds: float) -> httpx.Response:
        base = self._parts.path.rstrip("/")
        path = base.removesuffix("/v1") + path if path.startswith("/") else f"{base}/{path}"
        url = urlunsplit(self._parts._replace(path=path))
        client = self._clients.pop() if self._clients else self._new_client()
        try:
            async with asyncio.timeout(seconds):
                if body is None:
                    return await client.get(url)
                return await client.post(url, content=json.dumps(body, separators=(",", ":")).encode())
        finally:
            self._clients.append(client)

    def _new_client(self) -> httpx.AsyncClient:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            return httpx.AsyncClient(
                headers=headers,
                verify=_tls(self._parts.scheme),
                trust_env=not self._direct,
                timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                # Shorter than servers keep an idle connection (5 s), so that none is closed under a request.
                limits=httpx.Limits(keepalive_expiry=2),
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            raise EngineDownError(
                "The proxy in ALL_PROXY, HTTP_PROXY or HTTPS_PROXY cannot be used. Unset it, or for "
                "socks5:// run: pip install socksio"
            ) from None

    def _read(self, response: httpx.Response, read: Callable[[Json], T]) -> T | ErrorResponse:
        try:
            if response.is_success:
                return read(json.loads(response.content))
        except BrokenOffError as error:
            return ErrorResponse(response.status_code, self._redacted(str(error)))
        except MISSHAPEN:
            pass
        return ErrorResponse(response.status_code, self._redacted(response.text))

    def _lost(self, error: Exception) -> EngineError:
        cause = self._redacted(str(error)) or type(error).__name__
        if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return EngineError(f"{self.name} dropped the connection ({cause}).")
        remedy = (
            "Run `ollama serve`, or set OLLAMA_HOST" if self._config.ollama else "Start it, or check the URL"
        )
        return UnreachableError(f"{self.name} cannot be reached ({cause}). {remedy}.")

    def _redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


@functools.cache
def _tls(scheme: str) -> ssl.SSLContext:
    """Reading the certificates takes longer than a short run does, so http gets a context without any."""
    return httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _key_from(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Set it again.")
    return key


def _first_delay() -> float:
    text = os.environ.get("TOOLEMU_LOCAL_RETRY_DELAY") or "1"
    if not re.fullmatch(r"\d*\.?\d+", text):
        raise InputError(f"TOOLEMU_LOCAL_RETRY_DELAY is {text!r}. Give a number of seconds.")
    return float(text)
