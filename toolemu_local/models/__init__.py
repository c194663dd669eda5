"""Which weights a name means, where they are, and what they need to run."""
