# How many shots does a kernel need? The last run, without shots, is exact.
dataset: iris
encoding: zz
model: qsvc
sweep:
  backend.shots: [16, 128, 1024, null]
