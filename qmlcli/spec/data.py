"""The `dataset`, `preprocess` and `evaluation` sections."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictFloat, StrictInt, model_validator

from qmlcli.spec.base import (
    BARE_WORD,
    BY_KIND,
    NUMERIC,
    Count,
    Index,
    Number,
    Section,
    Seed,
    SpecPath,
    default_kind,
    expecting,
)
from qmlcli.support.errors import InputError

Task = Literal["classification", "regression", "unsupervised"]

MAX_ROWS = 1_000_000
MAX_COLUMNS = 25_000
MAX_CELLS = 60_000_000
DEFAULT_TEST_SIZE = 0.3


def check_size(what: str, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells (rows times columns)"),
    ):
        if count > limit:
            raise InputError(f"{what} has more than the limit of {limit:,} {unit}. Make it smaller.")


def _one_character(delimiter: str) -> str:
    if delimiter in ("tab", r"\t"):
        return "\t"
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError('expected one character, such as ";", or the word tab')
    return delimiter


def _known_charset(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("expected a character set such as utf-8, utf-16 or cp1252") from None
    return codecs.lookup(name).name


ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)

ColumnKey = Annotated[StrictInt | str, expecting("a column's name or position")]
CellValue = Annotated[StrictBool | StrictInt | StrictFloat | str, expecting("a word or a number")]
Rows = Annotated[int, Field(ge=2, le=MAX_ROWS), NUMERIC]
Spread = Annotated[float, Field(ge=0, le=1e6), NUMERIC]
Folds = Annotated[int, Field(ge=2, le=10_000), NUMERIC]


class GeneratedSet(Section):
    kind: str
    seed: Seed | None = None
    """Decides the points. By default it is the run's seed."""


class Circles(GeneratedSet):
    """A ring (class 0) around a smaller ring (class 1)."""

    kind: Literal["circles"] = "circles"
    rows: Rows = 200
    """Points in all."""
    noise: Spread = 0.08
    """Standard deviation of the Gaussian noise on each coordinate."""
    factor: Annotated[float, Field(ge=0, lt=1), NUMERIC] = 0.5
    """Radius of the inner ring. The outer one has radius 1."""


class Moons(GeneratedSet):
    """Two interleaved half circles."""

    kind: Literal["moons"] = "moons"
    rows: Rows = 200
    """Points in all."""
    noise: Spread = 0.1
    """Standard deviation of the Gaussian noise on each coordinate."""


class Blobs(GeneratedSet):
    """A Gaussian cloud for each class, in any size: for wide circuits and large jobs."""

    kind: Literal["blobs"] = "blobs"
    rows: Rows = 200
    """Points in all, shared evenly among the classes."""
    features: Count = 2
    """Coordinates of each point."""
    classes: Annotated[int, Field(ge=2, le=1000), NUMERIC] = 2
    """Clouds. Their centres lie in random directions, about 2 apart."""
    noise: Spread = 0.4
    """Standard deviation of each coordinate around its centre."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_size("the data set", self.rows, self.features)
        if self.classes > self.rows:
            raise ValueError(f"{self.classes} classes need at least as many rows, not {self.rows}")
        return self


class Circle(GeneratedSet):
    """The problem of Pérez-Salinas et al.: points of [-1, 1]², class 1 inside the disc of half its area."""

    kind: Literal["circle"] = "circle"
    train_rows: Rows = 200
    """Training points."""
    test_rows: Annotated[int, Field(ge=0, le=MAX_ROWS), NUMERIC] = 4000
    """Test points."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_size("the data set", self.train_rows + self.test_rows, 2)
        return self


class Adhoc(GeneratedSet):
    """The data of Havlíček et al.: angles in [0, 2π) that the ZZ map with 2 repetitions separates."""

    kind: Literal["adhoc"] = "adhoc"
    features: Annotated[int, Field(ge=2, le=10), NUMERIC] = 2
    """Angles in each point, and so qubits."""
    train_per_class: Annotated[int, Field(ge=1, le=50_000), NUMERIC] = 20
    """Training points in each of the two classes."""
    test_per_class: Annotated[int, Field(ge=0, le=50_000), NUMERIC] = 5
    """Test points in each class. None of them is also a training point."""
    gap: Annotated[float, Field(ge=0, lt=1), NUMERIC] = 0.3
    """Class 0 has an expectation above `gap`, and class 1 below `-gap`. More features need a smaller gap."""


class TabularSet(Section):
    kind: str
    columns: Annotated[tuple[ColumnKey, ...], Field(min_length=1), ONE_OR_MORE] | None = None
    """The feature columns, in order, by name or position (0 the first). By default, all but the label."""
    drop: Annotated[tuple[ColumnKey, ...], ONE_OR_MORE] = ()
    """Columns to leave out, by name or position."""
    classes: Annotated[tuple[CellValue, ...], Field(min_length=1), ONE_OR_MORE] | None = None
    """Keep only the rows with these labels."""
    subsample: Rows | None = None
    """Keep this many rows, drawn by the run's seed with the classes in proportion."""


class Bundled(TabularSet):
    """A classic data set, as scikit-learn ships it. `diabetes` is for regression."""

    kind: Literal["iris", "wine", "breast_cancer", "digits", "diabetes"]


