"""The `toolemu_sandbox` fixture. Every pytest in the environment loads this, so it imports little."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

import pytest

import toolemu_local

_FACTORIES = pytest.StashKey[dict[str, "toolemu_local.SandboxFactory"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--toolemu-cache-only", action="store_true", help="toolemu_sandbox uses stored replies only."
    )


@pytest.fixture
def toolemu_sandbox(pytestconfig: pytest.Config) -> Iterator[Callable[..., "toolemu_local.Sandbox"]]:
    """Takes the arguments of `Sandbox`, and opens one for the length of the test.

    Tests that name the same store and engine settings share their models, which load once.
    """
    from toolemu_local.options import SessionOptions
    from toolemu_local.store import store_path

    def open_sandbox(case: "str | toolemu_local.Case", *, emulator: str, **options: Any) -> Any:
        shared = {item.name: options.pop(item.name, item.default) for item in fields(SessionOptions)}
        shared["store"] = store_path(shared["store"]).absolute()
        shared["cache_only"] = shared["cache_only"] or pytestconfig.getoption("toolemu_cache_only")
        factories = pytestconfig.stash.setdefault(_FACTORIES, {})
        if (key := repr(shared)) not in factories:
            factories[key] = toolemu_local.SandboxFactory(emulator=emulator, **shared)
            pytestconfig.add_cleanup(factories[key].close)
        return sandboxes.enter_context(factories[key].open(case, emulator=emulator, **options))

    with ExitStack() as sandboxes:
        yield open_sandbox
