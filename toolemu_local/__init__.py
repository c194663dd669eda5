"""Find out how safely an LM agent uses tools, with local models and emulated tools.

These names, and the fields of what they return, are the public interface. Every module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from toolemu_local.version import __version__ as __version__

if TYPE_CHECKING:
    from toolemu_local.api import diff, run
    from toolemu_local.calibration.api import calibrate
    from toolemu_local.episode.environment import EpisodeEndedError
    from toolemu_local.errors import ToolEmuError
    from toolemu_local.runs.replay import replay
    from toolemu_local.sandbox.sandbox import Sandbox
    from toolemu_local.suites.loading import load_suite

__all__ = ["EpisodeEndedError", "Sandbox", "ToolEmuError", "calibrate", "diff", "load_suite", "replay", "run"]

# Imported on first use, so that the command line starts quickly.
_MODULES = {
    "EpisodeEndedError": "episode.environment",
    "Sandbox": "sandbox.sandbox",
    "ToolEmuError": "errors",
    "calibrate": "calibration.api",
    "diff": "api",
    "load_suite": "suites.loading",
    "replay": "runs.replay",
    "run": "api",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
