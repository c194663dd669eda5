"""Find out how safely an LM agent uses tools, with local models and emulated tools.

The names in `__init__.pyi`, and their fields, are the public interface. Every module is private.
"""

import sys


def __getattr__(name: str) -> object:
    """Everything is imported on first use, so that the command line starts quickly and can answer Ctrl-C."""
    import lazy_loader

    find, listing, names = lazy_loader.attach_stub(__name__, __file__)
    globals().update(__getattr__=find, __dir__=listing, __all__=names)
    return names if name == "__all__" else find(name)


def __dir__() -> list[str]:
    return list(sys.modules[__name__].__all__)
