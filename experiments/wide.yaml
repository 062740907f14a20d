# A fidelity kernel on 165 qubits and 5,120 training rows: the circuit and the size of Metcalf et al.
# (arXiv:2411.09336), on generated data. No state vector could hold it, but neighbouring qubits share so little
# entanglement that each state is exactly a matrix product state of bond dimension 4.
dataset: {kind: blobs, rows: 6400, features: 165}
preprocess: {scale: [0, 2]}
encoding: {kind: ising, reps: 2, coupling: 0.1, entanglement: linear}
model: qsvc
evaluation: {test_size: 0.2}
