"""Spectral clustering and principal components on any kernel."""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from qmlcli.models.base import Classifier, Outputs
from qmlcli.models.classical import logistic_layer
from qmlcli.models.kernel_model import KernelModel
from qmlcli.models.kernels import Kernel, Matrices, NystroemKernel
from qmlcli.spec import models as spec
from qmlcli.support.arrays import Array, derived_seed
from qmlcli.support.errors import InputError, QmlWarning


class _WholeMatrixModel(KernelModel):
    def memory(self, n_features: int, n_train: int) -> float:
        return super().memory(n_features, n_train) + 4 * 8.0 * n_train**2


class QuantumSpectralClustering(ClusterMixin, _WholeMatrixModel):
    """Spectral clustering with a kernel as the affinity. A new row joins the cluster of greatest mean affinity."""

    section = spec.Spectral

    def __init__(
        self,
        encoding: Any = "angle",
        *,
        clusters: int = 2,
        kernel: Any = "fidelity",
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.clusters = clusters
        self.kernel = kernel
        self.backend = backend
        self.seed = seed

    def predict(self, X: Any) -> Any:
        return self.outputs(X).predicted

    def _solve(self, kernel: Kernel, points: Array, targets: Any) -> Matrices:
        from sklearn.cluster import spectral_clustering

        n_clusters = self._settings().clusters
        if n_clusters >= len(points):
            raise InputError(f"{n_clusters} clusters need more than {len(points)} rows. Lower model.clusters.")
        matrices = kernel.compare(points, None)
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            found = spectral_clustering(
                matrices["kernel"].clip(0), n_clusters=n_clusters, random_state=derived_seed(self.seed, "clusters")
            )
        if any("not fully connected" in str(each.message) for each in complaints):
            warnings.warn("Some rows have no affinity to the rest. Try a smaller bandwidth.", QmlWarning, stacklevel=2)
        # Numbered by first appearance, since k-means numbers them by chance.
        _, firsts, places = np.unique(found, return_index=True, return_inverse=True)
        self.labels_ = firsts.argsort().argsort()[places]
        members = np.eye(len(firsts))[self.labels_]
        self.points_, self.coef_, self.intercept_ = points, members / members.sum(axis=0), np.zeros(len(firsts))
        self.silhouette_ = _silhouette(matrices["kernel"], self.labels_)
        return matrices

    def _interpreted(self, values: Array, is_training: bool = False) -> Outputs:
        return Outputs(self.labels_ if is_training else values.argmax(axis=1))


def _silhouette(matrix: Array, labels: Array) -> float:
    """By the distances that the kernel gives between states."""
    from sklearn.metrics import silhouette_score

    if labels.max() == 0:
        return 0.0
    lengths = matrix.diagonal()
    distances = np.sqrt((lengths[:, None] + lengths - 2 * matrix).clip(0))
    return float(silhouette_score(distances, labels, metric="precomputed"))


class _Components(_WholeMatrixModel):
    section = spec.KernelPca

    def __init__(
        self,
        encoding: Any = "zz",
        *,
        components: int = 2,
        kernel: Any = "fidelity",
        align: Any = None,
        backend: Any = "simulator",
        seed: int = 0,
    ) -> None:
        self.encoding = encoding
        self.components = components
        self.kernel = kernel
        self.align = align
        self.backend = backend
        self.seed = seed

    def memory(self, n_features: int, n_train: int) -> float:
        is_linear = self._settings().kernel.kind == "nystroem"
        return KernelModel.memory(self, n_features, n_train) if is_linear else super().memory(n_features, n_train)

    def _solve(self, kernel: Kernel, points: Array, targets: Any) -> Matrices:
        from sklearn.decomposition import PCA, KernelPCA

        is_linear = isinstance(kernel, NystroemKernel)
        count, most = self._settings().components, min(points.shape) if is_linear else len(points)
        if count > most:
            raise InputError(f"This kernel has at most {most} components. Lower model.components.")
        if is_linear:
            _require_variance(points.var(axis=0).sum(), np.mean(points**2))
            linear = PCA(count, svd_solver="covariance_eigh").fit(points)
            self.coef_, self.intercept_ = linear.components_.T, -linear.components_ @ linear.mean_
            self.explained_variance_ = linear.explained_variance_ratio_
            return {}
        matrices = kernel.compare(points, None)
        matrix = matrices["kernel"]
        variance = matrix.trace() - matrix.sum() / len(matrix)
        _require_variance(variance, matrix.trace())
        found = KernelPCA(count, kernel="precomputed", random_state=derived_seed(self.seed, "pca")).fit(matrix)
        lengths = np.sqrt(found.eigenvalues_)
        coef = found.eigenvectors_ / np.where(lengths > 0, lengths, np.inf)
        self.points_, self.coef_ = points, coef - coef.mean(axis=0)
        self.intercept_ = -matrix.mean(axis=0) @ self.coef_
        self.explained_variance_ = found.eigenvalues_ / variance
        return matrices

    def _interpreted(self, values: Array, is_training: bool = False) -> Outputs:
        return Outputs(None, values)


def _require_variance(variance: float, scale: float) -> None:
    if variance <= 1e-12 * scale:
        raise InputError("The kernel cannot tell the rows apart, so it has no components. Try another encoding.")


class QuantumKernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Components):
    """Kernel principal components. `explained_variance_` holds each one's share."""

    def transform(self, X: Any) -> Any:
        return self.outputs(X).scores

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.fit_outputs(X).scores

    @property
    def _n_features_out(self) -> int:
        return self.coef_.shape[1]


class KernelPCAClassifier(Classifier, _Components):
    """Logistic regression on kernel principal components."""

    def predict(self, X: Any) -> Any:
        return self.outputs(X).predicted

    def _solve(self, kernel: Kernel, points: Array, targets: Any) -> Matrices:
        matrices = super()._solve(kernel, points, targets)
        self.layer_ = logistic_layer(matrices.get("kernel", points) @ self.coef_ + self.intercept_, targets)
        return matrices

    def _interpreted(self, values: Array, is_training: bool = False) -> Outputs:
        return self._classified(softmax(values @ self.layer_[:-1] + self.layer_[-1], axis=1))
