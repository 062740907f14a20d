# Spectral clustering on a quantum kernel. The labels only score the clusters.
dataset: {kind: adhoc, train_per_class: 25, test_per_class: 0, gap: 0.6}
encoding: zz
model: {kind: spectral, clusters: 2}
