# A ZZ kernel under the noise of IBM's five-qubit Manila, with both kinds of mitigation.
# The scores without mitigation are kept too. `--set backend.kind=aer` has Aer run every circuit instead.
dataset: iris
encoding: {kind: zz, entanglement: linear}
model: qsvc
backend:
  kind: simulator
  shots: 1024
  noise: fake_manila
  mitigation: [readout, depolarising]
