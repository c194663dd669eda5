"""The syntax of model references: names, paths, `hf:org/repo[/file.gguf]`, `ollama:NAME` and server URLs."""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit, urlunsplit

from toolemu_local.core.errors import InputError
from toolemu_local.core.redaction import redact

OLLAMA = "ollama"
"""In place of a URL: the Ollama that OLLAMA_HOST names."""

_HUB = re.compile(r"hf:(?P<repo>\w[\w.-]*/\w[\w.-]*)(/(?P<file>[^@]+\.gguf))?(@(?P<revision>\w[\w./-]*))?")


class HubReference(NamedTuple):
    repo: str
    file: str | None
    revision: str | None


def is_url(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


def stored_name(reference: str) -> str:
    """The reference as runs and stores keep it: what was typed, less a URL's password, query and any key."""
    if "://" not in reference:
        return reference
    address, mark, fragment = reference.partition("#")
    scheme, _, rest = address.partition("://")
    host, slash, path = rest.partition("?")[0].rpartition("@")[2].partition("/")
    return f"{scheme}://{host}{slash}{redact(path)}{mark}{fragment}"


def parse_hub(reference: str) -> HubReference:
    match = _HUB.fullmatch(reference)
    if not match or ".." in reference:
        raise InputError(
            f"Malformed model reference {reference!r}. Write hf:org/repo or hf:org/repo/file.gguf, "
            "with @revision after it if you want one."
        )
    return HubReference(match["repo"], match["file"], match["revision"])


def parse_server(reference: str) -> tuple[str, str, str | None]:
    """The base URL, model name and revision in `http://host:port/v1#model[@revision]` or `ollama:NAME`."""
    if (name := reference.removeprefix(f"{OLLAMA}:")) != reference:
        if not re.fullmatch(r"\w[\w.:/-]*", name):
            raise InputError(
                f"Malformed model reference {stored_name(reference)!r}. Write ollama:NAME, with a name from "
                "`ollama list`. OLLAMA_HOST gives its address."
            )
        return OLLAMA, name, None
    address, _, fragment = reference.partition("#")
    model, mark, revision = fragment.rpartition("@") if "@" in fragment else (fragment, "", "")
    if not model or (mark and not revision):
        raise InputError(
            f"{stored_name(reference)!r} does not name the server's model. "
            "Write http://host:port/v1#model, or #model@revision."
        )
    return base_url(address), unquote(model), revision or None


def ollama_url() -> str:
    """The URL that OLLAMA_HOST gives. As for Ollama itself, its scheme, host and port are optional."""
    given = os.environ.get("OLLAMA_HOST", "").strip(" \"'")
    scheme, _, rest = given.rpartition("://")
    host, slash, path = rest.partition("/")
    if host.count(":") > 1 and "[" not in host and "@" not in host:
        host = f"[{host}]"
    if not scheme and not re.search(r":\d+$", host):
        host += ":11434"
    # An address to listen on can mean every interface, which not every system lets a client connect to.
    host = re.sub(r"^\[::](?=:|$)", "[::1]", re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", host))
    try:
        return base_url(f"{scheme or 'http'}://{host}{slash}{path}".rstrip("/").removesuffix("/v1") + "/v1")
    except InputError:
        raise InputError("OLLAMA_HOST is malformed. Write host:port, or http://host:port.") from None


def base_url(address: str) -> str:
    """The URL that `/chat/completions` follows, in one spelling however it was typed."""
    try:
        parts = urlsplit(address.strip())
        valid = is_url(address) and bool(parts.hostname) and parts.port != 0 and " " not in parts.netloc
    except ValueError:
        valid = False
    if not valid:
        shown = stored_name(address) if "://" in address else address.partition("?")[0].rpartition("@")[2]
        raise InputError(f"Malformed server URL {shown!r}. Write http://host:port/v1.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
    credentials, mark, host = parts.netloc.rpartition("@")
    return urlunsplit((parts.scheme, credentials + mark + host.lower(), path, parts.query, ""))
