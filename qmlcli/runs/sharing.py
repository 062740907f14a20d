"""Which runs measure the same circuits, and the back end through which they share them."""

from dataclasses import dataclass, field

from qmlcli import __version__
from qmlcli.backends import Backend, Workspace, make_backend
from qmlcli.backends.reuse import MatrixStore, Reusing
from qmlcli.data import Preprocessor
from qmlcli.runs.problem import Datasets, Problem
from qmlcli.spec.backends import BackendSpec
from qmlcli.spec.experiment import Spec
from qmlcli.spec.identity import fingerprint
from qmlcli.spec.limits import KERNEL_FILE_ROWS
from qmlcli.spec.models import KernelModelSpec
from qmlcli.support.arrays import Array, digest

# Keys that act only once the kernel has been measured.
_AFTER_THE_KERNEL = (
    *(f"model.{key}" for key in ("C", "epsilon", "class_weight", "clusters", "components")),
    *("model.kernel.repair", "model.kernel.gamma", "evaluation.shuffle_labels"),
)


@dataclass
class Shared:
    """What successive runs in one process pass on to each other."""

    datasets: Datasets = field(default_factory=Datasets)
    matrices: MatrixStore = field(default_factory=MatrixStore)

    def backend(self, spec: BackendSpec, seed: int, workspace: Workspace, pool: Array | None) -> Reusing:
        inner = self.new_backend(spec, seed, workspace)
        answers = fingerprint(spec, without=("mitigation", "train_on")), "readout" in spec.mitigation
        identity = digest(__version__, answers, None if inner.is_exact else seed)
        # Hardware keeps its own counts, and must see every request to give each run a copy.
        return Reusing(inner, identity, None if spec.kind == "ibm" else self.matrices, pool)

    def new_backend(self, spec: BackendSpec, seed: int, workspace: Workspace) -> Backend:
        return make_backend(spec, seed, workspace)


def has_fixed_kernel(spec: Spec) -> bool:
    return isinstance(spec.model, KernelModelSpec) and spec.model.is_quantum and not spec.model.align


def measurement_key(spec: Spec, across_folds: bool = False) -> str:
    """Equal for runs that measure the same circuits on the same rows."""
    ignored = _AFTER_THE_KERNEL if has_fixed_kernel(spec) else ()
    return fingerprint(spec, without=(*ignored, *(["evaluation.fold"] if across_folds else [])))


def may_pool(spec: Spec) -> bool:
    """Whether folds can have the same rows after preprocessing, as far as the spec shows."""
    only_kernel_tuned = all(key.startswith("encoding") or key in _AFTER_THE_KERNEL for key in spec.grid)
    is_pairwise = has_fixed_kernel(spec) and spec.kernel_kind == "fidelity"
    return is_pairwise and only_kernel_tuned and spec.preprocess.scale == "none"


def pooled_rows(problem: Problem, for_tuning: bool) -> Array | None:
    """The rows among which one matrix serves every fold; None if each fold needs its own."""
    spec, features = problem.spec, problem.dataset.features
    has_folds = spec.evaluation.folds is not None
    if not may_pool(spec) or not (has_folds or for_tuning) or len(features) > 2 * KERNEL_FILE_ROWS:
        return None
    preprocessor = Preprocessor.fit(spec.preprocess, problem.dataset, problem.split.train)
    if not preprocessor.stateless:
        return None
    return preprocessor.transform(features if has_folds else features[problem.split.train])
