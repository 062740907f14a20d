import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmlcli.data import Preprocessor, features_from, load_dataset, read_new_rows
from qmlcli.spec.data import Bundled, FileLayout, Preprocess
from qmlcli.support.errors import InputError, QmlWarning

TRAINING = "kind,body_mass,colour,age\na,1.5,red,3\nb,2.5,green,5\na,3.5,blue,4\n"
CELLS = {"Body Mass": "2.5", "COLOUR": "Red", "age": "7", "kind": "", "note": "new"}
ROW = [[2.5, 2, 7]]


def stored(dataset, **keys):
    fitted = Preprocessor.fit(Preprocess(text="one_hot", **keys), dataset, np.arange(len(dataset.features)))
    return Preprocessor.from_json(fitted.to_json())


@pytest.fixture
def preprocessor(load):
    return stored(load(TRAINING, label="kind"))


@given(st.permutations(list(CELLS)))
def test_columns_are_matched_by_name_in_any_order(preprocessor, write, names):
    text = ",".join(names) + "\n" + ",".join(CELLS[name] for name in names)
    assert read_new_rows(write(text, "new.csv"), preprocessor).tolist() == ROW


@pytest.mark.parametrize("text", ["b,2.5,red,7", "2.5,red,7", "2,5;red;7"])
def test_without_a_header_the_width_tells_the_columns(preprocessor, write, text):
    assert read_new_rows(write(text, "new.csv"), preprocessor).tolist() == ROW


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2.5,7", "unclear which is which"),
        ("body_mass,colour,years\n2.5,red,7", "no column 'age'.* needs the columns"),
        ("body_mass,colour,age\n2.5,red,7\n2.5,red,", "new.csv, line 3 has no value for 'age'"),
        ("body_mass,colour,age\n2.5,red,old", "line 2, column 'age'"),
    ],
)
def test_rows_that_do_not_fit_are_explained(preprocessor, write, text, message):
    with pytest.raises(InputError, match=message):
        read_new_rows(write(text, "new.csv"), preprocessor)


def test_positions_are_not_trusted_where_the_spec_reordered_the_columns(load, write):
    reordered = stored(load(TRAINING, label="kind", columns=["age", "body_mass"]))
    with pytest.raises(InputError, match="unclear"):
        read_new_rows(write("2.5,7", "new.csv"), reordered)


def test_a_lone_column_with_decimal_commas_is_not_cut_in_two(load, write):
    single = stored(load("size;kind\n1,5;a\n2,5;b\n"))
    path = write("size\n1,5\n2,25\n", "new.csv")
    with pytest.raises(InputError, match="2 cells"):
        read_new_rows(path, single)
    assert read_new_rows(path, single, FileLayout(delimiter=";")).tolist() == [[1.5], [2.25]]


def test_an_unknown_word_is_reported(preprocessor, write):
    with pytest.warns(QmlWarning, match="line 1: column 'colour' .*'pink'"):
        features = read_new_rows(write("2.5,pink,7", "new.csv"), preprocessor)
    assert preprocessor.transform(features).tolist() == [[2.5, 0, 0, 0, 7]]


def test_the_training_layout_serves_only_a_file_that_needs_it(load, write):
    path = write("Größen\n1.5:7:a\n2.5:8:b\n".encode("cp1252"))
    dataset = load(path, charset="cp1252", delimiter=":", skip_rows=1)
    np.testing.assert_array_equal(read_new_rows(path, stored(dataset)), dataset.features)
    assert read_new_rows(write("1,2\n3,4\n", "new.csv"), stored(dataset)).tolist() == [[1, 2], [3, 4]]


def test_a_built_in_set_predicts_from_a_file(shared_data):
    iris = load_dataset(Bundled(kind="iris"), "classification", 0)
    features = read_new_rows(shared_data / "real" / "iris.data", stored(iris))
    np.testing.assert_array_equal(features[:30], iris.features[:30])


def test_arrays_and_lists_go_by_position(load, preprocessor):
    assert features_from([[2.5, "red", 7]], preprocessor).tolist() == ROW
    numeric = stored(load(TRAINING, label="kind", drop="colour"))
    assert features_from(np.array([[1, 2]]), numeric).tolist() == [[1, 2]]
    for wrong, message in [([1, 2], "rows of 2 values"), ([[1, None]], "no value"), ([[1, np.inf]], "infinite")]:
        with pytest.raises(InputError, match=message):
            features_from(wrong, numeric)


def test_data_frames_go_by_name(load):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"Age": pandas.array([7, None]), "colour": ["red", None], "body_mass": 2.5, "x": 0})
    features = features_from(frame, stored(load(TRAINING, label="kind"), missing="mean"))
    np.testing.assert_array_equal(features, [*ROW, [2.5, np.nan, np.nan]])


@pytest.mark.parametrize(
    ("text", "keys"),
    [("a\tb\ty\n181\t3.750\tp\n190\t4.100\tq\n", {"decimal": ","}), ("a;b;y\n1,5;3.750;p\n2;4.100;q\n", {})],
)
def test_a_doubtful_number_means_what_it_did_in_training(load, write, text, keys):
    fitted = stored(load(text, **keys))
    assert read_new_rows(write("a\tb\n181\t3.750\n", "new.tsv"), fitted).tolist() == [[181, 3750]]
    assert read_new_rows(write("a,b\n18.1,3.750\n", "new.csv"), fitted).tolist() == [[18.1, 3.75]]
    with pytest.raises(InputError, match="decimal"):
        read_new_rows(write("a,b\n181,3.750\n", "new.csv"), fitted)


def test_a_given_key_leaves_the_stored_marks_of_gaps_in_force(load, write):
    fitted = stored(load("a,b,y\n1.5,-999,p\n2.5,3,q\n4.5,5,q\n", missing_values=[-999]), missing="mean")
    assert np.isnan(read_new_rows(write("a,b\n1,-999\n", "new.csv"), fitted, FileLayout(header=True))[0, 1])
