"""New rows for a fitted model, brought into the columns that it was trained on."""

import warnings
from dataclasses import replace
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


def read_new_rows(path: Path | str, preprocessor: Preprocessor, given: FileLayout | None = None) -> Array:
    """A file's rows, ready for `preprocessor.transform`. The keys that are set in `given` hold in any case."""
    stored, keys = preprocessor.layout, given.model_dump(include=given.model_fields_set) if given else {}
    plain = _plain_layout(preprocessor)
    # The training file's whole layout comes last: its skip_rows would cut rows off a file without a title.
    layouts = plain, plain.model_copy(update={"decimal": stored.decimal}), stored
    errors = []
    for layout in dict.fromkeys(each.model_copy(update=keys) for each in layouts):
        try:
            table, features = _read(Path(path), layout, preprocessor)
        except InputError as error:
            errors.append(error)
            continue
        for note in table.notes:
            warnings.warn(note, QmlWarning, stacklevel=2)
        return _with_training_mark(table, features, preprocessor) if stored.decimal and not layout.decimal else features
    raise errors[0]


def _read(path: Path, layout: FileLayout, preprocessor: Preprocessor) -> tuple[Table, Array]:
    table = read_table(path, layout, [column.name for column in preprocessor.columns])
    return table, _features(table, preprocessor)


def _with_training_mark(table: Table, features: Array, preprocessor: Preprocessor) -> Array:
    """A number such as 3.750 means what it meant in training, unless the file proves otherwise."""
    mark = preprocessor.layout.decimal
    try:
        as_trained = _features(replace(table, layout=table.layout.model_copy(update={"decimal": mark})), preprocessor)
    except InputError:
        return features
    if table.delimiter in (",", None) and not np.array_equal(features, as_trained, equal_nan=True):
        raise InputError(
            f"{table.source} has numbers whose point may separate thousands, as in the training file, or be a "
            'decimal mark. Set dataset.decimal to "," or ".".'
        )
    return as_trained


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
        has_header=True,
        blocks=[np.array([list(map(_as_text, row)) for row in values.tolist()], np.dtypes.StringDType())],
        place="Row",
        lines=np.arange(len(values)),
        layout=_plain_layout(preprocessor),
    )
    return _features(table, preprocessor)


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


def _features(table: Table, preprocessor: Preprocessor) -> Array:
    names = [column.name for column in preprocessor.columns]
    positions = _by_name(table, names) if table.has_header else _by_position(table, preprocessor)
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
