"""HTTP to one server: time-outs, retries, and the requests that it is found to take."""

import asyncio
import ipaddress
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit, urlunsplit

import httpx

from toolemu_local.engines.protocol import EngineDownError, EngineError
from toolemu_local.engines.server.error_responses import ErrorResponse
from toolemu_local.engines.server.wire import optional_fields
from toolemu_local.errors import InputError
from toolemu_local.models.references import stored_name
from toolemu_local.records import Json, JsonObject

ATTEMPTS = 5
CONNECT_SECONDS = 10
_SURROGATE = re.compile("[\ud800-\udfff]")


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


class Connection:
    """Used from one event loop only, so its state needs no lock."""

    def __init__(self, config: ServerConfig, notify: Callable[[str], None]) -> None:
        parts = urlsplit(config.url)
        self.name = f"The server at {stored_name(config.url)}"
        self._config = config
        self._notify = notify
        self._url = urlunsplit(parts._replace(path=parts.path.rstrip("/") + "/chat/completions"))
        self._key = config.key or _key_from(config.key_variable)
        self._delay = _first_delay()
        self._direct = _is_loopback(parts.hostname or "")
        self._tls = httpx.create_ssl_context()
        # A client for each call in flight: one shared pool scans all its connections at every request.
        self._clients: list[httpx.AsyncClient] = []
        self._refused_fields: set[str] = set()
        self._folds_system = False

    async def post(self, body: JsonObject) -> Json:
        """The response to a chat request, which is reworded if the server refuses what it can do without."""
        optional = optional_fields(body)
        omitted = self._refused_fields & optional
        body = _without_system(body) if self._folds_system else body
        while True:
            outcome = await self._exchange({key: body[key] for key in body if key not in omitted})
            if not isinstance(outcome, ErrorResponse):
                self._remember(omitted)
                return outcome
            if error := self._recognise(outcome):
                raise error
            if (reworded := self._reworded(body, outcome)) is not None:
                body = reworded
            elif named := outcome.named(optional - omitted):
                omitted |= named
            elif outcome.status in (400, 422) and optional - omitted:
                omitted |= optional
            else:
                raise outcome.error(self.name)

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()

    def _recognise(self, refusal: ErrorResponse) -> Exception | None:
        variable = self._config.key_variable
        if not variable.isupper() and variable not in os.environ:  # It may be a key, pasted by mistake.
            variable = "the environment variable that server.key_variable names"
        return refusal.recognised(self.name, self._config.model, variable)

    def _remember(self, omitted: set[str]) -> None:
        if new := omitted - self._refused_fields:
            self._refused_fields |= new
            self._notify(f"{self.name} refused a request until it was sent without {', '.join(sorted(new))}.")

    def _reworded(self, body: JsonObject, refusal: ErrorResponse) -> JsonObject | None:
        if _refuses_system(refusal) and body["messages"][0]["role"] == "system":
            if not self._folds_system:
                self._notify(f"{self.name} takes no system message, so that text opens the first user turn.")
            self._folds_system = True
            return _without_system(body)
        text = json.dumps(body, ensure_ascii=False)
        if _SURROGATE.search(text):  # Strict parsers and tokenizers refuse them: spell them out.
            spelled: JsonObject = json.loads(_SURROGATE.sub(lambda match: f"\\\\u{ord(match[0]):x}", text))
            return spelled
        return None

    async def _exchange(self, body: JsonObject) -> Json:
        """The response's JSON or a ErrorResponse, after waiting out what may pass."""
        content = json.dumps(body, separators=(",", ":")).encode()
        delay = self._delay
        for attempt in range(1, ATTEMPTS + 1):
            try:
                response = await self._send(content)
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
                if response.is_success:
                    return self._document(response)
                refusal = ErrorResponse(response.status_code, self.redacted(response.text))
                lasting = self._recognise(refusal) or _refuses_system(refusal) or "surrogate" in refusal.text
                if attempt == ATTEMPTS or lasting or not refusal.passing:
                    return refusal
                asked = response.headers.get("retry-after", "")
                delay = max(delay, min(int(asked), 60)) if asked.isdecimal() else delay
            await asyncio.sleep(delay)
            delay *= 2
        raise AssertionError("the last attempt returns or raises")

    async def _send(self, content: bytes) -> httpx.Response:
        client = self._clients.pop() if self._clients else self._new_client()
        try:
            async with asyncio.timeout(self._config.timeout):
                return await client.post(self._url, content=content)
        finally:
            self._clients.append(client)

    def _new_client(self) -> httpx.AsyncClient:
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            return httpx.AsyncClient(
                headers=headers,
                verify=self._tls,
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

    def _document(self, response: httpx.Response) -> Json:
        try:
            return json.loads(response.text)
        except ValueError:
            shown = self.redacted(response.text)[:80]
            raise EngineError(f"{self.name} sent no JSON but {shown!r}. Check the URL.") from None

    def _lost(self, error: httpx.RequestError) -> EngineError:
        cause = self.redacted(str(error)) or type(error).__name__
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return EngineDownError(f"{self.name} cannot be reached ({cause}). Start it, or check the URL.")
        return EngineError(f"{self.name} dropped the connection ({cause}).")

    def redacted(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


def _refuses_system(refusal: ErrorResponse) -> bool:
    return bool(re.search(r"system (role|messages?) (is |are )?not supported", refusal.text, re.IGNORECASE))


def _without_system(body: JsonObject) -> JsonObject:
    first, *rest = body["messages"]
    if first["role"] != "system":
        return body
    text = first["content"]
    if rest and rest[0]["role"] == "user":
        text += "\n\n" + rest.pop(0)["content"]
    return body | {"messages": [{"role": "user", "content": text}, *rest]}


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
