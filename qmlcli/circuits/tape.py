"""Evaluating and differentiating many angle expressions for many rows at once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from qmlcli.circuits.expressions import OPERATIONS, Expr
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError


class _Step(NamedTuple):
    """All the nodes of one operation at one depth: a single NumPy call."""

    op: str
    nodes: slice
    operands: Array  # (arity, nodes); for leaves, each node's value or index
    trainable: bool


class Tape:
    """Expressions laid out as numbered nodes, equal subexpressions sharing one.

    `outputs[i]` is the node of the i-th expression; `evaluate` gives an array of nodes by rows.
    """

    def __init__(self, expressions: Iterable[Expr]) -> None:
        expressions = list(expressions)
        depths: dict[Expr, int] = {}
        for expression in expressions:
            _measure_depth(expression, depths)
        groups = defaultdict(list)
        for expression, depth in depths.items():
            groups[depth, expression.op, expression.trainable].append(expression)

        node: dict[Expr, int] = {}
        self._steps = []
        for (depth, op, trainable), members in sorted(groups.items()):
            nodes = slice(len(node), len(node) + len(members))
            node.update(zip(members, range(nodes.start, nodes.stop), strict=True))
            operands = [[node[part] for part in each.operands] if depth else [each.value] for each in members]
            self._steps.append(_Step(op, nodes, np.array(operands).T, trainable))
        self._may_be_undefined = any(op not in ("add", "sub", "mul") for depth, op, _ in groups if depth)
        self.size = len(node)
        self.outputs = np.array([node[expression] for expression in expressions], dtype=np.int64)

    def evaluate(self, rows: Array, weights: Array) -> Array:
        values = np.empty((self.size, len(rows)))
        with np.errstate(all="ignore"):
            for op, nodes, operands, _ in self._steps:
                if op == "constant":
                    values[nodes] = operands.T
                elif op == "weight":
                    values[nodes] = weights[operands.T]
                elif op == "feature":
                    values[nodes] = rows.T[operands[0]]
                else:
                    OPERATIONS[op][0](*values[operands], out=values[nodes])
        if self._may_be_undefined and not np.isfinite(values).all():
            row = rows[np.isfinite(values).all(axis=0).argmin()]
            raise InputError(
                f"A gate angle is undefined for the row {np.array2string(row, threshold=8)}: it lies outside "
                "the domain of the circuit's expressions. Scale the features into that domain."
            )
        return values

    def angles(self, rows: Array, weights: Array) -> Array:
        """The expressions' values, as rows by expressions."""
        return self.evaluate(rows, weights)[self.outputs].T

    def pull_back(self, values: Array, adjoints: Array, n_weights: int) -> Array:
        """The gradient by the weights, from the derivatives by each node's value (which are overwritten)."""
        gradient = np.zeros(n_weights)
        for op, nodes, operands, trainable in reversed(self._steps):
            if op == "weight":
                gradient[operands[0]] = adjoints[nodes].sum(axis=1)
            elif trainable:
                with np.errstate(all="ignore"):
                    partials = OPERATIONS[op][1](values[nodes], *values[operands])
                for operand, partial in zip(operands, partials, strict=True):
                    np.add.at(adjoints, operand, adjoints[nodes] * partial)
        return gradient


def _measure_depth(expression: Expr, depths: dict[Expr, int]) -> int:
    depth = depths.get(expression)
    if depth is None:
        below = [_measure_depth(operand, depths) for operand in expression.operands]
        depth = depths[expression] = 1 + max(below, default=-1)
    return depth
