"""The devices behind the fake service: they check what they are sent, and really simulate it."""

import json
import zlib
from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import ParamsModel, QuantumProgramResultModel
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.executor.broadcast_sample import broadcast_sample
from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0


class Program:
    """The `params` of a job, decoded."""

    def __init__(self, params):
        self.model = ParamsModel.model_validate(params)
        program, _ = quantum_program_from_2_0(self.model)
        self.items, self.shots = program.items, program.shots
        self.circuits = sum(int(np.prod(item.shape)) for item in self.items)
        self.executions = self.circuits * self.shots


class FakeDevice:
    """A bundled device's description under another name. Gates are perfect; readout errs as calibrated."""

    def __init__(self, name, bundled, queue_length=0):
        self.name, self.queue_length = name, queue_length
        folder = Path(fake_provider.__file__).parent / "backends" / bundled
        self.configuration, self.properties = (
            json.loads((folder / f"{part}_{bundled}.json").read_text()) | {"backend_name": name}
            for part in ("conf", "props")
        )

    @cached_property
    def flip_chances(self):
        """Qubits by the value that they hold."""
        qubits = [{each["name"]: each["value"] for each in qubit} for qubit in self.properties["qubits"]]
        return np.array([[qubit["prob_meas1_prep0"], qubit["prob_meas0_prep1"]] for qubit in qubits])

    def fault_in(self, program):
        native = {*self.configuration["basis_gates"], "measure", "delay", "barrier"}
        for item in program.items:
            for gate in item.circuit.data:
                qubits = [item.circuit.find_bit(qubit).index for qubit in gate.qubits]
                if gate.name not in native:
                    return f"{gate.name} is not a native gate"
                if max(qubits) >= self.configuration["n_qubits"]:
                    return f"there is no qubit {max(qubits)}"
                is_pair = len(qubits) > 1 and gate.name != "barrier"
                if is_pair and qubits not in self.configuration["coupling_map"]:
                    return f"{qubits} are not coupled"
        return None

    def run(self, program):
        sent = program.model.quantum_program
        return QuantumProgramResultModel(
            data=[{"results": self._run_item(item, program.shots), "metadata": {}} for item in program.items],
            metadata={"chunk_timing": []},
            passthrough_data=sent.passthrough_data,
            semantic_role=sent.semantic_role,
        ).model_dump_json()

    def _run_item(self, item, shots):
        results = {}
        if hasattr(item, "samplex"):
            item.samplex.finalize()
            rng = np.random.default_rng(0)
            results = broadcast_sample(item.samplex, item.samplex_arguments, item.shape, rng)
            values = results.pop("parameter_values")
        else:
            values = item.circuit_arguments
        values = values.reshape(int(np.prod(item.shape)), item.circuit.num_parameters).astype(float)
        qubits, distributions = _distributions(item.circuit, values)
        bits, seen = [], Counter()
        for row, distribution in zip(values, distributions, strict=True):
            # Seeded by the row: however rows are packed or sent again, an unbroken run's shots come back.
            seen[seed := zlib.crc32(row.round(9).tobytes())] += 1
            bits.append(self._sample(distribution, qubits, shots, np.random.default_rng([seed, seen[seed]])))
        results[item.circuit.cregs[0].name] = np.reshape(bits, (*item.shape, shots, len(qubits)))
        return {name: CompressedTensorModel.from_numpy(array) for name, array in results.items()}

    def _sample(self, distribution, qubits, shots, rng):
        outcomes = rng.choice(len(distribution), shots, p=distribution / distribution.sum())
        bits = outcomes[:, None] >> np.arange(len(qubits)) & 1
        return (bits ^ (rng.random(bits.shape) < self.flip_chances[qubits, bits])).astype(bool)


def _distributions(circuit, values):
    """The measured qubits, lowest bit first, and the probabilities of their outcomes for each row."""
    gates, measured = circuit.copy_empty_like(), {}
    gates.global_phase = 0
    for gate in circuit.data:
        if gate.name == "measure":
            measured[circuit.find_bit(gate.clbits[0]).index] = circuit.find_bit(gate.qubits[0]).index
        elif gate.name not in ("delay", "barrier"):
            gates.append(gate)
    qubits = [measured[bit] for bit in sorted(measured)]
    gates.save_probabilities(qubits)
    columns = zip(circuit.parameters, values.T, strict=True)
    binds = {parameter: column for parameter, column in columns if parameter in gates.parameters}
    simulator = AerSimulator(method="statevector", max_parallel_threads=1)
    result = simulator.run(gates, parameter_binds=[binds] if binds else None, shots=1).result()
    return qubits, [result.data(row if binds else 0)["probabilities"] for row in range(len(values))]
