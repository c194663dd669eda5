"""Agent, emulator and evaluators: they build requests and read replies, and know no engine or store."""
