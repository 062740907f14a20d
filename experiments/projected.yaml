# The projected kernel of Huang et al. (Nature Communications 12, 2631): three circuits a row, not one a pair.
dataset: breast_cancer
preprocess: {pca: 8}
encoding: zz
model: {kind: qsvc, kernel: projected}
