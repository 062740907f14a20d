# The variational classifier of Havlíček et al. The labels are the parity after a hidden unitary,
# which the ansatz has to find.
dataset: {kind: adhoc, features: 2, train_per_class: 20, test_per_class: 20, gap: 0.3}
encoding: {kind: zz, reps: 2}
model:
  kind: vqc
  ansatz: {kind: efficient_su2, reps: 3}
  readout: parity
