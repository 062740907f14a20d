"""A user's file, and its test file, as a data set."""

import re
from dataclasses import replace

import numpy as np

from qmlcli.data.cells import ColumnReader
from qmlcli.data.dataset import Column, Dataset
from qmlcli.data.names import find_columns, listed, natural_order, quoted, spelling_key
from qmlcli.data.selection import feature_positions
from qmlcli.data.table import Table, read_table
from qmlcli.spec.data import File, FileLayout, Task
from qmlcli.support.arrays import Array
from qmlcli.support.errors import InputError

_ID_NAME = re.compile(
    r"(?i:(.*[ ._-])?id|id[ ._-].*|index|idx|row[ ._]?(id|names?|number)?|#|unnamed: \d+|__index_level_\d+__)"
    r"|.*[a-z]I[dD]"
)
_FEWEST_TO_JUDGE = 10
_LONGEST_LABEL = 200


class _Files:
    """The training file and any test file, read as one. Positions are those of the training file."""

    def __init__(self, spec: File) -> None:
        self.spec = spec
        self.layout = FileLayout.model_validate(spec.model_dump(include=set(FileLayout.model_fields)))
        named = [key for key in (spec.label, *(spec.columns or ())) if isinstance(key, str)]
        self.train = read_table(spec.path, self.layout, named)
        names, source = self.train.names, self.train.source
        self.label = None if spec.label is None else find_columns([spec.label], names, source)[0]
        self.features = feature_positions(spec, names, source, self.label)
        self.categorical = find_columns(spec.categorical, names, source)
        used = self.features if self.label is None else [*self.features, self.label]
        self.readers = [(ColumnReader(self.train), dict(zip(used, used, strict=True)))]
        if self.train.has_header:
            self._check_names()
        if spec.test_path is not None:
            test = read_table(spec.test_path, self.layout, [names[position] for position in used])
            self.readers.append((ColumnReader(test), dict(zip(used, self._match(test, used), strict=True))))
        self.tables = [reader.table for reader, _ in self.readers]

    def _check_names(self) -> None:
        """New rows are matched by name, so each feature needs one of its own."""
        for position in self.features:
            if not self.train.names[position]:
                raise InputError(
                    f"{self.train.source}: the column at position {position} has no name, and may be a row "
                    f"number. Name it, or leave it out with dataset.drop: [{position}]."
                )
        find_columns([self.train.names[p] for p in self.features], self.train.names, self.train.source)

    def _match(self, test: Table, used: list[int]) -> list[int]:
        train = self.train
        if train.has_header and test.has_header:
            return find_columns([train.names[position] for position in used], test.names, test.source)
        if train.has_header or test.has_header or len(train.names) != len(test.names):
            raise InputError(
                f"The columns of {test.source} ({listed(test.names)}) cannot be matched with those of "
                f"{train.source} ({listed(train.names)}). Give both files the same header."
            )
        return used

    def numbers(self, position: int) -> Array:
        return np.concatenate([reader.numbers(own[position]) for reader, own in self.readers])

    def words(self, position: int) -> list[str]:
        words = [word for reader, own in self.readers for word in reader.words(own[position])]
        if self.spec.merge_spellings is False:
            return words
        first_spellings: dict[float | str, str] = {}
        usual = {word: first_spellings.setdefault(spelling_key(word), word) for word in dict.fromkeys(words)}
        odd = next((word for word in usual if usual[word] != word), None)
        if odd is not None and self.spec.merge_spellings is None:
            raise InputError(
                f"{self.locate(words.index(odd))}: column {quoted(self.train.names[position])} has both "
                f"{quoted(usual[odd])} and {quoted(odd)}. Set dataset.merge_spellings to true if they "
                "are the same, or to false if they differ."
            )
        return [usual[word] for word in words]

    def holds_text(self, position: int) -> bool:
        return position in self.categorical or self.readers[0][0].holds_text(position)

    @property
    def layout_as_read(self) -> FileLayout:
        """With a decimal comma that the file itself showed, as a few new rows may not."""
        return self.layout.model_copy(update={"decimal": ","} if "," in self.readers[0][0].marks_used else {})

    def locate(self, row: int) -> str:
        training_rows = len(self.train.lines)
        return self.train.locate(row) if row < training_rows else self.tables[1].locate(row - training_rows)


