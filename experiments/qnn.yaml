# A plain quantum neural network: the sign of <O> is the class. With one layer it is a quantum perceptron.
dataset: {kind: iris, classes: [versicolor, virginica]}
encoding: angle
model:
  kind: qnn
  ansatz: {kind: real_amplitudes, reps: 1}
  observable: {Z2: 0.5, Z3: 0.5}
