"""The script that a user of Qiskit Machine Learning would write: `qsvc` or `vqc`, then the test rows' numbers."""

import sys

import numpy as np
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_machine_learning.algorithms import QSVC, VQC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qiskit_machine_learning.optimizers import COBYLA
from sklearn.datasets import load_iris
from sklearn.preprocessing import MinMaxScaler

rows, labels = load_iris(return_X_y=True)
is_test = np.isin(np.arange(len(rows)), [*map(int, sys.argv[2:])])
rows = MinMaxScaler().fit(rows[~is_test]).transform(rows)
if sys.argv[1] == "qsvc":
    model = QSVC(quantum_kernel=FidelityStatevectorKernel(feature_map=zz_feature_map(4)), break_ties=True)
else:
    circuits = {"feature_map": zz_feature_map(4, reps=1), "ansatz": real_amplitudes(4, reps=3)}
    model = VQC(**circuits, optimizer=COBYLA(maxiter=100), output_shape=3)
model.fit(rows[~is_test], labels[~is_test])
print(*(model.score(rows[side], labels[side]) for side in (~is_test, is_test)))