class FileLayout(Section):
    """How a table is written. Each key is needed only where the file leaves it in doubt."""

    header: StrictBool | None = None
    """Whether the first row names the columns. Without a header they are called x0, x1 and so on."""
    skip_rows: Index | None = None
    """Lines above the table, such as a title."""
    delimiter: Annotated[str, AfterValidator(_one_character)] | None = None
    """The character between cells, or `tab`. A space stands for any run of spaces."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. The other of the two may then separate thousands."""
    charset: Annotated[str, AfterValidator(_known_charset)] = "utf-8"
    """The character set of a text file, such as `cp1252` or `utf-16`."""
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """The sheet of a workbook, where several hold data."""
    missing_values: Annotated[tuple[CellValue, ...], ONE_OR_MORE] | None = None
    """What marks a missing value, besides an empty cell. By default: NA, N/A, #N/A, NaN, null and ?."""


class File(FileLayout, TabularSet):
    """A table of your own: CSV, TSV or other delimited text, Parquet, or .xlsx."""

    kind: Literal["file"] = "file"
    path: SpecPath
    """The file, relative to the spec."""
    label: ColumnKey | None = None
    """The column to predict, by name or position (0 the first, -1 the last). Supervised models need it."""
    test_path: SpecPath | None = None
    """A second file with the same columns, whose rows are the test rows. `subsample` leaves it whole."""
    categorical: Annotated[tuple[ColumnKey, ...], ONE_OR_MORE] = ()
    """Columns to read as text although they hold numbers, such as postcodes."""
    merge_spellings: StrictBool | None = None
    """Whether values such as `Yes` and `yes`, or `1` and `1.0`, are the same. Unset, they are refused."""
    drop_incomplete: StrictBool = False
    """Leave out the rows that lack a label or a feature, and say how many there were."""


DatasetSpec = Annotated[
    Circles | Moons | Blobs | Circle | Adhoc | Bundled | File, BY_KIND, BARE_WORD, default_kind("file")
]


class Preprocess(Section):
    """Steps from the columns to the model's input, in this order. All are fitted on training rows only."""

    missing: Literal["refuse", "mean", "median"] = "refuse"
    """What fills a missing number. In a text column, either choice fills in the commonest value."""
    text: Literal["refuse", "one_hot", "ordinal"] = "refuse"
    """How a text column becomes numbers: a 0/1 feature for each value, or its rank in sorted order."""
    pca: Count | None = None
    """Keep this many principal components."""
    pca_standardize: StrictBool = True
    """Give the columns unit variance before PCA, so that their units do not matter."""
    polynomial: Annotated[int, Field(ge=1, le=20), NUMERIC] | None = None
    """Add every product of the features up to this degree."""
    scale: Annotated[
        tuple[Number, Number] | Literal["standard", "narrow", "none"] | None,
        expecting("[low, high], standard, narrow or none"),
    ] = None
    """`[low, high]` for each feature's range, `standard` for mean 0 and variance 1, `narrow` for [0, 2/n] with
    n > 1 features, or `none`. The default suits the encoding. Test rows are not clipped to the range."""
    binarize: Annotated[Number | Literal["median"] | None, expecting("a threshold or median")] = None
    """Turn scaled values into bits for the basis encoding: 1 above this threshold, or above the `median`."""

    @model_validator(mode="after")
    def _rising_range(self) -> Self:
        if isinstance(self.scale, tuple) and self.scale[0] >= self.scale[1]:
            raise ValueError(f"scale must be [low, high] with low below high, not {list(self.scale)}")
        return self


class Evaluation(Section):
    """Which rows train and which test. Classes keep their proportions on both sides."""

    test_size: Annotated[float, Field(ge=0, lt=1), NUMERIC] | None = None
    """The share of rows held out: by default 0.3, or the data set's own test rows. 0 holds out none."""
    folds: Folds | None = None
    """Cross-validate instead, with each fold an ordinary run."""
    repeats: Annotated[int, Field(ge=1, le=1000), NUMERIC] = 1
    """How many times the rows are dealt into folds afresh."""
    fold: Index | None = None
    """Run only this one of the `folds` times `repeats` splits, counted from 0."""
    tune_folds: Folds = 5
    """Folds within the training rows, on which `tune` chooses."""
    shuffle_labels: StrictBool = False
    """Permute the labels within the training rows and within the test rows, to show what chance scores."""

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if self.folds is None:
            if self.repeats > 1 or self.fold is not None:
                raise ValueError("repeats and fold need folds, for example folds: 5")
        elif self.test_size is not None:
            raise ValueError("give test_size or folds, not both")
        elif self.fold is not None and self.fold >= self.folds * self.repeats:
            raise ValueError(f"fold counts from 0, so it must be below {self.folds * self.repeats}")
        return self

    def resolved(self, dataset: DatasetSpec) -> Self:
        """With the default filled in. If `test_size` and `folds` stay None, the set has its own test rows."""
        has_test_file = isinstance(dataset, File) and dataset.test_path is not None
        if self.test_size is None and self.folds is None:
            has_test_rows = has_test_file or isinstance(dataset, Adhoc | Circle)
            return self if has_test_rows else self.model_copy(update={"test_size": DEFAULT_TEST_SIZE})
        if has_test_file:
            key = "test_size" if self.folds is None else "folds"
            raise InputError(f"dataset.test_path and evaluation.{key} both choose the test rows. Remove one.")
        return self
