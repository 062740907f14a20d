# Classical models under the same spec. No line separates the rings, until the features' products are added.
dataset: circles
cases:
  linear: {model: {kind: svc, kernel: linear}}
  lifted: {model: {kind: svc, kernel: linear}, preprocess.polynomial: 2}
  polynomial: {model: {kind: svc, kernel: {kind: poly, degree: 2}}}
  rbf: {model: svc}
  logistic: {model: logistic}
  perceptron: {model: mlp}