def load_file(spec: File, task: Task) -> Dataset:
    files = _Files(spec)
    if files.label is None and task != "unsupervised":
        raise InputError(
            "Set dataset.label to the column to predict, by name or position (-1 is the last). "
            f"{files.train.source} has {listed(files.train.names, most=30)}."
        )
    rows = np.arange(sum(len(table.lines) for table in files.tables))
    features = np.empty((len(rows), len(files.features)))
    columns, notes = [], [note for table in files.tables for note in table.notes]
    for index, position in enumerate(files.features):
        column, features[:, index] = _read_feature(files, position)
        columns.append(column)
        if spec.columns is None and position not in files.categorical:
            notes += _screen_for_row_id(column, features[: len(files.train.lines), index], files.train)
    numeric = [index for index, column in enumerate(columns) if column.vocabulary is None]
    for table, own in zip(files.tables, np.split(features, [len(files.train.lines)]), strict=False):
        _screen_for_totals(own, numeric, table)
    dataset = Dataset(
        features=features,
        columns=tuple(columns),
        labels=None if files.label is None else _read_labels(files, files.label, task),
        row_ids=rows,
        source_width=len(files.train.names),
        is_test=None if spec.test_path is None else rows >= len(files.train.lines),
        layout=files.layout_as_read,
        places=tuple((table.place, table.lines) for table in files.tables),
        notes=tuple(notes),
    )
    return _drop_incomplete(dataset) if spec.drop_incomplete else _require_labels(dataset)


def _read_feature(files: _Files, position: int) -> tuple[Column, Array]:
    column = Column(files.train.names[position], position)
    if not files.holds_text(position):
        return column, files.numbers(position)
    words = files.words(position)
    vocabulary = natural_order(filter(None, words))
    codes = {word: float(code) for code, word in enumerate(vocabulary)} | {"": np.nan}
    return replace(column, vocabulary=vocabulary), np.array([codes[word] for word in words])


def _read_labels(files: _Files, position: int, task: Task) -> Array:
    if task == "regression":
        if files.holds_text(position):
            raise InputError(
                f"The label {quoted(files.train.names[position])} holds text, and regression needs numbers. "
                "Use a classifier, or check dataset.label."
            )
        return files.numbers(position)
    words = files.words(position)
    if len(longest := max(words, key=len)) > _LONGEST_LABEL:
        raise InputError(
            f"{files.locate(words.index(longest))}: the label {quoted(longest)} is longer than the limit of "
            f"{_LONGEST_LABEL} characters. Check dataset.label."
        )
    return np.array(words)


def _screen_for_row_id(column: Column, values: Array, table: Table) -> list[str]:
    """A row id in a sorted file gives the label away. Refuses a likely one, and notes a possible one."""
    values = values[~np.isnan(values)]
    if not len(values) or (values % 1).any():
        return []
    distinct = len(np.unique(values)) if len(values) >= _FEWEST_TO_JUDGE else 0
    if column.vocabulary is not None:
        likely = distinct > max(len(values) / 2, _FEWEST_TO_JUDGE - 1)
    else:
        counts_rows = np.ptp(values) == len(values) - 1 or bool((np.diff(values) > 0).all())
        likely = distinct == len(values) and counts_rows
    key = column.name if table.has_header else column.position
    subject = f"{table.source}: column {quoted(column.name)}"
    if likely or _ID_NAME.fullmatch(column.name):
        raise InputError(
            f"{subject} looks like a row id, which can give the label away. Leave it out with "
            f"dataset.drop: [{key!r}], or if it is a feature, list all the features in dataset.columns."
        )
    if distinct > 0.9 * len(values) and distinct >= 5 * _FEWEST_TO_JUDGE:
        return [f"{subject} has whole numbers that seldom repeat. If it is an id, put it in dataset.drop."]
    return []


def _screen_for_totals(features: Array, numeric: list[int], table: Table) -> None:
    filled = [index for index in numeric if not np.isnan(features[-1, index])]
    sums = (np.isclose(features[-1, index], np.nansum(features[:-1, index]), rtol=1e-3) for index in filled)
    if len(features) < _FEWEST_TO_JUDGE or not all(sums):
        return
    if any(np.count_nonzero(np.nan_to_num(features[:-1, index])) > 2 and features[-1, index] for index in filled):
        raise InputError(f"{table.locate(len(features) - 1)} holds the totals of the rows above it. Remove that row.")


def _unlabelled(dataset: Dataset) -> Array:
    if dataset.labels is None:
        return np.zeros(len(dataset.row_ids), bool)
    return dataset.labels == "" if dataset.has_classes else np.isnan(dataset.labels)


def _require_labels(dataset: Dataset) -> Dataset:
    if (unlabelled := _unlabelled(dataset)).any():
        raise InputError(
            f"{dataset.locate(int(unlabelled.argmax()))} has no label ({unlabelled.sum():,} of "
            f"{len(unlabelled):,} rows lack one). Set dataset.drop_incomplete: true to leave them out, or "
            "dataset.missing_values: [] if a word such as NA is a real class."
        )
    return dataset


def _drop_incomplete(dataset: Dataset) -> Dataset:
    lacking = dataset.incomplete | _unlabelled(dataset)
    if not lacking.any():
        return dataset
    return dataset.keeping(~lacking).noting(
        f"Left out {lacking.sum():,} of {len(lacking):,} rows for a missing value (dataset.drop_incomplete), "
        f"the first at {dataset.locate(int(lacking.argmax()))}."
    )
