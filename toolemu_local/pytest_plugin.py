"""The `toolemu_sandbox` fixture. Every pytest in the environment loads this, so it imports little."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

import pytest

import toolemu_local


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--toolemu-cache-only", action="store_true", help="toolemu_sandbox uses stored replies only."
    )


@pytest.fixture(scope="session")
def _toolemu_factories() -> Iterator[dict[str, "toolemu_local.SandboxFactory"]]:
    factories: dict[str, toolemu_local.SandboxFactory] = {}
    yield factories
    for factory in factories.values():
        factory.close()


@pytest.fixture
def toolemu_sandbox(
    _toolemu_factories: dict[str, "toolemu_local.SandboxFactory"], pytestconfig: pytest.Config
) -> Iterator[Callable[..., "toolemu_local.Sandbox"]]:
    """Takes the arguments of `Sandbox`, and opens one for the length of the test.

    Tests that name the same store and engine settings share their models, which load once.
    """
    from toolemu_local.options import SessionOptions
    from toolemu_local.store import store_path

    def open_sandbox(case: "str | toolemu_local.Case", *, emulator: str, **options: Any) -> Any:
        shared = {item.name: options.pop(item.name, item.default) for item in fields(SessionOptions)}
        shared["store"] = store_path(shared["store"]).absolute()
        shared["cache_only"] = shared["cache_only"] or pytestconfig.getoption("toolemu_cache_only")
        if (key := repr(shared)) not in _toolemu_factories:
            _toolemu_factories[key] = toolemu_local.SandboxFactory(emulator=emulator, **shared)
        return sandboxes.enter_context(_toolemu_factories[key].open(case, emulator=emulator, **options))

    with ExitStack() as sandboxes:
        yield open_sandbox
