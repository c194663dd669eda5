"""A run: what decides it, and recording, resuming and replaying it."""
