"""Find out how safely an LM agent uses tools, with local models and emulated tools."""
