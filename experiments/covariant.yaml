# The covariant map of Glick et al. (arXiv:2105.03406): two features a qubit, on the edges of a graph.
# Its starting state is trained to lower the SVM's dual optimum.
dataset: wine
preprocess: {pca: 6}
encoding: {kind: covariant, entanglement: [[0, 1], [1, 2]], initial: 0.1}
model: {kind: qsvc, align: svm}
