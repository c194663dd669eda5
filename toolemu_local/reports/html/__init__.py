"""Runs and calibrations as one self-contained HTML page."""
