import runpy
from pathlib import Path

import numpy as np
import pytest

from mirrorrig.ground import api, notebook

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MIRRORRIG_STORE", raising=False)
    monkeypatch.setattr("sys.argv", ["example"])


def test_one_flight_finds_the_weak_rotor_and_scores_as_the_command_does():
    left = runpy.run_path(EXAMPLES / "one_flight.py")
    assert left["rotors"].idxmin() == "effectiveness_3"
    prior, decoded = left["scores"].error.sel(quantity="rate").isel(horizon=-1)
    assert decoded < prior
    assert decoded == api.compare(decoded.mirror.item())["error"]["rate"]
    assert (
        left["flight"]["motors"].command.sel(motor="rear left").mean()
        > left["flight"]["motors"].command.mean()
    )
    assert left["flight"]["imu"].gyro.units == "rad/s"


def test_many_flights_tells_brushed_motors_from_brushless_ones():
    brushed, brushless = runpy.run_path(EXAMPLES / "many_flights.py")["lags"]
    assert brushed.sel(quantile=0.5) > brushless.sel(quantile=0.5)


def test_a_log_is_imported_on_the_way_and_a_wrong_name_is_refused(flights):
    assert notebook.runs().sizes["run"] == 0
    tree = notebook.load(next(flights.rglob("jana02")))
    assert np.linalg.norm(tree["state"].attitude, axis=1) == pytest.approx(1, abs=0.01)
    assert notebook.runs().run.to_numpy().tolist() == [tree.attrs["run"]]
    with pytest.raises(api.InputError, match="Nearest: jana02"):
        notebook.load("jana03")
