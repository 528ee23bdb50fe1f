import numpy as np
import pytest

from mirrorrig.ground import api
from mirrorrig.logs.importers import read_log

QUANTITIES = ("position", "velocity", "attitude", "rate")


def four(scores):
    return np.array([scores[name] for name in QUANTITIES])


def test_the_idsia_benchmark(flights, tmp_path):
    def imported(path):
        return api.import_log(path, vehicle="crazyflie21-brushless", store=tmp_path)["run"]

    training = [imported(path) for path in sorted((flights / "idsia" / "train").iterdir())]
    melon = imported(flights / "idsia" / "test" / "melon_20251017_run1.csv")

    def scored(ensemble, **options):
        return api.compare(
            api.mirror(melon, ensemble=ensemble, store=tmp_path, **options)["run"], store=tmp_path
        )

    prior = scored("prior", update_interval_s=0.01)
    assert prior["windows"] == 6499 - 50
    assert four(prior["hold_error"]) == pytest.approx(
        [0.6749, 1.4639, 0.3031, 0.8561], abs=1e-4
    )  # as published
    assert (four(scored("decoded", fit_on=training)["error"]) < four(prior["error"])).all()
    refined = scored("refined", fit_on=training)
    assert not refined["uses_own_past"]
    assert (four(refined["error"]) <= [0.095, 0.40, 0.18, 0.52]).all()
    assert ((four(refined["coverage_90"]) >= 0.80) & (four(refined["coverage_90"]) <= 0.97)).all()
    assert (four(refined["half_width"]) <= 2.5 * four(refined["rmse"])).all()


def test_two_flights_of_one_path_are_not_taken_for_one(flights, tmp_path):
    first, second = (
        api.import_log(path, store=tmp_path)["run"] for path in sorted((flights / "idsia" / "test").iterdir())
    )
    assert api.mirror(first, fit_on=[second], store=tmp_path)["fit_on"] == [second]


def test_the_motor_lag_from_commands_and_imu_alone(flights, tmp_path, altered, stored):
    medians = {}
    for name, lag_s in {"jana02": 0.085, "eckart22": 0.043}.items():
        hidden = ["motors/speed", "state/position", "state/velocity", "state/attitude"]
        run = stored(
            tmp_path,
            name,
            altered(read_log(flights / "usd-imrclab" / name).recording, hidden, lambda *_: None),
        )
        decoded, refined = (
            api.decode(run, refine=refine, store=tmp_path)["parameters"]["motor_time_constant"]
            for refine in (False, True)
        )
        assert decoded["low"] < lag_s < decoded["high"] < 2.5 * decoded["low"]
        assert refined["median"] == pytest.approx(lag_s, rel=0.2)
        medians[name] = decoded["median"]
    assert medians["jana02"] >= 1.4 * medians["eckart22"]


@pytest.mark.parametrize(
    "name",
    [
        "usd-imrclab/jana30",
        "usd-imrclab/eckart22",
        "usd-arpl/log10",
        "nanobench/B2_circle_fast_rep1.csv",
        "idsia/prerelease/square_20251017_run2.csv",
    ],
)
def test_every_kind_of_real_log_is_analyzed_with_no_vehicle_file(flights, tmp_path, name):
    result = api.analyze(flights / name, store=tmp_path / "runs.zarr")
    assert list(result["scores"]) == ["prior", "decoded", "refined"]
    assert result["scores"]["refined"]["error"]["rate"] < result["scores"]["prior"]["error"]["rate"]
    assert not any("training range" in finding for finding in result["verdict"]["findings"])
