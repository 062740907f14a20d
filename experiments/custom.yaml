# Your own circuit, from OpenQASM 3 or QPY. Parameters named x are the features; any others are weights.
dataset: moons
preprocess: {scale: [0, pi]}
encoding: {kind: custom, path: custom.qasm}
model: {kind: qsvc, align: target}
