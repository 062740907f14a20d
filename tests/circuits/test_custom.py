import io
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from qiskit import QuantumCircuit, qasm3, qpy
from qiskit.circuit import Gate as QiskitGate
from qiskit.circuit import Parameter, ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector, random_clifford, random_unitary

from qmlcli.circuits.ansatze import build_ansatz
from qmlcli.circuits.circuit import NO_WEIGHTS, Circuit, Gate, rotation
from qmlcli.circuits.custom import custom_ansatz, custom_encoding, read_circuit
from qmlcli.circuits.encodings import build_encoding
from qmlcli.circuits.export import to_qiskit
from qmlcli.circuits.expressions import feature, weight
from qmlcli.circuits.simplify import simplified
from qmlcli.circuits.tape import Tape
from qmlcli.spec import limits
from qmlcli.spec.circuits import AnsatzSpec, EncodingSpec
from qmlcli.support.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

HEADER = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'
FIXED = {"h": library.HGate(), "cx": library.CXGate(), "cz": library.CZGate()}
STANDARD = {
    name: gate
    for name, gate in library.get_standard_gate_name_mapping().items()
    if name not in ("measure", "reset", "delay")
}


def values_of(expressions, row, weights):
    return Tape(expressions).angles(np.array([row], dtype=float), np.asarray(weights))[0]


def matrix_of(circuit, row=(), weights=NO_WEIGHTS):
    """Multiplied out from the definitions of our gates."""
    angles = iter(values_of([gate.angle for gate in circuit.gates if gate.angle], row, weights))
    total = Operator(np.eye(2**circuit.n_qubits))
    for name, qubits, _ in circuit.gates:
        if name in FIXED:
            step = Operator(FIXED[name])
        else:
            half, pauli = next(angles) / 2, SparsePauliOp(name[::-1]).to_matrix()
            step = Operator(math.cos(half) * np.eye(len(pauli)) - 1j * math.sin(half) * pauli)
        total = total.compose(step, list(qubits))
    return total.data * np.exp(1j * values_of(circuit.phases, row, weights).sum())


def assert_same_operator(qc, reference=None):
    circuit = custom_ansatz(qc, qc.num_qubits, 0, None)
    values = np.random.default_rng(0).uniform(0.1, 0.9, qc.num_parameters)
    expected = Operator((reference or qc).assign_parameters(values)).data
    np.testing.assert_allclose(matrix_of(circuit, (), values), expected, atol=1e-11)
    return circuit


def holding(operation):
    qc = QuantumCircuit(operation.num_qubits + 1)
    qc.append(operation, range(operation.num_qubits, 0, -1))
    return qc


def encoding(n_features, **keys):
    return build_encoding(TypeAdapter(EncodingSpec).validate_python(keys), n_features)


def shape(circuit):
    return [(gate.name, gate.qubits) for gate in circuit.gates]


def qpy_bytes(qc, **options):
    buffer = io.BytesIO()
    qpy.dump(qc, buffer, **options)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name=None):
        path = tmp_path / (name or ("c.qasm" if isinstance(content, str) else "c.qpy"))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_circuit(path)

    return read


@pytest.fixture(params=[qasm3.dumps, qpy_bytes], ids=["qasm", "qpy"])
def through_file(request, read):
    return lambda qc: read(request.param(qc))


def with_own_parameters(gate):
    return gate.base_class(*ParameterVector("w", len(gate.params))) if gate.params else gate


@pytest.mark.parametrize("name", STANDARD)
def test_every_standard_gate(name):
    assert_same_operator(holding(with_own_parameters(STANDARD[name])))


@pytest.mark.parametrize("name", ["x", "h", "sx", "ry", "p", "u", "cx", "cz", "swap", "rzx", "cu"])
@pytest.mark.parametrize("annotated", [False, True])
def test_controlled_gates(name, annotated):
    gate = STANDARD[name].base_class(*[0.3, 0.5, 0.7, 1.1][: len(STANDARD[name].params)])
    assert_same_operator(holding(gate.control(2, ctrl_state=1, annotated=annotated)))


@given(st.integers(1, 4), st.integers(0, 2**31))
def test_random_circuits(n_qubits, seed):
    assert_same_operator(random_circuit(n_qubits, 4, seed=seed))


def _layer():
    qc = QuantumCircuit(2, global_phase=0.4)
    qc.h(0)
    qc.cx(0, 1)
    qc.ry(0.7, 1)
    return qc.to_gate()


