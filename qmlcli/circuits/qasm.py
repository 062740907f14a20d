"""Reading OpenQASM 3 with Qiskit's importer.

The importer is extended by what Qiskit's own exporter writes and it cannot read back (functions and powers
in angles), by loops that index qubits, and by a check on size before anything is expanded.
"""

import contextlib
import io
from functools import partial
from typing import Any

import numpy as np
import openqasm3
from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from antlr4.error.Errors import ParseCancellationException
from openqasm3 import ast
from openqasm3.parser import QASMNodeVisitor, _RaiseOnErrorListener, qasm3Lexer, qasm3Parser
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    InverseModifier,
    ParameterExpression,
    PowerModifier,
    QuantumCircuit,
)
from qiskit_qasm3_import import types
from qiskit_qasm3_import.converter import ConvertVisitor, GateBuilder
from qiskit_qasm3_import.data import Scope, Symbol
from qiskit_qasm3_import.exceptions import raise_from_node
from qiskit_qasm3_import.expression import ValueResolver
from qiskit_qasm3_import.state import LocalScope, State, physical_qubit_index

from qmlcli.circuits.circuit import check_width
from qmlcli.circuits.lowering import NOT_UNITARY, check_size
from qmlcli.support.errors import InputError

# Each name's method, which NumPy and Qiskit's expressions have in common.
_FUNCTIONS = {name: name for name in ("sin", "cos", "tan", "exp", "log", "abs", "sign")} | {
    prefix + name: "arc" + name for prefix in ("a", "arc") for name in ("sin", "cos", "tan")
}


def parse_qasm(content: bytes) -> QuantumCircuit:
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # the parser prints what it also raises
            program = _program(content.decode("utf-8-sig"))
        with np.errstate(all="ignore"):
            return _Converter().convert(program).circuit
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot read this as OpenQASM 3: {_cause(error)}") from None


def _program(text: str) -> ast.Program:
    """ANTLR's two stages: its quick mode reads nearly every program, and the full one settles the rest."""
    lexer = qasm3Lexer(InputStream(text))
    lexer.addErrorListener(_RaiseOnErrorListener())
    parser = qasm3Parser(CommonTokenStream(lexer))
    parser._errHandler, parser._interp.predictionMode = BailErrorStrategy(), PredictionMode.SLL
    try:
        return QASMNodeVisitor().visitProgram(parser.program())
    except ParseCancellationException:
        return openqasm3.parse(text)


def _cause(error: Exception) -> str:
    mismatch = error.__cause__.args[0] if error.__cause__ and error.__cause__.args else None
    if token := getattr(mismatch, "offendingToken", None):
        return f"line {token.line}: unexpected {token.text[:40]!r}."
    return str(getattr(error, "message", error))[:300]


class _Resolver(ValueResolver):
    def visit_Identifier(self, node: ast.Identifier) -> tuple[Any, Any]:
        check_width((physical_qubit_index(node.name) or 0) + 1)
        value, kind = super().visit_Identifier(node)
        # As floats, a gate's arguments can be multiplied together.
        return value, types.Float() if isinstance(kind, types.Angle) else kind

    def visit_FunctionCall(self, node: ast.FunctionCall) -> tuple[Any, Any]:
        if node.name.name not in _FUNCTIONS or len(node.arguments) != 1:
            raise_from_node(node, f"an angle may call only {', '.join(_FUNCTIONS)}, with one argument")
        value, method = self.visit(node.arguments[0])[0], _FUNCTIONS[node.name.name]
        if isinstance(value, ParameterExpression):
            return getattr(value, method)(), types.Float()
        return float(getattr(np, method)(float(value))), types.Float(const=True)

    def visit_BinaryExpression(self, node: ast.BinaryExpression) -> tuple[Any, Any]:
        if node.op.name != "**":
            return super().visit_BinaryExpression(node)
        base, power = (self.visit(side)[0] for side in (node.lhs, node.rhs))
        value = (float(base) if isinstance(base, int) else base) ** power
        return value, types.Float(const=not isinstance(value, ParameterExpression))


class _DefinedGate(Gate):
    """Expanded only on demand, so that nested definitions are measured before they cost anything."""

    def __init__(self, name: str, n_qubits: int, build: GateBuilder, *angles: Any) -> None:
        super().__init__(name, n_qubits, list(angles))
        self._build = build

    def _define(self) -> None:
        self.definition = self._build(*self.params).definition


