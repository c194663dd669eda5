"""Several runs in one command: which they are, and in what order they are played."""