COMPOSITES = {
    "unitary 1": lambda: library.UnitaryGate(random_unitary(2, seed=1)),
    "unitary 3": lambda: library.UnitaryGate(random_unitary(8, seed=1)),
    "nearly identity": lambda: library.UnitaryGate(library.RXXGate(1e-5).to_matrix()),
    "degenerate unitary": lambda: library.UnitaryGate(library.CCXGate().to_matrix()),
    "controlled unitary": lambda: library.UnitaryGate(random_unitary(2, seed=2)).control(1),
    "controlled composite": lambda: _layer().control(1, annotated=False),
    "annotated": lambda: _layer().power(-2, annotated=True).control(1, annotated=True).inverse(),
    "root": lambda: _layer().power(0.5, annotated=True),
    "many controls": lambda: library.MCXGate(5, ctrl_state=6),
    "many annotated controls": lambda: library.RYGate(0.3).control(5, ctrl_state=6, annotated=True),
    "many targets": lambda: library.MCMTGate(library.RYGate(0.3), 1, 2),
    "qft": lambda: library.QFTGate(3),
    "permutation": lambda: library.PermutationGate([2, 0, 1]),
    "diagonal": lambda: library.DiagonalGate(np.exp(1j * np.arange(4))),
    "state": lambda: library.StatePreparation([0.5, 0.5j, -0.5, 0.5]),
    "pauli": lambda: library.PauliGate("XY"),
    "clifford": lambda: random_clifford(2, seed=3),
    "evolution": lambda: library.PauliEvolutionGate(SparsePauliOp(["XYZ", "YXZ", "III"], [0.5, 2, 1]), Parameter("t")),
}


