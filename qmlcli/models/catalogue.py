"""From a spec's sections to an estimator."""

from importlib import import_module
from inspect import signature

from qmlcli.backends import Backend
from qmlcli.models.base import Model
from qmlcli.spec.circuits import EncodingSpec
from qmlcli.spec.models import ModelSpec

_ESTIMATORS = {
    "qsvc": "svm.QSVC",
    "qsvr": "svm.QSVR",
    "svc": "svm.ClassicalSVC",
    "svr": "svm.ClassicalSVR",
    "vqc": "variational.VQC",
    "vqr": "variational.VQR",
    "qnn": "variational.QNN",
    "reuploading": "variational.ReuploadingClassifier",
    "spectral": "unsupervised.QuantumSpectralClustering",
    "kpca": "unsupervised.QuantumKernelPCA",
    "kpca classifier": "unsupervised.KernelPCAClassifier",
    "logistic": "classical.Logistic",
    "mlp": "classical.Mlp",
}


def make_estimator(model: ModelSpec, encoding: EncodingSpec | None, backend: Backend, seed: int) -> Model:
    kind = "kpca classifier" if model.kind == "kpca" and model.task == "classification" else model.kind
    module, name = _ESTIMATORS[kind].split(".")
    estimator = getattr(import_module(f"qmlcli.models.{module}"), name)
    arguments = {**vars(model), "encoding": encoding, "backend": backend, "seed": seed}
    return estimator(**{name: arguments[name] for name in signature(estimator).parameters})
