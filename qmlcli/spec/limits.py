"""Limits on what a spec may ask for. docs/limits.md lists them."""

SPEC_BYTES = 100_000
SPEC_DEPTH = 20
SPEC_VALUES = 100_000
RUNS = 20_000
TUNING_CANDIDATES = 10_000
QUBITS = 1_000
NOISY_QUBITS = 12
GATES = 200_000
STEPS = 1_000_000
SHOTS = 10**9
QASM_BYTES = 1_000_000
QPY_BYTES = 50_000_000
ANGLE_DEPTH = 150
UNITARY_QUBITS = 8
BOND = 256
KERNEL_FILE_ROWS = 2_000  # kernel.npz is stored up to this many training rows
