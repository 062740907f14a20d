"""From a spec as written to the runs that it asks for: cases × sweep × controls × folds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qmlcli.spec import limits
from qmlcli.spec.document import Document
from qmlcli.spec.experiment import Control, Spec, Study
from qmlcli.spec.grids import changed, combinations, grid_size, rbf_grid
from qmlcli.spec.mistakes import Mistake, Mistakes, validated
from qmlcli.spec.models import KernelModelSpec

_STUDY_KEYS = tuple(Study.model_fields)
_MOST_MISTAKES = 50
# These suit the rows to a circuit, and would handicap the classical control.
_FOR_THE_ENCODING = ("preprocess.scale", "preprocess.binarize")


def expand(document: Document) -> list[Spec]:
    """Resolved specs, some perhaps equal. Every mistake in any of them is reported at once."""
    mistakes = dict.fromkeys(document.mistakes)

    @contextmanager
    def collecting(source: Document) -> Iterator[None]:
        try:
            yield
        except Mistakes as error:
            mistakes.update(dict.fromkeys(source.located(error)))

    study, specs = Study(), list[Spec]()
    with collecting(document):
        given = {key: document.data[key] for key in _STUDY_KEYS if document.data.get(key) is not None}
        study = validated(Study, given)
    n_variants = grid_size(study.sweep) * max(1, len(study.cases))
    for variant, varied in _variants(document, study):
        with collecting(variant):
            spec = _resolved(variant.data, variant.folder)
            _check_size(n_variants * (1 + len(study.controls)) * len(_folds(spec)))
            _check_candidates(spec, variant.folder, varied)
            controls = (_control(control, spec, variant) for control in study.controls)
            specs += [run for each in (spec, *controls) if each for run in _each_fold(each)]
            _check_size(len(specs))
        if len(mistakes) >= _MOST_MISTAKES or (mistakes and n_variants > 1000):
            break
    if mistakes:
        raise Mistakes(sorted(mistakes, key=lambda mistake: (len(mistake.place), mistake.place))[:_MOST_MISTAKES])
    return specs


def with_changes(spec: Spec, changes: Mapping[str, Any], folder: Path = Path()) -> Spec:
    """A resolved spec with other values at some dotted keys."""
    return _resolved(changed(spec.model_dump(mode="json"), changes), folder)


def _resolved(data: Mapping[str, Any], folder: Path) -> Spec:
    # A section left empty means its defaults.
    own = {key: value for key, value in data.items() if key not in _STUDY_KEYS and value is not None}
    return validated(Spec, own, folder, also_known=_STUDY_KEYS).resolved()


def _variants(document: Document, study: Study) -> Iterator[tuple[Document, list[str]]]:
    """Each with the keys that its case and the sweep set. Where both set one, the case's value holds."""
    for case, changes in (study.cases or {"": None}).items():
        base = document
        if case:
            changes = {"name": f"{document.data.get('name', 'run')}-{case}", **(changes or {})}
            base = document.changed(changes, {key: document.place(("cases", case, key)) for key in changes})
        sweep = {key: values for key, values in study.sweep.items() if key not in (changes or ())}
        origins = {key: document.place(("sweep", key)) for key in sweep}
        yield from ((base.changed(values, origins), [*sweep, *(changes or ())]) for values in combinations(sweep))


def _check_size(n_runs: int) -> None:
    if n_runs > limits.RUNS:
        raise Mistakes([Mistake(("sweep",), f"this makes more than the limit of {limits.RUNS:,} runs. Split it up.")])


def _check_candidates(spec: Spec, folder: Path, varied: list[str]) -> None:
    clash = "`sweep` or `cases` sets this key too, and tuning would override that. Remove one of the two."
    mistakes = [Mistake(("tune", key), clash) for key in varied if key in spec.grid]
    for key, values in spec.grid.items():
        for value in values:
            try:
                candidate = with_changes(spec, {key: value}, folder)
            except Mistakes as error:
                mistakes += [Mistake(("tune", key), each.message) for each in error.mistakes]
                continue
            if candidate.model.task != spec.model.task:
                mistakes.append(Mistake(("tune", key), f"every candidate must be for {spec.model.task}."))
            elif "path" in str(value) or key.endswith("path"):
                mistakes.append(Mistake(("tune", key), "files cannot be tuned over. Use `sweep` for them."))
    if mistakes:
        raise Mistakes(mistakes)


def _folds(spec: Spec) -> range | list[int | None]:
    evaluation = spec.evaluation
    if evaluation.folds is None or evaluation.fold is not None:
        return [evaluation.fold]
    return range(evaluation.folds * evaluation.repeats)


def _each_fold(spec: Spec) -> list[Spec]:
    evaluations = (spec.evaluation.model_copy(update={"fold": fold}) for fold in _folds(spec))
    return [spec.model_copy(update={"evaluation": evaluation}) for evaluation in evaluations]


def _control(control: Control, spec: Spec, written: Document) -> Spec | None:
    """None where the control would only repeat the run."""
    if control != "shuffled" and not spec.model.is_quantum:
        return None
    marks = {"name": f"{spec.name[:190]}-{control}", "control": control}
    if control == "rbf":
        data = {key: value for key, value in written.data.items() if key not in ("encoding", "backend")}
        data = changed(data, dict.fromkeys(_FOR_THE_ENCODING))
        return _resolved(data | marks | _rbf_sections(spec), written.folder)
    changes = {"evaluation.shuffle_labels": True} if control == "shuffled" else _separating_changes(spec)
    # A candidate that replaces a whole section must not undo the control.
    pinned = {f"tune.{key}": [value] for key, value in changes.items() if spec.grid and control == "separable"}
    covered = any(key.startswith(tuned) for key in changes for tuned in spec.grid)
    return with_changes(spec, marks | changes | (pinned if covered else {}))


def _separating_changes(spec: Spec) -> dict[str, Any]:
    if spec.encoding is None:
        return {"model.entanglement": "none"}
    return {"encoding.separable": True} | ({"model.ansatz.separable": True} if hasattr(spec.model, "ansatz") else {})


def _rbf_sections(spec: Spec) -> dict[str, Any]:
    model = spec.model.model_dump(mode="json")
    if isinstance(spec.model, KernelModelSpec) and "C" not in model:
        classical = model | {"kernel": "rbf", "align": None}
    else:
        shared: dict[str, Any] = {key: model[key] for key in ("C", "class_weight", "epsilon") if key in model}
        classical = {"kind": "svr" if spec.model.task == "regression" else "svc", **shared}
    preprocessing = {key: values for key, values in spec.grid.items() if key.startswith("preprocess.")}
    preprocessing = {key: values for key, values in preprocessing.items() if key not in _FOR_THE_ENCODING}
    budget = grid_size(spec.grid) // grid_size(preprocessing)
    penalties = spec.grid.get("model.C", [model.get("C", 1.0)]) if classical["kind"] in ("svc", "svr") else []
    return {"model": classical, "tune": preprocessing | rbf_grid(budget, penalties)}
