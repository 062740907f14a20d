"""A drawing of a circuit, with each gate coloured by what sets its angle."""

import math
from collections.abc import Iterator
from typing import Any

from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qmlcli.analysis.report.canvas import GREY, INK, Panel
from qmlcli.circuits.circuit import Circuit, Gate
from qmlcli.circuits.expressions import Expr
from qmlcli.support.text import counted

_MOST_QUBITS, _MOST_WIRES, _COLUMNS = 12, 18, 20
_FILLS = {"fixed": "#eef1f4", "data": "#cfe6f7", "trained": "#fbdcc0"}
_INCHES_A_COLUMN, _INCHES_A_WIRE = 0.46, 0.4


def circuit_panel(circuit: Circuit) -> Panel:
    n_qubits = min(circuit.n_qubits, _MOST_QUBITS)
    loads = [Gate("load", tuple(q for q in load.qubits if q < n_qubits)) for load in circuit.loads]
    gates = [gate for gate in circuit.gates if gate.name != "barrier"]
    shown = [gate for gate in (*loads, *gates) if gate.qubits and max(gate.qubits) < n_qubits]
    placed = [each for each in _in_columns(shown, n_qubits) if each[0] < _COLUMNS * max(1, _MOST_WIRES // n_qubits)]
    n_columns = 1 + max((column for column, _ in placed), default=0)
    width, n_bands = min(n_columns, _COLUMNS), math.ceil(n_columns / _COLUMNS)
    height = n_bands * (n_qubits + 0.5)

    figure = Figure(((width + 1.4) * _INCHES_A_COLUMN, height * _INCHES_A_WIRE))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.4, width), ylim=(height - 0.75, -0.75))
    axes.set_axis_off()
    wires = [(band * (n_qubits + 0.5) + qubit, qubit) for band in range(n_bands) for qubit in range(n_qubits)]
    axes.add_collection(
        LineCollection([[(-0.7, y), (width - 0.3, y)] for y, _ in wires], colors=GREY, lw=0.7, zorder=0)
    )
    for y, qubit in wires:
        axes.text(-0.8, y, f"q{qubit}", ha="right", va="center", color=GREY)
    boxes: list[Rectangle] = []
    for column, gate in placed:
        band, x = divmod(column, _COLUMNS)
        boxes += _draw(axes, gate, x, [band * (n_qubits + 0.5) + qubit for qubit in gate.qubits])
    axes.add_collection(PatchCollection(boxes, match_original=True, zorder=2.5))

    n_joint = sum(len(gate.qubits) > 1 for gate in gates)
    finding = f"{counted(circuit.n_qubits, 'qubit')}, {counted(len(gates), 'gate')} ({n_joint:,} on several qubits)"
    finding += f", {counted(circuit.n_weights, 'weight')}" * bool(circuit.n_weights)
    reading = "Blue gates depend on the row's features x, and orange ones on trained weights w. Before transpiling."
    reading += " Only its start is drawn; `qml export` gives all of it." * (len(placed) < len(loads) + len(gates))
    return Panel("circuit", "Circuit", reading, figure, finding)


def _in_columns(gates: list[Gate], n_qubits: int) -> Iterator[tuple[int, Gate]]:
    first_free = [0] * n_qubits
    for gate in gates:
        span = slice(min(gate.qubits), max(gate.qubits) + 1)
        column = max(first_free[span])
        first_free[span] = [column + 1] * (span.stop - span.start)
        yield column, gate


def _draw(axes: Any, gate: Gate, x: int, heights: list[float]) -> list[Rectangle]:
    """Returns the boxes, which are quicker to draw all together."""
    if len(heights) > 1:
        axes.plot([x, x], [min(heights), max(heights)], color=INK, lw=0.9)
    if gate.name in ("cx", "cz"):
        axes.plot([x, x], heights, "o", color=INK, ms=4.5)
        if gate.name == "cx":
            axes.plot(x, heights[1], "o", color=INK, mfc="white", ms=11, mew=0.9)
            axes.plot(x, heights[1], "+", color=INK, ms=11, mew=0.9)
        return []
    role = "trained" if gate.is_trainable else "data" if gate.is_variable or gate.name == "load" else "fixed"
    angle = "x" if gate.name == "load" else _angle(gate.angle)
    for place, y in enumerate(heights):
        name = _name(gate, place)
        axes.text(x, y - 0.13 * bool(angle), name, ha="center", va="center", size=7.5, color=INK)
        axes.text(x, y + 0.19, angle, ha="center", va="center", size=6, color=INK)
    return [Rectangle((x - 0.43, y - 0.38), 0.86, 0.76, fc=_FILLS[role], ec=GREY, lw=0.5) for y in heights]


def _name(gate: Gate, place: int) -> str:
    """On one of its qubits. Where a rotation's letters differ, each qubit shows its own."""
    if gate.angle is None:
        return gate.name.replace("h", "H")
    if len(set(gate.name)) == 1 and len(gate.name) <= 3:
        return f"R{gate.name}"
    return f"R{'·' * bool(place)}{gate.name[place]}{'·' * (place < len(gate.name) - 1)}"


def _angle(angle: Expr | None) -> str:
    if angle is None or angle.is_constant:
        return "" if angle is None else f"{angle.value / math.pi:.2g}π"
    names = sorted(set(_leaves(angle)))
    return " ".join(names) if len(" ".join(names)) <= 7 else f"{names[-1]} …"


def _leaves(angle: Expr) -> Iterator[str]:
    if not angle.operands and not angle.is_constant:
        yield f"{'w' if angle.trainable else 'x'}{int(angle.value)}"
    for operand in angle.operands:
        yield from _leaves(operand)
