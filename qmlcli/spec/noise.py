"""Noise for the simulated back ends."""

NoiseSpec = str
