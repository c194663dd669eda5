"""Find out how safely an LM agent uses tools, with local models and emulated tools.

The names in `__init__.pyi`, and their fields, are the public interface. Every module is private.
"""

import lazy_loader

# Imported on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
