# A small kernel machine on IBM Quantum hardware, sized for the free plan. docs/hardware.md says how to save
# an account. `qml plan` shows the cost and needs none.
dataset: {kind: adhoc, features: 2, train_per_class: 10, test_per_class: 5, gap: 0.3}
encoding: zz
model: qsvc
backend:
  kind: ibm
  shots: 512
  max_qpu_seconds: 150
  mitigation: [readout]
