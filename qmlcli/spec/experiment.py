"""A whole spec, and the defaults that depend on more than one section."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from qmlcli.spec import limits
from qmlcli.spec.backends import BackendSpec, SimulatorSpec
from qmlcli.spec.base import Incidental, Section, Seed, expecting
from qmlcli.spec.circuits import Amplitude, Angle, Basis, EncodingSpec, Iqp, Ising, PauliMap, ZZMap
from qmlcli.spec.data import DatasetSpec, Evaluation, File, GeneratedSet, Preprocess
from qmlcli.spec.grids import Grid, automatic_grid, grid_size
from qmlcli.spec.kernels import Fidelity, Nystroem
from qmlcli.spec.mistakes import Mistake, Mistakes
from qmlcli.spec.models import KernelModelSpec, ModelSpec
from qmlcli.support.errors import InputError

Control = Literal["rbf", "separable", "shuffled"]
Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True), Incidental()]
Lists = dict[str, Annotated[list[Any], Field(min_length=1)]]

TUNABLE = ("preprocess", "encoding", "model")


def _scale_for(encoding: EncodingSpec) -> Any:
    """A range that keeps a feature's two ends in different states."""
    match encoding:
        case Basis() | Amplitude():
            return "none"
        case Angle():
            return (0.0, math.pi / (encoding.reps if encoding.entanglement == "none" else 1))
        case Iqp():
            return (0.0, math.pi / 2)
        case Ising():
            return (0.0, 2.0)
        case ZZMap(entanglement="full") | PauliMap(entanglement="full"):
            return "narrow"  # a feature turns all n - 1 of its pairs, so a fixed range makes all states orthogonal
    return (0.0, 1.0)


class Spec(Section):
    """One run."""

    name: Name = "run"
    """Begins the name of the run's folder. By default, the stem of the spec's file."""
    seed: Seed = 0
    """Every random stream derives from it."""
    dataset: DatasetSpec
    """The rows and their labels."""
    preprocess: Preprocess = Field(default_factory=Preprocess)
    """From the columns to the model's input."""
    encoding: EncodingSpec | None = None
    """From a row to a state. Classical models and `reuploading` do without."""
    model: ModelSpec
    """What is fitted."""
    backend: BackendSpec = Field(default_factory=SimulatorSpec)
    """Where circuits run. By default, the exact simulator."""
    evaluation: Evaluation = Field(default_factory=Evaluation)
    """Which rows train and which test."""
    tune: Annotated[
        Lists | Literal["auto"] | None, expecting("auto, or lists of values such as {model.C: [1, 10]}")
    ] = None
    """Values to choose among, by cross-validation within the training rows. `auto` leaves alone what you set."""
    control: Annotated[Control | None, Incidental()] = None
    """Marks a run that `controls` made."""

    @property
    def grid(self) -> Grid:
        return self.tune if isinstance(self.tune, dict) else {}

    @property
    def kernel_kind(self) -> str | None:
        return self.model.kernel.kind if isinstance(self.model, KernelModelSpec) else None

    def resolved(self) -> Self:
        """With every default filled in, and without the sections that the model does not use."""
        if mistakes := self._conflicts():
            raise Mistakes(mistakes)
        changes: dict[str, Any] = {
            "encoding": self.encoding if self.model.needs_encoding else None,
            "backend": self.backend if self.model.is_quantum else SimulatorSpec(),
            "evaluation": self._evaluation(),
            "tune": (automatic_grid(self.model, self.encoding) if self.tune == "auto" else self.tune) or None,
        }
        if isinstance(self.dataset, GeneratedSet) and self.dataset.seed is None:
            changes["dataset"] = self.dataset.model_copy(update={"seed": self.seed})
        if self.preprocess.scale is None:
            changes["preprocess"] = self.preprocess.model_copy(update={"scale": self._default_scale()})
        return self.model_copy(update=changes)

    def _default_scale(self) -> Any:
        if self.dataset.kind == "adhoc" or self.preprocess.binarize is not None:
            return "none"
        if not self.model.is_quantum:
            return "standard"
        if self.encoding is None or not self.model.needs_encoding:
            return (-1.0, 1.0)
        return _scale_for(self.encoding)

    def _evaluation(self) -> Evaluation:
        evaluation = self.evaluation
        unsplit = evaluation.test_size is None and evaluation.folds is None
        if self.model.task == "unsupervised" and unsplit and not getattr(self.dataset, "test_path", None):
            return evaluation.model_copy(update={"test_size": 0.0})
        try:
            return evaluation.resolved(self.dataset)
        except InputError as error:
            raise Mistakes([Mistake(("evaluation",), str(error))]) from None

    def _conflicts(self) -> list[Mistake]:
        model, supervised = self.model, self.model.task != "unsupervised"
        kernel, align = (model.kernel, model.align) if isinstance(model, KernelModelSpec) else (None, None)
        rules = [
            (
                model.needs_encoding and self.encoding is None,
                ("encoding",),
                f"{model.kind} needs an encoding. Add one, such as `encoding: zz`.",
            ),
            (
                supervised and isinstance(self.dataset, File) and self.dataset.label is None,
                ("dataset", "label"),
                "say which column to predict: its name, or its position (-1 is the last).",
            ),
            (
                align is not None and not (supervised and model.is_quantum),
                ("model", "align"),
                "only a quantum kernel in a supervised model can be trained. Remove this key.",
            ),
            (
                align is not None and align.loss != "target" and model.task == "regression",
                ("model", "align"),
                "this loss needs classes. For regression use `target`.",
            ),
            (
                model.is_quantum
                and "depolarising" in self.backend.mitigation
                and not isinstance(kernel, Fidelity | Nystroem),
                ("backend", "mitigation"),
                "`depolarising` corrects overlaps, and this model measures none. Remove it.",
            ),
            (
                bool(self.grid) and not supervised,
                ("tune",),
                "an unsupervised model has no score to tune by. Use `sweep` instead.",
            ),
            (
                grid_size(self.grid) > limits.TUNING_CANDIDATES,
                ("tune",),
                f"this makes more than the limit of {limits.TUNING_CANDIDATES:,} candidates. Shorten the lists.",
            ),
            *(
                (key.split(".")[0] not in TUNABLE, ("tune", key), f"only {', '.join(TUNABLE)} can be tuned.")
                for key in self.grid
            ),
        ]
        return [Mistake(path, message) for broken, path, message in rules if broken]


class Study(Section):
    """The keys that turn one spec into several runs."""

    sweep: Lists = {}
    """Values for any key or whole section, such as `{encoding.reps: [1, 2]}`. Their product is run."""
    cases: dict[Annotated[str, Field(coerce_numbers_to_str=True)], dict[str, Any] | None] = {}
    """Named sets of changes, for combinations that are not a product. Each is run with the sweep's other keys."""
    controls: list[Control] = []
    """Further runs on the same rows: a classical `rbf` kernel with as large a tuning budget, the `separable`
    circuit without entangling gates, and `shuffled` labels."""


class SpecFile(Study, Spec):
    """A qmlcli experiment."""
