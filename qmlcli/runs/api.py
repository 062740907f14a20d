"""Running specs and loading runs, for Python and for the command alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from qmlcli.runs.folder import RunFolder
from qmlcli.runs.outcome import Outcome
from qmlcli.runs.predict import Run
from qmlcli.runs.serialising import plain
from qmlcli.spec.document import Document
from qmlcli.spec.experiment import Spec
from qmlcli.spec.study import expand
from qmlcli.support.arrays import digest


def run(
    spec: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] = "results",
    *,
    force: bool = False,
    jobs: int = 1,
    cluster: str | None = None,
) -> Any:
    """Runs what is missing of a spec, given as a path or a mapping.

    Returns the `Run` or, if the spec asks for several, a list of them. If any fails, the others are finished
    and stored before its error is raised.
    """
    document = Document(plain(dict(spec), digits=17)) if isinstance(spec, Mapping) else Document.read(Path(spec))
    folders = folders_for(expand(document), Path(out))
    outcomes = list(run_folders(folders, force=force, jobs=jobs, cluster=cluster, source=document.folder))
    for outcome in outcomes:
        if outcome.error:
            raise outcome.error
    runs = [load(folder.path) for folder in folders]
    return runs[0] if len(runs) == 1 else runs


def load(folder: str | PathLike[str]) -> Run:
    """A finished run, whose `predict` needs nothing outside its folder."""
    return Run.open(Path(folder))


def folders_for(specs: Iterable[Spec], out: Path) -> list[RunFolder]:
    """A spec that comes up twice, as a classical model does in a sweep over encodings, is run once."""
    return list({folder.path: folder for folder in (RunFolder(out, spec) for spec in specs)}.values())


def command_id(folders: Iterable[RunFolder]) -> str:
    """What a hardware budget is held against: the same runs make the same command."""
    return digest(sorted({folder.id for folder in folders if folder.spec.backend.kind == "ibm"}))


def run_folders(folders: Sequence[RunFolder], force: bool, **options: Any) -> Iterator[Outcome]:
    """An outcome for each, as it comes. `options` are those of `Command`."""
    missing = []
    for folder in folders:
        if (finished := folder.finished()) and not force:
            yield Outcome(folder, finished, was_finished=True)
        else:
            missing.append(folder)
    if missing:
        from qmlcli.runs.command import Command  # brings in scikit-learn, which finished runs do without

        yield from Command(missing[0].path.parent, command_id(folders), force, **options).run(missing)
