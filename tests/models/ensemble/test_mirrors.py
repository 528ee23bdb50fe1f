import numpy as np
import pytest

from mirrorrig.models.core import references
from mirrorrig.models.core.errors import InputError
from mirrorrig.models.ensemble.closed_loop import Controller, mirror_closed_loop
from mirrorrig.models.ensemble.members import MEMBERS, Ensemble, nominal_ensemble
from mirrorrig.models.ensemble.motor_driven import mirror_motor_driven
from mirrorrig.models.ensemble.prediction import Schedule
from mirrorrig.models.ensemble.scoring import by_update_interval, scorable, score
from mirrorrig.models.quadrotor.allowances import Allowances
from mirrorrig.models.quadrotor.disturbances import Disturbances
from mirrorrig.models.quadrotor.flight_log import flight_log
from mirrorrig.models.quadrotor.settings import OuterGains, Sensors
from mirrorrig.models.quadrotor.vehicle_file import load_vehicle

VEHICLE = load_vehicle("quad-1kg").parameters()
SCHEDULE = Schedule(0.5, 0.1)


def scores_of(log, prediction):
    return score(log, prediction[scorable(log, prediction.starts, prediction.leads[-1])])


@pytest.mark.parametrize("motors", ["command", "speed"])
@pytest.mark.parametrize("rate_hz", [100, 500])
def test_the_true_vehicle_mirrors_its_own_flight(record, motors, rate_hz):
    log = flight_log(record(VEHICLE, references.lemniscate(), rate_hz), motors, 1200.0)
    for each in scores_of(log, mirror_motor_driven(log, nominal_ensemble(VEHICLE), SCHEDULE, 0)).values():
        assert (
            each.error[-1] < (0.07 if rate_hz == 100 else 0.02) * each.hold_error[-1]
        )  # a 100 Hz log leaves 1 ms of timing open


def test_a_model_that_is_10_percent_too_light_climbs_by_the_closed_form(quad, record):
    log = flight_log(record(quad, references.hover(3.0)), "command")
    scores = scores_of(
        log, mirror_motor_driven(log, nominal_ensemble(quad.replace(mass=1 / 1.1)), SCHEDULE, 0)
    )
    lead_s = SCHEDULE.leads / 100
    assert scores["velocity"].error == pytest.approx(0.980665 * lead_s, rel=1e-3)
    assert scores["position"].error == pytest.approx(0.980665 * lead_s**2 / 2, abs=1e-5)
    assert by_update_interval(scores["velocity"].error, SCHEDULE.leads)[-1] == pytest.approx(
        0.980665 * 0.25, rel=2e-3
    )
    assert scores["position"].coverage_90[-1] <= 2 / 3


def test_bands_from_the_true_noise_cover_90_percent(record):
    # Gusts are renewed every tick, so the motors cannot have answered the ones still to come.
    air = Disturbances(force_gust=1.0, force_gust_time=1e-4, torque_gust=3.0, torque_gust_time=1e-4)
    log = flight_log(record(VEHICLE, references.lemniscate(1.0, 200.0), 500, air=air), "command")
    ensemble = Ensemble(VEHICLE.dynamics().repeated(MEMBERS), air, Allowances(), air)
    for each in scores_of(log, mirror_motor_driven(log, ensemble, Schedule(0.3, 0.1), 0)).values():
        assert each.coverage_90[-1] == pytest.approx(0.9, abs=0.025)
        assert each.half_width[-1] / each.rmse[-1] == pytest.approx(1.645, rel=0.15)


@pytest.mark.parametrize("signal", ["state/velocity", "imu/gyro", "motors/command"])
def test_no_scored_window_touches_a_bad_sample(record, altered, signal):
    recording = record(VEHICLE, references.lemniscate(duration_s=6.0))
    spoiled = altered(
        recording,
        [signal],
        lambda time_s, values: np.where(np.isclose(time_s, 3.05)[:, None], np.nan, values),
    )
    log = flight_log(spoiled, "command")
    prediction = mirror_motor_driven(log, nominal_ensemble(VEHICLE), SCHEDULE, 0)
    starts = prediction.starts[scorable(log, prediction.starts, 50)]
    assert not ((starts > 255) & (starts <= 305)).any()
    assert {250, 330} <= set(starts)
    assert all(np.isfinite(each.error).all() for each in scores_of(log, prediction).values())


def test_members_that_diverge_are_counted_and_left_out(record):
    log = flight_log(record(VEHICLE, references.lemniscate(duration_s=4.0)), "command")
    dynamics = VEHICLE.dynamics().repeated(MEMBERS)
    unstable = dynamics.replace(drag_per_mass=1e4).where(np.arange(MEMBERS) < 16, dynamics)
    prediction = mirror_motor_driven(
        log, Ensemble(unstable, Disturbances(), Allowances(), Disturbances()), SCHEDULE, 0
    )
    assert 0.15 < prediction.diverged_share <= 0.25
    assert scores_of(log, prediction)["position"].error[-1] < 0.005


def test_closed_loop_the_true_vehicle_repeats_its_tracking_error_and_another_does_not(record):
    path = references.lemniscate()
    log = flight_log(record(VEHICLE, path), "command")
    controller = Controller(OuterGains(), Sensors(), VEHICLE.dynamics(), None)

    def error_m(vehicle):
        prediction = mirror_closed_loop(
            log, path, controller, nominal_ensemble(vehicle), Schedule(2.0, 1.0), 0
        )
        return scores_of(log, prediction)["position"].error[-1]

    assert error_m(VEHICLE) < 0.003
    assert error_m(VEHICLE.replace(drag=0.0)) > 0.03


@pytest.mark.parametrize("horizon_s", [0, -1, 0.015, 1e9, float("nan"), float("inf")])
def test_an_impossible_horizon_is_refused(horizon_s):
    with pytest.raises(InputError, match="--horizon"):
        Schedule(horizon_s, 0.1)
