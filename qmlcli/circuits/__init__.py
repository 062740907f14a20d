"""Circuits as plain data: encodings, ansätze, and conversion to and from Qiskit."""
