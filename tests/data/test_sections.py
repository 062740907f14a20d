import pytest
from pydantic import TypeAdapter, ValidationError

from qmlcli.spec.data import Adhoc, Blobs, Circles, DatasetSpec, Evaluation, File, Preprocess
from qmlcli.support.errors import InputError


@pytest.mark.parametrize(
    ("section", "given"),
    [
        (DatasetSpec, "iris"),
        (DatasetSpec, {"kind": "adhoc", "features": 3, "seed": 4}),
        (DatasetSpec, {"kind": "file", "path": "a.csv", "label": "3", "drop": 0, "classes": [1, "no", 2.5, True]}),
        (DatasetSpec, {"kind": "file", "path": "a.txt", "delimiter": "tab", "charset": "Latin-1", "sheet": 2024}),
        (Preprocess, {"scale": [0, 1], "pca": 2, "binarize": "median"}),
        (Evaluation, {"folds": 5, "repeats": 2, "fold": 9}),
    ],
)
def test_a_stored_section_reads_back_equal(section, given):
    adapter = TypeAdapter(section)
    value = adapter.validate_python(given)
    assert adapter.validate_python(value.model_dump(mode="json")) == value


@pytest.mark.parametrize(
    ("section", "given", "message"),
    [
        (Preprocess, {"scale": [1, 0]}, "low below high"),
        (Preprocess, {"scale": "minmax"}, "narrow or none"),
        (Preprocess, {"binarize": True}, "threshold or median"),
        (Evaluation, {"folds": 5, "test_size": 0.2}, "not both"),
        (Evaluation, {"repeats": 2}, "need folds"),
        (Evaluation, {"folds": 5, "fold": 5}, "below 5"),
        (Blobs, {"rows": 10**6, "features": 100}, "60,000,000 cells"),
        (File, {"path": "a", "label": True}, "name or position"),
        (File, {"path": "a", "charset": "rot13"}, "character set"),
        (File, {"path": "a", "delimiter": "::"}, "one character"),
    ],
)
def test_a_mistake_is_reported_once(section, given, message):
    with pytest.raises(ValidationError, match=message) as caught:
        section.model_validate(given)
    assert caught.value.error_count() == 1


def test_the_default_split_depends_on_the_data_set():
    resolved = Evaluation().resolved(Circles())
    assert resolved.test_size == 0.3
    assert resolved.resolved(Circles()) == resolved
    assert Evaluation().resolved(Adhoc()).test_size is None
    assert Evaluation(test_size=0).resolved(Circles()).test_size == 0
    assert Evaluation(folds=3).resolved(Adhoc()) == Evaluation(folds=3)


@pytest.mark.parametrize("evaluation", [Evaluation(folds=3), Evaluation(test_size=0.2)])
def test_a_test_file_is_never_mixed_into_training(evaluation):
    with pytest.raises(InputError, match="both choose the test rows"):
        evaluation.resolved(File(path="a.csv", test_path="b.csv"))