@pytest.mark.parametrize("name", COMPOSITES)
def test_composite_gates(name):
    assert_same_operator(holding(COMPOSITES[name]()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_blueprint_circuits():
    assert_same_operator(library.EfficientSU2(3, reps=1))
    assert shape(custom_encoding(library.ZZFeatureMap(3), 3, None)) == shape(encoding(3, kind="zz"))


def test_boxes_loops_barriers_and_delays():
    looped, flat, angle = QuantumCircuit(2), QuantumCircuit(2), Parameter("a")
    with looped.box(), looped.for_loop(range(1, 3)) as i, looped.for_loop((2, 5)) as j:
        looped.rx(angle * i + j, 1)
        looped.cx(1, 0)
    looped.barrier()
    looped.delay(10, 0)
    for i, j in [(1, 2), (1, 5), (2, 2), (2, 5)]:
        flat.rx(angle * i + j, 1)
        flat.cx(1, 0)
    assert_same_operator(looped, flat)


@pytest.mark.parametrize("annotated", [False, True])
def test_a_controlled_layer_whose_parameters_were_renamed(annotated):
    def controlled(angle):
        layer = QuantumCircuit(1)
        layer.ry(angle, 0)
        layer.h(0)
        return holding(layer.to_gate().control(1, annotated=annotated))

    new = Parameter("new")
    circuit = custom_ansatz(controlled(Parameter("old")).assign_parameters([2 * new]), 3, 0, None)
    np.testing.assert_allclose(matrix_of(circuit, (), [0.3]), Operator(controlled(0.6)).data, atol=1e-11)


def test_expressions(through_file):
    a, b = ParameterVector("w", 2)
    qc = QuantumCircuit(1)
    for angle in (
        *(1 - a, 2 / a, 2**a, a**b, a**2, -a, a / b, a - b, 3 - a * b, a * b - 3, 2 / (a + b), 2 ** (a * b)),
        *(a - b.sin(), a.sin() - b, b / a.cos(), a ** b.tan(), a.exp() / b.log(), abs(a - 1), (a - 1).sign()),
        *(a.arcsin() * b.arccos() + a.arctan(), a - a),
    ):
        qc.rx(angle, 0)
        qc.h(0)
    assert_same_operator(through_file(qc), qc)


@pytest.mark.parametrize("entanglement", ["full", "linear", "circular"])
@pytest.mark.parametrize("paulis", [["Z"], ["Z", "ZZ"], ["X", "ZZ"], ["Y", "XY", "ZYX"], ["ZZ"], ["XX", "YY"]])
def test_qiskits_maps_become_the_built_in_gates(paulis, entanglement):
    keys = {"paulis": paulis, "entanglement": entanglement, "reps": 3}
    qc = library.pauli_feature_map(4, **keys)
    imported, built_in = custom_encoding(qc, 4, None), encoding(4, kind="pauli", **keys)
    assert shape(imported) == shape(built_in)
    row = [0.1, 0.5, 0.9, 1.7]
    np.testing.assert_allclose(matrix_of(imported, row), Operator(qc.assign_parameters(row)).data, atol=1e-11)


def test_a_controlled_rotation_is_two_rotations():
    circuit = assert_same_operator(holding(library.CRYGate(Parameter("a"))))
    assert shape(circuit) == [("Y", (1,)), ("ZY", (2, 1))]


def test_an_evolution_is_one_rotation():
    circuit = assert_same_operator(holding(library.PauliEvolutionGate(SparsePauliOp("XYZ"), Parameter("a"))))
    assert [sorted(gate.name) for gate in circuit.gates] == [["X", "Y", "Z"]]


@given(st.data())
def test_simplifying_keeps_the_operator(data):
    qubits = st.permutations(range(3))
    words = st.sampled_from(["Z", "Z", "Y", "X", "ZZ", "XZ"])
    wrappers = st.one_of(
        qubits.map(lambda q: [Gate("cx", tuple(q[:2]))] * 2),
        qubits.map(lambda q: [Gate("h", (q[0],))] * 2),
        qubits.map(lambda q: [rotation("X", q[:1], sign * math.pi / 2) for sign in (1, -1)]),
    )
    gates = []
    for _ in range(6):
        word = data.draw(words)
        nest = [rotation(word, data.draw(qubits)[: len(word)], feature(0))]
        for opening, closing in data.draw(st.lists(wrappers, max_size=4)):
            nest = [opening, *nest, closing]
        gates += nest
    before, after = (matrix_of(Circuit(3, 1, tuple(each)), [0.7]) for each in (gates, simplified(gates)))
    np.testing.assert_allclose(after, before, atol=1e-12)


def one_rotation_each(names):
    qc = QuantumCircuit(1)
    for name in names:
        qc.ry(Parameter(name), 0)
    return qc


def leaves(circuit):
    return [gate.angle for gate in circuit.gates]


@pytest.mark.parametrize("stem", ["a", "z"])
@pytest.mark.parametrize("pattern", ["{}{}", "{}_{}", "{}[{}]", "_{}_{}_"])
def test_x10_binds_after_x9_whatever_the_weights_are_called(pattern, stem, through_file):
    names = [pattern.format(letter, i) for letter in ("x", stem) for i in range(12)]
    circuit = custom_encoding(through_file(one_rotation_each(names)), 12, None)
    assert leaves(circuit) == [*map(feature, range(12)), *map(weight, range(12))]
    assert circuit.initial_weights == (None,) * 12


def test_listed_features_take_the_columns_in_their_order(through_file):
    qc = through_file(one_rotation_each(["u[0]", "u[1]", "v", "x0"]))
    assert leaves(custom_encoding(qc, 3, ["v", "u"])) == [feature(1), feature(2), feature(0), weight(0)]
    assert leaves(custom_ansatz(qc, 1, 1, ["u[1]"])) == [weight(0), feature(0), weight(1), weight(2)]
    assert leaves(custom_ansatz(qc, 1, 1, None)) == [*map(weight, range(4))]


def test_a_single_family_of_parameters_takes_the_features():
    assert leaves(custom_encoding(one_rotation_each(["t10", "t2"]), 2, None)) == [feature(1), feature(0)]


@pytest.mark.parametrize(
    ("names", "features", "message"),
    [
        (["a", "b"], None, "Cannot tell which"),
        (["t0", "t1", "t2"], None, "Cannot tell which"),
        ([], None, "no parameters"),
        (["x0", "x1", "x2"], None, "takes 3 features .* rows have 2"),
        (["alpha", "b"], ["alhpa", "b"], "Did you mean 'alpha'"),
        (["a", "b"], ["a", "a"], "more than once"),
        (["x0", "x1"], [], "takes 0 features"),
    ],
)
def test_unclear_features_are_refused(names, features, message):
    with pytest.raises(InputError, match=message):
        custom_encoding(one_rotation_each(names), 2, features)


def test_the_two_halves_of_an_overlap_take_different_rows():
    qc = library.zz_feature_map(2)
    circuit, rows = custom_encoding(qc, 2, None), np.array([[0.3, 1.1], [0.9, 0.2]])
    both = circuit.tape.angles(rows, NO_WEIGHTS).ravel()
    overlap = circuit.overlap_template
    overlap = Circuit(2, len(both), tuple(gate for gate in overlap.gates if gate.name != "barrier"))
    a, b = (Statevector(qc.assign_parameters(row)) for row in rows)
    assert abs(matrix_of(overlap, both)[0, 0]) ** 2 == pytest.approx(abs(a.inner(b)) ** 2, abs=1e-12)


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "zz", "trainable": ["scales", "layer"]},
        {"kind": "pauli", "paulis": ["Y", "XY", "ZYX", "YY", "XZ"]},
        {"kind": "ising", "bandwidth": 0.3},
        {"kind": "covariant"},
        {"kind": "basis"},
    ],
    ids=lambda keys: keys["kind"],
)
def test_exported_circuits_come_back(keys, through_file):
    n_features = 4
    original = encoding(n_features, **keys)
    back = custom_encoding(through_file(to_qiskit(original)), n_features, None)
    row, weights = np.linspace(0.2, 1.4, n_features), np.linspace(0.5, 2, original.n_weights)
    assert Operator(matrix_of(back, row, weights)).equiv(matrix_of(original, row, weights), atol=1e-11)


