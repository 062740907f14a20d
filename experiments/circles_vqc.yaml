# Two concentric rings and a variational classifier. All under `model` but its kind is the default, spelt out.
dataset: circles
encoding: zz
model:
  kind: vqc
  ansatz: {kind: efficient_su2, reps: 3}
  readout: observables      # <Z> on a qubit for each class, scaled and shifted, then a softmax
  loss: cross_entropy
  optimizer: {kind: adam, steps: 200, learning_rate: 0.1}
