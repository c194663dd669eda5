"""How model families mark their reasoning and their calls."""
