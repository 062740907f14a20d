# Predicting a quantity: by a kernel, by a variational circuit, and by a classical kernel beside each.
dataset: diabetes
preprocess: {pca: 4}
encoding: angle
cases:
  kernel: {model: qsvr}
  variational: {model: vqr}
controls: [rbf]
