"""New rows for a fitted model, brought into the columns that it was trained on."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from qmlcli.data.cells import ColumnReader
from qmlcli.data.dataset import Column
from qmlcli.data.names import find_columns, listed, quoted, spelling_key, tidy
from qmlcli.data.preprocessing import Preprocessor
from qmlcli.data.steps import UNKNOWN_WORD
from qmlcli.data.table import Table, read_table
from qmlcli.spec.data import FileLayout
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError, QmlWarning


def read_new_rows(path: Path | str, preprocessor: Preprocessor, layout: FileLayout | None = None) -> Array:
    """A file's rows, ready for `preprocessor.transform`."""
    names = [column.name for column in preprocessor.columns]

    def read(layout: FileLayout) -> Array:
        table = read_table(Path(path), layout, names)
        positions = _by_name(table, names) if table.has_header else _by_position(table, preprocessor)
        features = _features(table, positions, preprocessor)
        for note in table.notes:
            warnings.warn(note, QmlWarning, stacklevel=3)
        return features

    if layout is not None:
        return read(layout)
    # The training file's layout comes second: its skip_rows would cut rows off a file without a title.
    try:
        return read(_plain_layout(preprocessor))
    except InputError:
        if preprocessor.layout != _plain_layout(preprocessor):
            with suppress(InputError):
                return read(preprocessor.layout)
        raise


def features_from(table_like: Any, preprocessor: Preprocessor) -> Array:
    """A data frame's rows by column name, or an array's in the order of `preprocessor.columns`."""
    names = [column.name for column in preprocessor.columns]
    given = list(getattr(table_like, "columns", ()))
    has_header = any(isinstance(name, str) for name in given)
    values = np.asarray(table_like, dtype=None if isinstance(table_like, np.ndarray) else object)
    if values.ndim != 2 or not len(values) or (not has_header and values.shape[1] != len(names)):
        raise InputError(f"Give rows of {len(names)} values ({listed(names)}), not an array of shape {values.shape}.")
    numeric = values.dtype.kind in "biuf" and all(column.vocabulary is None for column in preprocessor.columns)
    if numeric and not has_header and np.isfinite(values).all() and not preprocessor.layout.missing_values:
        return values.astype(float)
    table = Table(
        source="The table",
        names=tuple(tidy(str(name)) for name in given) if has_header else tuple(names),
        has_header=has_header,
        blocks=[np.array([list(map(_as_text, row)) for row in values.tolist()], np.dtypes.StringDType())],
        place="Row",
        lines=np.arange(len(values)),
        layout=_plain_layout(preprocessor),
    )
    return _features(table, _by_name(table, names), preprocessor)


def _plain_layout(preprocessor: Preprocessor) -> FileLayout:
    return FileLayout(missing_values=preprocessor.layout.missing_values)


def _as_text(value: Any) -> str:
    text = str(value)
    return "" if value is None or (not isinstance(value, str) and text in ("nan", "<NA>", "NaT")) else text


def _by_name(table: Table, names: list[str]) -> list[int]:
    try:
        positions = find_columns(names, table.names, table.source)
    except InputError as error:
        raise InputError(f"{error} The model needs the columns {listed(names, most=30)}.") from None
    if len(set(positions)) < len(positions):
        raise InputError(f"{table.source} lacks one of two columns that differ only in case: {listed(names)}.")
    return positions


def _by_position(table: Table, preprocessor: Preprocessor) -> list[int]:
    """Without a header, a file has all the source's columns, or just the features in the same order."""
    positions = [column.position for column in preprocessor.columns]
    width = len(table.names)
    if width == preprocessor.source_width:
        return positions
    if width == len(positions) and positions == sorted(positions):
        return list(range(width))
    raise InputError(
        f"{table.source} has {width} columns and no header, so it is unclear which is which. Add a header "
        f"with the names {listed([column.name for column in preprocessor.columns], most=30)}."
    )


def _features(table: Table, positions: Sequence[int], preprocessor: Preprocessor) -> Array:
    reader = ColumnReader(table)
    features = np.column_stack(
        [
            reader.numbers(position) if column.vocabulary is None else _codes(reader, position, column)
            for column, position in zip(preprocessor.columns, positions, strict=True)
        ]
    )
    preprocessor.check_complete(features, table.locate)
    return features


def _codes(reader: ColumnReader, position: int, column: Column) -> Array:
    exact = {word: float(code) for code, word in enumerate(column.vocabulary or ())} | {"": np.nan}
    alike = {spelling_key(word): code for word, code in exact.items()}
    words = reader.words(position)
    found = {word: exact.get(word, alike.get(spelling_key(word), UNKNOWN_WORD)) for word in dict.fromkeys(words)}
    if unknown := [word for word, code in found.items() if code == UNKNOWN_WORD]:
        warnings.warn(
            f"{reader.table.locate(words.index(unknown[0]))}: column {quoted(column.name)} has values that "
            f"the model never met ({listed(unknown)}), so those rows' predictions are less sure.",
            QmlWarning,
            stacklevel=2,
        )
    return np.array([found[word] for word in words])
