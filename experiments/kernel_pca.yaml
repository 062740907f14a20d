# Two principal components of a quantum kernel, feeding a linear classifier.
dataset: {kind: adhoc, train_per_class: 25, test_per_class: 10, gap: 0.6}
encoding: zz
model: {kind: kpca, components: 2, classifier: logistic}
