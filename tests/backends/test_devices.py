import json
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from qiskit.primitives import BitArray
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.utils import validate_isa_circuits

from qmlcli.backends.devices.calibration import Calibration
from qmlcli.backends.devices.counts import Counts
from qmlcli.backends.devices.device import device_for, fake_device
from qmlcli.backends.devices.prepared import Prepared, prepare
from qmlcli.backends.devices.readout import bit_factors, outcome_table
from qmlcli.circuits.amplitudes import unrolled
from qmlcli.circuits.circuit import Circuit, rotation
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.expressions import feature
from qmlcli.circuits.terms import Term, outcome
from qmlcli.spec.circuits import EncodingSpec
from qmlcli.spec.noise import SavedCalibration, fake_devices
from qmlcli.support.errors import InputError
from tests.strategies import seeds

FAKES = [fake_provider.FakeGuadalupeV2(), fake_provider.FakePeekskill(), fake_provider.FakeTorino()]


def test_every_bundled_device_is_listed_and_takes_a_circuit():
    names = {getattr(each, "backend_name", None) for each in vars(fake_provider).values()}
    assert set(fake_devices()) == names - {None}
    turn = Circuit(1, 1, (rotation("Y", [0], feature(0)),))
    for name in fake_devices():
        assert 0 < prepare(fake_device(name), turn, (Term("Z", (0,)),)).seconds < 1e-3


@pytest.mark.parametrize("fake", FAKES, ids=lambda fake: fake.name)
def test_a_snapshot_is_read_as_qiskit_reads_it(fake):
    snapshot, live = Calibration.of_fake(fake.name), Calibration.of_backend(fake)
    assert (snapshot.gates, snapshot.rep_delay) == (live.gates, pytest.approx(live.rep_delay))
    for gate in snapshot.gates:
        theirs = fake.target[gate.name][gate.qubits]
        assert (gate.error, gate.seconds) == pytest.approx((theirs.error, theirs.duration), rel=1e-9)
        assert gate.error < 1 or len(gate.qubits) == 1
    figures = fake.properties().qubit_property(3)
    assert snapshot.qubits[3].t1 == pytest.approx(figures["T1"][0])
    assert snapshot.qubits[3].misread == (figures["readout_error"][0],) * 2
    assert live.qubits[3].misread == (figures["prob_meas1_prep0"][0], figures["prob_meas0_prep1"][0])


@pytest.mark.parametrize("fake", FAKES, ids=lambda fake: fake.name)
@pytest.mark.parametrize("kind", ["basis", "amplitude", "angle", "z", "zz", "pauli", "iqp", "ising", "covariant"])
def test_every_encoding_becomes_native_gates(kind, fake):
    circuit = unrolled(build_encoding(TypeAdapter(EncodingSpec).validate_python(kind), 4))
    for template in (circuit.template, circuit.overlap_template):
        native = prepare(fake_device(fake.name), template, (outcome(0, range(circuit.n_qubits)),)).circuit
        validate_isa_circuits([native], fake.target)
        assert native.count_ops()["measure"] == circuit.n_qubits
    assert native.count_ops()["barrier"] == 1


def test_deleted_parameters_and_qpy():
    gates = [rotation("Y" if i < 11 else "Z", [i % 2], feature((i + 3) % 12)) for i in range(12)]
    prepared = prepare(fake_device("fake_manila"), Circuit(2, 12, tuple(gates)), (outcome(0, [0, 1]),))
    restored = Prepared.from_qpy(prepared.to_qpy(), prepared.device)
    for each in (prepared, restored):
        assert each.values(np.arange(12.0)[None]).tolist() == [[0, 1, *range(3, 12)]]
    assert (restored.measured, restored.summary()) == (prepared.measured, prepared.summary())


def test_a_saved_calibration_is_the_same_device(tmp_path):
    calibration = Calibration.of_backend(FAKES[0])
    calibration.save(path := tmp_path / "calibration.json")
    assert device_for(SavedCalibration(calibration=path)).calibration == calibration


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda plain: plain.pop("gates"), "gates: Field required"),
        (lambda plain: plain["gates"][0].update(qubits=[99]), r"no gate .* on qubits \[99\]"),
        (lambda plain: plain["qubits"][1].update(misread=[0, 2]), "qubits.1.misread"),
    ],
)
def test_a_bad_calibration_is_refused(spoil, message, tmp_path):
    spoil(plain := Calibration.of_fake("fake_manila").model_dump())
    (path := tmp_path / "calibration.json").write_text(json.dumps(plain))
    with pytest.raises(InputError, match=message):
        Calibration.load(path)


@given(seeds, st.sampled_from([1, 7, 8, 9, 70, 130]))
def test_counts_give_the_mean_over_shots(seed, n_bits):
    rng = np.random.default_rng(seed)
    bits = rng.random((3, 40, n_bits)) < 1 / (1 + n_bits)
    shots, factors = BitArray.from_bool_array(bits, order="little"), rng.uniform(0.5, 1.5, (2, n_bits, 2))
    expected = np.where(bits[:, :, None], factors[..., 1], factors[..., 0]).prod(axis=3).mean(axis=1)
    tallies = [{hex(key): n for key, n in shots.get_int_counts(row).items()} for row in range(3)]
    for counts in (Counts.of_shots(shots), Counts.of_tallies(tallies, n_bits)):
        assert counts.values(factors) == pytest.approx(expected)
        assert counts.shots.tolist() == [40] * 3
        assert counts.lengths.tolist() == [len(tally) for tally in tallies]


@given(seeds)
def test_mitigation_inverts_the_whole_confusion_matrix(seed):
    errors = np.random.default_rng(seed).uniform(0, 0.3, (3, 2))
    confusion = np.array([[[1 - up, up], [down, 1 - down]] for up, down in errors])
    terms = (Term("Z1", (7, 2)), Term("0", (4,)), Term("ZZZ", (2, 4, 7)))
    undone = outcome_table(bit_factors(terms, confusion)) @ reduce(np.kron, confusion[::-1]).T
    assert undone == pytest.approx(outcome_table(bit_factors(terms)))
    assert undone[0] == pytest.approx([0, 1, 0, 1, 0, -1, 0, -1])
