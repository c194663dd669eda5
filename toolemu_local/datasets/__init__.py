"""Pinned public data and its installation, and the files of the original ToolEmu."""
