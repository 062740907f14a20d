"""From Qiskit's parameter expressions to ours."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from qmlcli.circuits.expressions import OPERATIONS, Expr, apply, constant
from qmlcli.spec import limits
from qmlcli.support.errors import InputError

Leaves = Mapping[Parameter, Expr]

_BINARY = {"add", "sub", "mul", "div", "pow"}
_SWAPPED = {"rsub": "sub", "rdiv": "div", "rpow": "pow"}


def to_expr(value: Any, leaves: Leaves) -> Expr:
    if isinstance(value, Parameter):
        if value not in leaves:
            raise InputError(
                f"A gate's definition uses '{value.name}', which is not a parameter of the circuit. "
                "Decompose the gate before binding its parameters."
            )
        return leaves[value]
    if isinstance(value, ParameterExpression):
        return _replayed(value, leaves)
    if isinstance(value, complex) and value.imag:
        raise InputError(f"A gate angle holds the complex number {value}. Angles must be real.")
    return _finite(constant(value.real))


def _replayed(expression: ParameterExpression, leaves: Leaves) -> Expr:
    """Runs the stack program that QPY stores. Qiskit's only other way to show an expression is SymPy."""
    stack: list[tuple[Expr, int]] = []  # each with its depth
    for step in expression._qpy_replay:
        stack += [(to_expr(operand, leaves), 0) for operand in (step.lhs, step.rhs) if operand is not None]
        op = str(step.op).removeprefix("OpCode.").lower()
        if op == "conj":
            continue
        name = _SWAPPED.get(op, op)
        if name not in OPERATIONS:
            raise InputError(f"The gate angle {expression} uses '{op}', which is not supported.")
        popped = [stack.pop() for _ in range(1 + (name in _BINARY))]
        operands, depths = zip(*(popped if op in _SWAPPED else reversed(popped)), strict=True)
        if max(depths) >= limits.ANGLE_DEPTH:
            raise InputError(
                f"A gate angle nests more than the limit of {limits.ANGLE_DEPTH} operations. "
                "Split it over several gates."
            )
        stack.append((_combined(name, operands), 1 + max(depths)))
    return stack.pop()[0]


def _combined(op: str, operands: tuple[Expr, ...]) -> Expr:
    zero = constant(0)
    if op == "mul" and zero in operands:  # how Qiskit keeps hold of a parameter that has cancelled out
        return zero
    if op == "add" and zero in operands:
        return operands[operands[0] == zero]
    with np.errstate(all="ignore"):
        return _finite(apply(op, *operands))


def _finite(angle: Expr) -> Expr:
    if not math.isfinite(angle.value):
        raise InputError(f"A gate angle holds {angle.value}. Angles must be finite numbers.")
    return angle