def test_files_named_in_a_spec(tmp_path):
    (path := tmp_path / "map.qasm").write_text(qasm3.dumps(library.zz_feature_map(12)))
    assert shape(encoding(12, kind="custom", path=path)) == shape(encoding(12, kind="zz"))
    ansatz = TypeAdapter(AnsatzSpec).validate_python({"kind": "custom", "path": path})
    assert build_ansatz(ansatz, 12, 3).n_weights == 12
    with pytest.raises(InputError, match="ansatz has 12 qubits, and the encoding has 3"):
        build_ansatz(ansatz, 3, 3)


def test_files_are_cached_by_content(read):
    first = read(HEADER + "qubit q; h q;")
    assert read(HEADER + "qubit q; h q;", "other.qasm") is first
    assert read(HEADER + "qubit q; x q;") is not first
    assert read_circuit(first) is first


def test_qasm_loops_definitions_and_modifiers(read):
    qc = read(
        HEADER
        + """input float a; input angle b; qubit[3] q; bit[3] unused;
        gate pair(s, t) c, d { h c; crx(s * t + 1) c, d; gphase(s); }
        gate outer(s) c, d { inv @ pair(s, 2) d, c; }
        for int i in [0:1] { pair(a, i + b) q[i], q[i + 1]; }
        negctrl @ pow(2) @ outer(cos(a)) q[2], q[0], q[1];
        pow(0.5) @ rx(b) q[0]; pow(0.5) @ z q[1]; ctrl @ gphase(a) q[2];"""
    )
    a, b = Parameter("a"), Parameter("b")

    def pair(s, t):
        body = QuantumCircuit(2, global_phase=s)
        body.h(0)
        body.crx(s * t + 1, 0, 1)
        return body

    expected = QuantumCircuit(3).compose(pair(a, b), [0, 1]).compose(pair(a, 1 + b), [1, 2])
    expected = expected.assign_parameters([0.3, 0.8])
    expected.append(
        pair(math.cos(0.3), 2).inverse().repeat(2).to_gate().control(1, ctrl_state=0, annotated=True), [2, 1, 0]
    )
    expected.rx(0.4, 0)
    expected.s(1)
    expected.p(0.3, 2)
    actual = matrix_of(custom_ansatz(qc, 3, 0, None), (), [0.3, 0.8])
    np.testing.assert_allclose(actual, Operator(expected).data, atol=1e-11)


