import sys

import pytest

from tests.release1.recorded import set_up


@pytest.fixture
def project(isolated, server, tmp_path, monkeypatch):
    """The working folder is a copy of a release-1 user's project, with its store in the default place."""
    set_up(tmp_path, server)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    sys.modules.pop("release1_agent", None)
