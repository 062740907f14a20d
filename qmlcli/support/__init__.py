"""Errors, progress, files and randomness: what every layer may use."""
