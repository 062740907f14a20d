"""One HTML page about a run or a study, which needs nothing else to be read."""

import base64
import re
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from qmlcli import __version__
from qmlcli.analysis.comparison import Comparison, compare
from qmlcli.analysis.evidence import Evidence
from qmlcli.analysis.report.canvas import Panel, drawing, rendered
from qmlcli.analysis.report.checks import diagnostic_panels
from qmlcli.analysis.report.results import result_panels
from qmlcli.analysis.report.study import label_of, study_panels, swept_keys
from qmlcli.analysis.rows import Row
from qmlcli.analysis.scores import HEADLINES
from qmlcli.analysis.summary import description, facts
from qmlcli.analysis.tables import tables_of
from qmlcli.runs.predict import Run
from qmlcli.runs.stored import METRICS, SPEC, StoredRun
from qmlcli.support import progress
from qmlcli.support.errors import InputError
from qmlcli.support.files import write_atomically

_SIGNATURE = b'<meta name="generator" content="qmlcli'


class Report(NamedTuple):
    path: Path
    figures: list[Path]
    problems: list[InputError]  # of the folders that could not be read


def report(
    *paths: str | PathLike[str],
    out: str | PathLike[str] = "report.html",
    figures: str | PathLike[str] | None = None,
    figure_format: str = "pdf",
    details: int = 6,
    baseline: str | int | None = None,
    where: Iterable[str] = (),
) -> Report:
    """Writes a page about the runs at or below some paths. The arguments are those of `qml report`."""
    page = Path(out)
    _check_destination(page)
    if figure_format not in ("pdf", "svg", "png"):
        raise InputError(f"Figures can be exported as pdf, svg or png, not as '{figure_format}'.")
    comparison = compare(*paths, baseline=baseline, where=where)
    chosen = sorted(comparison.rows, key=lambda row: (row.is_shuffled, bool(row.control)))[:details]
    swept = swept_keys(comparison)
    gallery = _Gallery(figures and Path(figures), figure_format)
    with drawing(), progress.task("Drawing", len(chosen) + 1) as advance:
        overview, sections = gallery.shown(study_panels(comparison, swept), ""), []
        for row in sorted(chosen, key=lambda row: row.number):
            advance(note=row.name)
            try:
                sections.append(_section(row, comparison, [*swept], gallery))
            except InputError as problem:
                comparison.problems.append(problem)
    names = [*dict.fromkeys(row.name for row in comparison.rows if not row.control)] or [comparison.rows[0].name]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    html = environment.get_template("page.html").render(
        title=", ".join(names[:3]) + ", …" * (len(names) > 3),
        version=__version__,
        comparison=comparison,
        n_runs=sum(len(row.runs) for row in comparison.rows),
        tables=tables_of(comparison, HEADLINES, cost=False),
        in_full=tables_of(comparison)[0],
        overview=overview,
        sections=sections,
    )
    write_atomically(page, html)
    return Report(page, gallery.exported, comparison.problems)


def _check_destination(page: Path) -> None:
    if page.is_dir():
        raise InputError(f"{page} is a folder. Name the page, as in --out {page / 'report.html'}.")
    if page.exists() and page.stat().st_size:
        with page.open("rb") as file:
            if _SIGNATURE not in file.read(1000):
                raise InputError(f"{page} exists and is not a qmlcli report, so it stays. Give --out another name.")


class _Gallery:
    """Renders each figure as it comes, for the page and for export."""

    def __init__(self, folder: Any, file_format: str) -> None:
        self.folder, self.file_format, self.exported = folder, file_format, list[Path]()

    def shown(self, panels: Iterator[Panel], prefix: str) -> list[dict[str, Any]]:
        return [panel._asdict() | {"figure": self._embedded(panel, prefix)} for panel in panels]

    def _embedded(self, panel: Panel, prefix: str) -> dict[str, Any] | None:
        if panel.figure is None:
            return None
        svg = rendered(panel.figure, "svg")
        if self.folder:
            stem = re.sub(r"[^\w.-]", "_", prefix + panel.name)
            self.exported.append(self.folder / f"{stem}.{self.file_format}")
            write_atomically(self.exported[-1], rendered(panel.figure, self.file_format))
        return {"svg": base64.b64encode(svg).decode(), "inches": round(0.85 * panel.figure.get_figwidth(), 2)}


def _section(row: Row, comparison: Comparison, swept: list[str], gallery: _Gallery) -> dict[str, Any]:
    """About the row's first run, whatever its score."""
    first = min(row.runs, key=lambda each: (each.seed, each.run.settings.get("evaluation.fold", 0)))
    run, control = first.run, None
    contrast = comparison.contrasts.get(row)
    if contrast and contrast.baseline.control == "rbf" and first.split in contrast.baseline.splits:
        control = _evidence(contrast.baseline.splits[first.split][0].run)
    evidence, prefix = _evidence(run), f"{run.path.name}-"
    with run.reading(SPEC):
        spec = (run.path / SPEC).read_text(encoding="utf-8")
    with run.reading(METRICS):
        words = {"description": description(run), "facts": [*facts(run), ("folder", run.path.name)]}
    return words | {
        "row": row,
        "run": run,
        "spec": spec,
        "swept": label_of(row, swept),
        "results": gallery.shown(result_panels(evidence), prefix),
        "diagnostics": gallery.shown(diagnostic_panels(evidence, control), prefix),
    }


def _evidence(run: StoredRun) -> Evidence:
    return Evidence(Run(run.path, run.metrics, run.provenance))
