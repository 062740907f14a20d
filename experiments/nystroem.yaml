# Many rows: each is compared with 100 landmarks only, and the SVM is solved in the primal.
dataset: {kind: moons, rows: 20000}
encoding: zz
model: {kind: qsvc, kernel: {kind: nystroem, landmarks: 100}}
