from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, f1_score, roc_auc_score

from qmlcli.analysis import statistics
from qmlcli.analysis.scores import Scored, estimate
from qmlcli.runs.metrics import score
from qmlcli.runs.stored import Predictions


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=80))
def test_mcnemar_is_the_exact_binomial_test(pairs):
    first, second = np.array(pairs).T
    wins, losses = (first & ~second).sum(), (second & ~first).sum()
    expected = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert statistics.mcnemar(first, second) == pytest.approx(expected)


@given(st.integers(0, 1000), st.integers(2, 30), st.floats(0, 1))
def test_the_correction_widens_the_paired_t_test(seed, count, overlap):
    differences = np.random.default_rng(seed).normal(0.3, 1, count)
    plain = stats.ttest_1samp(differences, 0).statistic
    expected = 2 * stats.t.sf(abs(plain) / np.sqrt(1 + count * overlap), count - 1)
    assert statistics.t_test(differences.tolist(), overlap) == pytest.approx(expected)


def test_holm_steps_down():
    assert statistics.holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert statistics.holm([]) == []


def _is_right(rows, labels, train, test, column):
    """A threshold on one column, halfway between the class means."""
    values = rows[:, column]
    cut = (values[train][labels[train] == 0].mean() + values[train][labels[train] == 1].mean()) / 2
    return (values[test] > cut) == labels[test]


def test_without_a_true_difference_tests_reject_at_their_nominal_rate():
    """Two models each see a column of their own, and the columns are equally good."""
    random, n_studies, rejected = np.random.default_rng(0), 600, {"mcnemar": 0, "corrected": 0, "uncorrected": 0}
    for _ in range(n_studies):
        labels = np.arange(100) % 2
        rows = labels[:, None] + random.normal(size=(100, 2))
        folds = [
            np.split(np.roll(order, 20 * k), [80]) for order in map(random.permutation, [100] * 4) for k in range(5)
        ]
        outcomes = [[_is_right(rows, labels, *fold, column) for column in (0, 1)] for fold in folds]
        differences = [first.mean() - second.mean() for first, second in outcomes]
        rejected["mcnemar"] += statistics.mcnemar(*outcomes[0]) < 0.05
        rejected["corrected"] += statistics.t_test(differences, 20 / 80) < 0.05
        rejected["uncorrected"] += statistics.t_test(differences) < 0.05
    assert rejected["mcnemar"] / n_studies <= 0.05
    assert rejected["corrected"] / n_studies <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / n_studies)
    assert rejected["uncorrected"] / n_studies > 0.2


@pytest.mark.parametrize("sizes", [(20, 20), (15, 85), (200, 100)])
@pytest.mark.parametrize("gap", [0.5, 2.5])
def test_intervals_from_one_split_cover_the_true_score(sizes, gap):
    def scores(random, scale):
        labels = np.repeat([0, 1], [scale * size for size in sizes])
        values = gap * (labels - 0.5) + random.normal(size=len(labels))
        return labels, values

    def measured(labels, values):
        (right_0, wrong_0), (wrong_1, right_1) = np.bincount(2 * labels + (values > 0), minlength=4).reshape(2, 2)
        rights, wrong = np.array([right_0, right_1]), wrong_0 + wrong_1
        return {
            "accuracy": rights.sum() / len(labels),
            "balanced_accuracy": np.mean(rights / np.bincount(labels)),
            "f1": np.mean(2 * rights / (2 * rights + wrong)),
            "auc": np.mean(values[labels == 1][:, None] > values[labels == 0]),
        }

    random = np.random.default_rng(1)
    labels, values = scores(random, 2000)
    truth = {
        "accuracy": confusion_matrix(labels, values > 0).trace() / len(labels),
        "balanced_accuracy": balanced_accuracy_score(labels, values > 0),
        "f1": f1_score(labels, values > 0, average="macro"),
        "auc": roc_auc_score(labels, values),
    }
    covered = dict.fromkeys(truth, 0)
    for _ in range(400):
        run = Scored(
            SimpleNamespace(settings={}), measured(*scores(random, 1)), 100, sum(sizes), sizes, ("", None), 0, {}, 0
        )
        for metric, value in truth.items():
            _, low, high = estimate({run.split: [run]}, metric)
            covered[metric] += low <= value <= high
    assert min(covered.values()) >= 0.92 * 400, covered


def test_regression_intervals_cover_the_true_score():
    truth, random = {"r2": 0.75, "rmse": 1, "mae": np.sqrt(2 / np.pi)}, np.random.default_rng(2)
    covered = dict.fromkeys(truth, 0)
    for _ in range(500):
        predicted = random.normal(0, np.sqrt(3), 61)
        columns = np.arange(61), np.arange(61) > 0, predicted + random.normal(size=61), predicted, np.empty((61, 0))
        scores = score(Predictions(*columns, ()), "regression", ())["test"]
        for metric, value in truth.items():
            low, high = scores[f"{metric}_interval"]
            covered[metric] += low <= value <= high
    assert all(0.92 * 500 <= count <= 0.98 * 500 for count in covered.values()), covered
