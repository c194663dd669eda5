"""Pinned public data, and its installation on the user's machine."""
