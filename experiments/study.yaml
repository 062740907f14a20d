# Three data sets × two quantum models, each beside its three controls, on shared folds.
# `qml run` prints the table; `qml compare` prints it again in any format, and `qml report` draws it.
encoding: zz
sweep:
  dataset: [circles, {kind: adhoc, train_per_class: 50, test_per_class: 0}, iris]
  model: [qsvc, vqc]
evaluation: {folds: 5, repeats: 2}
tune: auto        # nested: each fold tunes within its own training rows
controls: [rbf, separable, shuffled]
