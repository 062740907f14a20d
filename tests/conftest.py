import json
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import HealthCheck, settings

import qmlcli
from qmlcli.cli import invoke

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell makes background jobs ignore Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published data sets (../shared/data) are not beside this checkout")
    return folder


class Qml:
    """Runs the command in this process, in a temporary folder."""

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, expect=0):
        code = invoke([str(argument) for argument in arguments])
        out, err = self._capsys.readouterr()
        assert code == expect, f"exit {code}\n{out}\n{err}"
        return SimpleNamespace(out=out, err=err)

    def spec(self, name="spec", **sections):
        """Writes a spec: QSVC on Iris with the ZZ map, but for the sections given."""
        path = Path(f"{name}.yaml")
        path.write_text(
            yaml.safe_dump({"dataset": "iris", "encoding": "zz", "model": "qsvc"} | sections, sort_keys=False)
        )
        return path

    def runs(self, *options, **sections):
        printed = self("run", self.spec(**sections), "--json", *options).out
        return [qmlcli.load(json.loads(line)["path"]) for line in printed.splitlines()]

    def run(self, *options, **sections):
        (run,) = self.runs(*options, **sections)
        return run


@pytest.fixture
def qml(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QML_DEBUG", "1")
    return Qml(capsys)
