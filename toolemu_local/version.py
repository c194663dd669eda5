"""The version of the package, and of its protocol."""

__version__ = "0.3.0"

PROTOCOL = 3
"""Numbers the code and the packaged prompts that build requests and read replies. It is part of a run's id.

Raise it, at most once a release, when a request or a reading changes.
"""


def prompts_protocol(protocol: int) -> int:
    """The protocol that introduced this one's packaged prompts.

    Evaluators and emulators are identified by it, so that a calibration lasts as long as the prompts do.
    """
    return {3: 2}.get(protocol, protocol)
