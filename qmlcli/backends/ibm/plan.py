"""What demands would cost on a device, worked out offline."""

from collections.abc import Sequence

from qmlcli.backends.cost import Cost, Demand
from qmlcli.backends.devices.device import CalibratedDevice, calibrated_device, fake_device
from qmlcli.backends.devices.prepared import prepare
from qmlcli.backends.ibm.packing import Piece, RowSize, job_seconds, pack, row_size
from qmlcli.backends.ibm.store import Store
from qmlcli.spec.backends import IbmSpec
from qmlcli.spec.noise import fake_devices

STAND_IN = "fake_fez"
_CLIENT_BYTES = 50e6  # Qiskit and the client, once imported


def plan(spec: IbmSpec, demands: Sequence[Demand], store: Store) -> Cost:
    device, description = _known_device(spec.device, store)
    jobs, seconds, memory, circuits = 0, 0.0, 0.0, []
    for demand in demands:
        sizes: dict[str, RowSize] = {}
        for template, terms in demand.requests:
            circuits.append(prepared := prepare(device, template, terms))
            sizes[str(len(sizes))] = size = row_size(spec, template, prepared)
            # A few copies of the angles, and of one job's result at a byte a bit.
            bits = min(demand.rows_a_request, size.most_a_job) * spec.shots * len(prepared.measured)
            memory = max(memory, 32.0 * demand.rows_a_request * template.n_features + 4.0 * bits)
        packed = pack((Piece(key, 0, demand.rows_a_request) for key in sizes), sizes)
        jobs += demand.calls * len(packed)
        seconds += demand.calls * sum(job_seconds(job, sizes) for job in packed)
    n_circuits = sum(demand.circuits for demand in demands)
    return Cost(
        circuits=n_circuits,
        shots=n_circuits * spec.shots,
        jobs=jobs,
        qpu_seconds=seconds,
        memory=memory + _CLIENT_BYTES,
        device=description,
        depth=max((each.depth for each in circuits), default=None),
        two_qubit_gates=max((each.two_qubit_gates for each in circuits), default=None),
    )


def _known_device(name: str | None, store: Store) -> tuple[CalibratedDevice, str]:
    if calibration := store.latest_calibration(name):
        device, source = calibrated_device(calibration), "saved by an earlier run"
    elif (bundled := f"fake_{(name or '').removeprefix('ibm_')}") in fake_devices():
        device, source = fake_device(bundled), f"the bundled snapshot of {name}"
    else:
        device, source = fake_device(STAND_IN), f"a stand-in for {name or 'the least busy device'}"
    return device, f"{device.description}: {source}"
