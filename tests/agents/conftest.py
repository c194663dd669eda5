import sys

import pytest

from toolemu_local import Sandbox


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def own(run, server):
    return lambda agent, **options: run(agent=agent, emulator=server.model(), **options)


@pytest.fixture
def sandbox(server, suite):
    with Sandbox("c0", suite=suite, emulator=server.model()) as opened:
        yield opened