class _Converter(ConvertVisitor):
    def __init__(self) -> None:
        super().__init__()
        self._size = 0  # of the program, or of the gate being defined, with all gates written out
        self._gate_sizes: dict[str, int] = {}

    def _grow(self, size: int) -> None:
        self._size += size
        check_size(self._size)

    def _define_gate(self, name: str, build: Any, n_angles: int, n_qubits: int, *where: Any) -> State:
        if isinstance(build, GateBuilder):
            build = partial(_DefinedGate, name, n_qubits, build)
        return super()._define_gate(name, build, n_angles, n_qubits, *where)

    def _resolve_generic(self, node: Any, context: State, strict: bool) -> tuple[Any, Any]:
        return _Resolver(context, strict).resolve(node)

    def _apply_gate_modifier(self, modifier: Any, gate: Any, context: State) -> Any:
        # Only noted here: Qiskit would synthesise the modified gate at once, whatever that costs.
        name, argument = modifier.modifier.name, modifier.argument
        if name == "inv":
            return AnnotatedOperation(gate, InverseModifier())
        if name == "pow":
            return AnnotatedOperation(gate, PowerModifier(self._resolve_constant_float(argument, context)))
        check_width(n_controls := 1 if argument is None else self._resolve_constant_int(argument, context))
        return AnnotatedOperation(gate, ControlModifier(n_controls, None if name == "ctrl" else 0))

    def visit_QubitDeclaration(self, node: ast.QubitDeclaration, context: State) -> State:
        size = 1 if node.size is None else self._resolve_constant_int(node.size, context)
        check_width(context.circuit.num_qubits + size)
        return super().visit_QubitDeclaration(node, context)

    def visit_ClassicalDeclaration(self, node: ast.ClassicalDeclaration, context: State) -> State:
        if isinstance(node.type, ast.BitType) and node.init_expression is None:
            return context  # only what is refused anyway could use it
        return self.generic_visit(node)

    def generic_visit(self, node: ast.QASMNode, context: State | None = None) -> State:
        if isinstance(getattr(node, "init_expression", None), ast.QuantumMeasurement):
            return self.visit_QuantumMeasurementStatement(node, context)
        return super().generic_visit(node)

    def visit_QuantumMeasurementStatement(self, node: Any, context: State | None) -> State:
        raise InputError(NOT_UNITARY.format(f"a measurement (line {node.span.start_line})"))

    def visit_BranchingStatement(self, node: Any, context: State) -> State:
        raise InputError(NOT_UNITARY.format(f"control flow (line {node.span.start_line})"))

    visit_WhileLoop = visit_BreakStatement = visit_ContinueStatement = visit_BranchingStatement

    def visit_IODeclaration(self, node: ast.IODeclaration, context: State) -> State:
        if (name := node.identifier.name) in context.symbol_table:
            raise_from_node(node, f"the name '{name}' is taken. Call the input {name}0, for example.")
        return super().visit_IODeclaration(node, context)

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition, context: State) -> State:
        outer, self._size = self._size, 0
        super().visit_QuantumGateDefinition(node, context)
        self._gate_sizes[node.name.name], self._size = max(1, self._size), outer
        return context

    def visit_QuantumGate(self, node: Any, context: State) -> State:
        operands = [self._resolve_qarg(qubit, context) for qubit in node.qubits]
        size = max(len(each) if hasattr(each, "__len__") else 1 for each in operands)
        size *= self._gate_sizes.get(node.name.name, 1)
        if context.scope is Scope.GATE:
            # Angles can double at each level of nesting, just as gates can.
            angles = (self._resolve_angle(argument, context) for argument in node.arguments)
            size *= max((len(a._qpy_replay) for a in angles if isinstance(a, ParameterExpression)), default=1)
        self._grow(size)
        return super().visit_QuantumGate(node, context)

    def visit_ForInLoop(self, node: ast.ForInLoop, context: State) -> State:
        values, _ = self._resolve_generic(node.set_declaration, context, strict=True)
        if isinstance(values, slice):
            values = range(values.start, values.stop, values.step or 1)
        for turn, value in enumerate(values):
            before = self._size
            self._grow(1)
            with LocalScope(context) as inner:
                symbol = Symbol(node.identifier.name, value, types.Int(const=True), Scope.LOCAL, node)
                inner.symbol_table.insert(symbol)
                for statement in node.block:
                    self.visit(statement, inner)
            if not turn:
                check_size(before + (self._size - before) * len(values))
        return context
