"""Which weights a name means, where they are, and which engine would run them on this machine."""
