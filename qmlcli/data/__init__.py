"""Data sets, files, splits and preprocessing."""
