"""Where pinned files come from: a folder, or a web server."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from toolemu_local.core.errors import InputError, UnfinishedError
from toolemu_local.core.paths import expanded
from toolemu_local.datasets.catalog import Pin

if TYPE_CHECKING:
    import httpx

DEFAULT_SOURCE = "https://raw.githubusercontent.com"

Fetch = Callable[[str, Pin], bytes]
"""Gives the verified content of one file of the named set."""


def matches(content: bytes, pin: Pin) -> bool:
    return hashlib.sha256(content).hexdigest() == pin.sha256


@contextmanager
def open_source(source: str, *, offline: bool) -> Iterator[Fetch]:
    if not source.lower().startswith(("http://", "https://")):
        folder = expanded(source)
        if not folder.is_dir():
            shown = re.sub(r"(?<=://).*@", "", source)
            raise InputError(f"--from takes a folder or an http(s) URL, and {shown!r} is neither.")
        yield partial(_copy, folder)
        return
    if offline or os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        cause = "--offline" if offline else "HF_HUB_OFFLINE"
        raise UnfinishedError(f"{cause} forbids downloads. Give a folder that holds the files: --from DIR.")

    if "?" in source:
        raise InputError("--from cannot take a URL with a query. Give the mirror's folder, without `?...`.")

    import httpx

    try:
        client = httpx.Client(base_url=source, follow_redirects=True, timeout=httpx.Timeout(60, connect=15))
    except httpx.InvalidURL as error:
        raise InputError(f"--from is not a valid URL: {error}") from error
    except (ImportError, ValueError):
        raise UnfinishedError(
            "The proxy in ALL_PROXY, HTTP_PROXY or HTTPS_PROXY cannot be used. Unset it, or for "
            "socks5:// run: pip install socksio"
        ) from None
    with client:
        yield partial(_download, client)


def _copy(folder: Path, set_name: str, pin: Pin) -> bytes:
    """The folder is a mirror, another machine's data folder, or one that holds the files themselves."""
    places = (folder / pin.location, folder / set_name / pin.name, folder / pin.name)
    path = next((place for place in places if place.is_file()), None)
    if path is None:
        raise InputError(f"{folder} lacks a file of {set_name}. A mirror holds it at {pin.location}.")
    content = path.read_bytes()
    if not matches(content, pin):
        raise InputError(f"{path} does not have the pinned SHA-256, so {set_name} was not installed.")
    return content


def _download(client: "httpx.Client", set_name: str, pin: Pin) -> bytes:
    import httpx

    def failure(cause: str) -> UnfinishedError:
        host = client.base_url.copy_with(userinfo=b"")
        return UnfinishedError(
            f"Could not download {pin.name} from {host}: {cause}.\n"
            f"{set_name} was not installed. Try again, or give a mirror with --from DIR|URL."
        )

    content = bytearray()
    try:
        with client.stream("GET", quote(pin.location)) as response:
            if not response.is_success:
                raise failure(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > pin.size:
                    break
    except httpx.HTTPError as error:
        raise failure(str(error).rstrip(".") or type(error).__name__) from error
    if not matches(bytes(content), pin):
        raise failure("what arrived does not have the pinned SHA-256")
    return bytes(content)
