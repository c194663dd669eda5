"""Find out how safely an LM agent uses tools, with local models and emulated tools."""

__version__ = "0.1.0"
