"""Drafting toolkits and cases with a local model, for a person to review."""
