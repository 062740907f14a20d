"""Limits on what a spec may ask for. docs/limits.md lists them."""

SPEC_BYTES = 1_000_000
SPEC_DEPTH = 20
SPEC_VALUES = 100_000
RUNS = 20_000
TUNING_CANDIDATES = 10_000
QUBITS = 1_000
GATES = 200_000
STEPS = 1_000_000
SHOTS = 10**9
