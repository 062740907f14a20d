"""IBM Quantum hardware: within a budget, and without losing a job or paying for one twice."""

from qmlcli.backends.ibm.backend import IbmBackend

__all__ = ["IbmBackend"]
