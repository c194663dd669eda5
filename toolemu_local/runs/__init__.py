"""The episode loop, and what is done with whole runs."""
