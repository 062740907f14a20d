"""Data sets, users' files, splits and preprocessing."""

from qmlcli.data.adhoc import adhoc_regions
from qmlcli.data.dataset import Column, Dataset
from qmlcli.data.loading import load_dataset
from qmlcli.data.new_rows import features_from, read_new_rows
from qmlcli.data.preprocessing import Preprocessor
from qmlcli.data.splits import Split, inner_folds, shuffled_labels, split_rows
from qmlcli.spec.data import Task

__all__ = [
    "Column",
    "Dataset",
    "Preprocessor",
    "Split",
    "Task",
    "adhoc_regions",
    "features_from",
    "inner_folds",
    "load_dataset",
    "read_new_rows",
    "shuffled_labels",
    "split_rows",
]
