"""The checks that a command must pass before anything is sent to a device."""

from collections.abc import Sequence

from qmlcli.backends import Workspace, make_backend
from qmlcli.runs.plan import joint_cost
from qmlcli.runs.problem import Datasets, Problem
from qmlcli.spec.experiment import Spec
from qmlcli.support.errors import InputError


def authorise(specs: Sequence[Spec], workspace: Workspace, datasets: Datasets) -> None:
    if not specs:
        return
    cost, trains_there = joint_cost((Problem.of(spec, datasets) for spec in specs), workspace)
    if workspace.detach and trains_there:
        raise InputError(
            "--detach cannot leave a run that trains or tunes on the device, as each step needs the one before. "
            "Leave out --detach, or set backend.train_on: simulator."
        )
    tightest = min(specs, key=lambda spec: getattr(spec.backend, "max_qpu_seconds", 0))
    make_backend(tightest.backend, tightest.seed, workspace).authorise(cost)
