import json
import sys

import pytest

from tests.releases.projects import set_up


@pytest.fixture
def store(request, isolated, server, monkeypatch):
    """The name of the committed store that is in the default place: release 2's, unless a test chooses."""
    name = getattr(request, "param", "release2")
    set_up(name, server)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield name
    sys.modules.pop(f"{name}_agent", None)


@pytest.fixture
def ask(cli):
    """What a command prints with `--json`."""
    return lambda line, expect=0: json.loads(cli(*line.split(), "--json", expect=expect).stdout)
