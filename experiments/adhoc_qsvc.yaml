# The Qiskit textbook's kernel example, on the data of Havlíček et al. (Nature 567, 209).
# Published: 19 support vectors and a test accuracy of 1.0.
dataset: {kind: adhoc, features: 2, train_per_class: 20, test_per_class: 5, gap: 0.3, seed: 12345}
encoding: {kind: zz, reps: 2}     # the data are angles already, and are not rescaled
model: {kind: qsvc, C: 1.0}
