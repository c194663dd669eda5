"""Users' own agents."""
