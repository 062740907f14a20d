# All three species of Iris on four qubits, one class against one.
dataset: iris
encoding: zz
model: qsvc
tune: auto        # the bandwidth and C, chosen by cross-validation within the training rows
