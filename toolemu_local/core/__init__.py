"""What every package shares: records, model calls, errors, flags, and reading and writing files."""
