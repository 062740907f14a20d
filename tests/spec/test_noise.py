import pytest
from pydantic import ValidationError

from qmlcli.spec.backends import SimulatorSpec


@pytest.mark.parametrize("noise", [None, "fake_fez", {"two_qubit": 0.01}, {"calibration": "run/c.json"}])
def test_a_stored_spec_reads_back_equal(noise, tmp_path):
    spec = SimulatorSpec.model_validate({"noise": noise}, context={"folder": tmp_path})
    assert SimulatorSpec.model_validate(spec.model_dump(mode="json")) == spec


def test_the_word_none_means_no_noise():
    assert SimulatorSpec(noise="none") == SimulatorSpec()


def test_a_calibration_lies_beside_the_spec(tmp_path):
    spec = SimulatorSpec.model_validate({"noise": {"calibration": "c.json"}}, context={"folder": tmp_path})
    assert spec.noise.calibration == tmp_path / "c.json"


@pytest.mark.parametrize(
    ("noise", "place", "message"),
    [
        ("fake_manilla", (), "Did you mean 'fake_manila'"),
        ("ibm_fez", (), "Did you mean 'fake_fez'"),
        ("FakeManilaV2", (), "Did you mean 'fake_manila'"),
        ("run/calibration.json", (), "{calibration: run/calibration.json}"),
        (0.01, (), "expected a device"),
        ({"two_qubits": 0.1}, (), "Did you mean 'two_qubit'"),
        ({"calibration": "c.json", "readout": 0.1}, (), "not both"),
        ({"readout": 2}, ("readout",), "less than or equal to 1"),
    ],
)
def test_each_mistake_gives_one_message(noise, place, message):
    with pytest.raises(ValidationError) as caught:
        SimulatorSpec(noise=noise)
    [error] = caught.value.errors()
    assert error["loc"] == ("noise", *place)
    assert message in error["msg"]
