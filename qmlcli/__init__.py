"""Quantum machine learning experiments from a short YAML spec."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from qmlcli.analysis.comparison import compare as compare
    from qmlcli.analysis.report import report as report
    from qmlcli.models.quantum_kernel import QuantumKernel as QuantumKernel
    from qmlcli.models.svm import QSVC as QSVC
    from qmlcli.models.svm import QSVR as QSVR
    from qmlcli.models.unsupervised import QuantumKernelPCA as QuantumKernelPCA
    from qmlcli.models.unsupervised import QuantumSpectralClustering as QuantumSpectralClustering
    from qmlcli.models.variational import QNN as QNN
    from qmlcli.models.variational import VQC as VQC
    from qmlcli.models.variational import VQR as VQR
    from qmlcli.models.variational import ReuploadingClassifier as ReuploadingClassifier
    from qmlcli.runs.api import load as load
    from qmlcli.runs.api import run as run

# Loaded on first use, so that `qml --help` does not wait for scikit-learn.
_EXPORTS = {
    "analysis.comparison": ["compare"],
    "analysis.report": ["report"],
    "models.quantum_kernel": ["QuantumKernel"],
    "models.svm": ["QSVC", "QSVR"],
    "models.unsupervised": ["QuantumKernelPCA", "QuantumSpectralClustering"],
    "models.variational": ["QNN", "VQC", "VQR", "ReuploadingClassifier"],
    "runs.api": ["load", "run"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'qmlcli' has no attribute '{name}'")
    return getattr(import_module(f"qmlcli.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
