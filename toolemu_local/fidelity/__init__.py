"""Measuring an emulator against episodes that were recorded with real tools."""
