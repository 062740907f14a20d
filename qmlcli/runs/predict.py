"""Using a finished run, from its folder alone."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qmlcli.backends import Backend, Workspace, make_backend
from qmlcli.data import Preprocessor, features_from, read_new_rows
from qmlcli.runs import stored
from qmlcli.runs.folder import SHARED
from qmlcli.runs.labelling import Labelling
from qmlcli.spec.backends import BackendSpec, SimulatorSpec
from qmlcli.spec.data import FileLayout
from qmlcli.spec.study import with_changes
from qmlcli.support.arrays import Array, digest

if TYPE_CHECKING:
    from qmlcli.models.base import Model


class Prediction(NamedTuple):
    predicted: Array | None  # labels as the training data wrote them, values, or clusters
    scores: Array  # rows by `score_names`
    score_names: tuple[str, ...]


class Run(stored.StoredRun):
    """A finished run: its `metrics`, `provenance`, `spec` and `predictions`, and its model to apply."""

    def predict(self, rows: Any, backend: Any = None) -> Any:
        """A label or a value for each row of a file, a data frame or an array, given as in the training data."""
        prediction = self.apply(rows, backend)
        return prediction.scores if prediction.predicted is None else prediction.predicted

    def apply(self, rows: Any, backend: Any = None, layout: FileLayout | None = None) -> Prediction:
        """As `predict`, with the scores. `backend` is a spec's section, and is the only way to reach hardware."""
        preprocessor = self.preprocessor
        if isinstance(rows, str | PathLike):
            features = preprocessor.transform(read_new_rows(Path(rows), preprocessor, layout))
        else:
            features = preprocessor.transform(features_from(rows, preprocessor))
        section = self.simulated_backend if backend is None else with_changes(self.spec, {"backend": backend}).backend
        workspace = Workspace(shared_folder=self.path.resolve().parent / SHARED, command_id=digest(self.id, features))
        model = self.model(make_backend(section, self.spec.seed, workspace))
        with self.reading(stored.MODEL):
            labelling = Labelling(
                self.spec.model.task, self.arrays(stored.MODEL)["labels"], self.metrics.get("classes", ())
            )
        return Prediction(*labelling.labelled(model.outputs(features)))

    @property
    def simulated_backend(self) -> BackendSpec:
        """The run's own back end or, in place of hardware, the exact simulator."""
        return SimulatorSpec() if self.spec.backend.kind == "ibm" else self.spec.backend

    @property
    def preprocessor(self) -> Preprocessor:
        return Preprocessor.from_json(self.json(stored.PREPROCESSING))

    def model(self, backend: Backend | None = None) -> Model:
        """The fitted estimator, by default on the exact simulator. It takes preprocessed rows and numbers classes."""
        from qmlcli.models.catalogue import make_estimator

        spec, state = self.tuned_spec, self.arrays(stored.MODEL)
        model = make_estimator(spec.model, spec.encoding, backend or make_backend(SimulatorSpec()), spec.seed)
        return model.restore({name: value for name, value in state.items() if name != "labels"})
