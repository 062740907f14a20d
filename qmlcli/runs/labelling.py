"""Between a model's outputs and the columns that a user reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qmlcli.spec.data import Task
from qmlcli.support.arrays import Array

if TYPE_CHECKING:
    from qmlcli.models.base import Outputs


class Labelling(NamedTuple):
    """From a model's class numbers back to the user's labels."""

    task: Task
    by_number: Array
    shown: Sequence[str]  # the order of classes in metrics and score columns

    @property
    def order(self) -> list[int]:
        """The number of each class as shown."""
        numbers = {label: number for number, label in enumerate(self.by_number.tolist())}
        return [numbers[label] for label in self.shown]

    def labelled(self, outputs: Outputs) -> tuple[Array | None, Array, tuple[str, ...]]:
        """The predictions, the scores and their names."""
        if self.task == "classification":
            assert outputs.scores is not None
            names = tuple(f"score_{label}" for label in self.shown)
            return self.by_number[outputs.predicted], outputs.scores[:, self.order], names
        if outputs.scores is None:
            assert outputs.predicted is not None
            return outputs.predicted, np.empty((len(outputs.predicted), 0)), ()
        return None, outputs.scores, tuple(f"component_{index}" for index in range(outputs.scores.shape[1]))


def as_text(values: Array) -> Array:
    return np.array([f"{value:.12g}" for value in values]) if values.dtype.kind == "f" else values.astype(str)
