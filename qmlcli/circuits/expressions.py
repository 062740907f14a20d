"""Gate angles as expressions of features and weights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from qmlcli.support.arrays import Array

# Each operation's function, and its partial derivatives given (result, *operands).
OPERATIONS: dict[str, tuple[Callable[..., Array], Callable[..., tuple[Array | float, ...]]]] = {
    "add": (np.add, lambda y, a, b: (1.0, 1.0)),
    "sub": (np.subtract, lambda y, a, b: (1.0, -1.0)),
    "mul": (np.multiply, lambda y, a, b: (b, a)),
    "div": (np.divide, lambda y, a, b: (1 / b, -y / b)),
    "pow": (np.power, lambda y, a, b: (b * a ** (b - 1), y * np.log(np.where(a > 0, a, 1.0)))),
    "sin": (np.sin, lambda y, a: (np.cos(a),)),
    "cos": (np.cos, lambda y, a: (-np.sin(a),)),
    "tan": (np.tan, lambda y, a: (1 + y * y,)),
    "asin": (np.arcsin, lambda y, a: (1 / np.sqrt(1 - a * a),)),
    "acos": (np.arccos, lambda y, a: (-1 / np.sqrt(1 - a * a),)),
    "atan": (np.arctan, lambda y, a: (1 / (1 + a * a),)),
    "exp": (np.exp, lambda y, a: (y,)),
    "log": (np.log, lambda y, a: (1 / a,)),
    "abs": (np.abs, lambda y, a: (np.sign(a),)),
    "sign": (np.sign, lambda y, a: (0.0,)),
}


@dataclass(frozen=True, slots=True)
class Expr:
    """A constant, a feature, a weight, or one of `OPERATIONS` on other expressions."""

    op: str
    operands: tuple[Expr, ...] = ()
    value: float = 0.0  # a constant's value; a feature's or a weight's index
    trainable: bool = field(default=False, compare=False, repr=False)

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    def substituted(self, replace: Callable[[Expr], Expr]) -> Expr:
        """This expression with `replace` applied to each feature and weight."""
        if self.operands:
            return apply(self.op, *(operand.substituted(replace) for operand in self.operands))
        return self if self.is_constant else replace(self)

    def __add__(self, other: Expr | float) -> Expr:
        return apply("add", self, other)

    def __sub__(self, other: Expr | float) -> Expr:
        return apply("sub", self, other)

    def __rsub__(self, other: float) -> Expr:
        return apply("sub", other, self)

    def __mul__(self, other: Expr | float) -> Expr:
        return self if other == 1 else apply("mul", self, other)

    def __neg__(self) -> Expr:
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__


def constant(value: float) -> Expr:
    return Expr("constant", value=float(value))


def feature(index: int) -> Expr:
    return Expr("feature", value=index)


def weight(index: int) -> Expr:
    return Expr("weight", value=index, trainable=True)


def as_expr(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else constant(value)


def apply(op: str, *arguments: Expr | float) -> Expr:
    operands = tuple(map(as_expr, arguments))
    if all(operand.is_constant for operand in operands):
        return constant(float(OPERATIONS[op][0](*(operand.value for operand in operands))))
    return Expr(op, operands, trainable=any(operand.trainable for operand in operands))
