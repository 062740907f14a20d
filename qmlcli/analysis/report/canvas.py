"""What all figures share: a look, and the way out to a file."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from matplotlib import style
from matplotlib.figure import Figure

from qmlcli.support.text import one_line

# Six of Okabe and Ito's colours, which stay apart for colour-blind readers, and four more.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#5D3A9B", "#8C564B", "#A6A100", "#333333")
INK, GREY = "#1f2933", "#7b8794"
_LONGEST_LABEL = 40
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.unicode_minus": False,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "qmlcli",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 200,
}
_NO_DATES: dict[str, dict[str, Any]] = {
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
    "pdf": {"CreationDate": None},
    "png": {},
}


class Panel(NamedTuple):
    name: str  # of its file, when figures are exported
    title: str
    reading: str  # how to read it
    figure: Figure | None = None
    finding: str = ""


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def plain(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Users' text as a label, in which a dollar sign starts no formula."""
    label = one_line(text)
    return (label if len(label) <= longest else label[: longest - 1] + "…").replace("$", r"\$")


def new_figure(width: float = 4.4, height: float = 3.1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, columns, **options)


@contextmanager
def drawing() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in SVG, the browser finds a font
        yield


def rendered(figure: Figure, file_format: str) -> bytes:
    content = io.BytesIO()
    if engine := figure.get_layout_engine():  # or saving would draw it all once more, only to lay it out
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(content, format=file_format, metadata=_NO_DATES[file_format])
    return content.getvalue()
