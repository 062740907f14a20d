"""Specs: their sections, and reading them from YAML."""
