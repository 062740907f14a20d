# Run this with `qml run FILE`. `qml plan FILE` says what it would cost, and runs nothing.

dataset: iris           # or your own: {kind: file, path: data.csv, label: species}
encoding: zz            # or angle, amplitude, basis, z, pauli, iqp; with options: {kind: zz, reps: 1}
model: qsvc             # or vqc, reuploading, qsvr, ...
backend: simulator      # or {kind: simulator, shots: 1024, noise: fake_manila}

# preprocess: {pca: 4}  # fitted on the training rows only; the default scaling suits the encoding
evaluation: {test_size: 0.3}    # or {folds: 5, repeats: 2}

tune: auto              # chooses the bandwidth and C within the training rows
controls: [rbf]         # a classical kernel on the same rows, tuned as much; also: separable, shuffled
# sweep: {encoding.reps: [1, 2, 3]}
seed: 0
