"""Large runs as whole processes: their time, and their peak memory against what `qml plan` says. For Linux."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.commands import QML, output_of, write_spec


def _blobs(n_rows, n_features, memory, **sections):
    dataset = {"kind": "blobs", "rows": n_rows, "features": n_features}
    common = {"encoding": "zz", "model": "qsvc", "evaluation": {"test_size": 0}}
    return common | {"dataset": dataset, "backend": {"memory": memory}} | sections


RUNS = {
    "20,000 rows × 10 qubits, within 4 GB": _blobs(20_000, 10, "4 GB"),
    "500 rows × 22 qubits, within 8 GB": _blobs(500, 22, "8 GB"),
    "Nyström, 100,000 rows × 10 qubits": _blobs(100_000, 10, "4 GB", model={"kind": "qsvc", "kernel": "nystroem"}),
    "experiments/wide.yaml": yaml.safe_load(Path(__file__).parents[1].joinpath("experiments/wide.yaml").read_bytes()),
    "VQC, 200 rows × 100 qubits": _blobs(200, 100, "4 GB", encoding="angle", model="vqc"),
}


def main():
    for name, spec in RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = write_spec(spec, folder)
            planned = json.loads(output_of([*QML, "plan", path, "--json"], cwd=folder))["memory"]
            started = time.perf_counter()
            process = subprocess.Popen([*QML, "run", path], cwd=folder, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, peak = time.perf_counter() - started, 1024 * usage.ru_maxrss
        if status:
            raise SystemExit(f"{name} failed")
        print(f"{name:<40}{seconds:7.1f} s{peak / 1e9:7.2f} GB, {peak / planned:.2f}× the plan", flush=True)


if __name__ == "__main__":
    main()
