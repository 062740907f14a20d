import pytest

from qmlcli.data import load_dataset
from qmlcli.spec.data import File


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(write):
    """Reads text, bytes or a path as a `file` data set."""

    def load(content, task="classification", seed=0, test=None, **keys):
        path = write(content) if isinstance(content, str | bytes) else content
        test_path = None if test is None else write(test, "test.csv")
        return load_dataset(File(path=path, test_path=test_path, **{"label": -1} | keys), task, seed)

    return load
