"""Answers any dialogue's model calls, from the store or from an engine."""
