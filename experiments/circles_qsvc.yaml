# Two concentric rings, which no line separates, and a support vector classifier on a quantum kernel.
dataset: circles
encoding: zz      # Qiskit's ZZ feature map: a qubit a feature, two repetitions
model: qsvc
tune: auto        # the bandwidth and C, chosen by cross-validation within the training rows