def doubling(body):
    return "gate g0(a) q { rx(a) q; }" + "".join(f"gate g{i + 1}(a) q {{ {body.format(i)} }}" for i in range(60))


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("qubit q; bit c; c = measure q;", "a measurement"),
        ("qubit q; bit c = measure q;", "a measurement"),
        ("qubit q; reset q;", "a reset"),
        ("qubit q; bit c; if (c) { x q; }", "control flow"),
        ("qubit q;\nh q", "line 4"),
        ("qubit q; h q; §", "OpenQASM 3"),
        ("gate g(a) q { rx(a) q; } qubit q; g q;", "number of parameters"),
        ("qubit q; nope q;", "'nope' is not defined"),
        ("qubit[2] q; cx q[0], q[0];", "duplicate"),
        ("input float x; qubit q;", "Call the input x0"),
        ('include "other.inc";', "not currently supported"),
        ("qubit q; rx(system(1)) q;", "may call only"),
        ("qubit q; rx(log(0)) q;", "finite"),
        ("qubit q; rx(9 ** 9 ** 9 ** 9) q;", "OpenQASM 3"),
        ("", "no qubits"),
        ("qubit[1000000000] q;", "limit is 1,000"),
        ("h $1000000000;", "limit is 1,000"),
        ("qubit q; for int i in [0:1000000000] { h q; }", "200,000 gates"),
        ("qubit q; for int i in [0:999] { for int j in [0:999] { } }", "200,000 gates"),
        ("qubit q; pow(1000000000) @ h q;", "200,000 gates"),
        (doubling("g{0}(a) q; g{0}(a) q;"), "200,000 gates"),
        (doubling("g{0}(sin(a) * cos(a)) q;"), "200,000 gates"),
        ("//" + " " * limits.QASM_BYTES, "limit of 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_qasm_is_refused(program, message, read, capfd):
    with pytest.raises(InputError, match=message):
        qc = read(HEADER + program)
        custom_ansatz(qc, qc.num_qubits, 0, None)
    assert capfd.readouterr() == ("", "")


def _nested_measurement(qc):
    inner = QuantumCircuit(1, 1)
    inner.measure(0, 0)
    qc.append(inner.to_instruction(), [0], [0])


def _branch(qc):
    with qc.if_test((0, 1)):
        qc.x(0)


def _long_loop(qc):
    with qc.for_loop(range(10**9)):
        qc.x(0)


def _doubling_gates(qc):
    gate = library.HGate()
    for _ in range(60):
        body = QuantumCircuit(1)
        body.append(gate, [0])
        body.append(gate, [0])
        gate = QiskitGate("twice", 1, [])
        gate.definition = body
    qc.append(gate, [0])


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda qc: qc.measure_all(), "a measurement"),
        (_nested_measurement, "a measurement"),
        (lambda qc: qc.initialize([0, 1], 0), "prepare_state"),
        (_branch, "control flow"),
        (_long_loop, "200,000 gates"),
        (_doubling_gates, "200,000 gates"),
        (lambda qc: qc.append(QiskitGate("h", 1, []), [0]), "no definition"),
        (lambda qc: qc.rx(Parameter("a") * 1j, 0), "must be real"),
        (lambda qc: qc.rx(sum(ParameterVector("a", 300)), 0), "nests more than"),
    ],
)
def test_what_is_not_a_unitary_circuit_is_refused(add, message):
    add(qc := QuantumCircuit(1, 1))
    with pytest.raises(InputError, match=message):
        custom_ansatz(qc, 1, 0, None)


def test_the_deepest_allowed_angle_works_throughout():
    qc = QuantumCircuit(1)
    qc.rx(sum(ParameterVector("x", limits.ANGLE_DEPTH)), 0)
    circuit = custom_encoding(qc, limits.ANGLE_DEPTH, None).substituted(lambda x: x * 0.5)
    assert circuit.digest
    assert circuit.tape.angles(np.ones((1, limits.ANGLE_DEPTH)), NO_WEIGHTS) == limits.ANGLE_DEPTH / 2


def test_bad_files_are_refused(read, tmp_path):
    good = qpy_bytes(library.zz_feature_map(2))
    qubits_at = struct.unpack_from("!Q", good, 20)[0] + 5
    for content, message in [
        (b"", "not a QPY file"),
        (good[:10], "cannot read"),
        (good[:-40], "cannot read"),
        (good[:6] + bytes([12]) + good[7:], "version 12 .* not safe"),
        (good[:6] + bytes([99]) + good[7:], "cannot read"),
        (good[:qubits_at] + b"\x7f" + good[qubits_at + 1 :], "limit is 1,000"),
        (qpy_bytes([QuantumCircuit(1)] * 2), "holds 2 circuits"),
    ]:
        with pytest.raises(InputError, match=rf"c\.qpy: .*{message}"):
            read(content)
    with pytest.raises(InputError, match=r"must end in \.qpy"):
        read("print(1)", "circuit.py")
    with pytest.raises(InputError, match="No such file"):
        read_circuit(tmp_path / "missing.qpy")


@pytest.mark.parametrize("version", [13, 16, qpy.QPY_VERSION])
def test_qpy_versions(version, read):
    qc = library.zz_feature_map(2)
    assert_same_operator(read(qpy_bytes(qc, version=version)), qc)
