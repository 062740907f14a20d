# The circuit-centric classifier of Schuld et al. (arXiv:1804.00633) on all three species of Iris.
dataset: iris
encoding: amplitude     # four measurements as the amplitudes of two qubits
model:
  kind: vqc
  ansatz: {kind: circuit_centric, reps: 2}
  readout: observables  # with more classes than qubits, each class has an outcome
  optimizer: {kind: adam, steps: 400}
