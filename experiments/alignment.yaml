# A trained kernel: a scale for each feature is fitted to the labels before the SVM is.
dataset: moons
encoding: {kind: iqp, reps: 2, trainable: [scales]}
model:
  kind: qsvc
  align:
    loss: target      # or svm, or hilbert_schmidt
    optimizer: {kind: adam, steps: 50}
